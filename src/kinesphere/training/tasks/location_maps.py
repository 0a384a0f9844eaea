"""Miura & Sako's recipes: a panorama from the neck to 12 joints in the body's frame."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from kinesphere.datasets.folder import Clip, read_clips
from kinesphere.datasets.frames import load_cached_samples, read_images
from kinesphere.datasets.selection import Selection, select_complete_frames, select_fold
from kinesphere.errors import KinesphereError
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.models.spec import ModelSpec
from kinesphere.motion.body_frame import ADULT_SHOULDER_WIDTH, NECK_CAMERA_JOINTS, NECK_CAMERA_PARENTS, normalize_pose
from kinesphere.networks.hrnet import HRNet
from kinesphere.networks.location_maps import (
    PANORAMA_SIZE,
    LocationMapDecoder,
    compute_location_loss,
    compute_map_norm,
    decode_maps,
    render_gaussians,
)
from kinesphere.networks.registry import ARCHITECTURES
from kinesphere.perception.egocentric import create_panorama_sampler
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.samples import FrameSamples
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, compute_norms, get_device_constant

_HEATMAP_LOSS_WEIGHT = 10  # The paper gives none. With 1, the location loss dominates early training.


def create_map_task(recipe: Recipe) -> TrainingTask:
    training, validation = (
        FrameSamples.from_selection(select_map_frames(recipe, split), load_panorama)
        for split in ("train", "validation")
    )
    build = ARCHITECTURES[recipe.name].build
    network = build(recipe.scale) if recipe.scale > 1 else build()
    variances = recipe.variance, recipe.location_variance or recipe.variance
    settings = {"scale": recipe.scale, "variances": variances, "leave_out": recipe.leave_out}
    return TrainingTask(
        network=network.to(memory_format=torch.channels_last),  # type: ignore[call-overload]
        sample=training.sample_batch,
        validation=validation.select_validation_batches(recipe.batch, recipe.validation_batches),
        loss=partial(compute_map_loss, *variances),
        error=_compute_error,
        info=ModelSpec("wearer", NECK_CAMERA_JOINTS, "body", "shoulder widths", PANORAMA_SIZE, training=settings),
        for_tracking=LocationMapDecoder,
        samples=len(training.frames),
        reinitializable_prefixes=HRNet.SCALE_DEPENDENT_PREFIXES if isinstance(network, HRNet) else (),
    )


def select_map_frames(recipe: Recipe, split: str) -> Selection:
    clips = [clip for directory in recipe.data for clip in read_clips(directory) if clip.worn]
    if selection := select_complete_frames(select_fold(clips, split, recipe.leave_out), NECK_CAMERA_JOINTS):
        return selection
    hint = "set leave_out to a person" if clips and split == "test" else "use a dataset with more egocentric clips"
    raise KinesphereError(f"The fold's {split} split has no egocentric frame with all 12 joints: {hint}.")


def load_panorama(clip: Clip, frame_index: int) -> Batch:
    """Return the panorama, the normalized `xyz`, and `uv`, their projection as fractions of the image size.

    The projection is of the joints in the true camera's frame, which is the normalized frame if it is aligned.
    """

    def compute_arrays() -> Batch:
        xyz = clip.truth().select(NECK_CAMERA_JOINTS).xyz
        panoramas = np.stack(list(map(create_panorama_sampler(clip.lens, PANORAMA_SIZE), read_images(clip))))
        return {"input": panoramas, "xyz": normalize_pose(xyz), "uv": Equirectangular((1, 1)).rays_to_pixels(xyz)}

    cached = load_cached_samples(clip, "panoramas", compute_arrays)[frame_index]
    return {key: cached[key] for key in ("input", "xyz", "uv")}


def compute_map_loss(variance: float, location_variance: float, output: tuple[Tensor, ...], batch: Tensors) -> Tensor:
    """Return the L2 norm of the heatmap residual plus equation 3, which also supervises VNect's bone maps."""
    maps = output[0]
    xyz = batch["xyz"]
    map_size = get_device_constant(tuple(maps.shape[:2:-1]), maps.device)
    cells = (batch["uv"] * map_size).floor().minimum(map_size - 1)
    mask = render_gaussians(cells, maps, location_variance)
    loss = _HEATMAP_LOSS_WEIGHT * compute_map_norm(maps[:, :, 0] - render_gaussians(cells, maps, variance)).mean()
    loss = loss + compute_location_loss(maps[:, :, 1:], xyz, mask)
    for bones in output[1:]:
        offsets = xyz - xyz[:, get_device_constant(tuple(NECK_CAMERA_PARENTS), xyz.device)]
        loss = loss + compute_location_loss(bones, torch.cat([offsets, compute_norms(offsets)[..., None]], -1), mask)
    return loss


def _compute_error(output: tuple[Tensor, ...], batch: Tensors) -> Tensor:
    return ADULT_SHOULDER_WIDTH * compute_norms(decode_maps(output[0])[0] - batch["xyz"]).mean()
