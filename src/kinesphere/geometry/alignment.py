"""Least-squares alignment of point sets of shape (..., points, 3)."""

import numpy as np


def fit_rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the proper rotation (..., 3, 3) that brings `source` closest to `target` (Kabsch)."""
    u, _, vt = np.linalg.svd(target.mT @ source)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def fit_similarity(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scale (..., 1, 1), rotation (..., 3, 3) and translation (..., 1, 3) from `source` to `target`.

    The aligned points are `scale * source @ rotation.mT + translation`.
    """
    source_center = source.mean(-2, keepdims=True)
    target_center = target.mean(-2, keepdims=True)
    rotation = fit_rotation(source - source_center, target - target_center)
    scale = fit_scale((source - source_center) @ rotation.mT, target - target_center)
    return scale, rotation, target_center - scale * source_center @ rotation.mT


def fit_scale(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the factor (..., 1, 1) that brings `source` closest to `target`, over points finite in both."""
    products = source * target
    squares = np.sum(source * source, (-2, -1), keepdims=True, where=np.isfinite(products))
    return np.nansum(products, (-2, -1), keepdims=True) / np.maximum(squares, 1e-12)
