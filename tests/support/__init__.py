"""Loopback servers, small real packages and scratch projects for the tests."""
