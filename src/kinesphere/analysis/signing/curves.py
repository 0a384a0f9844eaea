"""A signer's continuous signals as named curves, which the report's table and ELAN's time series share."""

from typing import NamedTuple

import numpy as np

from kinesphere.analysis.signing.signals import HandSignals, SigningSignals
from kinesphere.motion.skeleton import FINGERS, SIDES

_AXES = "xyz"
_HEAD_ANGLES = ("yaw", "pitch", "roll")
_UNIT_SUFFIXES = {"m": "_m", "m/s": "_m_per_s", "°": "_deg", "%": "_pct", "": ""}


class SignalCurve(NamedTuple):
    """(frames,) `values` with NaN for missing, and the range in which they usually lie."""

    name: str
    unit: str
    values: np.ndarray
    display_range: tuple[float, float]

    @property
    def key(self) -> str:
        """The name with its unit."""
        return self.name + _UNIT_SUFFIXES[self.unit]


def list_curves(signals: SigningSignals) -> list[SignalCurve]:
    """Return the curves of both hands, the head and the face."""
    curves = [curve for side in SIDES for curve in _list_hand_curves(side, signals.hands[side])]
    curves += [
        SignalCurve(f"head_{angle}", "°", values, (-45, 45))
        for angle, values in zip(_HEAD_ANGLES, signals.head_angles.T, strict=True)
    ]
    for name, values in signals.face.items():
        display_range = (-10, 10) if "brow" in name else (30, 80) if "width" in name else (0, 30)
        curves.append(SignalCurve(name, "%", values, display_range))
    return curves


def _list_hand_curves(side: str, hand: HandSignals) -> list[SignalCurve]:
    curves = [
        SignalCurve(f"{side}_{axis}", "m", hand.location[:, index], (-0.6, 0.6)) for index, axis in enumerate(_AXES)
    ]
    curves.append(SignalCurve(f"{side}_speed", "m/s", hand.speed, (0, 2)))
    directions = {"palm": hand.pose.palm_normal, "direction": hand.pose.direction, "pointing": hand.pointing.direction}
    for name, vectors in directions.items():
        curves += [
            SignalCurve(f"{side}_{name}_{axis}", "", vectors[:, index], (-1, 1)) for index, axis in enumerate(_AXES)
        ]
    return curves + [
        SignalCurve(f"{side}_{finger}_flexion", "°", values, (-30, 270))
        for finger, values in zip(FINGERS, hand.pose.flexion.T, strict=True)
    ]
