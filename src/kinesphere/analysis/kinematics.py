"""One person's body at a fixed rate and in level axes, as the analyses of whole-body movement need it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinesphere.analysis.report.report import Curve
from kinesphere.analysis.selection import Selection
from kinesphere.analysis.signals import find_runs
from kinesphere.errors import KinesphereError
from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_perpendicular, normalize_vectors
from kinesphere.motion.angles import ANGLES, compute_angle_visibility, joint_angles
from kinesphere.motion.motion import Person
from kinesphere.motion.resampling import at_fixed_rate
from kinesphere.motion.skeleton import BODY_JOINTS, get_bilateral_names
from kinesphere.motion.world import compute_level_axes

UP = np.array([0, 1, 0], np.float32)
FOOT_PARTS = ("ankle", "heel", "toe")
MIN_VISIBLE_FRACTION = 0.5
"""A joint or an angle that is `seen` in a smaller fraction of a movement is reported as inferred."""

_MIN_SEGMENT_SECONDS = 0.5
_MIN_FRAME_RATE = 8.0
_LEG_BONES = get_bilateral_names("knee", "ankle")


@dataclass(frozen=True, eq=False)
class Segment:
    """A range of samples in which the person is tracked without a gap.

    Attributes:
        rate: Samples per second.
        times: (samples,) seconds.
        xyz: (samples, BODY_JOINTS, 3) metres in right-handed axes with y up, which a moving camera does not carry
            along if its path is known.
        sight_lines: (samples, 3), the direction from the camera to the pelvis.
        is_travel_known: (samples,) bool, as in `Person`.
        is_visible: (samples, BODY_JOINTS) bool, from `seen`.
        angles: (samples, ANGLES) degrees, including inferred values.
        is_angle_visible: (samples, ANGLES) bool.
        leg_length: Metres from the hip to the ankle of a straight leg.
    """

    rate: float
    times: np.ndarray
    xyz: np.ndarray
    sight_lines: np.ndarray
    is_travel_known: np.ndarray
    is_visible: np.ndarray
    angles: np.ndarray
    is_angle_visible: np.ndarray
    leg_length: float

    def get_joint(self, name: str) -> np.ndarray:
        """Return one joint's (samples, 3) positions."""
        return self.xyz[:, BODY_JOINTS.index(name)]

    def get_angle(self, name: str) -> np.ndarray:
        """Return one angle's (samples,) degrees."""
        return self.angles[:, ANGLES.index(name)]

    def get_foot_visibility(self, side: str) -> np.ndarray:
        """Return (samples,) bool: whether the ankle, the heel or the toe is `seen`."""
        return self.is_visible[:, [BODY_JOINTS.index(f"{side}_{part}") for part in FOOT_PARTS]].any(1)

    def smooth(self, values: np.ndarray, sigma_seconds: float) -> np.ndarray:
        """Return (samples, ...) `values` smoothed by a Gaussian kernel."""
        return smooth_gaussian(values, self.times, sigma_seconds)

    def to_seconds[T: (float, np.ndarray)](self, positions: T) -> T:
        """Return the times of fractional sample indices."""
        return float(self.times[0]) + positions / self.rate

    def slice_samples(self, samples: slice) -> Segment:
        """Return a view of a range of samples."""
        names = ("times", "xyz", "sight_lines", "is_travel_known", "is_visible", "angles", "is_angle_visible")
        return replace(self, **{name: getattr(self, name)[samples] for name in names})


