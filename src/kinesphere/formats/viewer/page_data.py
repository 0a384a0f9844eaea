"""The data that the viewer page reads: a JSON manifest, and binary arrays that page/data.js decodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinesphere.motion.angles import ANGLES, joint_angles
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.resampling import estimate_frame_rate, find_time_gaps
from kinesphere.motion.skeleton import FINGERS, SIDES, get_bilateral_names
from kinesphere.motion.world import WorldPose, compute_trunk_axes
from kinesphere.visualization.projected_curves import apply_mirroring
from kinesphere.visualization.style import (
    COLORS,
    FACE_COLOR,
    FACE_EDGES,
    FACE_REPLACED_JOINTS,
    FINGER_COLORS,
    Color,
    get_drawn_bones,
)

_POSITION_UNIT_METERS = 1e-4
_PIXEL_UNIT_FRACTION = 1 / 8192  # of the image's longer side
_MISSING_VALUE = -32768
_FACE_LANDMARK_INDICES = np.unique(FACE_EDGES)


def build_manifest(motion: Motion, poses: Sequence[WorldPose], playback_times: np.ndarray) -> dict[str, Any]:
    """Return everything but the per-frame arrays of the people, as JSON values."""
    return {
        "imageSize": [int(length) for length in motion.lens.size],
        "hasSeams": motion.lens.name in ("equirectangular", "dual-fisheye"),
        "frameRate": estimate_frame_rate(motion.times),
        "frameNumbers": motion.frames.tolist(),
        "times": motion.times.round(6).tolist(),
        "playbackTimes": playback_times.round(6).tolist(),
        "gapIndices": np.flatnonzero(find_time_gaps(motion.times)).tolist(),
        "positionUnit": _POSITION_UNIT_METERS,
        "pixelUnit": _get_pixel_unit(motion),
        "missingValue": _MISSING_VALUE,
        "joints": motion.joints,
        "bones": [
            {
                "start": bone.start,
                "end": bone.end,
                "color": _color_to_css(bone.color),
                "isThin": bone.is_thin,
                "isReplacedByFace": motion.joints[bone.end] in FACE_REPLACED_JOINTS,
            }
            for bone in get_drawn_bones(motion.joints, motion.skeleton)
        ],
        "facePointCount": len(_FACE_LANDMARK_INDICES),
        "faceEdges": np.searchsorted(_FACE_LANDMARK_INDICES, FACE_EDGES).tolist(),
        "faceColor": _color_to_css(FACE_COLOR),
        "colors": {side: _color_to_css(color) for side, color in COLORS.items()},
        "fingerColors": {
            side: dict(zip(FINGERS, map(_color_to_css, FINGER_COLORS[side]), strict=True)) for side in SIDES
        },
        "angles": ANGLES,
        "people": [_describe_person(pose.person) for pose in poses],
    }


def encode_person(motion: Motion, pose: WorldPose, include_pixels: bool) -> dict[str, np.ndarray]:
    """Return one person's little-endian arrays by name. The page concatenates each over all people.

    Positions are int16 offsets from the root. Of the face, only the contour landmarks are stored.
    """
    person = pose.person
    roots = pose.xyz[:, :1]
    arrays = {
        "roots": roots.astype("<f4"),
        "jointPositions": _quantize_values(pose.xyz - roots, _POSITION_UNIT_METERS),
        "jointVisibility": person.seen.astype(np.uint8),
        "angles": joint_angles(person).astype("<f4"),
    }
    if include_pixels:
        arrays["jointPixels"] = _quantize_values(person.uv, _get_pixel_unit(motion))
    if person.face is not None:
        face = person.face[:, _FACE_LANDMARK_INDICES]
        # The trunk's axes are known in both frames, which gives the rotation between them.
        camera_to_world = compute_trunk_axes(pose.xyz).mT @ compute_trunk_axes(person.xyz)
        face_offsets = (face - person.xyz[:, :1]) @ camera_to_world.mT
        arrays["facePositions"] = _quantize_values(face_offsets, _POSITION_UNIT_METERS)
        if include_pixels:
            face_uv = motion.get_lens(person.span).rays_to_pixels(apply_mirroring(motion, face))
            arrays["facePixels"] = _quantize_values(face_uv, _get_pixel_unit(motion))
    return arrays


def _describe_person(person: Person) -> dict[str, Any]:
    ankle_indices = person.skeleton.get_indices(*get_bilateral_names("ankle"))
    return {
        "id": person.id,
        "start": person.start,
        "stop": person.span.stop,
        "isWearer": person.wearer,
        "hasVisibleLegs": bool(person.seen[:, ankle_indices].any()),
        "hasFace": person.face is not None,
    }


def _get_pixel_unit(motion: Motion) -> float:
    return float(max(motion.lens.size) * _PIXEL_UNIT_FRACTION)


def _quantize_values(values: np.ndarray, unit: float) -> np.ndarray:
    """Return `values` as int16 multiples of `unit`. NaN and values out of range become `_MISSING_VALUE`."""
    multiples = np.rint(values / unit)
    return np.where(np.abs(multiples) < -_MISSING_VALUE, multiples, _MISSING_VALUE).astype("<i2")


def _color_to_css(color: Color) -> str:
    return f"#{bytes(color).hex()}"
