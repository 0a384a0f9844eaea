"""The output of the first stage: rays, distances and confidences, with no images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinesphere.observations.shot_geometry import ShotGeometry

HAND_LANDMARK_COUNT = 21


@dataclass(frozen=True, eq=False)
class Tracklet:
    """One person in one shot, at each sampled frame in which they were found. Every array's first axis is samples.

    Attributes:
        frame_indices: (samples,) increasing indices into `Observations.times`.
        rays: (samples, keypoints, 3) unit rays, for BODY_KEYPOINTS_2D or, for a wearer, EGOCENTRIC_JOINTS.
        confidence: (samples, keypoints), 0 outside the image.
        distance: (samples, keypoints), as in `KeypointEstimate`.
        hands: (samples, 2, 21, 3), left then right, with each wrist at distance 1. NaN where not found.
        hand_confidence: (samples, 2).
        shot_index: Index into `Observations.shots`.
        xyz: (samples, JOINTS, 3) in the camera frame, from a model that predicts 3D joints from images. Finite
            values replace the lifting model's.
        is_interpolated: (samples,) bool, True where `rays` were interpolated, not measured. None if all were measured.
        subframe_offsets: (samples, keypoints, subframes, 2) pixels, for the frames of high-rate video that lie just
            before each sample: a keypoint's position by optical flow, minus that by linear interpolation between the
            samples' rays. NaN where flow failed.
        hand_subframe_offsets: (samples, 2, 21, subframes, 2), the same for `hands`.
        appearance: (samples, regions, 4) from `perception.appearance.compute_appearance`. None for a wearer.
        faces: (samples,) objects: a `FaceMesh` where the face model ran and found the face, and otherwise None.
            None if faces were not tracked.
        person_id: The id under which the track was reported live. None if reconstruction is to assign one.
    """

    frame_indices: np.ndarray
    rays: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray
    hands: np.ndarray
    hand_confidence: np.ndarray
    shot_index: int = 0
    wearer: bool = False
    xyz: np.ndarray | None = None
    is_interpolated: np.ndarray | None = None
    subframe_offsets: np.ndarray | None = None
    hand_subframe_offsets: np.ndarray | None = None
    appearance: np.ndarray | None = None
    faces: np.ndarray | None = None
    person_id: int | None = None

    def select(self, samples: slice | np.ndarray) -> Tracklet:
        """Return the tracklet restricted to a slice, a mask or indices of its samples."""
        arrays: dict[str, Any] = {name: array[samples] for name, array in self._get_arrays().items()}
        return replace(self, **arrays)

    def concatenate(self, later: Tracklet) -> Tracklet:
        """Return this tracklet followed by the samples of `later`."""
        earlier = self
        if self.faces is not None or later.faces is not None:
            earlier, later = (
                replace(part, faces=np.full(len(part.rays), None)) if part.faces is None else part
                for part in (self, later)
            )
        later_arrays = later._get_arrays()
        arrays: dict[str, Any] = {
            name: np.concatenate([array, later_arrays[name]]) for name, array in earlier._get_arrays().items()
        }
        return replace(self, **arrays)

    def _get_arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True, eq=False)
class Observations:
    """A clip after the first stage.

    Attributes:
        frames: (frames,) the number in the source of each frame that was read.
        times: (frames,) seconds.
        sample_indices: (frames,) the index of the sampled frame that represents each frame: itself or an earlier
            one. Negative for a blank frame.
        cuts: The frame numbers at which a new shot begins.
        shots: One more than `cuts`, by `Tracklet.shot_index`.
        worn_reason: Why egocentric tracking was enabled without `worn=True`. Empty if it was not.
    """

    frames: np.ndarray
    times: np.ndarray
    sample_indices: np.ndarray
    cuts: tuple[int, ...]
    tracks: list[Tracklet]
    shots: tuple[ShotGeometry, ...] = (ShotGeometry(),)
    worn_reason: str = ""
