"""Analysis of jumps."""
