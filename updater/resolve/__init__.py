"""Choosing versions: a view of the index for each target, and the engines that solve over it."""
