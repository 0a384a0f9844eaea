"""Runs Grinciunaite et al.'s networks along a video, and averages their overlapping outputs."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import BatchRunner, create_sequential_runner
from kinesphere.models.roles import CROP_JOINTS
from kinesphere.models.spec import Model
from kinesphere.motion.skeleton import JOINTS, get_joint_indices
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.perception.crops import FRAMING_JOINTS, compute_frame_windows, compute_joints_roi, sample_crop
from kinesphere.perception.keypoint_groups import get_keypoint_indices
from kinesphere.video.clip import Frame
from kinesphere.video.picture import Picture

_FRAMING_KEYPOINT_INDICES = get_keypoint_indices(*FRAMING_JOINTS)
_FRAMING_JOINT_INDICES = [CROP_JOINTS.index(name) for name in FRAMING_JOINTS]
_MIN_WEIGHT = 1e-3
_MIN_COSINE = 0.2


class CropModel:
    """The `body` model, whose upper joints are replaced by those of the `upper-body` model if there is one.

    Attributes:
        latencies: The seconds per window of each call.
    """

    def __init__(
        self, models: dict[str, Model], create_runner: Callable[[Model], BatchRunner] = create_sequential_runner
    ) -> None:
        selected = [models[role] for role in ("body", "upper-body") if role in models]
        self.info = selected[0].info
        self.latencies: list[float] = []
        self._runners = [
            (create_runner(model), [CROP_JOINTS.index(name) for name in model.info.joints]) for model in selected
        ]

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """Map uint8 (windows, frames, size, size, 3) to pelvis-relative (windows, frames, CROP_JOINTS, 3) meters."""
        start_time = time.perf_counter()
        xyz = np.zeros((*crops.shape[:2], len(CROP_JOINTS), 3), np.float32)
        for runner, joint_indices in self._runners:
            xyz[:, :, joint_indices] = runner(crops)[0]
        self.latencies.append((time.perf_counter() - start_time) / len(crops))
        return xyz - xyz[:, :, :1]


class SlidingWindows:
    """Predicts one person's poses from their images in order, and holds only the crops of the current windows.

    Args:
        target_indices: If given, only the windows that contain these frames are run.
        batch_size: The number of windows in one call of `model`.

    Attributes:
        center_poses: (frames, CROP_JOINTS, 3) in the camera's axes, from the window centered on each frame.
    """

    def __init__(
        self,
        model: CropModel,
        lens: Lens,
        rois: Sequence[VirtualCamera],
        times: np.ndarray,
        target_indices: np.ndarray | None = None,
        batch_size: int = 1,
    ) -> None:
        assert model.info.rate is not None
        assert model.info.input_size is not None
        self._model = model
        self._lens = lens
        self._rois = rois
        self._crop_size = model.info.input_size[0]
        self._batch_size = batch_size
        windows = compute_frame_windows(times, model.info.frames, model.info.rate)
        self._pending_windows = windows if target_indices is None else windows[np.isin(windows, target_indices).any(1)]
        self._is_needed = np.isin(np.arange(len(times)), self._pending_windows)
        self._crops: dict[int, np.ndarray] = {}
        self._frame_count = 0
        self._pose_sums = np.zeros((len(times), len(CROP_JOINTS), 3))
        self._pose_counts = np.zeros((len(times), 1, 1))
        self.center_poses = np.full_like(self._pose_sums, np.nan)

    def add(self, image: Picture) -> None:
        """Add the next frame, and run every batch of windows that it completes."""
        frame_index = self._frame_count
        self._frame_count += 1
        if self._is_needed[frame_index]:
            self._crops[frame_index] = sample_crop(image, self._lens, self._rois[frame_index], self._crop_size)
        while len(windows := self._pending_windows[: self._batch_size]) and windows[-1, -1] <= frame_index:
            self._crops = {index: crop for index, crop in self._crops.items() if index >= windows[0, 0]}
            xyz = self._model(np.array([[self._crops[index] for index in window] for window in windows]))
            xyz = xyz @ np.array([[self._rois[index].axes.T for index in window] for window in windows])
            np.add.at(self._pose_sums, windows, xyz)
            np.add.at(self._pose_counts, windows, 1)
            center = windows.shape[1] // 2
            self.center_poses[windows[:, center]] = xyz[:, center]
            self._pending_windows = self._pending_windows[len(windows) :]

    @property
    def mean_poses(self) -> np.ndarray:
        """Like `center_poses`, averaged over all windows that contain each frame."""
        return self._pose_sums / np.where(self._pose_counts > 0, self._pose_counts, np.nan)


def add_crop_poses(observations: Observations, frames: Iterable[Frame], lens: Lens, model: CropModel) -> Observations:
    """Set `Tracklet.xyz` of everyone but a wearer, in a second pass over the observed `frames`."""
    windows_by_track = {}
    windows_by_frame = defaultdict(list)
    for track in observations.tracks:
        if track.wearer:
            continue
        rois = [compute_joints_roi(lens, rays[_FRAMING_KEYPOINT_INDICES]) for rays in track.rays]
        windows_by_track[track] = SlidingWindows(model, lens, rois, observations.times[track.frame_indices])
        for frame_index in track.frame_indices.tolist():
            windows_by_frame[frame_index].append(windows_by_track[track])
    for frame_index, frame in enumerate(frames):
        for windows in windows_by_frame.get(frame_index, ()):
            windows.add(frame.picture)
    tracks = [
        track if track.wearer else _attach_poses(track, windows_by_track[track].mean_poses)
        for track in observations.tracks
    ]
    return replace(observations, tracks=tracks)


def _attach_poses(track: Tracklet, poses: np.ndarray) -> Tracklet:
    translations = fit_translations(
        poses[:, _FRAMING_JOINT_INDICES],
        track.rays[:, _FRAMING_KEYPOINT_INDICES],
        track.confidence[:, _FRAMING_KEYPOINT_INDICES],
    )
    xyz = np.full((len(poses), len(JOINTS), 3), np.nan, np.float32)
    xyz[:, get_joint_indices(*CROP_JOINTS)] = poses + translations[:, None]
    return replace(track, xyz=xyz)


def fit_translations(poses: np.ndarray, rays: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Return the translations (frames, 3) that align (frames, joints, 3) `poses` with their unit `rays`.

    Depth comes from matching the apparent size. Unlike least squares, that does not bias a wrong pose toward the
    camera.
    """
    weights = (confidence + _MIN_WEIGHT)[..., None]
    weights = weights / weights.sum(1, keepdims=True)
    centroid = (weights * poses).sum(1, keepdims=True)
    direction = (weights * rays).sum(1, keepdims=True)
    direction = direction / np.linalg.norm(direction, axis=-1, keepdims=True)

    def compute_lateral_spread(points: np.ndarray) -> np.ndarray:
        lateral = points - (points * direction).sum(-1, keepdims=True) * direction
        return np.sqrt((weights * lateral**2).sum((1, 2), keepdims=True))

    projected = rays / np.maximum((rays * direction).sum(-1, keepdims=True), _MIN_COSINE)
    depth = compute_lateral_spread(poses - centroid) / compute_lateral_spread(projected)
    return (direction * depth - centroid)[:, 0]
