"""The recorded estimates of one kind of part of one track."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinesphere.motion.skeleton import SIDES
from kinesphere.observations.faces import FaceMesh
from kinesphere.observations.observations import HAND_LANDMARK_COUNT
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.flow_records import pad_subframe_offsets
from kinesphere.tracking.intervals.landmarks import Landmarks
from kinesphere.tracking.sample_history import SampleHistory

_MISSING_HAND = np.full((HAND_LANDMARK_COUNT, 3), np.nan, np.float32)


class PartHistory(ABC):
    """One track's samples of one kind of part.

    Attributes:
        latest: Each instance's state in the last recorded frame.
    """

    latest: Sequence[Landmarks | None]

    @abstractmethod
    def append(self, frame: SampledFrame, states: Sequence[Landmarks | None]) -> None:
        """Record the state of each instance. Frames must be added in order."""

    @abstractmethod
    def get_tracklet_fields(self, frame_indices: np.ndarray) -> dict[str, Any]:
        """Return the part's fields of `Tracklet` for a contiguous range of the track's samples."""


@dataclass(frozen=True, kw_only=True)
class PartLayout:
    """One kind of part: how many of it a person has, how its samples are stored, and whether live use may omit it."""

    instance_count: int
    create_history: Callable[[], PartHistory]
    is_optional: bool = False


class HandHistory(PartHistory):
    def __init__(self) -> None:
        self._samples = SampleHistory()
        self.latest = [None] * len(SIDES)

    def append(self, frame: SampledFrame, states: Sequence[Landmarks | None]) -> None:
        self._samples.append(
            frame.index,
            points=np.array([state.points if state else _MISSING_HAND for state in states], np.float32),
            presence=np.array([state.presence if state else 0 for state in states], np.float32),
            subframe_offsets=np.array([pad_subframe_offsets(frame, HAND_LANDMARK_COUNT, state) for state in states]),
        )
        self.latest = states

    def get_tracklet_fields(self, frame_indices: np.ndarray) -> dict[str, Any]:
        if not (len(frame_indices) and len(self._samples)):
            return {}
        samples = self._samples.get_range(frame_indices[0], frame_indices[-1] + 1)
        positions = np.searchsorted(frame_indices, samples["frame_index"])

        def scatter_values(values: np.ndarray, missing_value: float) -> np.ndarray:
            array = np.full((len(frame_indices), *values.shape[1:]), missing_value, values.dtype)
            array[positions] = values
            return array

        return {
            "hands": scatter_values(samples["points"], np.nan),
            "hand_confidence": scatter_values(samples["presence"], 0),
            "hand_subframe_offsets": scatter_values(samples["subframe_offsets"], np.nan),
        }


class FaceHistory(PartHistory):
    """Stores only the samples that the model measured. Reconstruction interpolates between them."""

    def __init__(self) -> None:
        self._samples: list[tuple[int, FaceMesh]] = []
        self.latest = [None]

    def append(self, frame: SampledFrame, states: Sequence[Landmarks | None]) -> None:
        (state,) = states
        if state and not state.is_interpolated:
            self._samples.append((frame.index, FaceMesh.from_points(state.points)))
        self.latest = states

    def get_tracklet_fields(self, frame_indices: np.ndarray) -> dict[str, Any]:
        faces = np.full(len(frame_indices), None)
        if len(frame_indices):
            start, stop = (
                bisect_left(self._samples, frame_index, key=lambda sample: sample[0])
                for frame_index in (frame_indices[0], frame_indices[-1] + 1)
            )
            samples = self._samples[start:stop]
            faces[np.searchsorted(frame_indices, [index for index, _ in samples])] = [mesh for _, mesh in samples]
        return {"faces": faces}
