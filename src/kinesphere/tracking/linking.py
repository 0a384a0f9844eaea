"""Splits tracklets wherever they may change person, and links the segments by appearance and motion."""

import heapq
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.perception.appearance import average_appearances, compute_appearance_distance
from kinesphere.tracking.association import (
    AssociationConfig,
    compute_axis_distance,
    compute_mean_radius,
    is_overlapping_pose,
)

_SIZE_PER_RADIUS = 3.3  # `BodyEstimate.size` relative to `compute_mean_radius`
_CHANGE_WINDOW_SAMPLES = 8
_MIN_CHANGE_DISTANCE = 0.35  # between the mean appearances of adjacent windows
_MOTION_COST_WEIGHT = 0.2  # relative to the appearance distance
_FRAGMENT_COST = 2.0  # merges fragments last, since a wrong one would block the longer segments that it overlaps
_FRAGMENT_CONTINUITY_WEIGHT = 0.3  # a fragment's appearance is unreliable, so a seamless link counts for more
_MAX_SIMILAR_COUNT = 16  # merges queued per cluster on appearance alone, which bounds the queue in a long shot
_JUNCTION_MARGIN_SAMPLES = 8
_MIN_REIDENTIFICATION_WEIGHT = 3.0  # samples in the best-covered region
_MAX_FRAGMENT_SECONDS = 0.4  # a split-off part this short that fits nobody is dropped


@dataclass(frozen=True)
class _Link:
    """The evidence from motion that two clusters are one person."""

    motion_cost: float
    appearance_tolerance: float


@dataclass(eq=False)
class _Cluster:
    """Segments of one person.

    Attributes:
        is_fragment: Whether this is a brief part of a longer tracklet.
        predecessor: The segment before the first one in the tracklet that was split.
        conflicts: The indices of the clusters that are visible at the same time.
        links: By the index of each cluster that starts or ends near this one.
    """

    segments: list[Tracklet]
    is_fragment: bool
    predecessor: Tracklet | None
    conflicts: set[int] = field(default_factory=set)
    links: dict[int, _Link] = field(default_factory=dict)


def link_tracklets(observations: Observations, config: AssociationConfig) -> Observations:
    """Return `observations` with one tracklet per person and shot. Wearers and tracks with an id are unchanged."""
    tracks = []
    shot_tracks: dict[int, list[Tracklet]] = {}
    for track in observations.tracks:
        if track.appearance is None or track.person_id is not None:
            tracks.append(track)
        else:
            shot_tracks.setdefault(track.shot_index, []).append(track)
    for candidates in shot_tracks.values():
        tracks += _ShotLinker(candidates, observations, config).link() if len(candidates) > 1 else candidates
    return replace(observations, tracks=tracks)


