"""The protocol of the part trackers, and how any of them follows a part through an interval."""

from collections.abc import Callable, Sequence
from typing import Protocol

from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.bisection import IntervalFiller
from kinesphere.tracking.intervals.body_landmarks import BodyLandmarks
from kinesphere.tracking.intervals.landmarks import Landmarks
from kinesphere.tracking.parts.history import PartLayout

_SEARCH_SECONDS = 0.13  # between searches for a missing part, at high rates or live. A wearer's hands hide often


class PartTracker[Prior, State: Landmarks](Protocol):
    """The stateless policy for one kind of part. Its methods run in worker threads."""

    @property
    def layout(self) -> PartLayout: ...

    def compute_prior(self, body: KeypointEstimate, is_wearer: bool, instance: int) -> Prior:
        """Return where the body's keypoints place one instance of the part."""

    def select_previous(
        self, body: KeypointEstimate, is_wearer: bool, instance: int, get_previous: Callable[[int], State | None]
    ) -> State | None:
        """Return the state from which to continue. `get_previous` waits for an instance's latest state."""

    def is_within_reach(self, state: State, later_prior: Prior) -> bool:
        """Return whether the part moves so little until `later_prior` that `state` predicts its ROI there."""

    def estimate_part(self, frame: SampledFrame, prior: Prior, neighbors: Sequence[State]) -> State | None:
        """Run the model, near the states of up to two nearby frames or else at `prior`."""

    def interpolate_part(self, frames: Sequence[SampledFrame], first: State, last: State) -> list[State] | None:
        """As `IntervalFiller.interpolate`."""

    def resolve_conflicts(self, states: Sequence[State | None]) -> Sequence[State | None]:
        """Return the states of one person's instances in one frame, without duplicates."""


def track_part_interval[State: Landmarks](
    tracker: PartTracker[object, State],
    frames: Sequence[SampledFrame],
    get_bodies: Callable[[], Sequence[BodyLandmarks]],
    instance: int,
    get_previous: Callable[[int], State | None],
    can_bisect: bool,
) -> list[State | None]:
    """Return one instance's states in `frames[1:]`, or in the only frame if there is one."""
    bodies = get_bodies()
    is_wearer = bodies[0].roi is None

    def compute_prior(index: int) -> object:
        return tracker.compute_prior(bodies[index].to_keypoints(), is_wearer, instance)

    def estimate(index: int, neighbors: Sequence[State]) -> State | None:
        return tracker.estimate_part(frames[index], compute_prior(index), neighbors)

    state = tracker.select_previous(bodies[0].to_keypoints(), is_wearer, instance, get_previous)
    last_index = len(frames) - 1
    if not last_index:
        return [estimate(0, [state] if state else [])]
    is_search_due = frames[0].time // _SEARCH_SECONDS < frames[-1].time // _SEARCH_SECONDS
    if state is None and not (is_search_due or is_wearer) and (frames[-1].is_high_rate or not can_bisect):
        return [None] * last_index
    filler = IntervalFiller(frames, estimate, tracker.interpolate_part, can_bisect)
    candidates = [index for index in range(1, last_index) if not frames[index].is_skippable] + [last_index]
    states: list[State | None] = []
    while candidates:
        count = len(candidates)
        while state and count > 1 and not tracker.is_within_reach(state, compute_prior(candidates[count - 1])):
            count //= 2
        stop = candidates[count - 1]
        states += filler.fill_interval(len(states), stop, state, estimate(stop, [state] if state else []))
        state = states[-1]
        del candidates[:count]
    return states
