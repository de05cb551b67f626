"""The values that every package shares. No I/O and no global state."""
