"""People in the world frame, upright on the ground, as animation and biomechanics programs expect them.

The world frame is right-handed with y up and the ground at 0. Its z axis is horizontal, and points from the scene
towards the camera, or in the direction that a wearer faces. The T-pose faces +z, with the left hand towards +x.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.rotations import (
    build_look_at_rotation,
    compute_rotation_between,
    matrix_to_quaternion,
    quaternion_to_matrix,
    rotate_vectors,
)
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.resampling import estimate_frame_rate
from kinesphere.motion.skeleton import ADULT_HEIGHT, DEFAULT_SKELETON, Skeleton, get_bilateral_names

SOLE_OFFSET = 0.015
"""Metres from the lowest joint of a planted foot down to the ground."""

_ROOT = 0
_SKELETON_TO_WORLD = np.array([1, -1, -1], np.float32)  # a rotation by 180° about x
_SHOULDERS = get_bilateral_names("shoulder")
_HIPS = get_bilateral_names("hip")
_FEET = get_bilateral_names("ankle", "heel", "toe")
_MAX_JUMP_SECONDS = 0.9
_MAX_SOLE_DEPTH = 0.03  # meters
_LIFT_SECONDS = 0.25
_OVERHEAD_COSINE = 0.99  # between the optical axis and the vertical


@dataclass(frozen=True, eq=False)
class WorldPose:
    """One person in the world frame, over their own span. What the person lacks is NaN here too.

    Attributes:
        person: The same person in the camera frame.
        xyz: (frames, joints, 3) float32.
        rotations: (frames, joints, 4) float32 xyzw, each in its parent's frame.
        offsets: (joints, 3) float32, the T-pose. It has no NaN: a wearer gets legs in proportion.
        forward: (3,), the horizontal direction that the first person of this shot mostly faces.
    """

    person: Person
    xyz: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray
    forward: np.ndarray


@dataclass(frozen=True, eq=False)
class _WorldFrame:
    """A shot's world `axes` as rows in the camera frame, and its `origin` and `forward` along those axes."""

    axes: np.ndarray
    origin: np.ndarray
    forward: np.ndarray


def stand_up(motion: Motion, in_place: bool = False) -> list[WorldPose]:
    """Return everyone in the world frame, whose origin is below the start position of the shot's first person.

    With `in_place`, or where `Person.is_travel_known` is false, nobody travels over the ground.
    """
    poses = {}
    for shot in motion.shots:
        if shot.people:
            frame = _build_world_frame(stabilize_person(shot.people[0]), in_place)
            for person in shot.people:
                times = motion.times[person.span]
                pose = _transform_to_world(stabilize_person(person), times, frame, in_place)
                if person.camera:
                    pose = _lift_onto_ground(pose, times)
                poses[person] = replace(pose, person=person)
    return [poses[person] for person in motion.people]


def stabilize_person(person: Person) -> Person:
    """Return `person` in the scene frame, as a fixed camera would show them. Their pixels stay on the image.

    `camera_moves` stays true only if their travel is never known.
    """
    if person.camera is None:
        return person
    camera = person.camera.select(person.span)
    rotations = person.rotations.copy()
    root_rotations = quaternion_to_matrix(camera.rotations) @ quaternion_to_matrix(rotations[:, _ROOT])
    rotations[:, _ROOT] = matrix_to_quaternion(root_rotations)
    return replace(
        person,
        xyz=camera.transform_to_scene(person.xyz),
        rotations=rotations,
        face=None if person.face is None else camera.transform_to_scene(person.face),
        camera_moves=not camera.is_travel_known.any(),
        camera=None,
    )


def compute_t_pose(offsets: np.ndarray, skeleton: Skeleton = DEFAULT_SKELETON) -> np.ndarray:
    """Return the joints (joints, 3) for the `offsets` of a `WorldPose`, standing on the origin."""
    xyz = skeleton.compute_positions(np.zeros(3), np.broadcast_to(np.eye(3), (len(offsets), 3, 3)), offsets)
    xyz[:, 1] -= _compute_sole_heights(xyz, skeleton)
    return xyz.astype(np.float32)


def compute_trunk_axes(xyz: np.ndarray, skeleton: Skeleton = DEFAULT_SKELETON) -> np.ndarray:
    """Return the trunk's left, up and forward axes as rows (..., 3, 3), from joints (..., joints, 3)."""
    neck, left_shoulder, right_shoulder = skeleton.get_indices("neck", *_SHOULDERS)
    left = xyz[..., left_shoulder, :] - xyz[..., right_shoulder, :]
    axes = build_look_at_rotation(xyz[..., neck, :] - xyz[..., _ROOT, :], left)
    return axes.swapaxes(-1, -2)[..., [1, 2, 0], :]


