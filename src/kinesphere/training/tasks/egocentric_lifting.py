"""The `wearer-time` recipe: temporal filtering of the wearer's joints, fused with the hand model's keypoints."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from kinesphere.datasets.synthetic.egocentric_keypoints import simulate_egocentric_keypoints
from kinesphere.datasets.synthetic.egocentric_motion import generate_egocentric_clips, sample_clip_windows
from kinesphere.datasets.synthetic.noise import compute_track_mask, generate_smooth_noise
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.models.features import WINDOW_FRAMES, WINDOW_RATE, encode_egocentric
from kinesphere.models.spec import ModelSpec
from kinesphere.motion.body_frame import compute_adult_scale
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import SIDES
from kinesphere.networks.temporal import EgocentricLifter
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask
from kinesphere.training.tasks.window_losses import compute_position_error, compute_velocity_error

_VALIDATION_BATCH_COUNT = 3
_VALIDATION_BATCH_SIZE = 96
_JOINT_WEIGHTS = torch.tensor([1.0 if name.startswith(SIDES) else 0.3 for name in EGOCENTRIC_JOINTS])


def create_egocentric_lifting_task(recipe: Recipe) -> TrainingTask:
    training_clips, validation_clips = generate_egocentric_clips(recipe.data, recipe.steps * recipe.batch, recipe.seed)
    rng = np.random.default_rng(1)
    return TrainingTask(
        network=EgocentricLifter(),
        sample=partial(_sample_batch, training_clips),
        validation=[
            _sample_batch(validation_clips, rng, _VALIDATION_BATCH_SIZE) for _ in range(_VALIDATION_BATCH_COUNT)
        ],
        loss=_compute_loss,
        error=_compute_mpjpe,
        info=ModelSpec("wearer-time", EGOCENTRIC_JOINTS, "following", frames=WINDOW_FRAMES, rate=WINDOW_RATE),
    )


def _sample_batch(clips: np.ndarray, rng: np.random.Generator, window_count: int) -> Batch:
    xyz = np.stack([window * compute_adult_scale(window) for window in sample_clip_windows(clips, rng, window_count)])
    xyz += 0.012 * generate_smooth_noise(rng, (window_count, WINDOW_FRAMES, 1, 3), 5)
    radial_noise = rng.standard_normal((window_count, 1, len(EGOCENTRIC_JOINTS), 1), np.float32)
    xyz += 0.006 * normalize_vectors(xyz) * radial_noise
    rays, confidence, distance = simulate_egocentric_keypoints(xyz, rng)
    features, axes = encode_egocentric(rays, confidence, distance)
    return {"input": features, "xyz": (xyz @ axes).astype(np.float32), "frame_weights": compute_track_mask(confidence)}


def _compute_mpjpe(predicted: Tensor, batch: Tensors) -> Tensor:
    return compute_position_error(predicted - batch["xyz"], batch["frame_weights"], _JOINT_WEIGHTS)


def _compute_loss(predicted: Tensor, batch: Tensors) -> Tensor:
    velocity_error = compute_velocity_error(predicted - batch["xyz"], batch["frame_weights"], _JOINT_WEIGHTS)
    return 10 * (_compute_mpjpe(predicted, batch) + velocity_error)
