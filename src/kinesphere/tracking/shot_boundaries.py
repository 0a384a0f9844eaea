"""Shot boundary detection on thumbnails."""

import numpy as np

_MIN_CONTRAST = 6  # 8-bit levels of green
_CONTRAST_FLOOR = 4  # 8-bit levels, so that noise in a flat image is not amplified
_MIN_CHANGE = 0.22
_MIN_EGOCENTRIC_CHANGE = 0.55  # a hand that passes a worn camera hides much of its image
_BASELINE_FACTOR = 2.5
_BASELINE_UPDATE_WEIGHT = 0.3


def is_blank(thumbnail: np.ndarray) -> bool:
    """Return whether the image has one color, as in a dropout or at the end of a fade."""
    return bool(np.ptp(thumbnail[..., 1]) < _MIN_CONTRAST)


class ShotBoundaryDetector:
    """Detects a change of most of the image that is far larger than the changes before it.

    Images are compared at equal brightness and contrast, so a flash is not a cut. The caller skips blank frames,
    so a blackout is a cut only if another scene follows it.
    """

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._baseline_change: float | None = None

    def detect_cut(self, thumbnail: np.ndarray, is_worn: bool = False) -> bool:
        """Add the next frame, and return whether it starts a new shot."""
        normalized = thumbnail.astype(np.float32).ravel()
        normalized -= normalized.mean()
        normalized /= np.sqrt(np.mean(normalized * normalized)) + _CONTRAST_FLOOR
        previous = self._previous
        self._previous = normalized
        if previous is None:
            return False
        change = float(abs(normalized - previous).mean())
        baseline = change if self._baseline_change is None else self._baseline_change
        self._baseline_change = max(change, baseline + _BASELINE_UPDATE_WEIGHT * (change - baseline))
        return change > (_MIN_EGOCENTRIC_CHANGE if is_worn else _MIN_CHANGE) + _BASELINE_FACTOR * baseline