def compute_level_axes(up: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Return the world axes as rows (3, 3) for a viewing direction `ahead`, which is opposite to z."""
    return build_look_at_rotation(up, -ahead).T[[0, 2, 1]] * [[-1], [1], [1]]


def compute_facing_direction(person: Person) -> np.ndarray:
    """Return the horizontal direction (3,) that the chest mostly faces, in the camera frame."""
    shoulders = person.xyz[:, person.skeleton.get_indices(*_SHOULDERS)][person.present]
    return normalize_vectors(np.cross((shoulders[:, 0] - shoulders[:, 1]).mean(0), person.up))


def _build_world_frame(reference_person: Person, in_place: bool) -> _WorldFrame:
    up = np.array(reference_person.up)
    facing_direction = compute_facing_direction(reference_person)
    if reference_person.wearer:
        ahead = -facing_direction
    elif abs(up[2]) < _OVERHEAD_COSINE:
        ahead = np.array([0.0, 0, 1])
    else:  # for a camera that looks straight down, the top of the image is ahead
        ahead = np.array([0, up[2], 0])
    axes = compute_level_axes(up, ahead)
    forward = compute_level_axes(np.array([0.0, 1, 0]), -axes @ facing_direction)[2]
    return _WorldFrame(axes, axes @ _get_anchor_position(reference_person, in_place), forward)


def _get_anchor_position(person: Person, in_place: bool) -> np.ndarray:
    """Return where the root starts, or where it is held if there is no travel, in the camera frame."""
    root = person.xyz[person.present, _ROOT]
    return np.median(root, 0) if in_place or person.camera_moves else root[0]


def _transform_to_world(person: Person, times: np.ndarray, frame: _WorldFrame, in_place: bool) -> WorldPose:
    skeleton = person.skeleton
    proportional_offsets = skeleton.rest_offsets * skeleton.compute_height(person.bone_lengths) / ADULT_HEIGHT
    offsets = np.where(np.isnan(person.offsets), proportional_offsets, person.offsets).astype(np.float32)
    offsets *= _SKELETON_TO_WORLD
    camera_to_world = (compute_trunk_axes(person.xyz, skeleton) if person.wearer else frame.axes).astype(np.float32)
    xyz = person.xyz @ camera_to_world.mT
    rotations = person.rotations * np.append(_SKELETON_TO_WORLD, np.float32(1))
    root_rotations = camera_to_world @ quaternion_to_matrix(person.rotations[:, _ROOT]) * _SKELETON_TO_WORLD

    if person.wearer:
        # No hips orient the pelvis, so it faces the same way as the chest, and the legs hang straight.
        (spine,) = skeleton.get_indices("spine")
        chest_rotations = root_rotations @ quaternion_to_matrix(rotations[:, spine])
        root_rotations = compute_rotation_between(offsets[spine], xyz[:, spine] - xyz[:, _ROOT])
        rotations[:, spine] = matrix_to_quaternion(root_rotations.mT @ chest_rotations)
        rotations[:, np.isin(skeleton.joints, _HIPS)] = matrix_to_quaternion(root_rotations.mT)[:, None]
        origins = xyz[:, _ROOT].copy()
        origins[:, 1] -= compute_t_pose(offsets, skeleton)[_ROOT, 1]
    else:
        origins = np.tile(frame.origin, (len(xyz), 1))
        if in_place or person.camera_moves:
            origins += xyz[:, _ROOT] - rotate_vectors(frame.axes, _get_anchor_position(person, in_place))
        origins[:, 1] = _estimate_ground_height(person, _compute_sole_heights(xyz, skeleton), times)
    rotations[:, _ROOT] = matrix_to_quaternion(root_rotations)
    xyz -= origins.astype(np.float32)[:, None]
    return WorldPose(person, xyz, rotations, offsets, frame.forward)


def _lift_onto_ground(pose: WorldPose, times: np.ndarray) -> WorldPose:
    """Raise `pose` where its soles are below the ground, since no fit holds the floor as firmly for a moving camera."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    depths = np.fmax(-_compute_sole_heights(pose.xyz, pose.person.skeleton) - _MAX_SOLE_DEPTH, 0)
    window = _compute_window_length(_LIFT_SECONDS, times)
    xyz = pose.xyz.copy()
    xyz[..., 1] += uniform_filter1d(maximum_filter1d(depths, window), window)[:, None]
    return replace(pose, xyz=xyz)


def _compute_window_length(seconds: float, times: np.ndarray) -> int:
    """Return an odd frame count."""
    return 2 * int(np.clip(round(seconds / 2 * estimate_frame_rate(times)), 1, len(times))) + 1


def _compute_sole_heights(xyz: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Return the height (...) of the lower sole of (..., joints, 3). Without feet, the lowest joint is used."""
    is_foot = np.isin(skeleton.joints, _FEET)
    return np.fmin.reduce(xyz[..., is_foot if is_foot.any() else slice(None), 1], -1) - SOLE_OFFSET


def _estimate_ground_height(person: Person, sole_heights: np.ndarray, times: np.ndarray) -> float | np.ndarray:
    if not person.camera_moves:
        return float(np.nanmedian(sole_heights)) if person.floor is None else person.floor
    from scipy.ndimage import grey_opening

    # A morphological opening follows the drift that a moving camera causes, and removes short rises: the jumps.
    window = _compute_window_length(_MAX_JUMP_SECONDS, times)
    padded = np.pad(fill_gaps(sole_heights[:, None], times)[:, 0], window, "edge")
    return grey_opening(padded, window)[window:-window]
