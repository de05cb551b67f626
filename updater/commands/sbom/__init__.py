"""`updater sbom`: the locks as one CycloneDX bill of materials."""
