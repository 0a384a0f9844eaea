"""Preprocessing and postprocessing shared by the estimators."""

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.video.picture import Picture
from kinesphere.video.sampling import sample_image


def sample_roi(image: Picture, lens: Lens, roi: VirtualCamera, size: int) -> np.ndarray:
    """Return the (size, size, 3) uint8 RGB image of `roi`, black outside the frame."""
    return sample_image(image, lens, roi.compute_pixel_map(lens, size))


def sample_padded_roi(image: Picture, lens: Lens, roi: VirtualCamera, size: int) -> np.ndarray:
    """Like `sample_roi`, but repeat the frame's border pixels outside it, as MediaPipe does for hands and faces."""
    return sample_image(image, lens, roi.compute_pixel_map(lens, size), repeat_border=True)


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def landmarks_to_points(landmarks: np.ndarray, roi: VirtualCamera) -> np.ndarray:
    """Return (landmarks, 3) float32 in the camera frame, scaled so that the first point is at distance 1.

    Args:
        landmarks: (landmarks, 3). x and y run from 0 to 2 across `roi`, and z is relative depth in the same unit.
    """
    depths = np.exp((landmarks[:, 2:] - landmarks[0, 2]) * roi.half_extent)
    points = roi.to_plane(landmarks[:, :2] - 1) * depths
    return (points / np.linalg.norm(points[0])).astype(np.float32)
