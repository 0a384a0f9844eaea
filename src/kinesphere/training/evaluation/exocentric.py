"""Metrics on exocentric clips, over Human3.6M's 17 joints."""

from collections.abc import Callable

import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.frames import compute_crop_rois, read_images
from kinesphere.datasets.selection import Selection
from kinesphere.models.inference import BatchRunner
from kinesphere.models.roles import CROP_JOINTS
from kinesphere.models.spec import Model
from kinesphere.motion.metrics import compute_procrustes_errors, compute_root_aligned_errors
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.perception.crop_models import CropModel, SlidingWindows
from kinesphere.training.evaluation.metrics_table import (
    MAX_BATCH_SIZE,
    FrameMetrics,
    Scores,
    aggregate_by_action,
    compute_detection_metrics,
)
from kinesphere.training.evaluation.tracked_clips import track_clips

AVERAGED_TITLE = "MPJPE over 17 joints"
NOT_AVERAGED_TITLE = "The same without averaging the overlapping outputs"
_WRIST_INDICES = [CROP_JOINTS.index(name) for name in get_bilateral_names("wrist")]


def load_ground_truth(clip: Clip, frame_indices: np.ndarray) -> np.ndarray:
    """Return (frames, CROP_JOINTS, 3) in the camera frame."""
    return clip.truth().select(CROP_JOINTS).xyz[frame_indices]


def score_crop_models(
    models: dict[str, Model], selection: Selection, create_runner: Callable[[Model], BatchRunner]
) -> Scores:
    """Evaluate a body model, with an optional upper-body model, on ground-truth boxes, as in the paper."""
    model = CropModel(models, create_runner)
    averaged = []
    not_averaged = []
    for clip, frame_indices in selection:
        windows = SlidingWindows(
            model, clip.lens, compute_crop_rois(clip), clip.truth().time, frame_indices, MAX_BATCH_SIZE
        )
        for image in read_images(clip):
            windows.add(image)
        ground_truth = load_ground_truth(clip, frame_indices)
        averaged.append((clip.action, compute_pose_metrics(windows.mean_poses[frame_indices], ground_truth)))
        not_averaged.append((clip.action, compute_pose_metrics(windows.center_poses[frame_indices], ground_truth)))
    tables = {AVERAGED_TITLE: aggregate_by_action(averaged), NOT_AVERAGED_TITLE: aggregate_by_action(not_averaged)}
    return Scores(tables, 1e3 * float(np.median(model.latencies)))


def score_exocentric_tracking(models: dict[str, Model], selection: Selection) -> Scores:
    """Evaluate the whole tracker, which is given neither the person's box nor their height."""
    clip_metrics = []
    latencies = []
    tracked = track_clips(selection, models, CROP_JOINTS)
    for (clip, frame_indices), (xyz, finger_metrics, latency) in zip(selection, tracked, strict=True):
        clip_metrics.append(
            (clip.action, compute_pose_metrics(xyz, load_ground_truth(clip, frame_indices)) | finger_metrics)
        )
        latencies.append(latency)
    return Scores({AVERAGED_TITLE: aggregate_by_action(clip_metrics)}, 1e3 * float(np.median(latencies)))


def compute_pose_metrics(xyz: np.ndarray, ground_truth: np.ndarray) -> FrameMetrics:
    errors = 1e3 * compute_root_aligned_errors(xyz, ground_truth)
    return compute_detection_metrics(xyz, ground_truth) | {
        "root_aligned_mm": errors.mean(1),
        "procrustes_mm": 1e3 * compute_procrustes_errors(xyz, ground_truth).mean(1),
        "wrists_mm": errors[:, _WRIST_INDICES].mean(1),
    }
