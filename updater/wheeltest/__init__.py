"""Testing that a built wheel installs and works, and preparing hosts and CI jobs for that."""
