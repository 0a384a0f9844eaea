"""Grinciunaite et al.'s recipes: five crops of a person to joints relative to the pelvis."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from kinesphere.datasets.folder import Clip, read_clips
from kinesphere.datasets.frames import compute_crop_rois, load_cached_samples, read_images
from kinesphere.datasets.selection import Selection, select_complete_frames, select_split
from kinesphere.errors import KinesphereError
from kinesphere.models.roles import CROP_JOINTS, UPPER_JOINTS
from kinesphere.models.spec import ModelSpec
from kinesphere.networks.crop_cnn import CROP_FRAMES, CROP_RATE, CROP_SIZE, CropCNN
from kinesphere.networks.registry import ARCHITECTURES
from kinesphere.perception.crops import compute_frame_windows, sample_crop
from kinesphere.training.evaluation.exocentric import load_ground_truth
from kinesphere.training.recipe import Recipe
from kinesphere.training.tasks.samples import FrameSamples
from kinesphere.training.tasks.task import Batch, Tensors, TrainingTask, compute_norms, get_device_constant


def create_crop_task(recipe: Recipe) -> TrainingTask:
    role, joints = ("upper-body", UPPER_JOINTS) if recipe.name.endswith("upper") else ("body", CROP_JOINTS)
    selections = {split: select_crop_frames(recipe, split) for split in ("train", "validation")}
    training, validation = (
        FrameSamples.from_selection(
            [(clip, np.arange(len(_subsample_frames(clip)))) for clip, _ in selection], load_crops
        )
        for selection in selections.values()
    )
    joint_indices = [CROP_JOINTS.index(name) for name in joints]
    network = ARCHITECTURES[recipe.name].build()
    mpjpe = partial(_compute_mpjpe, torch.tensor(joint_indices))
    assert isinstance(network, CropCNN)
    network.initialize_output_bias(torch.as_tensor(compute_mean_pose(selections["train"])[joint_indices]))
    return TrainingTask(
        network=network,
        sample=training.sample_batch,
        validation=validation.select_validation_batches(recipe.batch, recipe.validation_batches),
        loss=mpjpe,
        error=mpjpe,
        info=ModelSpec(role, joints, "pelvis", "metres", (CROP_SIZE, CROP_SIZE), CROP_FRAMES, CROP_RATE),
        samples=len(training.frames),
    )


def select_crop_frames(recipe: Recipe, split: str) -> Selection:
    """Return the exocentric clips of `split` that have all 17 joints in every frame."""
    clips = [clip for directory in recipe.data for clip in read_clips(directory) if not clip.worn]
    complete = select_complete_frames(select_split(clips, split), CROP_JOINTS)
    if selection := [(clip, frames) for clip, frames in complete if len(frames) == clip.frames]:
        return selection
    raise KinesphereError(f"The {split} split has no exocentric clip with all 17 joints: use another dataset.")


def compute_mean_pose(selection: Selection) -> np.ndarray:
    """Return (CROP_JOINTS, 3) relative to the pelvis."""
    poses = np.concatenate([load_ground_truth(clip, frames) for clip, frames in selection])
    return (poses - poses[:, :1]).mean(0, float)


def _subsample_frames(clip: Clip) -> np.ndarray:
    """Return the frame indices nearest to the paper's frame rate: every fourth of Human3.6M's."""
    time = clip.truth().time
    target_times = np.arange(time[0], time[-1] + 0.5 / CROP_RATE, 1 / CROP_RATE)
    return np.unique(np.interp(target_times, time, np.arange(len(time))).round().astype(int))


def load_crops(clip: Clip, sample_index: int) -> Batch:
    """Return the window around a subsampled frame: its crops, and pelvis-relative `xyz` in their axes."""

    def compute_arrays() -> Batch:
        frames = _subsample_frames(clip)
        rois = compute_crop_rois(clip)
        ground_truth = clip.truth().select(CROP_JOINTS)
        images = ((frame_index, image) for frame_index, image in enumerate(read_images(clip)) if frame_index in frames)
        return {
            "input": np.stack(
                [sample_crop(image, clip.lens, rois[frame_index], CROP_SIZE) for frame_index, image in images]
            ),
            "xyz": np.stack(
                [
                    (ground_truth.xyz[frame_index] - ground_truth.xyz[frame_index, 0]) @ rois[frame_index].axes
                    for frame_index in frames
                ]
            ),
            "window": compute_frame_windows(ground_truth.time[frames], CROP_FRAMES, CROP_RATE),
        }

    cached = load_cached_samples(clip, "crops", compute_arrays)
    return {key: cached[key][cached["window"][sample_index]] for key in ("input", "xyz")}


def _compute_mpjpe(joints: Tensor, xyz: Tensor, batch: Tensors) -> Tensor:
    return compute_norms(xyz - batch["xyz"][:, :, get_device_constant(joints, xyz.device)]).mean()