def split_segments(selection: Selection) -> list[Segment]:
    """Return the selection's segments. Only intervals that `at_fixed_rate` interpolates lie within one.

    Raises:
        KinesphereError: If the person wears the camera, or the frames are too few or too far apart.
    """
    person = selection.person
    if person.wearer:
        raise KinesphereError(f"Person {person.id} wears the camera, which shows no legs: film them from the room.")
    joint_indices = person.skeleton.get_indices(*BODY_JOINTS)
    frame_indices = np.flatnonzero(np.isfinite(person.xyz[:, joint_indices, 0]).all(1))
    segments = list(_iter_segments(person, frame_indices, selection.times)) if len(frame_indices) > 1 else []
    if not segments:
        raise KinesphereError(
            f"Person {person.id} is never tracked for {_MIN_SEGMENT_SECONDS:g} s without a gap: give a longer clip."
        )
    if segments[0].rate < _MIN_FRAME_RATE:
        raise KinesphereError(
            f"The result has {segments[0].rate:.3g} frames/s, and an analysis needs at least {_MIN_FRAME_RATE:g}."
        )
    return segments


def check_feet_visible(person: Person, segments: list[Segment]) -> None:
    """Raise `KinesphereError` unless a foot is `seen` for as long as the shortest segment."""
    sample_count = sum(
        (segment.get_foot_visibility("left") | segment.get_foot_visibility("right")).sum() for segment in segments
    )
    if sample_count < _MIN_SEGMENT_SECONDS * segments[0].rate:
        raise KinesphereError(f"The feet of person {person.id} are not visible: film the whole body.")


def create_segment_curve(label: str, segments: list[Segment], values: list[np.ndarray], side: str = "") -> Curve:
    """Return each segment's (samples,) `values` over time, as one line with a break between segments."""
    x = np.concatenate([np.append(segment.times, segment.times[-1]) for segment in segments])
    return Curve(label, x, np.concatenate([np.append(part, np.nan) for part in values]), side=side)


def create_angle_curve(segments: list[Segment], side: str, movement: str) -> Curve:
    """Return one of `ANGLES` over time, marked as inferred if its joints are mostly not `seen`."""
    angle_index = ANGLES.index(f"{side}_{movement}")
    is_visible = np.concatenate([segment.is_angle_visible[:, angle_index] for segment in segments])
    is_inferred = bool(is_visible.mean() < MIN_VISIBLE_FRACTION)
    values = [segment.angles[:, angle_index] for segment in segments]
    curve = create_segment_curve(side.capitalize() + ", inferred" * is_inferred, segments, values, side)
    return replace(curve, is_inferred=is_inferred)


def list_scale_notes(person: Person) -> list[str]:
    """Return the note for a report whose lengths depend on an assumed height."""
    if person.scale_source == "height":
        return []
    return [f"No height was given, so lengths assume a person of {person.height:.2f} m and scale with the true height."]


def _iter_segments(person: Person, frame_indices: np.ndarray, times: np.ndarray) -> Iterator[Segment]:
    grid = at_fixed_rate(times[frame_indices])
    joint_indices = person.skeleton.get_indices(*BODY_JOINTS)
    up = np.array(person.up)
    axes = compute_level_axes(up, compute_perpendicular(up)).astype(np.float32)
    xyz = person.xyz[:, joint_indices]
    sight_lines = normalize_vectors(xyz[:, :1])
    if person.camera:
        camera = person.camera.select(person.span)
        xyz = camera.transform_to_scene(xyz)
        sight_lines = camera.rotate_to_scene(sight_lines)
    whole = Segment(
        rate=grid.rate,
        times=times[frame_indices[0]] + (grid.numbers - grid.numbers[0]) / grid.rate,
        xyz=grid.blend(xyz[frame_indices] @ axes.T),
        sight_lines=grid.blend(sight_lines[frame_indices, 0] @ axes.T),
        is_travel_known=person.is_travel_known[frame_indices[grid.before]],
        is_visible=person.seen[np.ix_(frame_indices[grid.before], joint_indices)],
        angles=grid.blend(joint_angles(person, inferred=True)[frame_indices]),
        is_angle_visible=compute_angle_visibility(person)[frame_indices[grid.before]],
        leg_length=float(person.bone_lengths[person.skeleton.get_indices(*_LEG_BONES)].sum() / 2),
    )
    for run in find_runs(np.isfinite(grid.weights)):
        if run.stop - run.start >= max(_MIN_SEGMENT_SECONDS * grid.rate, 2):
            yield whole.slice_samples(run)
