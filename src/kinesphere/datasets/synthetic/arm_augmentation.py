"""Arm motion that motion capture libraries lack: signing-like gestures and fast waving."""

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE
from kinesphere.datasets.synthetic.motion_bank import MotionBank
from kinesphere.datasets.synthetic.noise import generate_smooth_noise, interpolate_with_holds, select_windows
from kinesphere.geometry.rotations import compute_rotation_between, rotate_vectors, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import JOINTS, REST_OFFSETS, SIDES, get_bilateral_names, get_joint_indices

_SPINE = JOINTS.index("spine")
_UPPER_ARM_LENGTH, _FOREARM_LENGTH = REST_OFFSETS[get_joint_indices("left_elbow", "left_wrist"), 0]
_MAX_ELBOW_FLEXION = 2.4

# Wrist targets as (mean, standard deviation) in meters from the shoulder: outward, down, back.
_WRIST_TARGETS = np.array(
    [
        [(-0.06, 0.17, -0.29), (0.1, 0.09, 0.06)],  # neutral signing space
        [(-0.09, -0.05, -0.19), (0.06, 0.08, 0.04)],  # at the face
        [(-0.13, 0.14, -0.17), (0.07, 0.06, 0.02)],  # at the chest
        [(0.1, 0.02, -0.26), (0.12, 0.14, 0.1)],  # to the side
        [(-0.07, 0.38, -0.24), (0.06, 0.05, 0.07)],  # at rest on the lap or a desk
    ]
)
_TARGET_PROBABILITIES = (0.33, 0.22, 0.12, 0.13, 0.2)
_TARGET_COUNT = 8


def swap_arms(rotations: np.ndarray, bank: MotionBank, rng: np.random.Generator) -> None:
    """Give some windows the arms of another take, which decorrelates arms from legs."""
    selected = select_windows(rng, len(rotations), 0.15)
    source = bank.sample_windows(rng, len(selected), rotations.shape[1]).rotations
    source_to_target = rotations[selected, :, _SPINE] @ source[:, :, _SPINE].swapaxes(-1, -2)
    for joint in get_joint_indices(*get_bilateral_names("collar", "shoulder", "elbow", "wrist")):
        rotations[selected, :, joint] = source_to_target @ source[:, :, joint]


def add_gestures(rotations: np.ndarray, selected: np.ndarray, rng: np.random.Generator) -> None:
    """Move the wrists of the `selected` windows through random targets in signing space, by two-bone IK."""
    shape = (len(selected), rotations.shape[1])
    trunk = rotations[selected, :, _SPINE]
    is_symmetric = rng.random((len(selected), 1, 1)) < 0.3
    shared_path = _sample_wrist_path(rng, *shape)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        wrist = np.where(is_symmetric, shared_path, _sample_wrist_path(rng, *shape))
        distance = np.linalg.norm(wrist, axis=-1, keepdims=True).clip(0.16, _UPPER_ARM_LENGTH + _FOREARM_LENGTH - 1e-3)
        axis = normalize_vectors(wrist)
        pole = np.array([0.5, 1, 0.1]) + 0.22 * generate_smooth_noise(rng, (*shape, 3), 1.0)
        pole = normalize_vectors(pole - axis * np.vecdot(pole, axis)[..., None])
        axial = (distance**2 + _UPPER_ARM_LENGTH**2 - _FOREARM_LENGTH**2) / (2 * distance)
        elbow = axis * axial + pole * np.sqrt(_UPPER_ARM_LENGTH**2 - axial**2)
        reflection = np.array([sign, 1, 1])
        rest_direction = np.array([sign, 0.0, 0.0])
        upper_arm = trunk @ compute_rotation_between(rest_direction, elbow * reflection)
        forearm = trunk @ compute_rotation_between(rest_direction, (axis * distance - elbow) * reflection)
        hand = forearm @ rotvec_to_matrix(generate_smooth_noise(rng, (*shape, 3), 0.4) * [0.9, 0.2, 0.4])
        for part, segment in (("shoulder", upper_arm), ("elbow", forearm), ("wrist", hand)):
            rotations[selected, :, JOINTS.index(f"{side}_{part}")] = segment


def add_waving(rotations: np.ndarray, rng: np.random.Generator) -> None:
    """Flex some elbows further, and oscillate most of those forearms at 2 to 6 Hz."""
    times = np.arange(rotations.shape[1]) / TAKE_RATE
    for side, sign in zip(SIDES, (1, -1), strict=True):
        shoulder, elbow, wrist = get_joint_indices(f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist")
        selected = select_windows(rng, len(rotations), 0.13)
        count = len(selected)
        oscillation = np.sin(2 * np.pi * (rng.uniform(2, 6, (count, 1)) * times + rng.random((count, 1))))
        swing = rng.normal(0, 0.2, (count, 1, 3)) * (rng.random((count, 1, 1)) < 0.75) * oscillation[..., None]
        upper_arm = rotations[selected, :, shoulder]
        forearm = rotate_vectors(upper_arm.swapaxes(-1, -2), rotations[selected, :, elbow, :, 0])
        remaining_flexion = np.maximum(_MAX_ELBOW_FLEXION - np.arccos(forearm[..., 0].clip(-1, 1)), 0)
        flexion = remaining_flexion * (0.5 + 0.5 * np.tanh(1.5 * generate_smooth_noise(rng, (count, len(times)), 0.7)))
        rotation = rotvec_to_matrix(upper_arm[..., 1] * sign * flexion[..., None] + swing)
        for joint in (elbow, wrist):
            rotations[selected, :, joint] = rotation @ rotations[selected, :, joint]


def _sample_wrist_path(rng: np.random.Generator, window_count: int, frame_count: int) -> np.ndarray:
    """Return (windows, frames, 3) left wrist positions that pause at each of a series of targets."""
    regions = _WRIST_TARGETS[rng.choice(len(_WRIST_TARGETS), (window_count, _TARGET_COUNT), p=_TARGET_PROBABILITIES)]
    return interpolate_with_holds(rng.normal(regions[:, :, 0], regions[:, :, 1]), rng, frame_count)
