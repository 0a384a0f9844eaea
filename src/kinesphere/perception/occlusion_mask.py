"""Masks other people out of an ROI, so that a single-person model estimates the one who remains."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.skeleton import SIDES
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.keypoint_groups import HIPS, SHOULDERS, TRUNK, get_keypoint_indices

# Widths are relative to the length of the trunk, from the shoulders to the hips.
_HEAD_WIDTH = 0.45
_TRUNK_OUTLINE_WIDTH = 0.36
_LIMB_WIDTHS = {("shoulder", "elbow"): 0.2, ("hip", "knee"): 0.34, ("knee", "ankle"): 0.26, ("ankle", "toe"): 0.2}
_LIMBS = [
    (get_keypoint_indices(f"{side}_{start}", f"{side}_{end}"), width)
    for (start, end), width in _LIMB_WIDTHS.items()
    for side in SIDES
]
_EARS = get_keypoint_indices("left_ear", "right_ear")
_HEAD_EXTENT = (-0.5, 0.35)  # from the ears, relative to their offset from the shoulders
_MAX_COORDINATE = 8  # in ROI coordinates; rays from behind land much further out
_MAX_THICKNESS_FRACTION = 2  # of the ROI's width


def draw_occlusion_mask(occluders: Sequence[KeypointEstimate], roi: VirtualCamera, size: int) -> np.ndarray:
    """Return a (size, size) bool mask of the heads, trunks, upper arms and legs of `occluders` in `roi`."""
    mask = np.zeros((size, size), np.uint8)
    for occluder in occluders:
        pixels = (roi.from_rays(occluder.rays).clip(-_MAX_COORDINATE, _MAX_COORDINATE) + 1) * size / 2
        shoulders = pixels[SHOULDERS]
        trunk_length = max(
            np.linalg.norm(shoulders.mean(0) - pixels[HIPS].mean(0)), np.linalg.norm(shoulders[0] - shoulders[1])
        )
        trunk = cv2.convexHull(pixels[TRUNK].astype(np.int32))[:, 0]
        cv2.fillConvexPoly(mask, trunk, 1)
        head = pixels[_EARS].mean(0)
        neck_to_crown = head + np.outer(_HEAD_EXTENT, head - shoulders.mean(0))
        outlines = [(trunk, _TRUNK_OUTLINE_WIDTH), (neck_to_crown, _HEAD_WIDTH)]
        for points, width in outlines + [(pixels[indices], width) for indices, width in _LIMBS]:
            thickness = int(np.clip(width * trunk_length, 1, _MAX_THICKNESS_FRACTION * size))
            cv2.polylines(mask, [points.astype(np.int32)], True, 1, thickness)
    return mask > 0


def erase_masked_pixels(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `rgb` with each masked pixel set to the mean of the unmasked ones in its row, mostly background."""
    is_kept = (~mask & rgb.any(-1))[:, None].astype(np.float32)
    row_colors = is_kept @ rgb / np.maximum(is_kept.sum(-1, keepdims=True), 1)
    return np.where(mask[..., None], row_colors.astype(np.uint8), rgb)
