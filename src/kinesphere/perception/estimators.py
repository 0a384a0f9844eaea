"""The protocols through which tracking uses 2D models, and the estimates that they return.

An estimator samples a region of interest (ROI) of the frame through the lens, runs its model, and returns rays in the
camera frame with scores calibrated to the range 0 to 1. Its methods are called from several threads at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.video.picture import Picture


@dataclass(frozen=True, eq=False)
class Detection:
    """A candidate person, located by an anchor: the part of the body that the detector found.

    Attributes:
        anchor: The unit ray to the anchor's center.
        anchor_radius: Half the angle that the anchor spans, in radians.
        anchor_keypoints: Indices into BODY_KEYPOINTS_2D of the keypoints whose mean is that center.
        roi: Where to run the body estimator.
        score: From the detector's threshold, about 0.5, to 1.
    """

    anchor: np.ndarray
    anchor_radius: float
    anchor_keypoints: tuple[int, ...]
    roi: VirtualCamera
    score: float


@dataclass(frozen=True, eq=False)
class BodyEstimate:
    """One person's BODY_KEYPOINTS_2D in one frame, with what tracking needs to follow them.

    Attributes:
        next_roi: The ROI that frames this pose as the estimator expects.
        size: About half the angle that the whole person spans, in radians.
        appearance: The descriptor from `compute_appearance`.
    """

    keypoints: KeypointEstimate
    next_roi: VirtualCamera
    size: float
    appearance: np.ndarray


@dataclass(frozen=True, eq=False)
class PartEstimate:
    """The landmarks of one part, such as a hand, in one frame.

    Attributes:
        points: (landmarks, 3) in the camera frame, scaled so that the first is at distance 1.
        presence: The score that the part is in the ROI.
    """

    points: np.ndarray
    presence: float


class PersonDetector(Protocol):
    @property
    def input_size(self) -> int:
        """The side of the model's square input in pixels, which determines the smallest useful tile."""

    def warm_up(self) -> None: ...

    def detect_people(self, image: Picture, lens: Lens, roi: VirtualCamera) -> list[Detection]: ...


class BodyEstimator(Protocol):
    def warm_up(self) -> None: ...

    def estimate_keypoints(
        self,
        image: Picture,
        lens: Lens,
        roi: VirtualCamera,
        is_mirrored: bool = False,
        occluders: Sequence[KeypointEstimate] = (),
    ) -> BodyEstimate:
        """Estimate the pose of the person in `roi`.

        Args:
            is_mirrored: Whether to run the model on the horizontally flipped ROI, and flip its output back.
            occluders: Other people, who are masked out of the ROI.
        """


class PartEstimator(Protocol):
    def warm_up(self) -> None: ...

    def estimate_keypoints(self, image: Picture, lens: Lens, roi: VirtualCamera) -> PartEstimate: ...

    def compute_roi(self, rays: np.ndarray, expected_size: float) -> VirtualCamera:
        """Return the ROI that frames a part with landmarks at `rays`, which should span `expected_size` radians."""


class EgocentricEstimator(Protocol):
    def estimate_keypoints(self, image: Picture, is_mirrored: bool = False) -> KeypointEstimate | None:
        """Return the wearer's EGOCENTRIC_JOINTS from the whole sphere, or None if there is no wearer."""
