"""Tracks corners of the background by optical flow. The second stage derives the camera's motion from them."""

import math
from itertools import count

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.coverage import is_omnidirectional
from kinesphere.lenses.lens import Lens
from kinesphere.observations.shot_geometry import BackgroundTracks
from kinesphere.video.picture import Picture

_IMAGE_SIZE = 320  # pixels along the longer side; lengths below are in these pixels
_OMNIDIRECTIONAL_IMAGE_SIZE = 480
_MIN_IMAGE_SIZE = 16
_SLOT_COUNT = 96
_MASK_STEP = 5
_PATCH_RADIUS = 5
_PYRAMID_DEPTH = 3
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_MAX_PATCH_ERROR = 0.55  # mean absolute difference, in standard deviations of the patch
_MIN_ISOTROPY = 0.05  # the structure tensor's determinant over its squared trace
_MIN_CORNER_RESPONSE = 1.5e-5  # above that of sensor noise on a blank wall
_DETECTION_PERIOD = 5  # samples
_MIN_SURVIVING_FRACTION = 0.7  # of the corners after the latest detection, below which the next is due at once
_MAX_GAIN = 2.0  # of the compensation for a change in exposure
_PERSON_RADIUS = 0.15  # around each keypoint, as a fraction of the person's angular size
_MAX_PERSON_RADIUS = 0.5  # radians
_INITIAL_CAPACITY = 64  # samples


