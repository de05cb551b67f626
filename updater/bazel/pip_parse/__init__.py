"""Hubs that rules_python makes with pip.parse or pip_parse."""
