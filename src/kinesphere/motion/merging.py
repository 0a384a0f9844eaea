"""Merging several tracks of one person into one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.geometry.rotations import quaternion_to_matrix
from kinesphere.motion.motion import Motion, Person


def merge_tracks(motion: Motion, tracks: Sequence[Person]) -> Person:
    """Return one person with the first track's id and one skeleton. The `tracks` must have the same height.

    The offsets are the tracks' mean, weighted by frame count. Rotations and root positions are unchanged.
    """
    _validate_tracks(motion, tracks)
    start = min(track.start for track in tracks)
    frame_count = max(track.span.stop for track in tracks) - start
    offsets = np.average([track.offsets for track in tracks], 0, [track.present.sum() for track in tracks])
    offsets = offsets.astype(np.float32)

    arrays: dict = {}
    for track in tracks:
        frame_indices = track.start - start + np.flatnonzero(track.present)
        for name, values in _apply_offsets(motion, track, offsets).get_frame_arrays().items():
            if name not in arrays:
                missing = False if values.dtype == bool else np.nan
                arrays[name] = np.full((frame_count, *values.shape[1:]), missing, values.dtype)
            arrays[name][frame_indices] = values[track.present]
    floor = min((track.floor for track in tracks if track.floor is not None), default=None)
    return replace(tracks[0], start=start, offsets=offsets, floor=floor, **arrays)


def _validate_tracks(motion: Motion, tracks: Sequence[Person]) -> None:
    for first, second in combinations(tracks, 2):
        message = f"Cannot merge people {first.id} and {second.id}"
        if first.wearer != second.wearer:
            raise KinesphereError(f"{message}: only one of them wears the camera.")
        if motion.get_shot(first.start) is not motion.get_shot(second.start):
            raise KinesphereError(f"{message}: there is a cut between them.")
        shared_indices = np.intersect1d(
            first.start + np.flatnonzero(first.present), second.start + np.flatnonzero(second.present)
        )
        if len(shared_indices):
            raise KinesphereError(f"{message}: both are present at {motion.times[shared_indices[0]]:.2f} s.")


def _apply_offsets(motion: Motion, person: Person, offsets: np.ndarray) -> Person:
    """Return `person` with the positions that their rotations give for other `offsets`."""
    skeleton = person.skeleton
    global_rotations = quaternion_to_matrix(person.rotations)
    for joint, parent in enumerate(skeleton.parents[1:], 1):
        global_rotations[:, joint] = global_rotations[:, parent] @ global_rotations[:, joint]
    shifts = np.nan_to_num(skeleton.compute_positions(np.zeros(3), global_rotations, offsets - person.offsets))
    xyz = person.xyz + shifts
    uv = motion.get_lens(person.span).rays_to_pixels(xyz * np.array([-1 if motion.mirrored else 1, 1, 1], np.float32))
    face = None if person.face is None else person.face + shifts[:, skeleton.get_indices("head")]
    return replace(person, xyz=xyz, uv=uv, face=face, offsets=offsets)
