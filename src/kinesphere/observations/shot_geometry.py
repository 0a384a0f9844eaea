"""What the background of one shot shows, with its storage."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class BackgroundTracks:
    """Corners of the background, tracked through a shot. They are pixels, since a zoom changes their rays.

    Attributes:
        times: (samples,) increasing seconds.
        uv: (samples, slots, 2) float32 pixels of the displayed image, NaN in an empty slot.
        is_continued: (samples, slots) whether a slot holds the same corner as in the previous sample.
        pixel_size: The width in those pixels of one pixel of the images in which the corners were tracked.
    """

    times: np.ndarray
    uv: np.ndarray
    is_continued: np.ndarray
    pixel_size: float


@dataclass(frozen=True, eq=False)
class ShotGeometry:
    """What the background of one shot shows.

    Attributes:
        camera_moves: Whether the camera rotates, zooms or translates.
        lines: (lines, 2, 3) unit rays to the ends of the straight edges in the shot's first image.
        background: None if the camera has never moved, or is worn.
    """

    camera_moves: bool = False
    lines: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, 3)))
    background: BackgroundTracks | None = None


def join_shots(earlier: ShotGeometry, later: ShotGeometry) -> ShotGeometry:
    """Return one shot from an interrupted run and from the run that resumes it, which overlap in time."""
    joined = replace(earlier, camera_moves=earlier.camera_moves or later.camera_moves)
    first = earlier.background
    second = later.background
    if first is None or second is None:
        return replace(joined, background=first or second)
    is_kept = first.times < second.times[0]  # the rotation across the join is interpolated
    background = BackgroundTracks(
        times=np.concatenate([first.times[is_kept], second.times]),
        uv=np.concatenate([first.uv[is_kept], second.uv]),
        is_continued=np.concatenate([first.is_continued[is_kept], second.is_continued]),
        pixel_size=first.pixel_size,
    )
    return replace(joined, background=background)


def shot_to_header(shot: ShotGeometry) -> dict[str, Any]:
    """Return the scalar fields, which are stored as JSON."""
    header: dict[str, Any] = {"camera_moves": bool(shot.camera_moves)}
    if shot.background:
        header["background_pixel_size"] = shot.background.pixel_size
    return header


def shot_to_arrays(shot: ShotGeometry, prefix: str) -> dict[str, np.ndarray]:
    """Return the array fields, under keys that start with `prefix`."""
    arrays = {f"{prefix}lines": shot.lines}
    if shot.background:
        arrays[f"{prefix}background_times"] = shot.background.times
        arrays[f"{prefix}background_uv"] = shot.background.uv
        arrays[f"{prefix}background_is_continued"] = shot.background.is_continued
    return arrays


def read_shot(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], prefix: str) -> ShotGeometry:
    """Invert `shot_to_header` and `shot_to_arrays`."""
    background = None
    if "background_pixel_size" in header:
        background = BackgroundTracks(
            times=arrays[f"{prefix}background_times"],
            uv=arrays[f"{prefix}background_uv"],
            is_continued=arrays[f"{prefix}background_is_continued"],
            pixel_size=header["background_pixel_size"],
        )
    return ShotGeometry(header["camera_moves"], arrays[f"{prefix}lines"], background)
