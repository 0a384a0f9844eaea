"""Formatting numbers as rows of text."""

from collections.abc import Iterator

import numpy as np

_ROWS_PER_CHUNK = 500


def format_rows(template: str, values: np.ndarray) -> Iterator[str]:
    """Yield the rows of (rows, n) `values` through a %-template, in chunks, which is several times faster."""
    for start in range(0, len(values), _ROWS_PER_CHUNK):
        chunk = values[start : start + _ROWS_PER_CHUNK]
        yield (template * len(chunk)) % tuple(chunk.ravel().tolist())
