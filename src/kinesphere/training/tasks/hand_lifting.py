"""The `hand-time` recipe: lifting hand keypoints with unreliable depth to 3D fingers."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from kinesphere.datasets.mocap.signs import read_signs, split_signs
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.synthetic.hand_keypoints import simulate_hand_keypoints
from kinesphere.datasets.synthetic.hand_motion import (
    HandMotionSource,
    sample_hand_motion,
    sample_views,
    transform_to_cameras,
)
from kinesphere.models.features import WINDOW_FRAMES, WINDOW_RATE, encode_hand
from kinesphere.models.spec import ModelSpec
from kinesphere.motion.skeleton import get_hand_joints
from kinesphere.networks.temporal import HandLifter
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, compute_norms
from kinesphere.training.tasks.window_losses import compute_position_error, compute_velocity_error

_VALIDATION_BATCH_COUNT = 3
_VALIDATION_BATCH_SIZE = 96
_UNDETECTED_FRAME_WEIGHT = 0.3
_FLEXION_LEVER_METERS = 0.04


def create_hand_lifting_task(recipe: Recipe) -> TrainingTask:
    assets = load_assets(recipe.data)
    training_source, validation_source = (
        HandMotionSource(tuple(signs), assets.hand_shapes) for signs in split_signs(read_signs(recipe.data))
    )
    rng = np.random.default_rng(1)
    return TrainingTask(
        network=HandLifter(),
        sample=partial(_sample_batch, training_source),
        validation=[
            _sample_batch(validation_source, rng, _VALIDATION_BATCH_SIZE) for _ in range(_VALIDATION_BATCH_COUNT)
        ],
        loss=_compute_loss,
        error=_compute_mpjpe,
        info=ModelSpec("hand-time", get_hand_joints("left")[1:], "following", frames=WINDOW_FRAMES, rate=WINDOW_RATE),
    )


def build_batch(xyz: np.ndarray, rng: np.random.Generator) -> Batch:
    """Return features and targets for (windows, frames, 22, 3) elbows and hands in the camera frame."""
    points, confidence, arm = simulate_hand_keypoints(xyz[:, :, 1:], xyz[:, :, 0], rng)
    features, axes = encode_hand(points, confidence, arm)
    frame_weights = features.any(-1) * np.maximum(confidence, _UNDETECTED_FRAME_WEIGHT)
    return {
        "input": features,
        "xyz": ((xyz[:, :, 2:] - xyz[:, :, 1:2]) @ axes).astype(np.float32),
        "axes": axes.astype(np.float32),
        "frame_weights": frame_weights.astype(np.float32),
    }


def _sample_batch(source: HandMotionSource, rng: np.random.Generator, window_count: int) -> Batch:
    xyz = sample_hand_motion(source, rng, window_count, WINDOW_FRAMES)
    return build_batch(transform_to_cameras(xyz, sample_views(rng, window_count), rng), rng)


def _compute_mpjpe(predicted: Tensor, batch: Tensors) -> Tensor:
    return compute_position_error(predicted - batch["xyz"], batch["frame_weights"])


def _compute_loss(predicted: Tensor, batch: Tensors) -> Tensor:
    frame_weights = batch["frame_weights"]
    camera_residual = (predicted - batch["xyz"]) @ batch["axes"].transpose(2, 3)
    # Under depth ambiguity, position error alone is minimized by fingers that are too straight.
    flexion_residual = _compute_flexion(predicted) - _compute_flexion(batch["xyz"])
    return 20 * (
        _compute_mpjpe(predicted, batch)
        + 0.5 * compute_velocity_error(camera_residual, frame_weights)
        + 0.5 * compute_position_error(_FLEXION_LEVER_METERS * flexion_residual[..., None], frame_weights)
    )


def _compute_flexion(fingers: Tensor) -> Tensor:
    """Return each finger's angle in radians between wrist-to-knuckle and knuckle-to-tip."""
    knuckles = fingers[:, :, 0::4]
    tips = fingers[:, :, 3::4] - knuckles
    # Scaled to decimeters, so that the epsilon of `compute_norms` is negligible.
    return torch.atan2(compute_norms(100 * torch.linalg.cross(knuckles, tips)), 100 * (knuckles * tips).sum(-1))
