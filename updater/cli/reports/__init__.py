"""The reports that several commands share."""
