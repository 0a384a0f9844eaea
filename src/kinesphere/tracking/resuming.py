"""Joins the observations of an interrupted run to those of the run that resumes it."""

from dataclasses import replace

import numpy as np

from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.observations.shot_geometry import join_shots
from kinesphere.tracking.association import AssociationConfig, is_duplicate_pose

_OVERLAP_SECONDS = AssociationConfig().max_gap_seconds + 0.5  # so that a briefly lost person is in both runs
_MAX_SAMPLE_OFFSET_SECONDS = 0.03  # the runs may sample different frames of high-rate video


def get_resume_time(first: Observations) -> float:
    """Return the time in seconds at which the second run starts."""
    return float(first.times[np.searchsorted(first.times, first.times[-1] - _OVERLAP_SECONDS)])


def join_observations(first: Observations, second: Observations) -> Observations:
    """Append `second`, which starts at `get_resume_time(first)`. Tracks that match in the overlap become one."""
    offset = int(np.searchsorted(first.frames, second.frames[0])) if len(second.frames) else 0
    if offset + len(second.frames) <= len(first.frames):
        return first
    sample_indices = np.where(second.sample_indices < 0, -1, second.sample_indices + offset)
    join_index = int(sample_indices[len(first.frames) - offset])
    if join_index < 0:
        join_index = len(first.frames)
    times = np.concatenate([first.times[:offset], second.times])

    new_cuts = tuple(cut for cut in second.cuts if cut > first.frames[-1])
    shared_shot_index = len(second.cuts) - len(new_cuts)  # in `second`, the shot in which `first` ends
    shared_shot = join_shots(first.shots[-1], second.shots[shared_shot_index])

    unmatched = list(first.tracks)
    later_tracks = []
    for track in second.tracks:
        shot_index = track.shot_index - shared_shot_index + len(first.cuts)
        later = replace(track, frame_indices=track.frame_indices + offset, shot_index=shot_index)
        tail = later.select(later.frame_indices >= join_index)
        earlier = max(unmatched, key=lambda other: _count_agreement(other, later, times), default=None)
        if earlier and _count_agreement(earlier, later, times) > 0:
            unmatched.remove(earlier)
            tail = earlier.select(earlier.frame_indices < join_index).concatenate(tail)
        later_tracks.append(tail)
    tracks = [track.select(track.frame_indices < join_index) for track in unmatched] + later_tracks
    return Observations(
        frames=np.concatenate([first.frames[:offset], second.frames]),
        times=times,
        sample_indices=np.concatenate([first.sample_indices[:join_index], sample_indices[join_index - offset :]]),
        cuts=first.cuts + new_cuts,
        tracks=[track for track in tracks if len(track.frame_indices)],
        shots=(*first.shots[:-1], shared_shot, *second.shots[shared_shot_index + 1 :]),
        worn_reason=first.worn_reason or second.worn_reason,
    )


def _count_agreement(earlier: Tracklet, later: Tracklet, times: np.ndarray) -> int:
    """Return the number of simultaneous samples that show one person, minus the number that show two."""
    if earlier.wearer != later.wearer:
        return 0
    nearest = np.searchsorted(earlier.frame_indices, later.frame_indices, "right") - 1
    offsets = times[later.frame_indices] - times[earlier.frame_indices[nearest]]
    simultaneous = np.flatnonzero((nearest >= 0) & (offsets < _MAX_SAMPLE_OFFSET_SECONDS)).tolist()
    match_count = sum(
        later.wearer or is_duplicate_pose(earlier.rays[nearest[index]], later.rays[index]) for index in simultaneous
    )
    return 2 * match_count - len(simultaneous)
