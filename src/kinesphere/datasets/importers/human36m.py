"""Imports Human3.6M from the official archives' layout or from h36m-fetch's."""

import logging
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinesphere.datasets.folder import (
    BOXES_FILE,
    TRUTH_FILE,
    VIDEO_FILE,
    Clip,
    Truth,
    adding_clip,
    clip_folder,
    create_dataset,
    write_truth,
)
from kinesphere.datasets.importers.human36m_files import CAMERAS, fit_lens, read_boxes, read_camera, read_poses
from kinesphere.datasets.panorama_clips import is_left_handed
from kinesphere.errors import KinesphereError
from kinesphere.lenses.coverage import is_in_view
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.models.roles import CROP_JOINTS
from kinesphere.video.source import open_source

PROTOCOLS = {
    "today": {"train": (1, 5, 6, 7, 8), "test": (9, 11)},
    "paper": {"train": (1, 7, 8, 9, 11), "validation": (5, 6)},  # Its test labels are withheld.
}
_SHIFTED_LABELS = "its poses and boxes are shifted"
_KNOWN_BAD_TAKES = {
    "S9/Greeting": _SHIFTED_LABELS,
    "S9/SittingDown 1": _SHIFTED_LABELS,
    "S9/Waiting 1": _SHIFTED_LABELS,
    "S11/Directions.54138969": "its video is corrupt",
}
_ACTION_ALIASES = {"TakingPhoto": "Photo", "WalkingDog": "WalkDog"}  # S1's spellings
_MAX_EXTRA_VIDEO_FRAMES = 5
_VALIDATION_PERIOD = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class _Take:
    """One performance, such as `Walking 1`, through one camera."""

    directory: Path
    performance: str
    camera: str

    def __str__(self) -> str:
        return f"{self.directory.name}/{self.performance}.{self.camera}"

    def get_path(self, directory: Path, suffix: str) -> Path:
        return directory / f"{self.performance}.{self.camera}{suffix}"

    def require_file(self, path: Path) -> Path:
        if not path.is_file():
            raise KinesphereError(f"The take {self} lacks {path}: download or extract it again.")
        return path


def import_human36m(source_directory: Path, dataset_directory: Path, protocol: str = "today") -> Iterator[Path]:
    """Import each take that the dataset lacks, and yield every take's clip directory.

    The protocol `today` has no validation subject, so every twentieth training performance is held out.
    """
    if protocol not in PROTOCOLS:
        raise KinesphereError(f"Invalid protocol={protocol!r}: expected one of {', '.join(PROTOCOLS)}.")
    parent = source_directory / "extracted" if (source_directory / "extracted").is_dir() else source_directory
    splits = {
        parent / f"S{subject_number}": split
        for split, numbers in PROTOCOLS[protocol].items()
        for subject_number in numbers
    }
    missing_subjects = [directory.name for directory in splits if not directory.is_dir()]
    if len(missing_subjects) == len(splits):
        raise KinesphereError(f"{source_directory} has no subject directory, such as S1 or S5.")
    if missing_subjects:
        logger.warning("%s lacks %s, so the splits are incomplete.", source_directory, ", ".join(missing_subjects))
    metadata_paths = (
        directory / name
        for directory in (source_directory, parent.parent)
        for name in ("metadata.xml", "Release-v1.2/metadata.xml")
    )
    metadata = next((path for path in metadata_paths if path.is_file()), None)
    create_dataset(dataset_directory, {"made by": "import human36m", "protocol": f"Human3.6M's `{protocol}` protocol"})
    for subject in (directory for directory in splits if directory.is_dir()):
        takes = _list_takes(subject)
        held_out = sorted({take.performance for take in takes})[int(subject.name[1:]) :: _VALIDATION_PERIOD]
        for take in takes:
            if reason := _KNOWN_BAD_TAKES.get(str(take)) or _KNOWN_BAD_TAKES.get(str(take).rpartition(".")[0]):
                logger.info("Skipping %s: %s.", take, reason)
                continue
            is_validation = protocol == "today" and splits[subject] == "train" and take.performance in held_out
            directory = clip_folder(
                dataset_directory, f"{subject.name}-{take.performance.replace(' ', '_')}-{take.camera}"
            )
            if not directory.exists():
                _import_take(take, directory, "validation" if is_validation else splits[subject], metadata)
            yield directory


