"""Human3.6M's own files: poses in CDF, box masks in MATLAB's HDF5, and cameras in XML."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cdflib
import h5py
import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.lenses.pinhole import Pinhole

CAMERAS = ("54138969", "55011271", "58860488", "60457274")
_JOINT_INDICES = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]  # The standard 17 of the 32 joints.


@dataclass(frozen=True)
class Camera:
    """A camera's calibration from `metadata.xml`.

    Attributes:
        pose: (6,), intrinsic x, y and z Euler angles, then the position in millimeters.
        intrinsics: (9,), two focal lengths, the principal point, three radial terms and two tangential ones.
    """

    pose: np.ndarray
    intrinsics: np.ndarray

    def transform_from_world(self, xyz_mm: np.ndarray) -> np.ndarray:
        rotation_x, rotation_y, rotation_z = rotvec_to_matrix(np.diag(self.pose[:3]))
        return (xyz_mm - self.pose[3:]) @ (rotation_x @ rotation_y @ rotation_z).T

    def create_lens(self, size: tuple[int, int]) -> Pinhole:
        fx, fy, cx, cy, k1, k2, k3, p1, p2 = self.intrinsics.tolist()
        return Pinhole(size, (fx, fy), (cx, cy), (k1, k2, p1, p2, k3))


def read_camera(path: Path, subject: int, camera: str) -> Camera:
    try:
        numbers = np.array(ElementTree.parse(path).findtext("w0", "").strip().strip("[]").split(), float)
        poses = numbers[:264].reshape(4, 11, 6)
        intrinsics = numbers[264:].reshape(4, 9)
    except (ElementTree.ParseError, ValueError) as error:
        raise KinesphereError(f"{path} lacks the 300 numbers of `w0`: use the one in code-v1.2.zip.") from error
    return Camera(poses[CAMERAS.index(camera), subject - 1], intrinsics[CAMERAS.index(camera)])


def read_poses(path: Path, axis_count: int) -> np.ndarray:
    """Return (frames, CROP_JOINTS, `axis_count`) in millimeters or pixels."""
    try:
        stored = np.asarray(cdflib.CDF(path).varget("Pose"), float)
        return stored.reshape(stored.shape[-2], 32, axis_count)[:, _JOINT_INDICES]
    except Exception as error:  # cdflib raises arbitrary exception types for a corrupt file.
        raise KinesphereError(f"{path} holds no poses of 32 joints: extract it again.") from error


def fit_lens(xyz: np.ndarray, uv: np.ndarray, size: tuple[int, int]) -> Pinhole:
    """Return the distortion-free lens that best projects the camera-frame joints `xyz` to `uv`."""
    plane = (xyz[..., :2] / xyz[..., 2:]).reshape(-1, 2)
    pixels = uv.reshape(-1, 2)
    (fx, cx), (fy, cy) = (np.polyfit(plane[:, axis], pixels[:, axis], 1).tolist() for axis in (0, 1))
    return Pinhole(size, (fx, fy), (cx, cy))


def read_boxes(path: Path) -> np.ndarray:
    """Return (frames, 4): left, top, right and bottom of each mask, or NaN for an empty one."""
    try:
        with h5py.File(path) as file:
            return np.array([_compute_box(file[reference][()]) for reference in file["Masks"][()].ravel()])
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise KinesphereError(f"{path} holds no box masks: extract it again.") from error


def _compute_box(transposed_mask: np.ndarray) -> list[float]:
    columns, rows = (np.flatnonzero(transposed_mask.any(axis)) for axis in (1, 0))
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1] if len(rows) else [np.nan] * 4