class BackgroundTracker:
    """Keeps about one corner in each cell of a grid, so that faint texture on the floor counts as much as a tree."""

    def __init__(self, lens: Lens) -> None:
        self._image_size = _OMNIDIRECTIONAL_IMAGE_SIZE if is_omnidirectional(lens) else _IMAGE_SIZE
        width, height = _compute_resized_size(lens.size, self._image_size)
        self._pixel_sizes = np.divide(lens.size, (width, height))
        self._cell_size = next(
            size for size in count(1) if math.ceil(width / size) * math.ceil(height / size) <= _SLOT_COUNT
        )
        columns, rows = np.meshgrid(np.arange(0, width, _MASK_STEP), np.arange(0, height, _MASK_STEP))
        self._mask_rays = lens.pixels_to_rays(
            (np.stack([columns, rows], -1) + _MASK_STEP / 2) * self._pixel_sizes
        ).astype(np.float32)
        is_covered = np.isfinite(self._mask_rays[..., 0]).astype(np.uint8)
        self._is_covered = cv2.erode(is_covered, np.ones((5, 5), np.uint8)) > 0  # an image circle's edge never moves
        self._previous_gray: np.ndarray | None = None
        self._corners = np.full((_SLOT_COUNT, 2), np.nan, np.float32)
        self._detected_count = 0
        self._sample_count = 0
        self._times = np.empty(_INITIAL_CAPACITY)
        self._uv = np.empty((_INITIAL_CAPACITY, _SLOT_COUNT, 2), np.float32)
        self._is_continued = np.empty((_INITIAL_CAPACITY, _SLOT_COUNT), bool)

    def get_tracks(self) -> BackgroundTracks | None:
        """Return views of all samples so far, or None if there is none."""
        if not self._sample_count:
            return None
        samples = slice(self._sample_count)
        pixel_size = float(self._pixel_sizes.mean())
        return BackgroundTracks(self._times[samples], self._uv[samples], self._is_continued[samples], pixel_size)

    def update(self, time: float, image: Picture, people_rays: list[np.ndarray]) -> None:
        """Add the next sample. `people_rays` has each person's (keypoints, 3) rays in it."""
        gray = cv2.GaussianBlur(resize_to_gray(image, self._image_size), (3, 3), 0)  # against aliasing
        is_background = self._compute_background_mask(people_rays)
        if self._previous_gray is not None:
            self._track_corners(self._previous_gray, gray, is_background)
        self._previous_gray = gray
        is_continued = np.isfinite(self._corners[:, 0])
        is_depleted = is_continued.sum() < _MIN_SURVIVING_FRACTION * self._detected_count
        if is_depleted or self._sample_count % _DETECTION_PERIOD == 0:
            is_continued[self._detect_corners(gray, is_background)] = False
            is_continued &= np.isfinite(self._corners[:, 0])
        self._append_sample(time, is_continued)

    def _compute_background_mask(self, people_rays: list[np.ndarray]) -> np.ndarray:
        """Return whether each block of `_MASK_STEP` pixels is in the lens's view and far from every keypoint."""
        is_background = self._is_covered.copy()
        for rays in people_rays:
            angular_size = np.arccos(np.clip((rays @ rays.T).min(), -1, 1))
            radius = min(_PERSON_RADIUS * angular_size, _MAX_PERSON_RADIUS)
            trunk_rays = normalize_vectors(rays + rays.mean(0))  # these fill the gaps between the keypoints
            cosines = np.concatenate([rays, trunk_rays]) @ self._mask_rays.reshape(-1, 3).T
            is_background &= cosines.max(0).reshape(is_background.shape) < np.cos(radius)
        return is_background

    def _track_corners(self, previous_gray: np.ndarray, gray: np.ndarray, is_background: np.ndarray) -> None:
        slots = np.flatnonzero(np.isfinite(self._corners[:, 0]))
        if not len(slots):
            return
        gain = np.clip(cv2.mean(gray)[0] / max(cv2.mean(previous_gray)[0], 1), 1 / _MAX_GAIN, _MAX_GAIN)
        previous_gray = cv2.convertScaleAbs(previous_gray, alpha=gain)
        starts = self._corners[slots]
        corners, is_valid = _match_patches(previous_gray, gray, starts, starts, _PYRAMID_DEPTH)
        if is_valid.any() and not is_valid.all():
            # Fine texture vanishes in the pyramid, so those corners start again from their nearest neighbor's flow.
            is_retried = ~is_valid
            offsets = starts[is_retried, None] - starts[is_valid]
            flows = (corners - starts)[is_valid][np.vecdot(offsets, offsets).argmin(1)]
            corners[is_retried], is_valid[is_retried] = _match_patches(
                previous_gray, gray, starts[is_retried], starts[is_retried] + flows, 0
            )
        is_valid &= ((corners >= _PATCH_RADIUS) & (corners < np.subtract(gray.shape[::-1], _PATCH_RADIUS))).all(1)
        columns, rows = (corners[is_valid] // _MASK_STEP).astype(int).T
        is_valid[is_valid] = is_background[rows, columns]
        self._corners[slots] = np.where(is_valid[:, None], corners, np.nan)

    def _detect_corners(self, gray: np.ndarray, is_background: np.ndarray) -> np.ndarray:
        """Add the strongest corner of each cell that has none, and return their slots."""
        height, width = gray.shape
        size = self._cell_size
        row_count = -(-height // size)
        column_count = -(-width // size)
        is_allowed = is_background.repeat(_MASK_STEP, 0).repeat(_MASK_STEP, 1)[:height, :width]
        responses = np.zeros((row_count * size, column_count * size), np.float32)
        interior = np.s_[_PATCH_RADIUS : height - _PATCH_RADIUS, _PATCH_RADIUS : width - _PATCH_RADIUS]
        responses[interior] = (cv2.cornerMinEigenVal(gray, 5) * is_allowed)[interior]
        cells = responses.reshape(row_count, size, column_count, size).swapaxes(1, 2).reshape(-1, size * size)
        strengths = cells.max(1)
        slots = np.flatnonzero(np.isfinite(self._corners[:, 0]))
        columns, rows = (self._corners[slots] // size).astype(int).T
        occupied_cells, first_indices = np.unique(rows * column_count + columns, return_index=True)
        strengths[occupied_cells] = 0
        selected = np.argsort(-strengths)[: (strengths > _MIN_CORNER_RESPONSE).sum()]
        positions = size * np.array(np.divmod(selected, column_count)) + np.divmod(cells[selected].argmax(1), size)
        corners = positions[::-1].T
        corners = corners[~_is_on_edge(_extract_patches(gray, corners))]
        self._corners[np.delete(slots, first_indices)] = np.nan  # or distant corners would pile up and outvote the rest
        new_slots = np.flatnonzero(np.isnan(self._corners[:, 0]))[: len(corners)]
        self._corners[new_slots] = corners
        self._detected_count = int(np.isfinite(self._corners[:, 0]).sum())
        return new_slots

    def _append_sample(self, time: float, is_continued: np.ndarray) -> None:
        index = self._sample_count
        if index == len(self._times):
            self._times = np.concatenate([self._times] * 2)
            self._uv = np.concatenate([self._uv] * 2)
            self._is_continued = np.concatenate([self._is_continued] * 2)
        self._times[index] = time
        self._uv[index] = (self._corners + 0.5) * self._pixel_sizes
        self._is_continued[index] = is_continued
        self._sample_count += 1


def _match_patches(
    previous_gray: np.ndarray, gray: np.ndarray, starts: np.ndarray, predictions: np.ndarray, pyramid_depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return where the (corners, 2) `starts` have moved, by Lucas-Kanade, and whether their patches still match."""
    corners, is_found, errors = cv2.calcOpticalFlowPyrLK(
        previous_gray,
        gray,
        starts,
        predictions.copy(),
        winSize=(2 * _PATCH_RADIUS + 1,) * 2,
        maxLevel=pyramid_depth,
        criteria=_FLOW_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    contrasts = _extract_patches(previous_gray, starts).std((1, 2))
    return corners, (is_found[:, 0] > 0) & (errors[:, 0] < _MAX_PATCH_ERROR * contrasts)


def _extract_patches(gray: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return (corners, rows, columns) float32. No corner may be within `_PATCH_RADIUS` of the border."""
    columns, rows = corners.astype(int).T - _PATCH_RADIUS
    return sliding_window_view(gray, (2 * _PATCH_RADIUS + 1,) * 2)[rows, columns].astype(np.float32)


def _is_on_edge(patches: np.ndarray) -> np.ndarray:
    """Return whether one direction dominates a patch's gradients, so that its flow along the edge is unknown."""
    dx = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    dy = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    xx, yy, xy = np.sum([dx * dx, dy * dy, dx * dy], (2, 3))
    return xx * yy - xy**2 <= _MIN_ISOTROPY * (xx + yy) ** 2


def resize_to_gray(image: Picture, longer_side: int) -> np.ndarray:
    return cv2.cvtColor(image.resized(*_compute_resized_size(image.size, longer_side)), cv2.COLOR_RGB2GRAY)


def _compute_resized_size(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    width, height = (max(round(length * longer_side / max(size)), _MIN_IMAGE_SIZE) for length in size)
    return width, height
