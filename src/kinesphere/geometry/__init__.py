"""Vectors, rotations, alignment, interpolation and filters on arrays."""
