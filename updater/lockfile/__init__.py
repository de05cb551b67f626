"""Lock files: their format, and loading, verifying and comparing them. Nothing here uses the network."""
