"""The best matches of a query in any number of feature sequences."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from kinesphere.analysis.search.alignment import MAX_JUMP_SAMPLES, iter_alignments
from kinesphere.analysis.search.costs import compute_costs
from kinesphere.analysis.search.features import SAMPLE_RATE, FeatureSequence
from kinesphere.analysis.search.query import Query

type CorpusEntry = tuple[Path, FeatureSequence]

_BATCH_SAMPLES = 16384


@dataclass(frozen=True)
class Hit:
    """One match.

    Attributes:
        file: The result that holds it.
        person: The signer's id.
        start, end: Its range in seconds.
        distance: From 0 for an identical token to about 1. It is comparable among the hits of one query.
    """

    file: Path
    person: int
    start: float
    end: float
    distance: float


def find_hits(query: Query, entries: Iterable[CorpusEntry], top: int) -> list[Hit]:
    """Return the `top` best matches of `query` in `entries`, best first. Those of one person do not overlap."""
    hits: list[Hit] = []
    for batch in _iter_batches(entries):
        hits = sorted([*hits, *islice(_iter_hits(query, batch), top)], key=lambda hit: hit.distance)[:top]
    return hits


def _iter_batches(entries: Iterable[CorpusEntry]) -> Iterator[list[CorpusEntry]]:
    """Group short sequences, which would otherwise cost more in NumPy calls than in arithmetic."""
    batch = []
    sample_count = 0
    for entry in entries:
        batch.append(entry)
        sample_count += len(entry[1].values)
        if sample_count >= _BATCH_SAMPLES:
            yield batch
            batch = []
            sample_count = 0
    if batch:
        yield batch


def _iter_hits(query: Query, batch: list[CorpusEntry]) -> Iterator[Hit]:
    sample_counts = [len(sequence.values) for _, sequence in batch]
    starts = np.cumsum([0, *(count + MAX_JUMP_SAMPLES for count in sample_counts)]).tolist()
    columns = np.arange(sum(sample_counts)) + MAX_JUMP_SAMPLES * np.repeat(np.arange(len(batch)), sample_counts)
    costs = np.full((len(query.values), 2, starts[-1]), np.inf, np.float32)
    costs[..., columns] = compute_costs(query.values, np.concatenate([sequence.values for _, sequence in batch]))
    for alignment in iter_alignments(costs):
        index = bisect_right(starts, alignment.start) - 1
        path, sequence = batch[index]
        start = sequence.start_time + (alignment.start - starts[index]) / SAMPLE_RATE
        end = sequence.start_time + (alignment.stop - starts[index]) / SAMPLE_RATE
        yield Hit(path, sequence.person_id, start, end, alignment.distance)
