"""Inspecting, installing and exercising built wheels."""
