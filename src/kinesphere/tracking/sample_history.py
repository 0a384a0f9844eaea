"""Compact storage of a track's samples."""

from bisect import bisect_left

import numpy as np

_INITIAL_CAPACITY = 16


class SampleHistory:
    """A growing structured array with the field `frame_index`. The first sample defines the other fields."""

    def __init__(self) -> None:
        self._records = np.empty(0, [("frame_index", np.int64)])
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def append(self, frame_index: int, **values: np.ndarray | np.generic) -> None:
        """Add a sample, whose `frame_index` must exceed all earlier ones."""
        if not len(self._records):
            fields = [(name, value.dtype, value.shape) for name, value in values.items()]
            self._records = np.empty(_INITIAL_CAPACITY, np.dtype([("frame_index", np.int64), *fields], align=True))
        elif self._count == len(self._records):
            records = np.empty(2 * self._count, self._records.dtype)
            records[: self._count] = self._records
            self._records = records
        self._records[self._count] = (frame_index, *values.values())
        self._count += 1  # last, so that an interrupt leaves no partial sample

    def overwrite(self, frame_index: int, **values: np.ndarray | np.generic) -> None:
        """Change some fields of the sample at `frame_index`."""
        record = self.get_range(frame_index, frame_index + 1)
        for name, value in values.items():
            record[name] = value

    def remove_latest(self, count: int) -> None:
        self._count -= count

    def get_range(self, start: int, stop: int) -> np.ndarray:
        """Return a view of the samples with `start` <= `frame_index` < `stop`."""
        frame_indices = self._records["frame_index"][: self._count]
        return self._records[bisect_left(frame_indices, start) : bisect_left(frame_indices, stop)]
