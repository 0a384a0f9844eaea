"""Generated postures that motion capture libraries lack: gym and floor exercises, chairs, wheelchairs and bicycles.

Each exercise alternates between two key poses, which are randomized for every window.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinesphere.datasets.synthetic.noise import generate_smooth_noise
from kinesphere.geometry.rotations import compute_rotation_between, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import (
    BODY_JOINTS,
    REST_OFFSETS,
    SIDES,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)

type _Direction = tuple[float, float, float]


class _KeyPose(NamedTuple):
    """Global pitch angles in degrees, and the left arm's directions in the trunk's frame (outward, down, back).

    A positive pitch leans the trunk forward, swings a thigh or shank backward, and points the toes down.
    """

    trunk: float
    thigh: float
    shank: float
    foot: float
    arm: tuple[_Direction, _Direction]


@dataclass(frozen=True)
class _Exercise:
    """Two key poses.

    Attributes:
        weight: Relative sampling probability.
        is_on_feet: Whether the feet stay in place. Otherwise the pelvis does.
        max_elevation: Meters from the floor to the lowest joint, as on a bench.
        is_alternating: Whether the right leg is in antiphase.
    """

    weight: float
    start: _KeyPose
    end: _KeyPose
    is_on_feet: bool = True
    max_elevation: float = 0.0
    is_alternating: bool = False


_HANGING = ((0.15, 1, 0), (0.1, 1, -0.1))
_FORWARD = ((0.2, 0.1, -1), (0.15, 0.1, -1))
_OVERHEAD = ((0.3, -1, -0.1), (0.2, -1, -0.1))
_PRESS_BOTTOM = ((0.8, 0.6, 0.3), (0, 0.1, -1))
_BAR_ON_BACK = ((0.65, 0.7, 0.35), (0.15, -1, -0.1))
_BAR_ON_CHEST = ((0.45, 0.8, -0.4), (0, -1, -0.15))
_ON_FOREARMS = ((0.1, 0.1, -1), (-0.2, -1, -0.1))
_ON_LAP = ((0.2, 1, -0.15), (-0.25, 0.35, -1))
_BEHIND_HEAD = ((0.7, -0.5, -0.5), (-0.8, -0.2, 0.6))
_TO_FLOOR = ((0.12, 0.55, -0.85), (0.1, 0.55, -0.85))
_RIM_BACK = ((0.45, 0.65, 0.65), (0, 1, -0.45))
_RIM_FRONT = ((0.25, 1, -0.3), (0.1, 1, -0.55))

EXERCISES = {
    "push-up": _Exercise(2.5, _KeyPose(70, 72, 74, 55, _FORWARD), _KeyPose(87, 85, 86, 65, _PRESS_BOTTOM)),
    "kneeling push-up": _Exercise(0.5, _KeyPose(62, 50, 105, 150, _FORWARD), _KeyPose(84, 74, 110, 150, _PRESS_BOTTOM)),
    "plank": _Exercise(0.5, _KeyPose(82, 78, 80, 65, _ON_FOREARMS), _KeyPose(84, 78, 80, 65, _ON_FOREARMS)),
    "prone": _Exercise(0.5, _KeyPose(90, 88, 92, 145, _HANGING), _KeyPose(72, 90, 115, 165, _ON_FOREARMS), False),
    "bench press": _Exercise(
        2, _KeyPose(-90, -80, 5, 0, _FORWARD), _KeyPose(-90, -80, 5, 0, _PRESS_BOTTOM), False, 0.1
    ),
    "incline press": _Exercise(
        0.5, _KeyPose(-52, -82, 0, 0, _FORWARD), _KeyPose(-52, -82, 0, 0, _PRESS_BOTTOM), is_on_feet=False
    ),
    "sit-up": _Exercise(
        0.8, _KeyPose(-88, -135, -40, 0, _BEHIND_HEAD), _KeyPose(-15, -135, -40, 0, _BEHIND_HEAD), is_on_feet=False
    ),
    "bridge": _Exercise(0.4, _KeyPose(-90, -138, -30, 0, _HANGING), _KeyPose(-118, -108, -8, 0, _HANGING)),
    "supine": _Exercise(
        0.8, _KeyPose(-90, -90, -88, -55, _HANGING), _KeyPose(-90, -100, -80, -50, _ON_LAP), False, 0.6
    ),
    "leg raise": _Exercise(
        0.5, _KeyPose(-90, -92, -90, -55, _HANGING), _KeyPose(-90, -165, -150, -125, _HANGING), False, 0.5, True
    ),
    "back squat": _Exercise(2, _KeyPose(4, 0, 2, 0, _BAR_ON_BACK), _KeyPose(38, -95, 33, 0, _BAR_ON_BACK)),
    "front squat": _Exercise(0.7, _KeyPose(0, 0, 2, 0, _BAR_ON_CHEST), _KeyPose(25, -105, 38, 0, _BAR_ON_CHEST)),
    "squat": _Exercise(1.5, _KeyPose(0, 0, 1, 0, _HANGING), _KeyPose(35, -95, 33, 0, _FORWARD)),
    "deadlift": _Exercise(1, _KeyPose(-2, 0, 1, 0, _HANGING), _KeyPose(65, -55, 15, 0, _TO_FLOOR)),
    "overhead press": _Exercise(0.8, _KeyPose(0, 0, 1, 0, _BAR_ON_CHEST), _KeyPose(0, 0, 1, 0, _OVERHEAD), True, 0.3),
    "wheelchair": _Exercise(
        1.5, _KeyPose(2, -95, 0, 0, _RIM_BACK), _KeyPose(20, -95, 0, 0, _RIM_FRONT), max_elevation=0.15
    ),
    "floor sitting": _Exercise(
        0.6, _KeyPose(-8, -95, -82, -60, _HANGING), _KeyPose(25, -105, -72, -55, _ON_LAP), False
    ),
    "kneeling": _Exercise(0.5, _KeyPose(0, -3, 92, 145, _HANGING), _KeyPose(12, -62, 92, 150, _ON_LAP)),
    "cycling": _Exercise(
        0.5, _KeyPose(35, -72, 35, 15, _TO_FLOOR), _KeyPose(35, -28, 8, 20, _TO_FLOOR), False, 0.2, True
    ),
    "handstand": _Exercise(
        0.5, _KeyPose(178, 182, 185, 230, _OVERHEAD), _KeyPose(172, 165, 200, 240, _OVERHEAD), False, 0.1, True
    ),
}

_X, _Y, _Z = np.eye(3)
_FEET = get_joint_indices(*get_bilateral_names("heel", "toe"))
_ANGLE_STD_DEGREES = np.array([4, 6, 6, 7])


def generate_exercises(rng: np.random.Generator, window_count: int, frame_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotations and root positions of random `EXERCISES`, shaped as in `MotionWindows`."""
    table = list(EXERCISES.values())
    weights = np.array([exercise.weight for exercise in table])
    exercises = [table[index] for index in rng.choice(len(table), window_count, p=weights / weights.sum())]
    key_poses = [pose for exercise in exercises for pose in (exercise.start, exercise.end)]
    angles = np.reshape([pose[:4] for pose in key_poses], (window_count, 2, 4))
    angles = np.radians(angles + _sample_key_pose_noise(rng, (window_count, 4)) * _ANGLE_STD_DEGREES)
    arms = np.reshape([pose.arm for pose in key_poses], (window_count, 2, 2, 3))
    arms = normalize_vectors(arms) + 0.14 * _sample_key_pose_noise(rng, (window_count, 1, 3))
    arms += 0.06 * _sample_key_pose_noise(rng, (window_count, 2, 3))
    progress = _sample_progress(rng, window_count, frame_count)

    def interpolate(key_values: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        return key_values[:, :1] + (key_values[:, 1:] - key_values[:, :1]) * fraction

    def sample_sway(std: float) -> np.ndarray:
        return rotvec_to_matrix(std * generate_smooth_noise(rng, (window_count, frame_count, 3), 1.5))

    rotations = np.empty((window_count, frame_count, len(BODY_JOINTS), 3, 3), np.float32)
    trunk_pitch = interpolate(angles[..., :1], progress)
    curvature = rng.normal(0, 0.08, (window_count, 1, 1))
    trunk = rotvec_to_matrix((trunk_pitch + curvature) * _X) @ sample_sway(0.04)
    rotations[:] = trunk[:, :, None]
    rotations[:, :, 0] = rotvec_to_matrix((trunk_pitch - curvature) * _X)
    head_pitch = -np.sin(trunk_pitch) * rng.uniform(0, 0.7, (window_count, 1, 1))
    head = trunk @ rotvec_to_matrix(head_pitch * _X) @ sample_sway(0.13)
    rotations[:, :, get_joint_indices("neck", "head")] = head[:, :, None]

    is_alternating = np.array([exercise.is_alternating for exercise in exercises], bool)[:, None, None]
    hip_rotation = rng.uniform(-0.05, 0.5, (window_count, 1, 1))
    abduction = rng.uniform(-0.03, 0.18, (window_count, 1, 1))
    for side, sign in zip(SIDES, (1, -1), strict=True):
        leg_angles = interpolate(angles, np.where(is_alternating & (sign < 0), 1 - progress, progress))
        # The leg's plane rotates about the vertical in upright exercises only.
        yaw = -sign * hip_rotation * np.cos(angles[:, :1, :1]).clip(0.25)
        leg_plane = rotvec_to_matrix(yaw * _Y)
        for column, part in enumerate(("hip", "knee", "ankle"), 1):
            pitch = leg_angles[..., column, None]
            if part == "knee":
                pitch = np.maximum(pitch, leg_angles[..., 1:2])  # no hyperextension
            roll = rotvec_to_matrix(-sign * abduction * (part != "ankle") * _Z)
            segment = leg_plane @ rotvec_to_matrix(pitch * _X) @ roll @ sample_sway(0.03)
            rotations[:, :, BODY_JOINTS.index(f"{side}_{part}")] = segment
        directions = interpolate(arms, progress[..., None]) * [sign, 1, 1]
        upper_arm, forearm = np.moveaxis(compute_rotation_between(sign * _X, directions), 2, 0)
        shoulder_frame = trunk @ sample_sway(0.06)
        hand = forearm @ rotvec_to_matrix(rng.normal(0, [1.0, 0.25, 0.5], (window_count, 1, 3)))
        for part, segment in (("shoulder", upper_arm), ("elbow", forearm), ("wrist", hand)):
            rotations[:, :, BODY_JOINTS.index(f"{side}_{part}")] = shoulder_frame @ segment
    return rotations, _compute_root(rotations, exercises, rng)


def _sample_key_pose_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return noise of about unit variance with a key pose axis inserted at 1. Both key poses share most of it."""
    return 0.9 * rng.normal(size=(shape[0], 1, *shape[1:])) + 0.45 * rng.normal(size=(shape[0], 2, *shape[1:]))


def _sample_progress(rng: np.random.Generator, window_count: int, frame_count: int) -> np.ndarray:
    """Return (windows, frames, 1) fractions from the start pose to the end pose, with pauses at both."""
    shape = (window_count, 1, 1)
    period_frames = rng.lognormal(np.log(75), 0.5, shape)
    phase = 2 * np.pi * (np.arange(frame_count)[:, None] / period_frames + rng.random(shape))
    wave = np.tanh(rng.uniform(0.8, 2.5, shape) * np.sin(phase) + rng.normal(0, 0.7, shape))
    return 0.5 + 0.53 * wave


def _compute_root(rotations: np.ndarray, exercises: list[_Exercise], rng: np.random.Generator) -> np.ndarray:
    xyz = compute_forward_kinematics(np.zeros(3), rotations, REST_OFFSETS)
    is_on_feet = np.array([exercise.is_on_feet for exercise in exercises], bool)
    root = -xyz[:, :, _FEET].mean(2) * is_on_feet[:, None, None]
    elevation = rng.random(len(exercises)) * [exercise.max_elevation for exercise in exercises]
    root[..., 1] -= ((xyz[..., 1] + root[..., 1:2]).max((1, 2)) + elevation)[:, None]
    return root
