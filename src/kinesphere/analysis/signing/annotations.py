"""A signer's signals as tiers of labeled intervals."""

from typing import NamedTuple

import numpy as np

from kinesphere.analysis.signing.signals import HandSignals, SigningSignals
from kinesphere.motion.skeleton import SIDES


class Annotation(NamedTuple):
    """An interval from `start` to the exclusive `end`, in seconds."""

    start: float
    end: float
    value: str


def build_tiers(signals: SigningSignals) -> dict[str, list[Annotation]]:
    """Return the annotations of each tier, by its name. Those of one tier are in order, and do not overlap."""
    labels: dict[str, np.ndarray] = {}
    for side in reversed(SIDES):
        hand = signals.hands[side]
        labels |= {
            f"{side} activity": np.where(hand.is_active, "active", ""),
            f"{side} hold": hand.hold,
            f"{side} face contact": hand.face_contact,
            f"{side} body contact": hand.body_contact,
            f"{side} pointing": hand.pointing.target,
            f"{side} lost": _label_lost_tracking(hand, signals.is_present),
        }
    labels["hand contact"] = np.where(signals.has_hand_contact, "contact", "")
    labels["face lost"] = np.select([~signals.is_present, ~signals.has_face], ["person", "face"], "")
    frame_times = signals.frame_times
    return {
        name: [
            Annotation(
                float(frame_times.starts[run.start]), float(frame_times.ends[run.stop - 1]), str(values[run.start])
            )
            for run in frame_times.find_runs(values)
        ]
        for name, values in labels.items()
    }


def _label_lost_tracking(hand: HandSignals, is_present: np.ndarray) -> np.ndarray:
    return np.select([~is_present, ~hand.pose.is_visible, ~hand.pose.has_fingers], ["person", "hand", "fingers"], "")
