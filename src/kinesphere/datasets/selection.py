"""The frames to train on or evaluate: a dataset's own splits, or Miura & Sako's folds."""

import math
import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.errors import KinesphereError

type Selection = list[tuple[Clip, np.ndarray]]
"""Clips, each with ascending frame indices."""

VALIDATION_PERIOD = 6
"""Miura & Sako split training and validation frames 5:1."""
_MAX_LISTED_NAMES = 8


def select_split(clips: Iterable[Clip], split: str) -> Selection:
    return [(clip, np.arange(clip.frames)) for clip in clips if clip.split == split]


def select_fold(clips: list[Clip], split: str, leave_out: str | None = None) -> Selection:
    """Return a split of the fold that tests on the person `leave_out`, or by default on the dataset's test split.

    The other people's frames are shuffled and split 5:1. Clips with merged labels are never test clips.
    """
    people = sorted({clip.person for clip in clips})
    if leave_out is not None and leave_out not in people:
        raise KinesphereError(f"Invalid leave_out={leave_out!r}: expected one of {format_names(people)}.")
    selection = []
    for clip in clips:
        is_test_clip = clip.split == "test" if leave_out is None else clip.person == leave_out
        if is_test_clip and clip.has_merged_labels:
            continue
        rng = np.random.default_rng(zlib.crc32(clip.name.encode()))
        is_validation = (rng.permutation(clip.frames) + rng.integers(VALIDATION_PERIOD)) % VALIDATION_PERIOD == 0
        is_selected = np.where(is_test_clip, "test", np.where(is_validation, "validation", "train")) == split
        selection.append((clip, np.flatnonzero(is_selected)))
    return _drop_empty_clips(selection)


def select_complete_frames(selection: Selection, joints: Sequence[str]) -> Selection:
    """Return `selection` without the frames in which one of `joints` is missing."""
    return _drop_empty_clips(
        (clip, frame_indices[np.isfinite(clip.truth().select(joints).xyz[frame_indices]).all((1, 2))])
        for clip, frame_indices in selection
    )


def count_frames(selection: Selection) -> int:
    return sum(len(frame_indices) for _, frame_indices in selection)


def subsample_frames(selection: Selection, stride: int) -> Selection:
    """Keep one frame in `stride`, counting across clips so that short clips are subsampled too."""
    offsets = np.cumsum([0, *(len(frame_indices) for _, frame_indices in selection)])
    return _drop_empty_clips(
        (clip, frame_indices[-offset % stride :: stride])
        for (clip, frame_indices), offset in zip(selection, offsets, strict=False)
    )


def limit_frames(selection: Selection, max_frame_count: int) -> Selection:
    return subsample_frames(selection, max(1, math.ceil(count_frames(selection) / max_frame_count)))


def format_names(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MAX_LISTED_NAMES else [*names[:2], f"and {len(names) - 2} more"])


def _drop_empty_clips(selection: Iterable[tuple[Clip, np.ndarray]]) -> Selection:
    return [(clip, frame_indices) for clip, frame_indices in selection if len(frame_indices)]
