"""The output of a keypoint estimator for one frame."""

from dataclasses import dataclass

import numpy as np

MIN_VISIBLE_CONFIDENCE = 0.5
"""A keypoint whose confidence exceeds this counts as visible."""


@dataclass(frozen=True, eq=False)
class KeypointEstimate:
    """One person in one frame. The arrays run over the estimator's keypoints.

    Attributes:
        rays: (keypoints, 3) unit rays in the camera frame.
        confidence: (keypoints,) from 0 to 1, and exactly 0 outside the image.
        distance: (keypoints,) meters along each ray. NaN unless the estimator is egocentric.
        presence: The calibrated score, from 0 to 1, that a person is there.
    """

    rays: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray
    presence: float
