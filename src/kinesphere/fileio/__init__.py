"""Atomic writes, size limits and content hashes."""
