"""Lens models: each maps pixels to unit rays and back."""
