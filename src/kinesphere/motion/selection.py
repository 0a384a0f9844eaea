"""Selecting a person by a point in the image."""

from collections.abc import Sequence

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths
from kinesphere.lenses.lens import is_in_image
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.resampling import estimate_frame_rate

_MAX_DISTANCE_PER_HEIGHT = 0.15  # from the point's ray to a joint or the middle of a bone
_MAX_ANGLE = np.radians(20)  # every ray passes close to a wearer


def find_person_at(motion: Motion, at: Sequence[float]) -> Person:
    """Return the person at `at`, which is (u, v) in pixels or (u, v, seconds).

    With a time, it is the person nearest to the point in that frame. Without, the one who is there in most frames.
    """
    uv = np.array(at[:2], float)
    location = f"({uv[0]:g}, {uv[1]:g})"
    if not is_in_image(motion.lens, uv) or np.isnan(motion.lens.pixels_to_rays(uv)).any():
        width, height = motion.lens.size
        raise KinesphereError(f"The point at={location} is outside the {width}×{height} image: give pixels.")
    start, stop = 0, len(motion.frames)
    if len(at) == 3:
        start = _find_frame_index(motion.times, at[2])
        stop = start + 1
        location += f" at {at[2]:g} s"

    candidates = []
    for person in motion.people:
        selected = person.slice_frames(start, stop)
        if not len(selected.xyz):
            continue
        ray = motion.get_lens(selected.span).pixels_to_rays(uv) * [-1 if motion.mirrored else 1, 1, 1]
        angles = _compute_hit_angles(selected, ray)
        if len(angles):
            candidates.append((-len(angles), angles.mean(), person))
    if not candidates:
        raise KinesphereError(f"Nobody is at {location}: give a point on the person's body, or another time.")
    return min(candidates, key=lambda candidate: candidate[:2])[2]


def _find_frame_index(times: np.ndarray, seconds: float) -> int:
    period = 1 / estimate_frame_rate(times)
    if not times[0] - period <= seconds <= times[-1] + period:
        raise KinesphereError(
            f"The time in at, {seconds:g} s, is outside the tracked range of {times[0]:.2f} to {times[-1]:.2f} s."
        )
    return int(np.argmin(abs(times - seconds)))


def _compute_hit_angles(person: Person, ray: np.ndarray) -> np.ndarray:
    """Return the angle from `ray` to the skeleton, for each frame in which the ray hits the person."""
    midpoints = (person.xyz[:, 1:] + person.xyz[:, person.skeleton.parents[1:]]) / 2
    points = np.concatenate([person.xyz, midpoints], 1)
    angles = compute_angle_between(points, ray.astype(np.float32))
    is_hit = (angles < _MAX_ANGLE) & (
        np.sin(angles) * compute_lengths(points) < _MAX_DISTANCE_PER_HEIGHT * person.height
    )
    return np.where(is_hit, angles, np.inf).min(1)[is_hit.any(1)]
