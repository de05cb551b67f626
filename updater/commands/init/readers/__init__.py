"""Readers of what a project states about its Python dependencies. They decide nothing."""
