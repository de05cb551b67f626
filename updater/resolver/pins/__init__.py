"""Deciding which pins move: keeping them, upgrading some, and aligning them across targets."""
