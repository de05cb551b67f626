"""The outside world: the network, the cache, subprocesses and file changes."""
