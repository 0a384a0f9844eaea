"""Flights: the intervals in which both feet are off the ground and the center of mass falls freely.

The toes are too small in the image to time a take-off. Each event is the mean of two more precise estimates: the
peak vertical speed of the center of mass, and the moment at which the ankle is at its height on tiptoe.
"""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.kinematics import UP, Segment
from kinesphere.analysis.signals import find_crossing, find_turning_points, refine_extrema, sample_signal
from kinesphere.geometry.vectors import compute_cross_product, compute_lengths, normalize_vectors, remove_component
from kinesphere.motion.center_of_mass import compute_center_of_mass
from kinesphere.motion.skeleton import SIDES

GRAVITY = 9.81

_SIGMA_SECONDS = 0.015
_MIN_RISE = 0.04  # metres, of the center of mass
_MIN_ANKLE_RISE = 0.05
_MIN_ANKLE_RISE_PER_HEIGHT = 0.8  # standing up fast onto tiptoe lifts the body much more than the ankles
_MIN_FLIGHT_SECONDS = 0.15
_MAX_HALF_FLIGHT_SECONDS = 0.7
_APEX_RADIUS_SECONDS = 0.07
_SUPPORT_SECONDS = 0.3  # before a take-off and after a landing, in which the ankle's lowest height is taken
_GRAVITY_RATIOS = (0.6, 1.5)  # of the fitted acceleration; they allow for an assumed height
_MAX_SPLIT_PER_LEG_LENGTH = 0.25  # by which one foot leads the other
_MAX_ESTIMATE_DIFFERENCE_SECONDS = 0.08
_MAX_STANDING_KNEE_DEGREES = 25
_MAX_STANDING_SPEED = 0.15  # m/s, of the center of mass
_STANDING_SEARCH_SECONDS = 3.0
_MIN_FOOT_VISIBLE_FRACTION = 0.25

# Medians of CMU motion capture, for the take-off and the landing.
_TIPTOE_RISES_PER_LEG_LENGTH = (0.12, 0.07)
_PEAK_SPEED_DELAYS_SECONDS = (0.003, 0.01)

# The last part of the push-off takes longer in a slower jump: metres and m/s, fitted to the same capture.
_PUSH_OFF_DISTANCE = 0.1
_MEDIAN_PUSH_OFF_SPEED = 2.2
_PUSH_OFF_SPEEDS = (1.5, 2.8)


@dataclass(frozen=True)
class Flight:
    """One jump, in seconds and metres. The heights are those of the center of mass.

    Attributes:
        height: From the take-off to the apex.
        rise: From standing to the apex, or NaN if the person does not stand upright before the jump.
        countermovement_depth: From standing to the lowest point before the take-off, or likewise NaN.
        distance: The horizontal displacement of the feet.
        is_travel_known: Whether the camera's path is known throughout. Otherwise the lengths include its movement.
    """

    take_off: float
    landing: float
    height: float
    rise: float
    countermovement_depth: float
    distance: float
    is_travel_known: bool


def compute_center_heights(segment: Segment) -> np.ndarray:
    """Return (samples,) heights of the center of mass in metres."""
    return compute_center_of_mass(segment.xyz)[:, 1]


def detect_flights(segment: Segment) -> list[Flight]:
    """Return the jumps that lie wholly within `segment`."""
    detector = _FlightDetector(segment)
    points = find_turning_points(detector.heights, _MIN_RISE).tolist()
    apexes = [
        (before, apex, after)
        for before, apex, after in zip(points, points[1:], points[2:], strict=False)
        if detector.heights[apex] > detector.heights[before]
    ]
    return [flight for indices in apexes if (flight := detector.measure_flight(*indices))]


