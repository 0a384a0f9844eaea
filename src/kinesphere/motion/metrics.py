"""Errors between poses. Poses are (..., joints, 3), and errors are (..., joints) in the same unit."""

import numpy as np

from kinesphere.geometry.alignment import fit_similarity


def compute_joint_errors(xyz: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Return the Euclidean distances, whose mean is the MPJPE."""
    return np.linalg.norm(xyz - ground_truth, axis=-1)


def compute_root_aligned_errors(xyz: np.ndarray, ground_truth: np.ndarray, root: int = 0) -> np.ndarray:
    """Return the errors relative to joint `root`. By convention the root is included, with an error of 0."""
    return compute_joint_errors(xyz - xyz[..., root, None, :], ground_truth - ground_truth[..., root, None, :])


def compute_procrustes_errors(xyz: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Return the errors after a similarity alignment of each pose (PA-MPJPE), or NaN if it lacks a joint."""
    scale, rotation, translation = fit_similarity(np.nan_to_num(xyz), np.nan_to_num(ground_truth))
    errors = compute_joint_errors(scale * xyz @ rotation.mT + translation, ground_truth)
    return np.where(np.isnan(errors).any(-1, keepdims=True), np.nan, errors)


def compute_pck(errors: np.ndarray, threshold: float) -> np.ndarray:
    """Return each pose's percentage (...) of joints with an error below `threshold`, or NaN if it lacks a joint."""
    return np.where(np.isnan(errors).any(-1), np.nan, 100 * (errors < threshold).mean(-1))
