"""Measured face meshes, in a compact form, with their storage.

Faces outweigh all other observations, so each is stored once: tracks, tracklets and their slices share the objects.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinesphere.motion.face import FACE_LANDMARK_COUNT

MIDLINE_LANDMARKS = {"nose_tip": 4, "lower_lip": 14, "chin": 152, "forehead": 10}
HEAD_KEYPOINT_LANDMARKS = np.array([[4, 4], [362, 263], [133, 33], [454, 356], [234, 127]])
"""The two landmarks whose mean is nearest to the nose, the left and right eye, and the left and right ear."""


@dataclass(frozen=True, eq=False, slots=True)
class FaceMesh:
    """One face in one frame, in the camera frame, scaled so that its first landmark is at distance 1.

    Attributes:
        center: (3,) float32, the mean of the landmarks.
        offsets: (468, 3) float16, from `center`. Their rounding error is below 0.1 mm at the face's true size.
    """

    center: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray) -> FaceMesh:
        center = points.mean(0, dtype=np.float32)
        return cls(center, (points - center).astype(np.float16))


def get_measured_indices(faces: np.ndarray) -> np.ndarray:
    """Return the indices of the elements of `Tracklet.faces` that are not None."""
    return np.flatnonzero(faces.astype(bool))


def faces_to_arrays(faces: np.ndarray | None, prefix: str) -> dict[str, np.ndarray]:
    """Return `Tracklet.faces` as numeric arrays, under keys that start with `prefix`."""
    if faces is None:
        return {}
    meshes = faces[get_measured_indices(faces)]
    offsets = np.array([mesh.offsets for mesh in meshes], np.float16).reshape(-1, FACE_LANDMARK_COUNT, 3)
    return {
        f"{prefix}has_face": faces.astype(bool),
        f"{prefix}face_centers": np.array([mesh.center for mesh in meshes], np.float32).reshape(-1, 3),
        f"{prefix}face_offsets": offsets,
    }


def read_faces(arrays: Mapping[str, np.ndarray], prefix: str) -> np.ndarray | None:
    """Invert `faces_to_arrays`."""
    if f"{prefix}has_face" not in arrays:
        return None
    has_face = arrays[f"{prefix}has_face"]
    faces = np.full(len(has_face), None)
    faces[has_face] = list(map(FaceMesh, arrays[f"{prefix}face_centers"], arrays[f"{prefix}face_offsets"], strict=True))
    return faces
