"""The topology of the face mesh, which is that of MediaPipe Holistic. Left and right are the person's own."""

import numpy as np

FACE_LANDMARK_COUNT = 468
FACE_LANDMARKS = {
    "left_eye_inner": 362,
    "left_eye_outer": 263,
    "right_eye_inner": 133,
    "right_eye_outer": 33,
    "mouth_left": 291,
    "mouth_right": 61,
}
"""The mesh index of each named landmark."""
FACE_CONTOURS = {
    "oval": (
        *(10, 109, 67, 103, 54, 21, 162, 127, 234, 93, 132, 58, 172, 136, 150, 149, 176, 148, 152),
        *(377, 400, 378, 379, 365, 397, 288, 361, 323, 454, 356, 389, 251, 284, 332, 297, 338, 10),
    ),
    "outer_lips": (0, 37, 39, 40, 185, 61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 409, 270, 269, 267, 0),
    "inner_lips": (13, 82, 81, 80, 191, 78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 415, 310, 311, 312, 13),
    "left_eye": (249, 263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249),
    "right_eye": (7, 33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7),
    "left_eyebrow_lower": (276, 283, 282, 295, 285),
    "left_eyebrow_upper": (300, 293, 334, 296, 336),
    "right_eyebrow_lower": (46, 53, 52, 65, 55),
    "right_eyebrow_upper": (70, 63, 105, 66, 107),
}
"""Polylines of mesh indices. A closed one repeats its first index."""

_MIDLINE_INDICES = (0, 1, 2, 4, 5, 6, *range(8, 20), 94, 151, 152, 164, 168, 175, 195, 197, 199, 200)


def get_face_flip_indices() -> np.ndarray:
    """Return the permutation (468,) that swaps the left and right landmarks.

    Apart from the midline, the mesh lists the right half and then the left half in the same order.
    """
    indices = np.arange(FACE_LANDMARK_COUNT)
    right, left = np.delete(indices, _MIDLINE_INDICES).reshape(2, -1)
    indices[right] = left
    indices[left] = right
    return indices
