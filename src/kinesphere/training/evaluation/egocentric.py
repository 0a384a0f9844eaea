"""Metrics on egocentric clips: in the camera frame, and by Miura & Sako's protocol."""

import time
from collections.abc import Callable
from itertools import batched

import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.frames import read_images
from kinesphere.datasets.selection import Selection
from kinesphere.geometry.alignment import fit_scale
from kinesphere.lenses.lens import Lens
from kinesphere.models.inference import BatchRunner
from kinesphere.models.spec import Model
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, compute_shoulder_width, normalize_pose
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.metrics import compute_joint_errors, compute_pck
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.perception.egocentric import EgocentricPoseEstimator
from kinesphere.perception.location_maps import compute_ground_truth_cells
from kinesphere.training.evaluation.metrics_table import (
    MAX_BATCH_SIZE,
    FrameMetrics,
    Scores,
    aggregate_by_action,
    compute_detection_metrics,
)
from kinesphere.training.evaluation.tracked_clips import track_clips

CAMERA_FRAME_TITLE = "In the camera frame, after one scale for each clip; PCK over the arms"
BODY_FRAME_TITLE = "Normalised to the body as by Miura & Sako; PCK over all 12 joints"

_ARM_GROUPS = {"shoulders": "shoulder", "elbows": "elbow", "wrists": "wrist", "hands": "middle_1"}
_JOINT_GROUPS = {
    label: [NECK_CAMERA_JOINTS.index(name) for name in names]
    for label, names in (
        {"head": ("head",), "neck": ("neck",), "torso": ("spine",), "waist": ("pelvis",)}
        | {label: get_bilateral_names(part) for label, part in _ARM_GROUPS.items()}
    ).items()
}
_ARM_INDICES = [joint for label in _ARM_GROUPS for joint in _JOINT_GROUPS[label]]
_EGOCENTRIC_INDICES = [EGOCENTRIC_JOINTS.index(name) for name in NECK_CAMERA_JOINTS]
_BASE_MAP_WIDTH = 48  # The 1x maps, whose cells are the unit of std2DJLE.


def load_ground_truth(clip: Clip, frame_indices: np.ndarray) -> np.ndarray:
    """Return (frames, NECK_CAMERA_JOINTS, 3) in the camera frame."""
    return clip.truth().select(NECK_CAMERA_JOINTS).xyz[frame_indices]


def score_egocentric_frames(
    model: Model, selection: Selection, create_runner: Callable[[Model], BatchRunner]
) -> Scores:
    """Evaluate an egocentric model by itself, on single frames."""
    estimators: dict[Lens, EgocentricPoseEstimator] = {}
    run_batch = create_runner(model)
    camera_frame_metrics = []
    body_frame_metrics = []
    latencies = []
    for clip, frame_indices in selection:
        if clip.lens not in estimators:
            estimators[clip.lens] = EgocentricPoseEstimator(model, clip.lens)
        estimator = estimators[clip.lens]
        ground_truth = load_ground_truth(clip, frame_indices)
        xyz, body_frame_xyz, cells = (np.full((*ground_truth.shape[:2], width), np.nan) for width in (3, 3, 2))
        selected_indices = set(frame_indices.tolist())
        panoramas = (
            estimator.sample_panorama(image)
            for index, image in enumerate(read_images(clip))
            if index in selected_indices
        )
        for batch_index, batch in enumerate(batched(panoramas, MAX_BATCH_SIZE, strict=False)):
            start_time = time.perf_counter()
            batch_outputs = run_batch(np.stack(batch))
            latencies.append((time.perf_counter() - start_time) / len(batch))
            for sample_index, outputs in enumerate(zip(*batch_outputs, strict=True), batch_index * MAX_BATCH_SIZE):
                if estimate := estimator.decode_outputs(list(outputs)):
                    xyz[sample_index] = (estimate.rays * estimate.distance[:, None])[_EGOCENTRIC_INDICES]
                if estimator.is_body_aligned:
                    body_frame_xyz[sample_index], cells[sample_index], maps = outputs
        camera_frame_metrics.append((clip.action, compute_camera_frame_metrics(xyz, ground_truth)))
        if estimator.is_body_aligned:
            metrics = compute_body_frame_metrics(body_frame_xyz, ground_truth) | compute_heatmap_metrics(
                cells, ground_truth, maps.shape[:1:-1]
            )
        else:
            metrics = compute_body_frame_metrics(normalize_pose(xyz), ground_truth)
        body_frame_metrics.append((clip.action, metrics))
    tables = {
        CAMERA_FRAME_TITLE: aggregate_by_action(camera_frame_metrics),
        BODY_FRAME_TITLE: aggregate_by_action(body_frame_metrics),
    }
    return Scores(tables, 1e3 * float(np.median(latencies)))


