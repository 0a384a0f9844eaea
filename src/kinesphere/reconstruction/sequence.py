"""The values that the stages of reconstruction pass along."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.lifting_models import LiftingModels


@dataclass(frozen=True, eq=False)
class PoseSequence:
    """One person's measurements and current 3D estimate, on an evenly spaced time grid.

    Attributes:
        times: (frames,) seconds.
        rays: (frames, JOINTS, 3) measured unit rays, zero where there is no measurement.
        confidence: (frames, JOINTS), zero where there is no measurement.
        has_hand: (frames, 2) whether the hand model measured the left and the right hand.
        xyz: (frames, JOINTS, 3) meters, NaN for a joint that no stage has estimated.
        contacts: (frames, JOINTS) whether the joint rests on the ground.
        face_points: (frames, points, 3) a few landmarks of the face mesh, on their rays at an arbitrary scale. NaN
            where the face was not measured, and None if it never was.
        is_camera_translating: (frames,) whether the origin of the rays moves, or None if it never does.
    """

    times: np.ndarray
    rays: np.ndarray
    confidence: np.ndarray
    has_hand: np.ndarray
    xyz: np.ndarray
    contacts: np.ndarray
    face_points: np.ndarray | None = None
    is_camera_translating: np.ndarray | None = None

    def select(self, frames: slice) -> PoseSequence:
        return replace(
            self,
            times=self.times[frames],
            rays=self.rays[frames],
            confidence=self.confidence[frames],
            has_hand=self.has_hand[frames],
            xyz=self.xyz[frames],
            contacts=self.contacts[frames],
            face_points=None if self.face_points is None else self.face_points[frames],
            is_camera_translating=None if self.is_camera_translating is None else self.is_camera_translating[frames],
        )


@dataclass(frozen=True, eq=False)
class Gravity:
    """The unit vector `up` against gravity, and whether a calibration or the scene's lines measured it."""

    up: np.ndarray
    is_measured: bool = False


@dataclass(frozen=True, eq=False)
class ReconstructionContext:
    """What every stage may read.

    Attributes:
        grid_indices: (samples,) the frame of the `PoseSequence` that holds each sample of `tracklet`.
        gravity: None for a wearer and in live use, where the terms that need it are left out.
        is_camera_fixed: Whether a point at rest in the room is at rest in the frame of the rays, in the frames that
            `PoseSequence.is_camera_translating` does not exclude.
    """

    tracklet: Tracklet
    grid_indices: np.ndarray
    models: LiftingModels
    gravity: Gravity | None
    is_camera_fixed: bool
    config: ReconstructionConfig = field(default_factory=ReconstructionConfig)


type ReconstructionStage = Callable[[PoseSequence, ReconstructionContext], PoseSequence]
