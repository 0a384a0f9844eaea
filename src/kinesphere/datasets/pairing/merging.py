"""Merges a second camera's skeleton with the egocentric model's predictions into training labels.

Each camera is precise perpendicular to its rays and imprecise along them. An ordinary camera's depths are so poor
that training on its skeleton alone degrades the model. The variance of each error component is fitted to the
differences within the take, so an inaccurate model gets less weight. Arrays are (frames, NECK_CAMERA_JOINTS, ...)
in the egocentric camera's frame.
"""

import numpy as np

from kinesphere.geometry.alignment import fit_scale
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, NECK_CAMERA_PARENTS
from kinesphere.motion.metrics import compute_joint_errors

_JOINT_COUNT = len(NECK_CAMERA_JOINTS)
_NECK_INDEX = NECK_CAMERA_JOINTS.index("neck")
_SKELETON_JOINT_STD = 0.015  # Meters. Fixed, since the differences cannot separate it from the model's.
_CHUNK_FRAME_COUNT = 300
_FITTING_ITERATIONS = 12
_REWEIGHTING_ITERATIONS = 4
_OUTLIER_RATIO = 2.5


def merge_labels(
    skeleton: np.ndarray, skeleton_rays: np.ndarray, predicted: np.ndarray, confidence: np.ndarray
) -> np.ndarray:
    """Return the maximum-likelihood joints, at the scale of `skeleton`.

    Args:
        skeleton_rays: The second camera's unit rays to the joints.
        predicted, confidence: The egocentric model's output.
    """
    predicted = predicted / fit_scale(skeleton.reshape(-1, 3), predicted.reshape(-1, 3))
    uncertainty = initial_uncertainty = np.median(confidence) / confidence
    for _ in range(_REWEIGHTING_ITERATIONS):  # The model can be confident and wrong, so outliers are downweighted.
        merged = _merge_once(skeleton, skeleton_rays, predicted, uncertainty)
        residuals = compute_joint_errors(merged, predicted) / initial_uncertainty
        uncertainty = initial_uncertainty * np.maximum(residuals / (_OUTLIER_RATIO * np.median(residuals)), 1)
    return merged


def _merge_once(
    skeleton: np.ndarray, skeleton_rays: np.ndarray, predicted: np.ndarray, uncertainty: np.ndarray
) -> np.ndarray:
    differences = (predicted - skeleton).reshape(len(predicted), -1, 1)
    chunks = np.array_split(np.arange(len(predicted)), -(-len(predicted) // _CHUNK_FRAME_COUNT))

    def build_components(frame_indices: np.ndarray | slice) -> list[np.ndarray]:
        return [
            *_build_skeleton_covariances(skeleton[frame_indices], skeleton_rays[frame_indices]),
            *_build_model_covariances(predicted[frame_indices], uncertainty[frame_indices]),
        ]

    fitted_frames = slice(None, None, len(chunks))
    variances = _fit_variances(np.stack(build_components(fitted_frames)), differences[fitted_frames])
    merged = skeleton.copy()
    for frame_indices in chunks:
        *skeleton_terms, isotropic_term, depth_term = (
            variance * component for variance, component in zip(variances, build_components(frame_indices), strict=True)
        )
        displacements = sum(skeleton_terms) @ np.linalg.solve(
            sum(skeleton_terms) + isotropic_term + depth_term, differences[frame_indices]
        )
        merged[frame_indices] += displacements.reshape(-1, _JOINT_COUNT, 3)
    return merged


def _build_skeleton_covariances(xyz: np.ndarray, skeleton_rays: np.ndarray) -> list[np.ndarray]:
    """Return unit covariances of each joint, each bone's depth, and the chest's rotation and position."""
    ancestors = np.eye(_JOINT_COUNT)
    for _ in range(_JOINT_COUNT):  # An error in a bone displaces all its descendants.
        ancestors = np.maximum(ancestors, ancestors[NECK_CAMERA_PARENTS])
    isotropic = np.broadcast_to(np.eye(3), (*xyz.shape, 3))
    rotational = np.cross(isotropic, (xyz - xyz[:, _NECK_INDEX, None])[:, :, None])
    fully_correlated = np.ones((_JOINT_COUNT, _JOINT_COUNT))
    return [
        _build_covariance(isotropic, np.eye(_JOINT_COUNT)),
        _build_covariance(skeleton_rays[..., None], ancestors @ ancestors.T),
        _build_covariance(rotational, fully_correlated),
        _build_covariance(isotropic, fully_correlated),
    ]


def _build_model_covariances(xyz: np.ndarray, uncertainty: np.ndarray) -> list[np.ndarray]:
    """Return the egocentric model's unit covariances: isotropic, and along its rays."""
    displacements = (np.eye(3), normalize_vectors(xyz)[..., None])
    return [
        _build_covariance(uncertainty[..., None, None] * displacement, np.eye(_JOINT_COUNT))
        for displacement in displacements
    ]


def _build_covariance(displacements: np.ndarray, joint_covariance: np.ndarray) -> np.ndarray:
    """Return (frames, 3 × joints, 3 × joints) for (frames, joints, 3, k) displacements correlated across joints."""
    flat = displacements.reshape(len(displacements), 3 * _JOINT_COUNT, -1)
    return flat @ flat.mT * np.kron(joint_covariance, np.ones((3, 3)))


def _fit_variances(components: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """Return the maximum-likelihood variance of each component. The first is fixed."""
    variances = np.full(len(components), _SKELETON_JOINT_STD**2)
    for _ in range(_FITTING_ITERATIONS):
        precision = np.linalg.inv(np.tensordot(variances, components, 1))
        weighted_differences = precision @ differences
        observed, expected = (
            np.tensordot(components, matrix, 3)
            for matrix in (weighted_differences @ weighted_differences.mT, precision)
        )
        variances[1:] *= np.sqrt(observed / expected)[1:]
    return variances
