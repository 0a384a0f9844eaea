"""Decoding for Google's single-shot detectors, whose boxes are a center, a size and keypoints."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinesphere.perception.processing import compute_sigmoid

type PriorGrids = tuple[tuple[int, int], ...]
"""For each feature map, the cells along a side and the priors in each cell."""


@dataclass(frozen=True, eq=False)
class Box:
    """A square with its `center` (2,), side length and `keypoints` (keypoints, 2), in ROI coordinates."""

    center: np.ndarray
    size: float
    keypoints: np.ndarray
    score: float


def decode_ssd_boxes(
    offsets: np.ndarray,
    logits: np.ndarray,
    input_size: int,
    prior_grids: PriorGrids,
    min_score: float,
    compute_sizes: Callable[[np.ndarray], np.ndarray] | None = None,
) -> list[Box]:
    """Return the boxes that remain after weighted non-maximum suppression, best first.

    Args:
        offsets: (priors, 4 + 2 * keypoints) in pixels: the center, the width and height, and the keypoints.
        logits: (priors, 1).
        compute_sizes: Maps (boxes, keypoints, 2) to sizes that replace the model's.
    """
    scores = compute_sigmoid(logits[:, 0])
    selected = np.flatnonzero(scores > min_score)
    scores = scores[selected]
    pairs = offsets[selected].reshape(len(selected), offsets.shape[1] // 2, 2) * (2 / input_size)
    points = np.delete(pairs, 1, axis=1) + _build_prior_centers(prior_grids)[selected, None]
    sizes = compute_sizes(points[:, 1:]) if compute_sizes else pairs[:, 1].mean(-1)
    boxes = []
    while scores.any():
        best = scores.argmax()
        weights = scores * (np.linalg.norm(points[:, 0] - points[best, 0], axis=-1) <= abs(sizes[best]) / 2)
        mean_points = np.average(points, 0, weights)
        boxes.append(Box(mean_points[0], float(sizes[best]), mean_points[1:], float(scores[best])))
        scores = np.where(weights > 0, 0, scores)
    return boxes


@cache
def _build_prior_centers(prior_grids: PriorGrids) -> np.ndarray:
    grids = []
    for cell_count, prior_count in prior_grids:
        steps = (np.arange(cell_count) + 0.5) * 2 / cell_count - 1
        grids.append(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2).repeat(prior_count, 0))
    return np.concatenate(grids)