class _ShotLinker:
    """Agglomerative clustering, in which the pair of clusters with the lowest cost is merged first."""

    def __init__(self, tracks: list[Tracklet], observations: Observations, config: AssociationConfig) -> None:
        self._times = observations.times
        self._config = config
        sample_numbers = np.cumsum(observations.sample_indices == np.arange(len(self._times)))
        clusters = []
        for track in tracks:
            for predecessor, segment in pairwise([None, *_split_tracklet(track, sample_numbers)]):
                assert segment is not None
                is_short = self._get_duration(segment) < min(_MAX_FRAGMENT_SECONDS, self._get_duration(track))
                clusters.append(_Cluster([segment], is_short, predecessor))
        clusters.sort(key=lambda cluster: cluster.segments[0].frame_indices[0])
        self._clusters = dict(enumerate(clusters))
        self._appearances = np.array([_get_mean_appearance(cluster.segments[0]) for cluster in clusters])
        self._versions = np.zeros(len(clusters), int)
        self._queue: list[tuple[float, int, int, list[int]]] = []
        for index in self._clusters:
            self._relate_to_later_segments(index)

    def link(self) -> list[Tracklet]:
        for index in self._clusters:
            self._queue_merges(index)
        while self._queue:
            _, first, second, versions = heapq.heappop(self._queue)
            if self._versions[[first, second]].tolist() == versions and self._is_match(first, second):
                self._merge_clusters(first, second)
                self._queue_merges(first)
        return [_join_segments(cluster.segments) for cluster in self._clusters.values() if not cluster.is_fragment]

    def _get_duration(self, segment: Tracklet) -> float:
        return float(self._times[segment.frame_indices[-1]] - self._times[segment.frame_indices[0]])

    def _relate_to_later_segments(self, index: int) -> None:
        config = self._config
        cluster = self._clusters[index]
        (earlier,) = cluster.segments
        for other_index in range(index + 1, len(self._clusters)):
            other = self._clusters[other_index]
            (later,) = other.segments
            gap_seconds = self._times[later.frame_indices[0]] - self._times[earlier.frame_indices[-1]]
            if gap_seconds > config.max_gap_seconds:
                break
            max_overlap = min(config.max_overlap_seconds, min(map(self._get_duration, (earlier, later))) / 2)
            if gap_seconds <= -max_overlap or (gap_seconds <= 0 and not _starts_on(later, earlier)):
                cluster.conflicts.add(other_index)
                other.conflicts.add(index)
            else:
                link = self._measure_link(earlier, later)
                if other.predecessor is earlier:  # the tracker linked them, knowing the velocity
                    link = _combine_links([link, _Link(0, config.appearance_tolerance)])
                cluster.links[other_index] = link
                other.links[index] = link

    def _measure_link(self, earlier: Tracklet, later: Tracklet) -> _Link:
        """The poses next to an occlusion are the least reliable, so those a few samples further in are tried too."""
        last = int(np.searchsorted(earlier.frame_indices, later.frame_indices[0])) - 1
        ends = {last, max(last - _JUNCTION_MARGIN_SAMPLES, 0)}
        starts = {0, min(_JUNCTION_MARGIN_SAMPLES, len(later.rays) - 1)}
        return _combine_links([self._compare_poses(earlier, end, later, start) for end in ends for start in starts])

    def _compare_poses(self, earlier: Tracklet, end: int, later: Tracklet, start: int) -> _Link:
        gap_seconds = self._times[later.frame_indices[start]] - self._times[earlier.frame_indices[end]]
        rays = (earlier.rays[end], later.rays[start])
        radii = [compute_mean_radius(pose) for pose in rays]
        confidence = np.minimum(earlier.confidence[end], later.confidence[start])
        distance = compute_axis_distance(*rays, confidence) / max(radii) / _SIZE_PER_RADIUS
        motion_cost = self._config.compute_motion_cost(distance, np.log(radii[0] / radii[1]), gap_seconds)
        tolerance = self._config.compute_appearance_tolerance(distance, gap_seconds)
        return _Link(motion_cost, tolerance if motion_cost < 1 else 0)

    def _queue_merges(self, index: int) -> None:
        cluster = self._clusters[index]
        distances = compute_appearance_distance(self._appearances[index], self._appearances)
        is_similar = distances < self._config.reidentification_tolerance
        is_similar[list(cluster.conflicts)] = False
        candidates = [other for other in np.flatnonzero(is_similar).tolist() if other in self._clusters]
        similar = heapq.nsmallest(_MAX_SIMILAR_COUNT, candidates, key=distances.__getitem__)
        for other in {*similar, *cluster.links} - cluster.conflicts - {index}:
            link = cluster.links.get(other, _Link(motion_cost=1, appearance_tolerance=0))
            cost = float(distances[other] + _MOTION_COST_WEIGHT * min(link.motion_cost, 1))
            if cluster.is_fragment or self._clusters[other].is_fragment or not self._has_evidence(index, other):
                cost += _FRAGMENT_COST - _FRAGMENT_CONTINUITY_WEIGHT * link.appearance_tolerance
            heapq.heappush(self._queue, (cost, index, other, self._versions[[index, other]].tolist()))

    def _has_evidence(self, first: int, second: int) -> bool:
        """Return whether both clusters were visible and unoccluded for long enough to trust their appearance."""
        return bool(self._appearances[[first, second], :, 3].max(1).min() >= _MIN_REIDENTIFICATION_WEIGHT)

    def _is_match(self, first: int, second: int) -> bool:
        """Without a link, appearance alone decides: it must differ clearly from that of everyone seen with either."""
        appearances = self._appearances
        distance = compute_appearance_distance(appearances[first], appearances[second])
        if (link := self._clusters[first].links.get(second)) and distance < link.appearance_tolerance:
            return True
        if not self._has_evidence(first, second):
            return False
        rival_distance = min(
            compute_appearance_distance(appearances[index], appearances[[*self._clusters[index].conflicts]]).min(
                initial=1
            )
            for index in (first, second)
        )
        config = self._config
        return bool(distance < min(config.reidentification_tolerance, config.reidentification_ratio * rival_distance))

    def _merge_clusters(self, index: int, removed_index: int) -> None:
        cluster = self._clusters[index]
        removed = self._clusters.pop(removed_index)
        cluster.segments += removed.segments
        duration = sum(map(self._get_duration, cluster.segments))
        cluster.is_fragment &= removed.is_fragment and duration < _MAX_FRAGMENT_SECONDS
        self._appearances[index] = average_appearances(self._appearances[[index, removed_index]])
        self._versions[[index, removed_index]] += 1
        cluster.conflicts |= removed.conflicts
        for other in removed.conflicts:
            self._clusters[other].conflicts.remove(removed_index)
            self._clusters[other].conflicts.add(index)
        for other, link in removed.links.items():
            del self._clusters[other].links[removed_index]
            if other != index:
                cluster.links[other] = _combine_links([link, cluster.links.get(other, link)])
                self._clusters[other].links[index] = cluster.links[other]


