"""Imports panoramas with tables of Miura & Sako's 12 normalized joints, as in their NIT-3DHP-OMNI."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from kinesphere.datasets.folder import Clip, Truth, clip_folder, create_dataset
from kinesphere.datasets.joint_table import JointTable, read_joint_table
from kinesphere.datasets.panorama_clips import PANORAMA_LENS, is_left_handed, write_panorama_clip
from kinesphere.datasets.selection import format_names
from kinesphere.errors import KinesphereError
from kinesphere.motion.body_frame import ADULT_SHOULDER_WIDTH, NECK_CAMERA_JOINTS, compute_shoulder_width
from kinesphere.video.source import VIDEO_SUFFIXES, Source, list_media_files, open_source
from kinesphere.video.still_images import IMAGE_SUFFIXES, ImageSequence

_NOMINAL_FRAME_RATE = 10.0  # The paper's frames are unevenly spaced, and each is used independently.
_SHOULDER_WIDTH_TOLERANCE = 0.1
_ASPECT_RATIO_TOLERANCE = 0.02
_AXES = dict(zip(("x", "y", "z", "-x", "-y", "-z"), np.vstack([np.eye(3), -np.eye(3)]), strict=True))


def import_panoramas(
    source_directory: Path,
    dataset_directory: Path,
    axes: str = "x,y,z",
    validation: Collection[str] = (),
    test: Collection[str] = (),
) -> Iterator[Path]:
    """Import each take that the dataset lacks, and yield every take's clip directory.

    Every CSV file under a person's directory in `source_directory` is a take.

    Args:
        axes: The table's axes that point to the wearer's left, down, and to their back.
        validation, test: The people of those splits. Everyone else is in the training split.
    """
    axis_names = axes.replace(" ", "").split(",")
    if not _AXES.keys() >= set(axis_names) or sorted(name[-1] for name in axis_names) != ["x", "y", "z"]:
        raise KinesphereError(f"Invalid axes={axes!r}: expected each of x, y and z once, as in x,-y,z.")
    table_paths = sorted(source_directory.glob("[!.]*/**/[!.]*.[cC][sS][vV]"))
    if not table_paths:
        raise KinesphereError(f"{source_directory} has no PERSON/TAKE.csv: see docs/datasets.md for the layout.")
    people = sorted({path.relative_to(source_directory).parts[0] for path in table_paths})
    if unknown := sorted({*validation, *test} - set(people)):
        raise KinesphereError(f"{source_directory} has no person {unknown[0]}: choose from {format_names(people)}.")
    settings = {"made by": "import panoramas", "validation": sorted(validation), "test": sorted(test)}
    create_dataset(dataset_directory, settings)
    paths_by_clip: dict[Path, Path] = {}
    for path in table_paths:
        person, *parts = path.relative_to(source_directory).with_suffix("").parts
        clip_directory = clip_folder(dataset_directory, "-".join([person, *parts]))
        if (other_path := paths_by_clip.setdefault(clip_directory, path)) != path:
            raise KinesphereError(f"{path} and {other_path} have the same clip name {clip_directory.name}: rename one.")
        if not clip_directory.exists():
            table = read_joint_table(path, text_columns=("image",))
            ground_truth = _convert_labels(table, axis_names)
            split = "test" if person in test else "validation" if person in validation else "train"
            clip = Clip(clip_directory, person, parts[0], split, True, len(ground_truth.time), PANORAMA_LENS)
            write_panorama_clip(clip, _iter_panoramas(table), ground_truth, _NOMINAL_FRAME_RATE)
        yield clip_directory


def _convert_labels(table: JointTable, axes: list[str]) -> Truth:
    table_xyz = table.xyz
    complete_xyz = table_xyz[np.isfinite(table_xyz).all((1, 2))]
    shoulder_width = float(np.median(compute_shoulder_width(complete_xyz))) if len(complete_xyz) else 0.0
    if abs(shoulder_width - 1) > _SHOULDER_WIDTH_TOLERANCE:
        raise KinesphereError(
            f"The take {table.path} has a shoulder width of {shoulder_width:.3g}, so it is not normalized: "
            "expected complete rows in shoulder widths. Pair a skeleton in meters instead."
        )
    xyz = ADULT_SHOULDER_WIDTH * table_xyz @ np.array([_AXES[name] for name in axes]).T
    ground_truth = Truth(NECK_CAMERA_JOINTS, xyz, np.arange(len(xyz)) / _NOMINAL_FRAME_RATE, np.isfinite(xyz).all(-1))
    if (inferred_axes := _infer_axes(complete_xyz)) != axes:
        cause = "is left-handed" if is_left_handed(ground_truth) else "is not aligned with the image"
        raise KinesphereError(
            f"The skeleton of the take {table.path} {cause} with the axes {','.join(axes)}: "
            f"if its left and right are the wearer's own, set axes={','.join(inferred_axes)}."
        )
    return ground_truth


def _infer_axes(xyz: np.ndarray) -> list[str]:
    """Return the axes to the left, down and back, as the joints indicate. The neck is behind the camera."""
    joint = dict(zip(NECK_CAMERA_JOINTS, np.median(xyz, 0), strict=True))
    directions = (joint["left_shoulder"] - joint["right_shoulder"], joint["spine"] - joint["neck"], joint["neck"])
    return [list(_AXES)[np.argmax(np.array(list(_AXES.values())) @ direction)] for direction in directions]


def _iter_panoramas(table: JointTable) -> Iterator[np.ndarray]:
    images = _open_images(table)
    frame_count = 0
    if abs(images.size[0] / images.size[1] - 2) > _ASPECT_RATIO_TOLERANCE:
        raise KinesphereError(
            f"The take {table.path} has images of {images.size[0]}×{images.size[1]}: "
            "expected equirectangular ones, twice as wide as high."
        )
    for frame_count, frame in enumerate(images.frames(), 1):
        if frame_count <= len(table.line_numbers):
            yield frame.picture.resized(*PANORAMA_LENS.size)
    if frame_count != len(table.line_numbers):
        raise KinesphereError(
            f"The take {table.path} has {len(table.line_numbers)} labels for {frame_count} readable frames in "
            f"{images.path.name}: expected one row per frame, or file names in an `image` column."
        )


def _open_images(table: JointTable) -> Source:
    """Open the files in the `image` column, the video or directory named like the table, or the images beside it."""
    path = table.path
    if "image" in table.text_columns:
        files = [path.parent / name.replace("\\", "/") for name in table.text_columns["image"]]
        for file, line_number in zip(files, table.line_numbers, strict=True):
            if not file.is_file():
                raise KinesphereError(f"The take {path} lacks {file}, named in line {line_number}: restore it.")
        return ImageSequence(path.parent, files, _NOMINAL_FRAME_RATE)
    sibling_files = list_media_files(path.parent)
    if videos := [file for file in sibling_files if file.stem == path.stem and file.suffix.lower() in VIDEO_SUFFIXES]:
        return open_source(videos[0])
    if path.with_suffix("").is_dir():
        return open_source(path.with_suffix(""), _NOMINAL_FRAME_RATE)
    if any(file.suffix.lower() in IMAGE_SUFFIXES for file in sibling_files):
        return open_source(path.parent, _NOMINAL_FRAME_RATE)
    raise KinesphereError(f"The take {path} has no images: add {path.stem}.mp4 or a directory {path.stem}.")
