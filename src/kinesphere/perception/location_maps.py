"""Decodes the outputs of Miura & Sako's location-map networks."""

import numpy as np

from kinesphere.geometry.alignment import fit_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.motion.body_frame import ADULT_SHOULDER_WIDTH, NECK_CAMERA_JOINTS
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import JOINTS, REST_OFFSETS, SIDES
from kinesphere.observations.estimates import KeypointEstimate

_SUBSTITUTE_JOINTS = {"nose": "head"} | {
    f"{side}_{finger}_1": f"{side}_middle_1" for side in SIDES for finger in ("index", "pinky")
}
_SOURCE_INDICES = [NECK_CAMERA_JOINTS.index(_SUBSTITUTE_JOINTS.get(name, name)) for name in EGOCENTRIC_JOINTS]
_IS_PREDICTED = np.array([name in NECK_CAMERA_JOINTS for name in EGOCENTRIC_JOINTS])
_MIN_CONFIDENCE = 0.01


def compute_ground_truth_cells(xyz: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the column and row (..., 2) of each point (..., 3) in an equirectangular map of `size`."""
    return np.floor(Equirectangular(size).rays_to_pixels(xyz)).clip(0, np.array(size) - 1)


def decode_location_maps(xyz: np.ndarray, cells: np.ndarray, maps: np.ndarray) -> KeypointEstimate:
    """Rotate the body-aligned joints onto the rays of their heatmap peaks, and scale them to an adult's size.

    Args:
        xyz: (joints, 3) in shoulder widths.
        cells: (joints, 2), the column and row of each heatmap's peak.
        maps: (joints, 4, rows, columns): the heatmap, x, y and z.
    """
    peaks = maps[:, 0].max((1, 2)).clip(_MIN_CONFIDENCE, 1)
    rays = Equirectangular((maps.shape[3], maps.shape[2])).pixels_to_rays(cells + 0.5)
    rotation = fit_rotation(normalize_vectors(xyz) * peaks[:, None] ** 2, rays)
    body_xyz = ADULT_SHOULDER_WIDTH * xyz[_SOURCE_INDICES]
    body_xyz[EGOCENTRIC_JOINTS.index("nose")] += REST_OFFSETS[JOINTS.index("nose")]
    camera_xyz = (body_xyz @ rotation.T).astype(np.float32)
    confidence = np.where(_IS_PREDICTED, peaks[_SOURCE_INDICES], _MIN_CONFIDENCE).astype(np.float32)
    distance = np.linalg.norm(camera_xyz, axis=-1)
    return KeypointEstimate(normalize_vectors(camera_xyz), confidence, distance, presence=1.0)