def _combine_links(links: list[_Link]) -> _Link:
    return _Link(min(link.motion_cost for link in links), max(link.appearance_tolerance for link in links))


def _starts_on(later: Tracklet, earlier: Tracklet) -> bool:
    """Return whether the first pose of `later` overlaps the simultaneous one of `earlier`."""
    sample = np.searchsorted(earlier.frame_indices, later.frame_indices[0])
    return is_overlapping_pose(earlier.rays[sample], later.rays[0])


def _get_mean_appearance(segment: Tracklet) -> np.ndarray:
    assert segment.appearance is not None
    return average_appearances(segment.appearance)


def _split_tracklet(track: Tracklet, sample_numbers: np.ndarray) -> list[Tracklet]:
    """Split at every gap, and wherever the appearance changes."""
    gap_ends = np.flatnonzero(np.diff(sample_numbers[track.frame_indices]) > 1) + 1
    assert track.appearance is not None
    bounds = sorted({0, *gap_ends.tolist(), *_find_appearance_changes(track.appearance), len(track.frame_indices)})
    return [track.select(slice(start, stop)) for start, stop in pairwise(bounds)]


def _find_appearance_changes(appearances: np.ndarray) -> list[int]:
    """Return the samples at which the difference between the preceding and the following window peaks."""
    size = _CHANGE_WINDOW_SAMPLES
    padded = np.pad(appearances, ((size, size), (0, 0), (0, 0)))
    count = len(appearances)
    means = average_appearances(np.array([padded[offset : offset + count + size] for offset in range(size)]))
    distances = compute_appearance_distance(means[:count], means[size:])
    distances[: size // 2] = 0
    distances[count - size // 2 :] = 0
    changes = []
    for index in np.flatnonzero(distances > _MIN_CHANGE_DISTANCE).tolist():
        if distances[index] >= distances[max(index - size // 2, 0) : index + size // 2 + 1].max():
            changes.append(index)
    return changes


def _join_segments(segments: list[Tracklet]) -> Tracklet:
    """Where two segments overlap, the later one is kept, since the earlier one was about to be lost."""
    ordered = sorted(segments, key=lambda segment: segment.frame_indices[0])
    trimmed = [earlier.select(earlier.frame_indices < later.frame_indices[0]) for earlier, later in pairwise(ordered)]
    return _concatenate_segments([*trimmed, ordered[-1]])


def _concatenate_segments(segments: list[Tracklet]) -> Tracklet:
    """Concatenate by halves, so that a sample is not copied once for every later segment."""
    middle = len(segments) // 2
    if not middle:
        return segments[0]
    return _concatenate_segments(segments[:middle]).concatenate(_concatenate_segments(segments[middle:]))
