"""Runs the whole tracker on a dataset's clips, for evaluation."""

import time
from collections.abc import Iterator

import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.selection import Selection
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.models.spec import Model
from kinesphere.motion.metrics import compute_root_aligned_errors
from kinesphere.motion.skeleton import JOINTS, SIDES, get_hand_joints, get_joint_indices
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.offline import run_job
from kinesphere.pipeline.options import TrackOptions
from kinesphere.training.evaluation.metrics_table import FrameMetrics
from kinesphere.video.lens_selection import LensSelection
from kinesphere.video.source import open_source

_MAX_MATCH_ANGLE = np.radians(15)
_HAND_INDICES = np.array([get_joint_indices(*get_hand_joints(side)) for side in SIDES])


def track_clips(
    selection: Selection, models: dict[str, Model], joints: tuple[str, ...]
) -> Iterator[tuple[np.ndarray, FrameMetrics, float]]:
    """Yield for each clip its person's (selected frames, joints, 3), the finger metrics, and seconds per frame."""
    for clip, frame_indices in selection:
        start_time = time.perf_counter()
        xyz = _track_clip(clip, models)[frame_indices]
        latencies = (time.perf_counter() - start_time) / clip.frames
        yield (
            xyz[:, get_joint_indices(*joints)],
            _compute_finger_metrics(xyz, clip.truth().select(JOINTS).xyz[frame_indices]),
            latencies,
        )


def _compute_finger_metrics(xyz: np.ndarray, ground_truth: np.ndarray) -> FrameMetrics:
    """Return for each hand whether it has all 20 finger joints, and their error relative to the wrist."""
    errors = (
        compute_root_aligned_errors(xyz[:, _HAND_INDICES], ground_truth[:, _HAND_INDICES])[..., 1:].mean(-1).ravel()
    )
    is_labeled = np.isfinite(ground_truth[:, _HAND_INDICES]).all((2, 3)).ravel()
    return {
        "fingers_found_pct": np.where(is_labeled, 100 * np.isfinite(errors), np.nan),
        "fingers_mm": 1e3 * errors,
    }


def _track_clip(clip: Clip, models: dict[str, Model]) -> np.ndarray:
    """Return (frames, joints, 3) of the person whose direction is closest to the ground truth's in each frame."""
    options = TrackOptions(worn=clip.worn, people=1 if clip.worn else None)
    lens_selection = LensSelection(clip.lens, "the dataset's", "read", "read", clip.lens.size)
    motion = run_job(TrackingJob(open_source(clip.video), options, lens_selection, models))
    ground_truth = clip.truth().select(["pelvis"]).xyz[:, 0]
    xyz = np.full((clip.frames, len(motion.joints), 3), np.nan)
    best_angles = np.full(clip.frames, _MAX_MATCH_ANGLE)
    for person in (person for person in motion.people if person.wearer == clip.worn):
        frame_indices = motion.frames[person.span]
        person_xyz = person.xyz[frame_indices < clip.frames]
        frame_indices = frame_indices[frame_indices < clip.frames]
        angles = (
            0 * person_xyz[:, 0, 0]
            if clip.worn
            else compute_angle_between(person_xyz[:, 0], ground_truth[frame_indices])
        )
        is_better = angles < best_angles[frame_indices]
        xyz[frame_indices[is_better]] = person_xyz[is_better]
        best_angles[frame_indices[is_better]] = angles[is_better]
    return xyz
