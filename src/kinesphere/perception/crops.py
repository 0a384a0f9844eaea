"""The square person crops that Grinciunaite et al.'s networks take."""

import cv2
import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.coverage import is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.perception.processing import sample_roi
from kinesphere.video.picture import Picture

FRAMING_JOINTS = ("nose", *get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
"""The joints that define the crop of a person with no bounding box. Datasets and the 2D model both have them."""
_SILHOUETTE_MARGIN = 1.25  # a person's extent relative to that of FRAMING_JOINTS
_MIN_FRAMING_JOINT_COUNT = 3
_DOWN = np.array([0.0, 1.0, 0.0])


def compute_box_roi(lens: Lens, box: np.ndarray) -> VirtualCamera:
    """Return the square around a box of left, top, right and bottom pixels, extended to its longer side."""
    corners = box[[[0, 1], [2, 1], [0, 3], [2, 3]]].astype(float)
    return _compute_square_roi(lens, lens.pixels_to_rays(corners), margin=1)


def compute_joints_roi(lens: Lens, rays: np.ndarray) -> VirtualCamera:
    """Return the square around those of the (FRAMING_JOINTS, 3) `rays` that are in the image, with a margin."""
    is_inside = is_in_view(lens, rays)
    if is_inside.sum() >= _MIN_FRAMING_JOINT_COUNT:
        rays = rays[is_inside]
    return _compute_square_roi(lens, normalize_vectors(rays), _SILHOUETTE_MARGIN)


def _compute_square_roi(lens: Lens, rays: np.ndarray, margin: float) -> VirtualCamera:
    """A pinhole image is cropped without rotation, as in the paper. For other lenses the ROI faces the person."""
    axes = np.eye(3) if lens.name == "pinhole" else build_look_at_rotation(rays.mean(0), _DOWN)
    points = VirtualCamera(axes, 1).from_rays(rays)
    x, y = (points.min(0) + points.max(0)) / 2
    return VirtualCamera(axes, margin * float(np.ptp(points, axis=0).max()) / 2, (x, y))


def sample_crop(image: Picture, lens: Lens, roi: VirtualCamera, size: int) -> np.ndarray:
    """Return the antialiased (size, size, 3) uint8 RGB image of `roi`, black outside the frame."""
    return cv2.resize(sample_roi(image, lens, roi, 2 * size), (size, size), interpolation=cv2.INTER_AREA)


def compute_frame_windows(times: np.ndarray, frame_count: int, rate: float) -> np.ndarray:
    """Return (times, frame_count) frame indices: a window at `rate` Hz around each frame, clamped at the ends."""
    target_times = times[:, None] + (np.arange(frame_count) - frame_count // 2) / rate
    return np.interp(target_times, times, np.arange(len(times))).round().astype(int)
