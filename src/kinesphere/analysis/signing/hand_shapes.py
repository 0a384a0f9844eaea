"""Named hand shapes, as prototypes of the joint angles in `HandPose.angles`.

The names are those of the American manual alphabet and numerals, which the literature also uses for other sign
languages. The angles are rounded from Stewart Smith's handy.js recordings (MIT), where it has the shape.
"""

import numpy as np

from kinesphere.analysis.signing.hand_pose import ANGLE_COUNT

# A finger's flexion in degrees at the knuckle, and at the two interphalangeal joints together.
_STRAIGHT = (8, 0)
_RELAXED = (25, 35)
_CURVED = (17, 80)
_ROUNDED = (47, 90)
_BENT = (65, 10)
_HOOKED = (5, 115)
_CURLED = (47, 120)
_CLOSED = (73, 150)
# The spread from the index to the middle finger, and from the index finger to the pinky.
_ADDUCTED = (-2, -10)
_SPREAD = (14, 40)
_SPREAD_PAIR = (22, 0)
_SPREAD_PINKY = (-3, 15)
# The thumb's radial abduction, palmar abduction and flexion.
_EXTENDED = (52, 8, 12)
_ALONGSIDE = (5, 15, 25)
_OPPOSED = (-12, 48, 30)
_TOUCHING = (-25, 35, 72)
_CROSSED = (-45, 16, 92)

type _Angles = tuple[int, ...]

_SHAPES: dict[str, tuple[_Angles, ...]] = {  # index, middle, ring, pinky, spread, thumb
    "A": (_CLOSED, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _ALONGSIDE),
    "open A": (_CLOSED, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _EXTENDED),
    "S": (_CLOSED, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _CROSSED),
    "B": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _STRAIGHT, _ADDUCTED, _CROSSED),
    "flat B": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _STRAIGHT, _ADDUCTED, _ALONGSIDE),
    "open B": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _STRAIGHT, _ADDUCTED, _EXTENDED),
    "bent B": (_BENT, _BENT, _BENT, _BENT, _ADDUCTED, _EXTENDED),
    "C": (_CURVED, _CURVED, _CURVED, _CURVED, (0, 5), _OPPOSED),
    "O": (_ROUNDED, _ROUNDED, _ROUNDED, _ROUNDED, _ADDUCTED, _TOUCHING),
    "flat O": (_BENT, _BENT, _BENT, _BENT, _ADDUCTED, _OPPOSED),
    "baby O": (_ROUNDED, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _OPPOSED),
    "D": (_STRAIGHT, _CURLED, _CURLED, _CURLED, (8, 5), _TOUCHING),
    "E": (_CURLED, _CURLED, _CURLED, _CURLED, _ADDUCTED, _CROSSED),
    "F": (_ROUNDED, _STRAIGHT, _STRAIGHT, _STRAIGHT, (-3, 20), _TOUCHING),
    "G": (_BENT, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _OPPOSED),
    "I": (_CLOSED, _CLOSED, _CLOSED, _STRAIGHT, _ADDUCTED, _CROSSED),
    "K": (_STRAIGHT, _BENT, _CLOSED, _CLOSED, _SPREAD_PAIR, _ALONGSIDE),
    "L": (_STRAIGHT, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _EXTENDED),
    "U": (_STRAIGHT, _STRAIGHT, _CLOSED, _CLOSED, _ADDUCTED, _CROSSED),
    "V": (_STRAIGHT, _STRAIGHT, _CLOSED, _CLOSED, _SPREAD_PAIR, _CROSSED),
    "bent V": (_HOOKED, _HOOKED, _CLOSED, _CLOSED, _SPREAD_PAIR, _CROSSED),
    "W": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _CURLED, (14, 20), _CROSSED),
    "X": (_HOOKED, _CLOSED, _CLOSED, _CLOSED, _ADDUCTED, _CROSSED),
    "Y": (_CLOSED, _CLOSED, _CLOSED, _STRAIGHT, _SPREAD_PINKY, _EXTENDED),
    "ILY": (_STRAIGHT, _CLOSED, _CLOSED, _STRAIGHT, (15, 25), _EXTENDED),
    "horns": (_STRAIGHT, _CLOSED, _CLOSED, _STRAIGHT, (15, 25), _CROSSED),
    "1": (_STRAIGHT, _CLOSED, _CLOSED, _CLOSED, (10, -5), _CROSSED),
    "3": (_STRAIGHT, _STRAIGHT, _CLOSED, _CLOSED, _SPREAD_PAIR, _EXTENDED),
    "4": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _STRAIGHT, _SPREAD, _CROSSED),
    "5": (_STRAIGHT, _STRAIGHT, _STRAIGHT, _STRAIGHT, _SPREAD, _EXTENDED),
    "claw": (_CURVED, _CURVED, _CURVED, _CURVED, _SPREAD, (35, 25, 50)),
    "7": (_STRAIGHT, _STRAIGHT, _CURLED, _STRAIGHT, _SPREAD, _CROSSED),
    "8": (_STRAIGHT, _CURLED, _STRAIGHT, _STRAIGHT, _SPREAD, _TOUCHING),
    "open 8": (_STRAIGHT, _BENT, _STRAIGHT, _STRAIGHT, _SPREAD, _EXTENDED),
    "relaxed": (_RELAXED, _RELAXED, _RELAXED, _RELAXED, (4, 10), (15, 25, 20)),
}

HAND_SHAPE_NAMES = tuple(_SHAPES)
HAND_SHAPE_ANGLES = np.array(
    [[*np.transpose(shape[:4]).ravel(), *shape[4], *shape[5]] for shape in _SHAPES.values()], np.float32
)
"""(shapes, ANGLE_COUNT) degrees."""
ANGLE_WEIGHTS = np.array([*[1.0] * 8, 2.5, 1.2, 1.3, 1.0, 0.5], np.float32)
"""The weight of each angle in a distance. Spread has a small range, and the thumb's flexion is poorly measured."""


def classify_hand_shapes(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the name of the nearest shape to each of (frames, ANGLE_COUNT) `angles`, and the weighted RMS degrees.

    A frame that is NaN gets an empty name.
    """
    prototypes = (HAND_SHAPE_ANGLES * ANGLE_WEIGHTS).astype(float)
    weighted = (angles * ANGLE_WEIGHTS).astype(float)
    squared_distances = (weighted**2).sum(1, keepdims=True) - 2 * weighted @ prototypes.T + (prototypes**2).sum(1)
    distances = np.sqrt(squared_distances.min(1).clip(0) / ANGLE_COUNT)
    names = np.array(HAND_SHAPE_NAMES)[squared_distances.argmin(1)]
    return np.where(np.isfinite(distances), names, ""), distances
