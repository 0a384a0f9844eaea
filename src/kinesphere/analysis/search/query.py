"""The part of an example that is the sign, without the rest poses, the preparation and the retraction."""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.search.features import (
    ACTIVITY,
    HEIGHT,
    LOCATION,
    ORIENTATION,
    SAMPLE_RATE,
    SHAPE,
    VERTICAL_SPEED,
    FeatureSequence,
)
from kinesphere.analysis.signing.hand_pose import REST_HEIGHT
from kinesphere.errors import KinesphereError
from kinesphere.geometry.vectors import compute_lengths

MAX_QUERY_SECONDS = 10

_MIN_SAMPLE_COUNT = 3
_MAX_PAUSE_SAMPLES = 6  # a longer rest separates two tokens
_MAX_SUPPORTED_REST_HEIGHT = -0.22  # clasped hands, or hands on a table
_MAX_REST_SPEED = 0.1
_MIN_RISE = 0.12
_REST_MARGIN = 0.04
_MIN_TRANSITION_SPEED = 0.25
_TRANSITION_SPEED_FRACTION = 0.3
_MAX_STATIC_DISTANCE = 0.5  # in units of the location feature
_TYPICAL_CHANGE = 0.25  # of the features between two samples
_MIN_PROGRESS = 0.4


@dataclass(frozen=True, eq=False)
class Query:
    """One sign.

    Attributes:
        values: (samples, 2 hands, FEATURE_COUNT) float32 with the dominant hand first. Holds are shortened.
        start, end: The sign's range in the example, in seconds.
    """

    values: np.ndarray
    start: float
    end: float


def build_query(sequences: list[FeatureSequence], start: float, end: float) -> Query:
    """Return the most prominent sign of one person's `sequences` between `start` and `end` seconds.

    Raises:
        KinesphereError: If no hand is raised in the range, or the sign is longer than `MAX_QUERY_SECONDS`.
    """
    examples = []
    for sequence in sequences:
        times = sequence.start_time + np.arange(len(sequence.values)) / SAMPLE_RATE
        is_selected = (times >= start) & (times < end)
        examples.append((times[is_selected], sequence.values[is_selected].astype(np.float32)))
    examples = [example for example in examples if (example[1][..., ACTIVITY].max(1, initial=0) > 0).sum() > 1]
    if not examples:
        raise KinesphereError(f"The query has no visible raised hand between start={start:g} and end={end:g}.")
    times, values = max(examples, key=lambda example: example[1][..., ACTIVITY].sum())
    if _compute_prominence(values[:, 1]) > _compute_prominence(values[:, 0]):
        values = values[:, ::-1]

    raised = _find_raised_range(values[:, 0])
    _deactivate_static_hand(values, raised)
    stroke = _trim_transitions(values[:, 0], raised)
    sign_start = float(times[stroke.start])
    sign_end = float(times[stroke.stop - 1]) + 1 / SAMPLE_RATE
    if sign_end - sign_start > MAX_QUERY_SECONDS:
        raise KinesphereError(
            f"The query's signing lasts from {sign_start:.1f} to {sign_end:.1f} s, and the limit is "
            f"{MAX_QUERY_SECONDS} s: select one sign with start and end."
        )
    return Query(_shorten_holds(values[stroke]), sign_start, sign_end)


def _compute_changes(hand: np.ndarray) -> np.ndarray:
    """Return (samples,): the distance of each sample's features from those of the previous one."""
    features = np.hstack([hand[:, group] for group in (LOCATION, ORIENTATION, SHAPE)])
    return compute_lengths(np.nan_to_num(np.diff(features, axis=0, prepend=features[:1])))


def _compute_prominence(hand: np.ndarray) -> float:
    """Return a score that is higher for the dominant hand, which is raised for longer and moves more."""
    return float(hand[:, ACTIVITY] @ (_compute_changes(hand) + _TYPICAL_CHANGE))


def _find_raised_range(hand: np.ndarray) -> slice:
    """Return the range between two rests in which the hand is most prominent."""
    height = hand[:, HEIGHT]
    is_visible = hand[:, ACTIVITY] > 0
    peak_height = height[is_visible].max()
    rest_height = REST_HEIGHT if peak_height > REST_HEIGHT + _REST_MARGIN else -np.inf
    for edge in hand[[0, -1]]:
        is_low = edge[HEIGHT] < min(_MAX_SUPPORTED_REST_HEIGHT, peak_height - _MIN_RISE)
        if is_low and abs(edge[VERTICAL_SPEED]) < _MAX_REST_SPEED:
            rest_height = max(rest_height, edge[HEIGHT] + _REST_MARGIN)
    raised = np.flatnonzero(is_visible & (height > rest_height))
    tokens = np.split(raised, np.flatnonzero(np.diff(raised) > _MAX_PAUSE_SAMPLES) + 1)
    token = max(tokens, key=lambda indices: _compute_prominence(hand[indices]))
    return slice(int(token[0]), int(token[-1]) + 1)


def _deactivate_static_hand(values: np.ndarray, raised: slice) -> None:
    """Mark the non-dominant hand as resting, in place, if it never leaves where it is while the other one rests."""
    location = values[:, 1, LOCATION]
    at_rest = np.delete(location, raised, 0)
    if len(at_rest) >= _MIN_SAMPLE_COUNT:
        distances = compute_lengths(location[raised] - np.median(at_rest, 0))
        if distances.max() < _MAX_STATIC_DISTANCE:
            values[:, 1, ACTIVITY] = 0


def _trim_transitions(hand: np.ndarray, raised: slice) -> slice:
    """Return `raised` without the rise from rest and the return to it."""
    height = hand[raised, HEIGHT]
    speed = hand[raised, VERTICAL_SPEED]
    start = raised.start + _count_rising_samples(height, speed, raised.start > 0)
    stop = raised.stop - _count_rising_samples(height[::-1], -speed[::-1], raised.stop < len(hand))
    while stop - start < min(_MIN_SAMPLE_COUNT, len(speed)):
        start = max(start - 1, raised.start)
        stop = min(stop + 1, raised.stop)
    return slice(start, stop)


def _count_rising_samples(height: np.ndarray, speed: np.ndarray, follows_rest: bool) -> int:
    """Return the length of the initial rise, which ends where `speed` is low or has a local minimum.

    Without a rest before it, a rise is part of the sign unless it starts low.
    """
    is_low = height < min(_MAX_SUPPORTED_REST_HEIGHT, np.median(height) - _MIN_RISE)
    if not (follows_rest or is_low[0]):
        return 0
    peak_speeds = np.maximum.accumulate(speed)
    is_slow = speed < np.maximum(_MIN_TRANSITION_SPEED, _TRANSITION_SPEED_FRACTION * peak_speeds)
    is_minimum = (speed < peak_speeds - _MIN_TRANSITION_SPEED) & (np.diff(speed, append=np.inf) > 0)
    return int(((is_slow | is_minimum) & ~is_low).argmax())


def _shorten_holds(values: np.ndarray) -> np.ndarray:
    """Drop samples where the features hardly change, because the length of a hold varies most between tokens."""
    progress = np.cumsum((_compute_changes(values[:, 0]) / _TYPICAL_CHANGE).clip(_MIN_PROGRESS, 1))
    shortened = values[np.unique(progress.astype(int), return_index=True)[1]]
    return shortened if len(shortened) >= _MIN_SAMPLE_COUNT else values
