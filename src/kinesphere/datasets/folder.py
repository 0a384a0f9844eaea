"""The dataset directory, which the renderer and the importers write and training reads.

    dataset.json              {"format": 1, "source": {the settings that created it}}
    clips/NAME/video.mp4
    clips/NAME/truth.npz      joints, xyz, time, seen
    clips/NAME/clip.json      person, action, split, worn, frames, lens, and optionally merged_labels
    clips/NAME/boxes.npy      optional: left, top, right and bottom of the person in each frame

Clips are added atomically, so a dataset can be read while it is being written.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write, atomic_write_directory
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.storage import lens_from_dict, lens_to_dict

FORMAT_VERSION = 1
SPLITS = ("train", "validation", "test")
DATASET_FILE = "dataset.json"
CLIP_FILE = "clip.json"
VIDEO_FILE = "video.mp4"
TRUTH_FILE = "truth.npz"
BOXES_FILE = "boxes.npy"
CLIP_CONTENT_FILES = (CLIP_FILE, VIDEO_FILE, TRUTH_FILE, BOXES_FILE)


@dataclass(frozen=True)
class Truth:
    """The ground-truth joints of one person in every frame of a video.

    Attributes:
        joints: The joint names.
        xyz: (frames, joints, 3), meters in the camera frame. NaN where missing.
        time: (frames,), seconds since the first frame.
        seen: (frames, joints), whether the joint is inside the image and not occluded.
    """

    joints: tuple[str, ...]
    xyz: np.ndarray
    time: np.ndarray
    seen: np.ndarray

    def __post_init__(self) -> None:
        shape = (len(self.time), len(self.joints))
        if self.xyz.shape != (*shape, 3) or self.seen.shape != shape:
            raise ValueError(
                f"Expected xyz of shape {(*shape, 3)} and seen of shape {shape}, "
                f"got {self.xyz.shape} and {self.seen.shape}."
            )

    def select(self, joints: Sequence[str]) -> Truth:
        """Return the named joints in that order, with NaN for those that are missing."""
        indices = np.array([self.joints.index(name) if name in self.joints else -1 for name in joints])
        xyz = np.where(indices[:, None] >= 0, self.xyz[:, indices], np.nan)
        return Truth(tuple(joints), xyz, self.time, self.seen[:, indices] & (indices >= 0))


@dataclass(frozen=True)
class Clip:
    """One video of one person. An egocentric (`worn`) clip without a wearer has only NaN as its ground truth.

    `has_merged_labels` marks labels that include a model's predictions, which must not be used to test a model.
    """

    folder: Path
    person: str
    action: str
    split: str
    worn: bool
    frames: int
    lens: Lens
    has_merged_labels: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def video(self) -> Path:
        return self.folder / VIDEO_FILE

    def truth(self) -> Truth:
        hint = f"remove {self.folder} and create it again"
        try:
            ground_truth = read_truth(self.folder / TRUTH_FILE)
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise KinesphereError(f"The clip {self.name} has no readable {TRUTH_FILE}: {hint}.") from error
        if len(ground_truth.time) != self.frames:
            raise KinesphereError(
                f"The clip {self.name} has {len(ground_truth.time)} labels for {self.frames} frames: {hint}."
            )
        return ground_truth


def read_truth(path: Path) -> Truth:
    with np.load(path) as arrays:
        return Truth(tuple(arrays["joints"].tolist()), arrays["xyz"], arrays["time"], arrays["seen"])


def write_truth(path: Path, truth: Truth) -> None:
    xyz = truth.xyz.astype(np.float32)
    np.savez_compressed(path, joints=np.array(truth.joints), xyz=xyz, time=truth.time, seen=truth.seen)


def create_dataset(root: Path, source: dict[str, Any]) -> None:
    """Create a dataset, or accept an existing one that was created with the same `source` (JSON values)."""
    if (root / DATASET_FILE).exists():
        stored = read_source(root)
        requested = json.loads(json.dumps(source))
        if changed_keys := [key for key, value in requested.items() if stored.get(key, value) != value]:
            raise KinesphereError(
                f"{root} was created with other settings ({', '.join(changed_keys)}): "
                "repeat them, or use a new directory."
            )
    elif root.is_file() or any(root.glob("[!.]*")):
        raise KinesphereError(f"{root} exists and is not a dataset: use a new or empty directory.")
    else:
        with atomic_write(root / DATASET_FILE) as temporary_path:
            temporary_path.write_text(json.dumps({"format": FORMAT_VERSION, "source": source}, indent=1))


def clip_folder(root: Path, name: str) -> Path:
    """Return the directory of the clip `name`. It exists only once the clip is complete."""
    return root / "clips" / name


@contextmanager
def adding_clip(clip: Clip) -> Iterator[Path]:
    """Yield a hidden directory to fill with `video.mp4` and `truth.npz`, and then rename it to `clip.folder`."""
    if clip.split not in SPLITS:
        raise ValueError(f"Invalid split={clip.split!r}: expected one of {SPLITS}.")
    with atomic_write_directory(clip.folder) as temporary_directory:
        yield temporary_directory
        (temporary_directory / CLIP_FILE).write_text(json.dumps(_clip_to_dict(clip)))


def read_clips(root: Path, split: str | None = None) -> list[Clip]:
    """Return the complete clips of one split, or of all splits, sorted by name."""
    if split not in (*SPLITS, None):
        raise KinesphereError(f"Invalid split={split!r}: expected one of {', '.join(SPLITS)}.")
    _read_header(root)
    clips = [_read_clip(directory) for directory in sorted(root.glob("clips/[!.]*")) if directory.is_dir()]
    split_by_person: dict[str, str] = {}
    for clip in clips:
        first_split = split_by_person.setdefault(clip.person, clip.split)
        if first_split != clip.split and "test" in (first_split, clip.split):
            raise KinesphereError(
                f"{root} has {clip.person} in {first_split} and {clip.split}: a test person must be in no other split."
            )
    return [clip for clip in clips if split in (clip.split, None)]


def read_source(root: Path) -> dict[str, Any]:
    """Return the settings that created the dataset."""
    return _read_header(root).get("source", {})


def _read_header(root: Path) -> dict[str, Any]:
    try:
        header: dict[str, Any] = json.loads((root / DATASET_FILE).read_bytes())
        version = header["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KinesphereError(f"{root} has no readable {DATASET_FILE}: expected a dataset directory.") from error
    if version != FORMAT_VERSION:
        raise KinesphereError(f"{root} has format {version}, expected {FORMAT_VERSION}: upgrade kinesphere.")
    return header


def _clip_to_dict(clip: Clip) -> dict[str, Any]:
    stored = {
        "person": clip.person,
        "action": clip.action,
        "split": clip.split,
        "worn": clip.worn,
        "frames": clip.frames,
        "lens": lens_to_dict(clip.lens),
    }
    return stored | ({"merged_labels": True} if clip.has_merged_labels else {})


def _read_clip(directory: Path) -> Clip:
    path = directory / CLIP_FILE
    try:
        stored = json.loads(path.read_bytes())
        if stored["split"] not in SPLITS:
            raise ValueError(f"unknown split {stored['split']!r}")
        return Clip(
            folder=directory,
            person=stored["person"],
            action=stored["action"],
            split=stored["split"],
            worn=stored["worn"],
            frames=stored["frames"],
            lens=lens_from_dict(stored["lens"]),
            has_merged_labels=stored.get("merged_labels", False),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KinesphereError(f"Cannot read {path} ({error}): fix or remove the clip.") from error
