"""The release format, its loader and the registry."""
