"""The `kinesphere` command."""
