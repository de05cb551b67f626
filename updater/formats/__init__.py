"""Readers and writers of the files that people and the tool keep."""
