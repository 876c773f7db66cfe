"""Pictures of filters and maps of codes."""
