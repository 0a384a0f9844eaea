from dataclasses import dataclass

import numpy as np
import pytest

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import JOINTS, REST_OFFSETS, get_hand_joints
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.egocentric_hands import HandSearchEstimator
from kinesphere.perception.estimators import PartEstimate
from kinesphere.perception.palm_detector import PalmDetection

LEFT_WRIST = EGOCENTRIC_JOINTS.index("left_wrist")
RIGHT_WRIST = EGOCENTRIC_JOINTS.index("right_wrist")
TRUE_LEFT_WRIST = np.array([0.25, 0.1, -0.3])


def make_wearer(left_confidence, right_confidence=0.9):
    """A wearer who faces -z, whose left hand is estimated at their side, and whose right hand is raised."""
    positions = {"left_shoulder": (0.18, 0.05, 0.15), "right_shoulder": (-0.18, 0.05, 0.15), "spine": (0, 0.2, 0.15)}
    positions |= {"left_elbow": (0.25, 0.25, -0.05), "right_elbow": (-0.25, 0.25, -0.05)}
    positions |= dict.fromkeys(get_hand_joints("left"), (0.3, 0.5, 0.1))
    positions |= dict.fromkeys(get_hand_joints("right"), (-0.05, 0.1, -0.3))
    confidences = dict.fromkeys(get_hand_joints("left"), left_confidence)
    confidences |= dict.fromkeys(get_hand_joints("right"), right_confidence)
    xyz = np.array([positions.get(name, (0, 0, 0.15)) for name in EGOCENTRIC_JOINTS])
    confidence = np.array([confidences.get(name, 0.9) for name in EGOCENTRIC_JOINTS])
    return KeypointEstimate(normalize_vectors(xyz), confidence, np.linalg.norm(xyz, axis=1), 1.0)


@dataclass
class ScriptedModels:
    """All three models, for a scene with one detectable hand."""

    wearer: KeypointEstimate
    wrist: np.ndarray
    presence: float = 0.95
    search_count: int = 0

    def estimate_keypoints(self, image, *arguments):
        if len(arguments) < 2:  # as the egocentric estimator
            return self.wearer
        offsets = REST_OFFSETS[[JOINTS.index(name) for name in get_hand_joints("left")[1:]]]
        points = self.wrist + 0.89 * np.vstack([np.zeros(3), offsets])
        return PartEstimate(points / np.linalg.norm(self.wrist), self.presence)

    def detect_palms(self, image, lens, roi):
        self.search_count += 1
        hand_roi = VirtualCamera(build_look_at_rotation(self.wrist, np.array([0, 1.0, 0])), 0.3)
        is_in_view = abs(roi.from_rays(self.wrist)).max() < 1
        return [PalmDetection(normalize_vectors(self.wrist), hand_roi)] if is_in_view else []

    def search(self):
        return HandSearchEstimator(self, self, self, None).estimate_keypoints(None)


def test_hand_search_moves_uncertain_wrist_to_detected_hand():
    result = ScriptedModels(make_wearer(0.2), TRUE_LEFT_WRIST).search()
    assert result.rays[LEFT_WRIST] * result.distance[LEFT_WRIST] == pytest.approx(TRUE_LEFT_WRIST, abs=0.01)
    assert result.confidence[LEFT_WRIST] > 0.5


def test_hand_search_runs_no_detector_for_confident_hands():
    models = ScriptedModels(make_wearer(0.9), TRUE_LEFT_WRIST)
    assert models.search() is models.wearer
    assert models.search_count == 0


def test_hand_search_assigns_hand_to_nearer_arm_only():
    result = ScriptedModels(make_wearer(0.2, 0.2), np.array([0.35, 0.25, -0.2])).search()
    assert result.confidence[LEFT_WRIST] > 0.5
    assert result.confidence[RIGHT_WRIST] == 0.2


@pytest.mark.parametrize(
    ("wrist", "presence"),
    [(3 * TRUE_LEFT_WRIST, 0.95), (np.array([0.0, 0.1, -0.3]), 0.95), (TRUE_LEFT_WRIST, 0.01)],
    ids=["bystander's hand", "wearer's other hand", "rejected by hand model"],
)
def test_hand_search_ignores_invalid_detection(wrist, presence):
    models = ScriptedModels(make_wearer(0.2), wrist, presence)
    assert models.search() is models.wearer
