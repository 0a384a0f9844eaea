"""Keeps people present through brief occlusions, with samples of zero confidence that reconstruction infers."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.tracking.association import AssociationConfig, is_overlapping_pose

_MAX_UNEXPLAINED_GAP_SECONDS = 0.6
_MIN_COVERED_FRACTION = 0.7  # of a longer gap, in which another tracked person must be at the missing one's position


def fill_occlusion_gaps(observations: Observations, config: AssociationConfig) -> Observations:
    """Fill each brief gap, and each of up to `config.max_gap_seconds` that another person's position explains."""
    return replace(observations, tracks=[_fill_track(track, observations, config) for track in observations.tracks])


def _fill_track(track: Tracklet, observations: Observations, config: AssociationConfig) -> Tracklet:
    if track.wearer:
        return track
    times = observations.times
    frame_indices = track.frame_indices
    span = np.arange(frame_indices[0], frame_indices[-1] + 1)
    missing = np.setdiff1d(span[observations.sample_indices[span] == span], frame_indices, assume_unique=True)
    following = np.searchsorted(frame_indices, missing)
    gap_seconds = times[frame_indices[following]] - times[frame_indices[following - 1]]
    is_selected = gap_seconds <= config.max_gap_seconds
    missing, following, gap_seconds = (values[is_selected] for values in (missing, following, gap_seconds))
    if not len(missing):
        return track
    fractions = ((times[missing] - times[frame_indices[following - 1]]) / gap_seconds)[:, None, None]
    rays = normalize_vectors(track.rays[following - 1] * (1 - fractions) + track.rays[following] * fractions)

    is_filled = gap_seconds <= _MAX_UNEXPLAINED_GAP_SECONDS
    for gap in np.unique(following[~is_filled]):
        in_gap = np.flatnonzero(following == gap)
        first, last = missing[in_gap[[0, -1]]]
        others = [
            other
            for other in observations.tracks
            if not other.wearer and other.frame_indices[0] <= last and other.frame_indices[-1] >= first
        ]
        is_covered = [_is_covered(rays[index], missing[index], others) for index in in_gap]
        is_filled[in_gap] = np.mean(is_covered) >= _MIN_COVERED_FRACTION
    filler = _clear_measurements(track.select(following[is_filled]))
    filled = track.concatenate(
        replace(filler, frame_indices=missing[is_filled], rays=rays[is_filled].astype(np.float32))
    )
    return filled.select(filled.frame_indices.argsort())


def _is_covered(rays: np.ndarray, frame_index: int, others: list[Tracklet]) -> bool:
    for other in others:
        sample = np.searchsorted(other.frame_indices, frame_index)
        is_present = frame_index in other.frame_indices[sample : sample + 1]
        if is_present and is_overlapping_pose(rays, other.rays[sample]):
            return True
    return False


def _clear_measurements(track: Tracklet) -> Tracklet:
    def fill_array(array: np.ndarray | None, value: object) -> np.ndarray | None:
        return None if array is None else np.full_like(array, value)

    return replace(
        track,
        confidence=np.zeros_like(track.confidence),
        hands=np.full_like(track.hands, np.nan),
        hand_confidence=np.zeros_like(track.hand_confidence),
        xyz=fill_array(track.xyz, np.nan),
        is_interpolated=fill_array(track.is_interpolated, True),
        subframe_offsets=fill_array(track.subframe_offsets, np.nan),
        hand_subframe_offsets=fill_array(track.hand_subframe_offsets, np.nan),
        appearance=fill_array(track.appearance, 0),
        faces=fill_array(track.faces, None),
    )
