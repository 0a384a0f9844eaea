"""The translation of a shot's camera: resting feet give its velocity, and the floor's flow corrects that.

Feet alone underestimate steps along the line of sight. The floor's flow does not, but needs the feet for its scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.interpolation import fill_gaps, fill_rotation_gaps
from kinesphere.geometry.rotations import matrix_to_quaternion, rotate_vectors
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.camera_scale import compute_person_weights, estimate_floor_points, find_foot_indices
from kinesphere.motion.motion import Person
from kinesphere.motion.world import SOLE_OFFSET
from kinesphere.observations.observations import Observations
from kinesphere.reconstruction.contacts import estimate_floor_height
from kinesphere.reconstruction.stabilization import Stabilizer

_CONTACT_SIGMA_SECONDS = 0.04
_FLIGHT_SIGMA_SECONDS = 0.35  # between contacts, the camera keeps its mean velocity over this time
_FLIGHT_WEIGHT = 0.1
_MAX_CONTACT_DISTANCE_SECONDS = 0.8
_FLOOR_SIGMAS_SECONDS = (0.25, 1.2)  # of the correction where the floor is tracked, and across its gaps
_FLOOR_GAP_WEIGHT = 0.05
_FEET_WEIGHT = 0.002  # far from any tracked floor, the correction fades out
_LEVELING_SIGMA_SECONDS = 0.5
_MAX_LEVEL_RISE = 0.16  # m/s: a floor that seems to rise more slowly is level, and stairs are steeper
_MIN_INTERVAL_SECONDS = 1e-6


@dataclass(frozen=True, eq=False)
class FloorFlow:
    """The intervals in which the floor was tracked. Vectors are in the camera frame at an interval's start.

    Attributes:
        start_times, stop_times: (intervals,) seconds.
        directions: (intervals, 3) of the camera's translation.
        planes: (intervals, 3) as from `fit_floor_plane`: the product with a point on the floor is that translation's
            length.
    """

    start_times: np.ndarray
    stop_times: np.ndarray
    directions: np.ndarray
    planes: np.ndarray


def attach_camera_path(
    people: list[Person], stabilizer: Stabilizer, floor_flow: FloorFlow, observations: Observations, shot_index: int
) -> list[Person]:
    """Return the `people` of one shot with their shared camera path, and their floors in the scene frame."""
    boundaries = [0, *np.searchsorted(observations.frames, observations.cuts).tolist(), len(observations.frames)]
    start = min(boundaries[shot_index], *(person.start for person in people))
    stop = max(boundaries[shot_index + 1], *(person.span.stop for person in people))
    times = observations.times[start:stop]
    state = stabilizer.interpolate(times)
    camera = CameraPath(
        start=start,
        rotations=fill_rotation_gaps(matrix_to_quaternion(state.rotations), times),
        positions=np.zeros((len(times), 3)),
        zoom=state.zoom,
        is_translating=state.is_translating,
        is_floor_tracked=np.zeros(len(times), bool),
        is_travel_known=~state.is_ground_moving,
    )
    if camera.is_translating.any():
        camera = _add_translation(camera, people, times, stabilizer, floor_flow)
    false_heights = _estimate_false_rises(people, camera, times).cumsum()
    camera = replace(camera, positions=camera.positions - np.outer(false_heights, people[0].up))

    def estimate_floor(person: Person) -> float | None:
        xyz = camera.select(person.span).transform_to_scene(person.xyz)[person.present]
        contacts = person.contacts[person.present]
        return estimate_floor_height(xyz, contacts, person.confidence[person.present], np.array(person.up))

    return [replace(person, camera_moves=True, camera=camera, floor=estimate_floor(person)) for person in people]


def _add_translation(
    camera: CameraPath, people: Sequence[Person], times: np.ndarray, stabilizer: Stabilizer, floor_flow: FloorFlow
) -> CameraPath:
    """Return `camera` with its positions. Where nothing measures them, they keep the people's pelvises in place."""
    up = np.array(people[0].up)
    intervals = np.maximum(np.diff(times, prepend=times[0]), _MIN_INTERVAL_SECONDS)[:, None]
    foot_sums, pelvis_sums = np.zeros((2, len(times), 4))  # weighted velocities since the last frame, then the weight
    for person, weight in zip(people, compute_person_weights(people), strict=True):
        frames = camera.get_local_span(person.span)
        foot_indices = find_foot_indices(person)
        xyz = camera.select(person.span).rotate_to_scene(person.xyz[:, [0, *foot_indices]])
        velocities = np.diff(xyz, axis=0, prepend=np.nan) / intervals[frames, None]
        foot_sums[frames] += weight * _sum_velocities(velocities[:, 1:], person.contacts[:, foot_indices])
        pelvis_sums[frames] += weight * _sum_velocities(velocities[:, :1], person.present[:, None])
    limits = [times - _MAX_CONTACT_DISTANCE_SECONDS, times + _MAX_CONTACT_DISTANCE_SECONDS]
    starts, stops = np.searchsorted(times[foot_sums[:, 3] > 0], limits)
    is_known = (stops > starts) & camera.is_travel_known
    velocities = -np.where(is_known[:, None], _average_sums(foot_sums, times), _average_sums(pelvis_sums, times))

    if is_known.any() and len(floor_flow.planes):
        floor_points = estimate_floor_points(people, camera, times) - SOLE_OFFSET * up
        sums = _compare_with_floor_flow(velocities, floor_points, times, stabilizer, floor_flow)
        sums *= camera.is_travel_known[:, None]
        near_sums, far_sums = (smooth_gaussian(sums, times, sigma) for sigma in _FLOOR_SIGMAS_SECONDS)
        totals = near_sums + _FLOOR_GAP_WEIGHT * far_sums
        velocities += totals[:, :3] / np.maximum(totals[:, 3:], _FEET_WEIGHT)
        is_known |= sums[:, 3] > 0
        camera = replace(camera, is_floor_tracked=totals[:, 3] >= _FEET_WEIGHT)
    steps = velocities * intervals * camera.is_translating[:, None]
    is_travel_known = camera.is_travel_known & (is_known | ~camera.is_translating)
    return replace(camera, positions=steps.cumsum(0) - steps[0], is_travel_known=is_travel_known)


