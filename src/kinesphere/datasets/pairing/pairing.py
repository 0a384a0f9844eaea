"""Miura & Sako's collection system: an egocentric video and a second camera's skeleton become labeled clips."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from kinesphere.datasets.folder import Clip, Truth, clip_folder, create_dataset, read_clips
from kinesphere.datasets.pairing.matching import (
    CameraMount,
    compute_body_frame_rays,
    correct_handedness,
    estimate_time_offset,
    fit_camera_mount,
    resample_skeleton,
    transform_to_body_frame,
)
from kinesphere.datasets.pairing.merging import merge_labels
from kinesphere.datasets.pairing.skeleton_files import is_depth_camera_file, read_skeleton
from kinesphere.datasets.panorama_clips import CONTACT_SHEET_FILE, PANORAMA_LENS, write_panorama_clip
from kinesphere.datasets.selection import VALIDATION_PERIOD
from kinesphere.errors import KinesphereError
from kinesphere.lenses.coverage import is_omnidirectional
from kinesphere.lenses.lens import Lens
from kinesphere.models.spec import Model, select_models
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.perception.egocentric import EgocentricPoseEstimator, create_panorama_sampler
from kinesphere.video.lens_selection import select_lens
from kinesphere.video.source import Source, open_source

_MIN_CORRELATION = 0.5
_MIN_CORRELATION_GAIN = 0.05
_MIN_FRAME_COUNT = 12
_MAX_PAUSE_SECONDS = 600
_HANDEDNESS_DESCRIPTIONS = {
    (True, False): "is left-handed: set flip",
    (False, True): "is left-handed, with its sides exchanged: set swap_sides",
    (True, True): "is the wearer's mirror image: set both flip and swap_sides",
    (False, False): "needs no correction: set neither flip nor swap_sides",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairingResult:
    """The alignment of two recordings.

    Attributes:
        offset: Seconds to add to the video's time to get the skeleton's.
        correlation: Of the arms' motion in the two recordings.
        median_residual: Meters between the skeleton's arms and the egocentric model's.
        dropped_frame_count: Video frames without a complete skeleton.
        contact_sheets: For each new clip, an image of labeled frames.
    """

    offset: float
    correlation: float
    mount: CameraMount
    median_residual: float
    labeled_frame_count: int
    dropped_frame_count: int
    contact_sheets: list[Path]


def pair_recordings(
    video_path: Path,
    skeleton_path: Path,
    dataset_directory: Path,
    *,
    person: str,
    test: bool = False,
    body: int | None = None,
    offset: float | None = None,
    flip: bool = False,
    swap_sides: bool = False,
    lens: str | None = None,
    fov: float | None = None,
    turn: float | None = None,
    model: Sequence[Path] = (),
    start: float | None = None,
    end: float | None = None,
) -> PairingResult:
    """Add an egocentric video to a dataset, labeled with a second camera's skeleton.

    The labels are the skeleton's own poses, moved into the egocentric camera's frame by one rigid transform. Only
    the training labels from an ordinary video, whose depths are poor, are merged with the model's predictions.

    Args:
        person: The name of the wearer.
        test: Use the whole take for testing. Otherwise its last sixth is the validation clip.
        body: The wearer's id in the skeleton file.
        offset: Seconds to add to the video's time to get the skeleton's. Estimated by default.
        flip, swap_sides: Negate the skeleton's x, and exchange its left and right.
        lens, fov, turn, model, start, end: As in `kinesphere.track`. `model` is not used for a test take.
    """
    if not 0 <= (start or 0) < (np.inf if end is None else end):
        raise KinesphereError(f"Invalid time range: expected 0 <= start < end, got start={start} and end={end}.")
    source = open_source(video_path)
    lens_selection = select_lens(source, lens, fov, None, turn)
    source_lens = lens_selection.lens
    if not is_omnidirectional(source_lens):
        raise KinesphereError(
            f"Pairing needs a 360° video, and the lens of {video_path} is {lens_selection.reason.rstrip('.')}: "
            "set lens to equirectangular or dual-fisheye."
        )
    logger.info("Lens: %s", lens_selection.reason)
    skeleton = read_skeleton(skeleton_path, body)
    _check_continuity(skeleton, skeleton_path)
    take_name = "-".join("".join(c if c.isalnum() else "_" for c in part) for part in (person, video_path.stem))
    _prepare_dataset(dataset_directory, take_name, person, test)
    if test and model:
        logger.info("Aligning the test take with the shipped model, so that its labels do not depend on `model`.")
    wearer_model = select_models(() if test else model)["wearer"]
    predicted, confidence = _predict_joints(source, source_lens, wearer_model, start, end)
    _check_continuity(predicted, video_path)

    offset, correlation = _synchronize_recordings(predicted, skeleton, skeleton_path, offset, (flip, swap_sides))
    skeleton = correct_handedness(skeleton, flip, swap_sides)
    body_frame_xyz = resample_skeleton(transform_to_body_frame(skeleton), predicted.time + offset)
    labeled_indices = np.flatnonzero(np.isfinite(body_frame_xyz).all((1, 2)))
    if np.isfinite(predicted.xyz[labeled_indices, 0, 0]).sum() < _MIN_FRAME_COUNT:
        raise KinesphereError(
            f"{skeleton_path} labels {len(labeled_indices)} frames of the video, expected at least {_MIN_FRAME_COUNT}."
        )
    mount, median_residual = fit_camera_mount(predicted.xyz, body_frame_xyz)

    # The train clip is written last: an interrupted take can then be paired again.
    train_indices, validation_indices = np.split(labeled_indices, [-(len(labeled_indices) // VALIDATION_PERIOD)])
    splits = {"test": labeled_indices} if test else {"validation": validation_indices, "train": train_indices}
    contact_sheets: list[Path] = []
    for split, indices in splits.items():
        times = predicted.time[indices]
        xyz = mount.transform_points(body_frame_xyz[indices])
        is_merged = split == "train" and not is_depth_camera_file(skeleton_path)
        if is_merged:
            logger.info("The training labels merge the skeleton with the wearer model's predictions.")
            rays = resample_skeleton(compute_body_frame_rays(skeleton), times + offset) @ mount.rotation.T
            xyz = merge_labels(xyz, rays, predicted.xyz[indices], confidence[indices])
        directory = clip_folder(dataset_directory, f"{take_name}-{split}")
        if not directory.exists():
            clip = Clip(directory, person, video_path.stem, split, True, len(indices), PANORAMA_LENS, is_merged)
            _write_clip(source, source_lens, clip, xyz, times)
        contact_sheets.insert(0, directory / CONTACT_SHEET_FILE)
    dropped_count = len(predicted.time) - len(labeled_indices)
    return PairingResult(
        offset, correlation, mount, median_residual, len(labeled_indices), dropped_count, contact_sheets
    )


def _check_continuity(recording: Truth, path: Path) -> None:
    """Reject a jump in time, since the correlation's memory grows with the duration."""
    pause = np.diff(recording.time).max()
    if pause > _MAX_PAUSE_SECONDS:
        raise KinesphereError(
            f"The timestamps of {path} jump by {pause:.0f} s, and the limit is {_MAX_PAUSE_SECONDS} s: split the file."
        )


