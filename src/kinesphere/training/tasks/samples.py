"""Batches from selected frames of a dataset, for the papers' tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.selection import Selection
from kinesphere.training.tasks.task import Batch


@dataclass(frozen=True)
class FrameSamples:
    """One sample for each selected frame.

    Attributes:
        load_sample: Returns a frame's arrays, whose `input` is uint8.
    """

    frames: list[tuple[Clip, int]]
    load_sample: Callable[[Clip, int], Batch]

    @classmethod
    def from_selection(cls, selection: Selection, load_sample: Callable[[Clip, int], Batch]) -> FrameSamples:
        return cls([(clip, frame) for clip, frames in selection for frame in frames.tolist()], load_sample)

    def load_batch(self, indices: np.ndarray) -> Batch:
        samples = [self.load_sample(*self.frames[index]) for index in indices]
        dtypes = {key: np.uint8 if key == "input" else np.float32 for key in samples[0]}
        return {key: np.stack([sample[key] for sample in samples], dtype=dtype) for key, dtype in dtypes.items()}

    def sample_batch(self, rng: np.random.Generator, sample_count: int) -> Batch:
        return self.load_batch(rng.integers(len(self.frames), size=sample_count))

    def select_validation_batches(self, batch_size: int, max_batch_count: int) -> Sequence[Batch]:
        """Return batches spread evenly over the frames. Each is loaded on access."""
        sample_count = min(len(self.frames), batch_size * max_batch_count)
        indices = np.linspace(0, len(self.frames) - 1, sample_count).astype(int)
        return _LazyBatches(self, np.array_split(indices, -(-sample_count // batch_size)))


@dataclass(frozen=True)
class _LazyBatches(Sequence[Batch]):
    samples: FrameSamples
    indices: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return self.samples.load_batch(self.indices[index])