def score_egocentric_tracking(models: dict[str, Model], selection: Selection) -> Scores:
    """Evaluate the whole tracker, including temporal lifting and skeleton fitting."""
    camera_frame_metrics = []
    body_frame_metrics = []
    latencies = []
    tracked = track_clips(selection, models, NECK_CAMERA_JOINTS)
    for (clip, frame_indices), (xyz, finger_metrics, latency) in zip(selection, tracked, strict=True):
        ground_truth = load_ground_truth(clip, frame_indices)
        camera_frame_metrics.append((clip.action, compute_camera_frame_metrics(xyz, ground_truth) | finger_metrics))
        body_frame_metrics.append((clip.action, compute_body_frame_metrics(normalize_pose(xyz), ground_truth)))
        latencies.append(latency)
    tables = {
        CAMERA_FRAME_TITLE: aggregate_by_action(camera_frame_metrics),
        BODY_FRAME_TITLE: aggregate_by_action(body_frame_metrics),
    }
    return Scores(tables, 1e3 * float(np.median(latencies)))


def compute_camera_frame_metrics(xyz: np.ndarray, ground_truth: np.ndarray) -> FrameMetrics:
    """Return the errors after fitting one scale, which a single camera cannot measure, and no rotation or shift."""
    scale = fit_scale(xyz[:, _ARM_INDICES].reshape(-1, 3), ground_truth[:, _ARM_INDICES].reshape(-1, 3))
    errors_m = compute_joint_errors(scale * xyz, ground_truth)
    errors = errors_m / compute_shoulder_width(ground_truth)[:, None]
    return (
        compute_detection_metrics(xyz, ground_truth)
        | {"arms_mm": 1e3 * errors_m[:, _ARM_INDICES].mean(1), "arms_sw": errors[:, _ARM_INDICES].mean(1)}
        | {f"{label}_sw": errors[:, _JOINT_GROUPS[label]].mean(1) for label in _ARM_GROUPS}
        | _compute_pck_metrics(errors[:, _ARM_INDICES])
    )


def compute_body_frame_metrics(normalized_xyz: np.ndarray, ground_truth: np.ndarray) -> FrameMetrics:
    """Return MPJPE by joint group and PCK, for (frames, joints, 3) in the body frame."""
    errors = compute_joint_errors(normalized_xyz, normalize_pose(ground_truth))
    groups = {f"{label}_sw": errors[:, joints].mean(1) for label, joints in _JOINT_GROUPS.items()}
    return groups | {"all_sw": errors.mean(1)} | _compute_pck_metrics(errors)


def compute_heatmap_metrics(cells: np.ndarray, ground_truth: np.ndarray, map_size: tuple[int, ...]) -> FrameMetrics:
    """Return the 2D error in the map's own cells and in 1x cells. As in the paper, it does not wrap at the seam."""
    errors = compute_joint_errors(cells, compute_ground_truth_cells(ground_truth, (map_size[0], map_size[1]))).mean(1)
    return {"2DJLE": errors, "std2DJLE": errors * _BASE_MAP_WIDTH / map_size[0]}


def _compute_pck_metrics(errors: np.ndarray) -> FrameMetrics:
    return {f"pck{threshold}_pct": compute_pck(errors, threshold) for threshold in (0.1, 0.2, 0.3)}