def _get_feature_directory(subject: Path, kind: str) -> Path:
    fetch_layout_directory = subject / f"Poses_{kind}"
    return fetch_layout_directory if fetch_layout_directory.is_dir() else subject / "MyPoseFeatures" / kind


def _list_takes(subject: Path) -> list[_Take]:
    """Return the takes that have a video or labels, so that a missing file is noticed. `_ALL` is not an action."""
    files = [*subject.glob("Videos/*.mp4"), *_get_feature_directory(subject, "D3_Positions_mono").glob("*.cdf")]
    names = (path.stem.rpartition(".") for path in files if not path.name.startswith(("_ALL", ".")))
    if takes := sorted({_Take(subject, name, camera) for name, _, camera in names if camera in CAMERAS}):
        return takes
    raise KinesphereError(f"{subject} has no takes: extract its videos into {subject / 'Videos'}.")


def _read_labels(take: _Take, size: tuple[int, int], metadata: Path | None) -> tuple[np.ndarray, Pinhole]:
    """Return the joints in meters in the camera frame, and the lens."""
    camera = read_camera(metadata, int(take.directory.name[1:]), take.camera) if metadata else None
    camera_frame_directory = _get_feature_directory(take.directory, "D3_Positions_mono")
    if camera_frame_directory.is_dir():
        xyz = read_poses(take.require_file(take.get_path(camera_frame_directory, ".cdf")), 3)
    elif camera:
        world = _get_feature_directory(take.directory, "D3_Positions") / f"{take.performance}.cdf"
        xyz = camera.transform_from_world(read_poses(take.require_file(world), 3))
    else:
        raise KinesphereError(
            f"The take {take} has no poses in the camera frame: extract D3_Positions_mono, "
            "or D3_Positions with metadata.xml beside the subjects."
        )
    if camera:
        return xyz / 1e3, camera.create_lens(size)
    uv = read_poses(take.require_file(take.get_path(_get_feature_directory(take.directory, "D2_Positions"), ".cdf")), 2)
    if len(uv) != len(xyz):
        raise KinesphereError(f"The take {take} has {len(xyz)} 3D and {len(uv)} 2D labels: extract them again.")
    return xyz / 1e3, fit_lens(xyz, uv, size)


def _import_take(take: _Take, directory: Path, split: str, metadata: Path | None) -> None:
    video = open_source(take.require_file(take.get_path(take.directory / "Videos", ".mp4")))
    xyz, lens = _read_labels(take, video.size, metadata)
    video_frame_count = video.expected_frame_count or sum(1 for _ in video.frames())
    frame_count = min(len(xyz), video_frame_count)
    if not 0 <= video_frame_count - len(xyz) <= _MAX_EXTRA_VIDEO_FRAMES:
        logger.warning(
            "%s has %d labels for %d video frames: kept the first %d.", take, len(xyz), video_frame_count, frame_count
        )
    ground_truth = Truth(
        CROP_JOINTS, xyz[:frame_count], np.arange(frame_count) / video.frame_rate, is_in_view(lens, xyz[:frame_count])
    )
    if is_left_handed(ground_truth):
        raise KinesphereError(f"The skeleton of the take {take} is left-handed: use the original pose files.")
    action = take.performance.partition(" ")[0]
    clip = Clip(directory, take.directory.name, _ACTION_ALIASES.get(action, action), split, False, frame_count, lens)
    mask_directory = take.directory / "MySegmentsMat" / "ground_truth_bb"
    with adding_clip(clip) as temporary_directory:
        write_truth(temporary_directory / TRUTH_FILE, ground_truth)
        if mask_directory.is_dir():
            boxes = read_boxes(take.require_file(take.get_path(mask_directory, ".mat")))
            if len(boxes) < frame_count:
                raise KinesphereError(
                    f"The take {take} has {len(boxes)} boxes for {frame_count} frames: extract them again."
                )
            np.save(temporary_directory / BOXES_FILE, boxes[:frame_count])
        try:
            os.link(video.path.resolve(), temporary_directory / VIDEO_FILE)  # A hard link needs no disk space.
        except OSError:
            shutil.copyfile(video.path, temporary_directory / VIDEO_FILE)
