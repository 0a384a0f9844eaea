"""Model directories, the cache of downloads, the inference runtime and the shipped weights."""
