"""The scale of a camera's translation, which follows that of the people whose feet are on the floor below it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import get_bilateral_names

_FEET = get_bilateral_names("heel", "toe")
_FIRST_PERSON_WEIGHT = 20  # people's scales are only assumed, so one person should decide
_GIVEN_HEIGHT_WEIGHT = 1000
_AIRBORNE_WEIGHT = 1e-3
_FLOOR_SIGMA_SECONDS = 0.3
_MIN_CAMERA_HEIGHT = 1e-3  # meters


def find_foot_indices(person: Person) -> np.ndarray:
    """Return the joint indices of the heels and toes."""
    return np.flatnonzero(np.isin(person.skeleton.joints, _FEET))


def compute_person_weights(people: Sequence[Person]) -> np.ndarray:
    """Return weights that favor a given height, then the first person, then whoever is large in the image."""
    weights = np.array([person.height / np.nanmedian(compute_lengths(person.xyz[:, 0])) for person in people]) ** 2
    weights[0] *= _FIRST_PERSON_WEIGHT
    return weights * [_GIVEN_HEIGHT_WEIGHT if person.scale_source == "height" else 1 for person in people]


def estimate_floor_points(people: Sequence[Person], camera: CameraPath, times: np.ndarray) -> np.ndarray:
    """Return (frames, 3) where the lowest feet are, relative to the camera along the scene's axes.

    Args:
        times: Those of the camera's span.
    """
    sums = np.zeros((len(times), 4))  # weighted points, then the weight
    for person, weight in zip(people, compute_person_weights(people), strict=True):
        foot_indices = find_foot_indices(person)
        feet = np.nan_to_num(camera.select(person.span).rotate_to_scene(person.xyz[:, foot_indices]))
        lowest = feet[np.arange(len(feet)), (feet @ person.up).argmin(1)]
        weights = weight * person.present * np.where(person.contacts[:, foot_indices].any(1), 1, _AIRBORNE_WEIGHT)
        sums[camera.get_local_span(person.span)] += np.column_stack([lowest * weights[:, None], weights])
    sums = smooth_gaussian(sums, times, _FLOOR_SIGMA_SECONDS)
    return fill_gaps(sums[:, :3] / np.where(sums[:, 3:] > 0, sums[:, 3:], np.nan), times)


def rescale_camera_path(
    camera: CameraPath, people: Sequence[Person], scaled_people: Sequence[Person], times: np.ndarray
) -> CameraPath:
    """Scale each step of `camera` as its height above the floor changes from `people` to `scaled_people`."""
    if not camera.positions.any():
        return camera
    old_heights, new_heights = (
        np.maximum(abs(estimate_floor_points(group, camera, times) @ people[0].up), _MIN_CAMERA_HEIGHT)
        for group in (people, scaled_people)
    )
    steps = np.diff(camera.positions, axis=0, prepend=camera.positions[:1])
    return replace(camera, positions=(steps * (new_heights / old_heights)[:, None]).cumsum(0))
