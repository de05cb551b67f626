"""Everything that chooses versions."""