class _FlightDetector:
    """The signals of one segment. Positions are fractional sample indices."""

    def __init__(self, segment: Segment) -> None:
        self._segment = segment
        self.heights = compute_center_heights(segment)
        self._velocities = np.gradient(segment.smooth(self.heights, _SIGMA_SECONDS)) * segment.rate
        left, right = (segment.get_joint(f"{side}_ankle") for side in SIDES)
        self._ankle_heights = np.minimum(*segment.smooth(np.column_stack([left[:, 1], right[:, 1]]), _SIGMA_SECONDS).T)
        self._feet = remove_component((left + right) / 2, UP)
        hip_line = segment.get_joint("left_hip") - segment.get_joint("right_hip")
        self._splits = np.vecdot(left - right, normalize_vectors(compute_cross_product(hip_line, UP)))
        self._is_foot_visible = segment.get_foot_visibility("left") | segment.get_foot_visibility("right")
        knee_flexions = np.minimum(*(segment.get_angle(f"{side}_knee_flexion") for side in SIDES))
        self._is_standing = (knee_flexions < _MAX_STANDING_KNEE_DEGREES) & (abs(self._velocities) < _MAX_STANDING_SPEED)

    def measure_flight(self, before: int, apex: int, after: int) -> Flight | None:
        """Return the flight around `apex`, between the lowest points `before` and `after`, if there is one."""
        take_off, take_off_support = self._find_event(apex, before, 0)
        landing, landing_support = self._find_event(apex, after, 1)
        ankle_rise = self._ankle_heights[apex] - self._ankle_heights[[take_off_support, landing_support]].max()
        if not (ankle_rise > _MIN_ANKLE_RISE and self._is_flight(take_off, landing)):
            return None
        apex_height = self._estimate_apex_height(apex)
        height = apex_height - float(sample_signal(self.heights, take_off))
        if self._ankle_heights[apex] - self._ankle_heights[take_off_support] < _MIN_ANKLE_RISE_PER_HEIGHT * height:
            return None
        standing_height = self._estimate_standing_height(before, take_off_support)
        return Flight(
            take_off=self._segment.to_seconds(take_off),
            landing=self._segment.to_seconds(landing),
            height=height,
            rise=apex_height - standing_height,
            countermovement_depth=standing_height - float(self.heights[before]),
            distance=float(compute_lengths(self._feet[landing_support] - self._feet[take_off_support])),
            is_travel_known=bool(self._segment.is_travel_known[before : landing_support + 1].all()),
        )

    def _find_event(self, apex: int, bottom: int, event_index: int) -> tuple[float, int]:
        """Return the position of the take-off (0) or the landing (1), and the index of the foot's support there."""
        segment = self._segment
        step = 1 if bottom > apex else -1
        indices = np.arange(apex, bottom + step, step)[: round(_MAX_HALF_FLIGHT_SECONDS * segment.rate)]
        peak = int(indices[np.argmax(-step * self._velocities[indices])])
        last_index = len(self.heights) - 1
        support_indices = (peak + step * np.arange(round(_SUPPORT_SECONDS * segment.rate) + 1)).clip(0, last_index)
        support = int(support_indices[self._ankle_heights[support_indices].argmin()])
        if peak in (0, last_index):
            return np.nan, support
        position = float(refine_extrema(self._velocities, np.array(peak)))
        position += _PEAK_SPEED_DELAYS_SECONDS[event_index] * segment.rate
        tiptoe_height = self._ankle_heights[support] + _TIPTOE_RISES_PER_LEG_LENGTH[event_index] * segment.leg_length
        tiptoe_position = find_crossing(self._ankle_heights, tiptoe_height, support, apex)
        if abs(tiptoe_position - position) < _MAX_ESTIMATE_DIFFERENCE_SECONDS * segment.rate:
            position = (position + tiptoe_position) / 2
        if event_index == 0:
            speed = np.clip(self._velocities[peak], *_PUSH_OFF_SPEEDS)
            position += float(_PUSH_OFF_DISTANCE * (1 / speed - 1 / _MEDIAN_PUSH_OFF_SPEED)) * segment.rate
        return position, support

    def _is_flight(self, take_off: float, landing: float) -> bool:
        segment = self._segment
        if not landing - take_off >= max(_MIN_FLIGHT_SECONDS * segment.rate, 3):
            return False
        samples = slice(int(np.ceil(take_off)), int(landing) + 1)
        half_acceleration = np.polyfit(segment.times[samples] - segment.times[samples.start], self.heights[samples], 2)[
            0
        ]
        return bool(
            _GRAVITY_RATIOS[0] < -2 * half_acceleration / GRAVITY < _GRAVITY_RATIOS[1]
            and not self._is_running_step(samples)
            and self._is_foot_visible[samples].mean() >= _MIN_FOOT_VISIBLE_FRACTION
        )

    def _is_running_step(self, samples: slice) -> bool:
        """Return whether the person takes off from the trailing foot, and lands on the leading one."""
        splits = self._splits[samples] / self._segment.leg_length
        left, right = (self._segment.get_joint(f"{side}_ankle")[samples, 1] for side in SIDES)
        leading_foot_rises = np.sign(splits.mean()) * (left - right)
        return bool(
            abs(splits.mean()) > _MAX_SPLIT_PER_LEG_LENGTH and leading_foot_rises[-1] < min(leading_foot_rises[0], 0)
        )

    def _estimate_apex_height(self, apex: int) -> float:
        """Return the top of a parabola through the samples near `apex`, which noise does not bias upward."""
        radius = max(round(_APEX_RADIUS_SECONDS * self._segment.rate), 1)
        indices = np.arange(max(apex - radius, 0), min(apex + radius + 1, len(self.heights)))
        _, heights = np.polynomial.Polynomial.fit(indices, self.heights[indices], 2).linspace()
        return float(heights.max())

    def _estimate_standing_height(self, bottom: int, support: int) -> float:
        """Measure from the ankle, so that a step onto another level, or a drift in depth, does not count."""
        start = max(bottom - round(_STANDING_SEARCH_SECONDS * self._segment.rate), 0)
        indices = start + np.flatnonzero(self._is_standing[start : bottom + 1])
        ankle_offsets = self._ankle_heights[indices] - self._ankle_heights[support]
        indices = indices[abs(ankle_offsets) < _MIN_ANKLE_RISE]
        if not len(indices):
            return np.nan
        return float(np.median(self.heights[indices] - self._ankle_heights[indices]) + self._ankle_heights[support])
