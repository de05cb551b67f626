"""The package index client: project pages, metadata, downloads and their cache."""
