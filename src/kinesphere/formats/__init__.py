"""Writing and reading motion files, and drawing overlays."""
