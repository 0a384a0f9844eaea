"""The cost of matching each sample of a query to each sample of a corpus, from 0 to about 1.

Each group of features contributes d² / (1 + d²) of its distance d, so one wrong group cannot outweigh the others.
"""

import numpy as np

from kinesphere.analysis.search.features import ACTIVITY, LOCATION, MOVEMENT, ORIENTATION, OTHER_HAND, SHAPE

type _WeightedGroups = tuple[tuple[slice, float], ...]

_DOMINANT_GROUPS: _WeightedGroups = ((SHAPE, 0.33), (LOCATION, 0.25), (ORIENTATION, 0.22), (MOVEMENT, 0.2))
_NON_DOMINANT_GROUPS: _WeightedGroups = ((SHAPE, 0.3), (OTHER_HAND, 0.3), (ORIENTATION, 0.25), (MOVEMENT, 0.15))
_NON_DOMINANT_WEIGHT = 0.8
_MISSING_SQUARED_DISTANCE = 1.5  # between those of the same sign and of different signs
_MISSING_HAND_COST = 0.85
_EXTRA_HAND_COST = 0.12  # low, since the non-dominant hand often stays raised from the previous sign
_CHUNK_SAMPLES = 2048  # keeps the intermediate arrays in the processor's cache


def compute_costs(query: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """Return (query samples, 2, corpus samples) costs, for each of the corpus's hands as the dominant one.

    Args:
        query: As `Query.values`.
        corpus: As `FeatureSequence.values`.
    """
    costs = np.empty((len(query), 2, len(corpus)), np.float32)
    dominant_activity, other_activity = query[..., ACTIVITY].T[..., None, None]
    weight = _NON_DOMINANT_WEIGHT * other_activity
    for start in range(0, len(corpus), _CHUNK_SAMPLES):
        chunk = np.ascontiguousarray(corpus[start : start + _CHUNK_SAMPLES].T, np.float32)
        activity = chunk[ACTIVITY]
        cost = _compare_hands(query[:, 0], chunk, _DOMINANT_GROUPS)
        cost += (dominant_activity - activity).clip(0) * (_MISSING_HAND_COST - cost)
        if weight.any():
            other_cost = _compare_hands(query[:, 1], chunk, _NON_DOMINANT_GROUPS)
            other_cost += (other_activity - activity).clip(0) * (_MISSING_HAND_COST - other_cost)
            cost = (cost + weight * other_cost[:, ::-1]) / (1 + weight)
        cost += _EXTRA_HAND_COST * (activity[::-1] - other_activity).clip(0)
        costs[..., start : start + _CHUNK_SAMPLES] = cost
    return costs


def _compare_hands(query: np.ndarray, corpus: np.ndarray, groups: _WeightedGroups) -> np.ndarray:
    """Return (query samples, 2, corpus samples) from (samples, features) and (features, 2, samples)."""
    corpus = corpus.reshape(len(corpus), -1)
    costs = np.ones((len(query), corpus.shape[1]), np.float32)
    for group, weight in groups:
        # One matrix product gives 1 + d² where both samples are measured, and the constant for a missing one elsewhere.
        query_norms = np.vecdot(query[:, group], query[:, group])
        corpus_norms = np.einsum("fs,fs->s", corpus[group], corpus[group])
        left = np.vstack([-2 * query[:, group].T, query_norms - _MISSING_SQUARED_DISTANCE, np.ones_like(query_norms)])
        right = np.vstack([corpus[group], np.ones_like(corpus_norms), corpus_norms])
        left[:, np.isnan(query_norms)] = 0
        np.copyto(right, 0, where=np.isnan(corpus_norms))
        denominators = left.T @ right
        denominators += 1 + _MISSING_SQUARED_DISTANCE
        costs -= np.divide(weight, denominators, out=denominators)
    return costs.reshape(len(query), 2, -1)