def _prepare_dataset(dataset_directory: Path, take_name: str, person: str, test: bool) -> None:
    create_dataset(dataset_directory, {"made by": "pair"})
    for clip in read_clips(dataset_directory):
        if clip.name in (f"{take_name}-train", f"{take_name}-test"):
            raise KinesphereError(
                f"{dataset_directory} already has the take {take_name}: remove its clips, or rename the video."
            )
        if clip.person == person and (clip.split == "test") != test:
            raise KinesphereError(
                f"{dataset_directory} has person={person!r} in the {clip.split} split, and a test person must be in "
                "no other split: use another dataset directory."
            )


def _predict_joints(
    source: Source, lens: Lens, model: Model, start: float | None, end: float | None
) -> tuple[Truth, np.ndarray]:
    """Return the egocentric model's NECK_CAMERA_JOINTS in each frame, and their confidence."""
    estimator = EgocentricPoseEstimator(model, lens)
    joint_indices = [EGOCENTRIC_JOINTS.index(name) for name in NECK_CAMERA_JOINTS]
    times = []
    poses = []
    confidences = []
    for frame in source.frames(start, end):
        estimate = estimator.estimate_keypoints(frame.picture, min_presence=0)
        assert estimate is not None
        times.append(frame.time)
        poses.append((estimate.rays * estimate.distance[:, None])[joint_indices])
        confidences.append(estimate.confidence[joint_indices])
    if len(times) < _MIN_FRAME_COUNT:
        raise KinesphereError(f"{source.path} has {len(times)} frames, expected at least {_MIN_FRAME_COUNT}.")
    xyz = np.array(poses)
    return Truth(NECK_CAMERA_JOINTS, xyz, np.array(times), np.ones(xyz.shape[:2], bool)), np.array(confidences)


def _synchronize_recordings(
    predicted: Truth, skeleton: Truth, skeleton_path: Path, given_offset: float | None, handedness: tuple[bool, bool]
) -> tuple[float, float]:
    """Return the offset and the correlation. Raise if another `handedness` (flip, swap_sides) matches better."""
    matches = {
        (flip, swap_sides): estimate_time_offset(
            predicted, correct_handedness(skeleton, flip, swap_sides), given_offset
        )
        for flip, swap_sides in product((False, True), repeat=2)
    }
    best_handedness = max(matches, key=lambda key: matches[key][1])
    offset, correlation = matches[handedness]
    if matches[best_handedness][1] > max(correlation + _MIN_CORRELATION_GAIN, _MIN_CORRELATION):
        raise KinesphereError(f"The skeleton in {skeleton_path} {_HANDEDNESS_DESCRIPTIONS[best_handedness]}.")
    if correlation < _MIN_CORRELATION and given_offset is None:
        raise KinesphereError(
            f"The arm motion in {skeleton_path} has a correlation of {correlation:.2f} with the video's, expected at "
            f"least {_MIN_CORRELATION}: check that they are of the same take, or set body or offset."
        )
    return offset, correlation


def _write_clip(source: Source, lens: Lens, clip: Clip, xyz: np.ndarray, times: np.ndarray) -> None:
    ground_truth = Truth(NECK_CAMERA_JOINTS, xyz, times - times[0], np.ones(xyz.shape[:2], bool))
    sample_panorama = create_panorama_sampler(lens, PANORAMA_LENS.size)
    labeled_times = set(times.tolist())
    with closing(source.frames(times[0], times[-1] + 1e-3)) as frames:
        panoramas = (sample_panorama(frame.picture) for frame in frames if frame.time in labeled_times)
        write_panorama_clip(clip, panoramas, ground_truth, source.frame_rate)
