"""Training motion for the egocentric lifting model: the renderer's ground truth, with no rendering."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.staging import worn_truth
from kinesphere.geometry.interpolation import interpolate_cubic
from kinesphere.models.features import WINDOW_FRAMES
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import get_flip_indices, get_joint_indices

_CLIP_FRAME_COUNT = 180
_SEED_OFFSET = 100  # distinct from the seeds of rendered datasets
_WINDOWS_PER_CLIP = 60
_MIN_CLIP_COUNT = 8
_MAX_CLIP_COUNT = 20_000
_VALIDATION_FRACTION = 0.04
_MAX_SPEED = 2.5


def generate_egocentric_clips(
    asset_directories: Iterable[Path], window_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return training and validation (clips, frames, EGOCENTRIC_JOINTS, 3), enough for `window_count` windows."""
    assets = load_assets(asset_directories)
    clip_count = int(np.clip(window_count // _WINDOWS_PER_CLIP, _MIN_CLIP_COUNT, _MAX_CLIP_COUNT))
    joints = get_joint_indices(*EGOCENTRIC_JOINTS)
    clips = np.empty((clip_count, _CLIP_FRAME_COUNT, len(joints), 3), np.float32)
    for index in range(clip_count):
        clips[index] = worn_truth((_SEED_OFFSET + seed, index), _CLIP_FRAME_COUNT, assets)[:, joints]
    validation_count = max(int(clip_count * _VALIDATION_FRACTION), 1)
    return clips[validation_count:], clips[:validation_count]


def sample_clip_windows(clips: np.ndarray, rng: np.random.Generator, window_count: int) -> np.ndarray:
    """Return (windows, WINDOW_FRAMES, EGOCENTRIC_JOINTS, 3) at random speeds. Half are flipped left to right."""
    flip_indices = get_flip_indices(EGOCENTRIC_JOINTS)
    windows = []
    for index in rng.integers(len(clips), size=window_count):
        speed = min(np.exp(rng.normal(0, 0.35)), _MAX_SPEED)
        start = rng.uniform(0, _CLIP_FRAME_COUNT - speed * WINDOW_FRAMES)
        xyz = interpolate_cubic(clips[index], start + speed * np.arange(WINDOW_FRAMES))
        windows.append(xyz[:, flip_indices] * np.array([-1, 1, 1], np.float32) if rng.random() < 0.5 else xyz)
    return np.stack(windows)
