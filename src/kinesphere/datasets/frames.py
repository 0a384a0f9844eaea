"""A clip's images, checked against its labels and cached on disk at a network's input size."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from kinesphere.datasets.folder import BOXES_FILE, CLIP_CONTENT_FILES, Clip
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.crops import FRAMING_JOINTS, compute_box_roi, compute_joints_roi
from kinesphere.video.picture import Picture
from kinesphere.video.source import open_source


def read_images(clip: Clip) -> Iterator[Picture]:
    """Yield exactly `clip.frames` images. The video may be longer."""
    frame_count = 0
    with closing(open_source(clip.video).frames()) as frames:
        for frame in islice(frames, clip.frames):
            frame_count += 1
            yield frame.picture
    if frame_count < clip.frames:
        raise KinesphereError(
            f"The clip {clip.name} has {clip.frames} labels but only {frame_count} video frames: "
            f"remove {clip.folder} and create it again."
        )


def compute_crop_rois(clip: Clip) -> list[VirtualCamera]:
    """Return a square ROI around the person in each frame, from the bounding box or else from the joints."""
    path = clip.folder / BOXES_FILE
    boxes = np.load(path) if path.exists() else np.full((clip.frames, 4), np.nan)
    return [
        compute_box_roi(clip.lens, box) if np.isfinite(box).all() else compute_joints_roi(clip.lens, xyz)
        for box, xyz in zip(boxes, clip.truth().select(FRAMING_JOINTS).xyz, strict=True)
    ]


def load_cached_samples(clip: Clip, name: str, compute_arrays: Callable[[], dict[str, np.ndarray]]) -> np.ndarray:
    """Return one record for each row of the arrays from `compute_arrays`.

    They are memory-mapped from a file in the clip's directory, which all processes and runs share. The file is
    rebuilt when the clip is newer.
    """
    path = clip.folder / f"{name}.cache.npy"
    content_paths = (clip.folder / file_name for file_name in CLIP_CONTENT_FILES)
    clip_mtime = max(content_path.stat().st_mtime_ns for content_path in content_paths if content_path.exists())
    if not path.exists() or path.stat().st_mtime_ns < clip_mtime:
        arrays = compute_arrays()
        fields = [(key, array.dtype, array.shape[1:]) for key, array in arrays.items()]
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, np.rec.fromarrays(list(arrays.values()), dtype=fields))
        os.utime(path, ns=(clip_mtime, clip_mtime))  # The clip may be dated in the future.
    return np.load(path, mmap_mode="r")