def _sum_velocities(velocities: np.ndarray, is_resting: np.ndarray) -> np.ndarray:
    """Return (frames, 4): the sum of those (frames, joints, 3) that rest since the last frame, and their count."""
    is_counted = is_resting & np.roll(is_resting, 1, 0) & np.isfinite(velocities[..., 0])
    return np.column_stack([velocities.sum(1, where=is_counted[..., None]), is_counted.sum(1)])


def _average_sums(sums: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the (frames, 3) local means of (frames, 4) weighted sums and weights, or zero far from any weight."""
    smoothed = smooth_gaussian(sums, times, _CONTACT_SIGMA_SECONDS)
    smoothed += _FLIGHT_WEIGHT * smooth_gaussian(sums, times, _FLIGHT_SIGMA_SECONDS)
    return smoothed[:, :3] / np.maximum(smoothed[:, 3:], 1e-12)


def _compare_with_floor_flow(
    velocities: np.ndarray,
    floor_points: np.ndarray,
    times: np.ndarray,
    stabilizer: Stabilizer,
    flow: FloorFlow,
) -> np.ndarray:
    """Return (frames, 4): what the floor's flow adds to `velocities` and 1, or zeros where it gives nothing."""
    sums = np.zeros((len(times), 4))
    rotations = stabilizer.interpolate(flow.start_times).rotations
    directions = rotate_vectors(rotations, flow.directions) / (flow.stop_times - flow.start_times)[:, None]
    starts, stops = np.searchsorted(times, [flow.start_times, flow.stop_times], "right")
    for start, stop, direction, plane in zip(
        starts, stops, directions, rotate_vectors(rotations, flow.planes), strict=True
    ):
        if start < stop:
            floor_velocity = direction * (plane @ floor_points[start:stop].mean(0))
            sums[start:stop] = [*(floor_velocity - velocities[start:stop].mean(0)), 1]
    return sums


def _estimate_false_rises(people: Sequence[Person], camera: CameraPath, times: np.ndarray) -> np.ndarray:
    """Return (frames,) how far a level floor seems to rise since the last frame, from errors in tilt and depth."""
    up = np.array(people[0].up)
    rise_sums, weight_sums = np.zeros((2, len(times)))
    for person, weight in zip(people, compute_person_weights(people), strict=True):
        frames = camera.get_local_span(person.span)
        foot_indices = find_foot_indices(person)
        xyz = camera.select(person.span).transform_to_scene(person.xyz[:, foot_indices])
        heights = np.min(xyz @ up, 1, where=person.contacts[:, foot_indices], initial=np.inf)
        contact_indices = np.flatnonzero(np.isfinite(heights))
        if len(contact_indices) < 2:
            continue
        supported = slice(contact_indices[0], contact_indices[-1] + 1)
        supported_times = times[frames][supported]
        heights = fill_gaps(heights[supported, None], supported_times)[:, 0]
        steps = slice(frames.start + supported.start + 1, frames.start + supported.stop)
        rise_sums[steps] += weight * smooth_gaussian(np.diff(heights), supported_times[1:], _LEVELING_SIGMA_SECONDS)
        weight_sums[steps] += weight
    rises = rise_sums / np.maximum(weight_sums, 1e-12)
    speeds = rises / np.maximum(np.diff(times, prepend=-np.inf), _MIN_INTERVAL_SECONDS)
    return rises / (1 + (speeds / _MAX_LEVEL_RISE) ** 8)
