"""The lens models that can be selected by name, and their default fields of view."""

LENS_NAMES = ("pinhole", "fisheye", "equirectangular", "dual-fisheye")

DEFAULT_FOV_DEGREES = {"pinhole": 65.0, "fisheye": 180.0, "dual-fisheye": 190.0}
"""Across the longer side of a pinhole image, or across each image circle. A panorama has none."""

DEFAULT_FULL_FRAME_FISHEYE_FOV_DEGREES = 120.0
"""Across the longer side of a fisheye image with no visible image circle."""
