"""Training motion for the hand lifting model: recorded signs and generated gestures, from near and far cameras."""

from dataclasses import dataclass

import numpy as np

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.hands import SHAPE_SIZE, apply_hand_shapes, sample_hand_shapes
from kinesphere.datasets.synthetic.arm_augmentation import add_gestures
from kinesphere.datasets.synthetic.noise import generate_smooth_noise, interpolate_with_holds, select_windows
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.skeleton import (
    JOINTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_flip_indices,
    get_hand_joints,
    get_joint_indices,
)

VIEWS = ("frontal", "any", "egocentric")

_VIEW_PROBABILITIES = (0.5, 0.18, 0.32)
_RECORDED_PROBABILITY = 0.4
_RESHAPED_PROBABILITY = 0.35  # of recorded windows
_FLEXED_SHAPE_PROBABILITY = 0.25
_KEY_SHAPE_COUNT = 8
_MIN_CAMERA_DISTANCE = 0.09
_HAND = get_joint_indices(*get_hand_joints("left"))
_ELBOW_AND_HAND = [JOINTS.index("left_elbow"), *_HAND]
_REFLECTION = np.outer([-1, 1, 1], [-1, 1, 1]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class HandMotionSource:
    """Recorded signs, and (shapes, SHAPE_SIZE) recorded hand shapes. Either may be empty."""

    signs: tuple[Take, ...]
    hand_shapes: np.ndarray


def sample_hand_motion(
    source: HandMotionSource, rng: np.random.Generator, window_count: int, frame_count: int
) -> np.ndarray:
    """Return (windows, frames, 22, 3) positions of the left elbow and hand, relative to the neck of a signer."""
    rotations = np.tile(np.eye(3, dtype=np.float32), (window_count, frame_count, len(JOINTS), 1, 1))
    is_recorded = rng.random(window_count) < _RECORDED_PROBABILITY * bool(source.signs)
    add_gestures(rotations, np.flatnonzero(~is_recorded), rng)
    for index in np.flatnonzero(is_recorded):
        rotations[index] = sample_sign_window(source.signs[rng.integers(len(source.signs))], rng, frame_count)
    wrist_noise = 0.2 * generate_smooth_noise(rng, (window_count, frame_count, 1, 3), 0.8)
    rotations[:, :, _HAND] = rotvec_to_matrix(wrist_noise) @ rotations[:, :, _HAND]

    reshaped = select_windows(rng, window_count, np.where(is_recorded, _RESHAPED_PROBABILITY, 1))
    key_shapes = _sample_key_shapes(source.hand_shapes, rng, len(reshaped) * _KEY_SHAPE_COUNT)
    shapes = interpolate_with_holds(key_shapes.reshape(-1, _KEY_SHAPE_COUNT, SHAPE_SIZE), rng, frame_count)
    frames = rotations[reshaped].reshape(-1, len(JOINTS), 3, 3)
    apply_hand_shapes(frames, "left", shapes.reshape(-1, SHAPE_SIZE))
    rotations[reshaped] = frames.reshape(-1, *rotations.shape[1:])
    return compute_hand_positions(rotations, rng)


def sample_sign_window(sign: Take, rng: np.random.Generator, frame_count: int) -> np.ndarray:
    """Return (frames, JOINTS, 3, 3) rotations at a random speed, mostly reflected if the right hand is the higher."""
    last = len(sign.root) - 1.001
    speed = rng.lognormal(0.1, 0.3)
    positions = rng.uniform(0.2, 0.8) * last + speed * (np.arange(frame_count) - frame_count / 2)
    positions = last - abs(positions % (2 * last) - last)  # playback reverses at both ends
    indices = positions.astype(int)
    fractions = (positions % 1).astype(np.float32)[:, None, None, None]
    rotations = sign.rotations[indices] + (sign.rotations[indices + 1] - sign.rotations[indices]) * fractions
    left_drop = rotations[:, JOINTS.index("left_elbow"), 1, 0].mean()
    right_drop = -rotations[:, JOINTS.index("right_elbow"), 1, 0].mean()
    if (right_drop < left_drop) == (rng.random() < 0.8):
        return rotations[:, get_flip_indices(JOINTS)] * _REFLECTION
    return rotations


def compute_hand_positions(rotations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `sample_hand_motion`'s result for (windows, frames, JOINTS, 3, 3) rotations, with random proportions."""
    offsets = np.tile(REST_OFFSETS.astype(np.float32), (len(rotations), 1, 1, 1))
    fingers = offsets[:, :, _HAND[1:]]
    varied = fingers * rng.lognormal(0, 0.06, (len(rotations), 1, len(_HAND) - 1, 1))
    varied += rng.normal(0, 0.0015, varied.shape)
    scale = np.linalg.norm(fingers, axis=-1).sum(-1) / np.linalg.norm(varied, axis=-1).sum(-1)
    offsets[:, :, _HAND[1:]] = varied * scale[..., None, None]
    xyz = compute_forward_kinematics(np.zeros(3), rotations[:, :, : _HAND[-1] + 1], offsets)
    return xyz[:, :, _ELBOW_AND_HAND] - xyz[:, :, JOINTS.index("neck"), None]


def sample_views(rng: np.random.Generator, window_count: int) -> np.ndarray:
    """Return a name from `VIEWS` for each window."""
    return rng.choice(VIEWS, window_count, p=_VIEW_PROBABILITIES)


def transform_to_cameras(xyz: np.ndarray, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `sample_hand_motion`'s result relative to random cameras. `encode_hand` ignores their orientation."""
    count = len(xyz)
    directions = np.where((views == "any")[:, None], 0, [0, 0, -1]) + rng.normal(0, [0.35, 0.2, 0.3], (count, 3))
    distances = np.exp(rng.uniform(-0.1, 1.3, (count, 1)))
    far_positions = directions / np.linalg.norm(directions, axis=-1, keepdims=True) * distances
    near_positions = rng.uniform([-0.04, -0.08, -0.2], [0.04, 0.16, -0.1], (count, 3))
    clearance = np.linalg.norm(xyz - near_positions[:, None, None], axis=-1).min(2)
    is_near = (views == "egocentric") & (np.percentile(clearance, 10, axis=1) > _MIN_CAMERA_DISTANCE)
    return xyz - np.where(is_near[:, None], near_positions, far_positions)[:, None, None].astype(np.float32)


def _sample_key_shapes(recorded_shapes: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """Return (count, SHAPE_SIZE) shapes: the renderer's with noise, and a continuum from bent hands to fists."""
    shapes = sample_hand_shapes(rng, count, recorded_shapes)
    thumbs = shapes[:, :9] + rng.normal(0, 0.1, (count, 9))
    spread, pitch = np.split(shapes[:, 9:].reshape(count, 4, 4), [1], -1)
    flexion = np.diff(pitch, prepend=0)
    flexed = select_windows(rng, count, _FLEXED_SHAPE_PROBABILITY)
    knuckle = rng.uniform(0.9, 1.75, (len(flexed), 1, 1))
    middle = rng.uniform(0.1, 2, (len(flexed), 1, 1))
    flexion[flexed] = np.concatenate([knuckle, middle, 0.5 * middle], -1)
    spread[flexed] *= 0.3
    flexion += rng.normal(0, 0.1, (count, 1, 3)) + rng.normal(0, 0.1, (count, 4, 1))
    return np.concatenate([thumbs, np.concatenate([spread, flexion.cumsum(-1)], -1).reshape(count, 16)], 1)
