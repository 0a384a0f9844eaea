"""The `wearer` and `fine-tune` recipes: from a worn camera's panorama to the wearer's joints."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kinesphere.datasets.folder import read_clips
from kinesphere.datasets.panorama_samples import PanoramaSamples
from kinesphere.errors import KinesphereError
from kinesphere.models.spec import ModelSpec
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.networks.egocentric import CONFIDENCE_RADIUS, INPUT_SIZE, EgocentricDecoder, EgocentricNet, decode_maps
from kinesphere.networks.sphere_maps import SphereGrid
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, compute_norms, get_device_constant

# The paper has one variance for both. A narrow heatmap localizes the joint; wide location-maps tolerate its error.
_HEATMAP_SIGMA = np.radians(6.5)
_LOCATION_SIGMA = np.radians(13)
_POSITION_LOSS_WEIGHT = 12  # per metre
_CONFIDENCE_LOSS_WEIGHT = 0.5
_IS_ARM_JOINT = torch.tensor([name.endswith(("shoulder", "elbow", "wrist", "middle_1")) for name in EGOCENTRIC_JOINTS])
_JOINT_WEIGHTS = torch.where(_IS_ARM_JOINT, 1.0, 0.25)
_MAX_VALIDATION_FRAMES = 1024
_VALIDATION_BATCH_SIZE = 64


def create_egocentric_task(recipe: Recipe) -> TrainingTask:
    training_samples = _load_samples(recipe, "train")
    validation_samples = _load_samples(recipe, "validation")
    network = EgocentricNet().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.start_from is None:
        network.backbone.load_pretrained()
    indices = np.unique(np.linspace(0, len(validation_samples) - 1, _MAX_VALIDATION_FRAMES).astype(int))
    batch_indices = np.array_split(indices, math.ceil(len(indices) / _VALIDATION_BATCH_SIZE))
    return TrainingTask(
        network=network,
        sample=partial(_sample_batch, training_samples),
        validation=[validation_samples.load_batch(part, None) for part in batch_indices],
        loss=partial(_compute_loss, network.grid),
        error=partial(_compute_arm_error, network.grid),
        info=ModelSpec("wearer", EGOCENTRIC_JOINTS, "camera", input_size=INPUT_SIZE),
        for_tracking=EgocentricDecoder,
    )


def _load_samples(recipe: Recipe, split: str) -> PanoramaSamples:
    clips = [clip for directory in recipe.data for clip in read_clips(directory, split) if clip.worn]
    if not clips:
        raise KinesphereError(f"No worn clip is in the {split} split: expected a dataset from a worn camera.")
    return PanoramaSamples(clips, INPUT_SIZE)


def _sample_batch(samples: PanoramaSamples, rng: np.random.Generator, batch_size: int) -> Batch:
    return samples.load_batch(rng.integers(len(samples), size=batch_size), rng)


def _compute_loss(grid: SphereGrid, output: tuple[Tensor, Tensor], batch: Tensors) -> Tensor:
    maps, presence_logits = output
    is_labeled = batch["xyz"][..., 0].isfinite()
    target = batch["xyz"].nan_to_num(0.1)
    decoded = decode_maps(grid, maps)
    heatmap_loss = -(grid.render_gaussians(target, _HEATMAP_SIGMA) * maps[:, :, 0].log_softmax(-1)).sum(-1)
    cell_errors = ((decoded.locations - target[..., None]).square().sum(2) + 1e-6).sqrt()
    location_loss = (grid.render_gaussians(target, _LOCATION_SIGMA) * cell_errors).sum(-1)
    joint_errors = compute_norms(decoded.xyz - target)
    is_correct = batch["seen"] * (joint_errors < CONFIDENCE_RADIUS)
    confidence_loss = functional.binary_cross_entropy_with_logits(
        decoded.confidence_logits, is_correct, reduction="none"
    )
    joint_losses = (
        heatmap_loss
        + _POSITION_LOSS_WEIGHT * (location_loss + joint_errors)
        + _CONFIDENCE_LOSS_WEIGHT * confidence_loss
    )
    weights = is_labeled * get_device_constant(_JOINT_WEIGHTS, is_labeled.device)
    presence_loss = functional.binary_cross_entropy_with_logits(presence_logits, is_labeled.any(1).float())
    return (joint_losses * weights).sum() / weights.sum().clamp(min=1) + presence_loss


def _compute_arm_error(grid: SphereGrid, output: tuple[Tensor, Tensor], batch: Tensors) -> Tensor:
    maps, _ = output
    return (decode_maps(grid, maps).xyz - batch["xyz"]).norm(dim=-1)[:, _IS_ARM_JOINT].nanmean()
