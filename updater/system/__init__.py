"""The outside world: HTTP, subprocesses, threads, files and secrets."""
