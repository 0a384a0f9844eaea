"""Selection of a clip's lens: from the options, then the file's metadata, then its images."""

import logging
import math
from dataclasses import dataclass, replace
from os import PathLike
from typing import Literal

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.lenses.defaults import DEFAULT_FOV_DEGREES, DEFAULT_FULL_FRAME_FISHEYE_FOV_DEGREES, LENS_NAMES
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.plane import Pair
from kinesphere.video.clip import Source
from kinesphere.video.image_circles import count_lit_corners, detect_circles, match_overlap
from kinesphere.video.lens_detection import LensDetection, detect_lens, extract_stereo_eye, has_aspect

logger = logging.getLogger(__name__)

type Origin = Literal["given", "read", "detected", "assumed"]
"""Set by the caller, read from a calibration or metadata, detected in the images, or a default."""

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_DUAL_FISHEYE_FOV_CANDIDATES = [float(degrees) for degrees in range(184, 222)]
_MAX_RIGHT_ANGLE_SNAP_DEGREES = 0.5
_MAX_SINGLE_LENS_ASPECT = 1.2
_FOV_HINT = "set fov or calibration if it is known"
_DETECTION_REASONS = {
    "fisheye": "from the image circle",
    "dual-fisheye": "from the two image circles",
    "equirectangular": "from the continuous seam and the poles of the 2:1 image",
}


@dataclass(frozen=True)
class LensSelection:
    """A lens, and how it was selected.

    Attributes:
        lens: The lens of the whole displayed image.
        reason: One line that names the lens, its evidence and any assumption.
        lens_origin: The origin of the lens model.
        fov_origin: The origin of the field of view.
        content_size: Width and height of the centered content, without letterbox or pillarbox bars.
        fov_degrees: Across the content's longer side or the image circle. None for a calibration or a panorama.
        ambiguity: If the images also suggest another lens, a clause that names the options. `reason` ends with it.
    """

    lens: Lens
    reason: str
    lens_origin: Origin
    fov_origin: Origin
    content_size: Pair
    fov_degrees: float | None = None
    ambiguity: str = ""

    @property
    def has_assumed_pinhole_fov(self) -> bool:
        """Whether the field of view is a default, which an estimate may replace."""
        return isinstance(self.lens, Pinhole) and self.fov_origin == "assumed"

    def with_fov(self, degrees: float) -> Pinhole:
        """Return the pinhole lens that spans `degrees` across the content's longer side."""
        return _create_pinhole(self.lens.size, self.content_size, degrees)


def select_lens(
    source: Source,
    lens: str | None = None,
    fov: float | None = None,
    calibration: str | PathLike[str] | None = None,
    turn: float | Pair | None = None,
) -> LensSelection:
    """Select the lens of `source`.

    Args:
        source: The clip.
        lens: One of `LENS_NAMES`.
        fov: Degrees across a pinhole image's longer side, or across a fisheye's image circle.
        calibration: A calibration file, or FILE:NAME for one of its cameras.
        turn: For a dual fisheye, the clockwise roll in degrees of the left circle, or of both.
    """
    _validate_options(lens, fov, calibration, turn)
    if calibration is not None:
        return _select_calibrated_lens(source, lens, calibration)
    detection = detect_lens(source)
    name, origin, reason = _select_model(source, detection, "dual-fisheye" if turn is not None else lens)
    match name:
        case "pinhole":
            selection = _select_pinhole(source, detection, fov, origin)
        case "equirectangular":
            selection = _select_equirectangular(source, detection, fov, origin, reason)
        case "fisheye":
            selection = _select_fisheye(source, detection, fov, origin, reason)
        case _:
            selection = _select_dual_fisheye(detection, fov, turn, origin, reason)
    if selection.content_size != source.size:
        width, height = selection.content_size
        selection = replace(
            selection, reason=f"{selection.reason}; the image inside the bars is {width:.0f}×{height:.0f}"
        )
    if origin in ("detected", "assumed") and detection.alternative in LENS_NAMES and detection.alternative != name:
        ambiguity = f"the projection is ambiguous: set lens to {name} or {detection.alternative}"
        logger.warning("%s is read as %s, but %s.", source.path, name, ambiguity)
        selection = replace(selection, reason=f"{selection.reason}; {ambiguity}", ambiguity=ambiguity)
    return selection


def _validate_options(lens: str | None, fov: float | None, calibration: object, turn: float | Pair | None) -> None:
    if lens is not None and lens not in LENS_NAMES:
        raise KinesphereError(f"Invalid lens {lens!r}: expected one of {', '.join(LENS_NAMES)}.")
    if fov is not None and calibration is not None:
        raise KinesphereError("A calibration determines the field of view: set fov or calibration, not both.")
    if fov is not None and lens == "equirectangular":
        raise KinesphereError("An equirectangular image covers the whole sphere: omit fov.")
    if turn is not None and (lens not in (None, "dual-fisheye") or calibration is not None):
        raise KinesphereError("turn applies only to the dual-fisheye lens: omit it.")
    if turn is not None and not np.isfinite(turn).all():
        raise KinesphereError(f"Invalid turn: expected a finite number of degrees, got {turn}.")


def _select_model(source: Source, detection: LensDetection, given_name: str | None) -> tuple[str, Origin, str]:
    """Return the lens name, its origin, and a phrase that states the evidence."""
    if given_name is not None:
        return given_name, "given", "as given"
    if projection := source.metadata.projection:
        if projection not in LENS_NAMES:
            raise KinesphereError(
                f"{source.path} has the unsupported {projection} projection: export it as equirectangular."
            )
        return projection, "read", f"from the file's {source.metadata.origin}"
    if detection.projection == "stereo":
        raise _create_stereo_error(source)
    if detection.circles is None and _is_one_lens_of_two(source):
        return "fisheye", "read", "from the file's name"
    if detection.projection == "pinhole":
        return "pinhole", "assumed", ""
    return detection.projection, "detected", _DETECTION_REASONS[detection.projection]


def _select_calibrated_lens(source: Source, model: str | None, path: str | PathLike[str]) -> LensSelection:
    from kinesphere.lenses.calibration.reader import read_calibration  # its parsers are slow to import

    lens = read_calibration(
        path,
        source.size,
        model=model,
        stem=source.path.stem,
        orientation=source.orientation,
        stored_size=source.stored_size,
    )
    return LensSelection(lens, f"{lens.name}, from the calibration {path}", "read", "read", source.size)


def _select_pinhole(source: Source, detection: LensDetection, fov: float | None, origin: Origin) -> LensSelection:
    content_size = detection.content_size
    fov_origin: Origin
    if fov is not None:
        fov_origin, reason = "given", "as given"
    elif focal_mm := source.metadata.focal_35mm:
        half_length_mm = _FILM_DIAGONAL_MM / 2 * max(content_size) / math.hypot(*content_size)
        fov = 2 * math.degrees(math.atan(half_length_mm / focal_mm))
        fov_origin, reason = "read", f"from the file's focal length of {focal_mm:g} mm"
    else:
        fov = DEFAULT_FOV_DEGREES["pinhole"]
        fov_origin, reason = "assumed", f"assumed: {_FOV_HINT}"
    lens = _create_pinhole(source.size, content_size, fov)
    reason = f"pinhole, {fov:.3g}° across the longer side, {reason}"
    return LensSelection(lens, reason, origin, fov_origin, content_size, fov)


def _create_pinhole(size: tuple[int, int], content_size: Pair, fov: float) -> Pinhole:
    lens = Pinhole.from_fov(size, fov)
    focal = lens.focal[0] * (max(content_size) / max(size))
    return replace(lens, focal=(focal, focal))


def _select_equirectangular(
    source: Source, detection: LensDetection, fov: float | None, origin: Origin, reason: str
) -> LensSelection:
    left, right = source.metadata.horizontal_range
    top, bottom = source.metadata.vertical_range
    content_size: Pair = source.size
    fov_origin = origin
    reason = f"equirectangular, {reason}"
    if (left, right, top, bottom) != (0, 1, 0, 1):
        fov_origin = "read"
        reason += f"; cropped to {360 * (right - left):.0f}° by {180 * (bottom - top):.0f}°"
    elif has_aspect(detection.content_size, 2):
        content_size = detection.content_size
    elif not has_aspect(source.size, 2):
        if extract_stereo_eye(detection.image) is not None:
            raise _create_stereo_error(source)
        fov_origin = "assumed"
        reason += "; the image is not 2:1, and is assumed to be a whole sphere, stretched"
    longitude_span = math.tau * (source.size[0] / content_size[0])
    latitude_span = math.pi * (source.size[1] / content_size[1])
    lens = Equirectangular(
        source.size,
        ((left - 0.5) * longitude_span, (right - 0.5) * longitude_span),
        ((top - 0.5) * latitude_span, (bottom - 0.5) * latitude_span),
    )
    return LensSelection(
        lens, reason + ("" if fov is None else "; fov does not apply"), origin, fov_origin, content_size
    )


def _select_fisheye(
    source: Source, detection: LensDetection, fov: float | None, origin: Origin, reason: str
) -> LensSelection:
    fov_origin: Origin = "assumed" if fov is None else "given"
    fov_note = f" (assumed: {_FOV_HINT})" if fov is None else ""
    if _is_one_lens_of_two(source):
        reason += "; this file has one lens, so half of the sphere: export equirectangular video for all of it"
    circles = detect_circles(detection.image, 1)
    if circles or (count_lit_corners(detection.image) < 2 and not detection.has_bars):
        fov = DEFAULT_FOV_DEGREES["fisheye"] if fov is None else fov
        lens = Fisheye.from_fov(source.size, fov, circles[0] if circles else None)
        reason = f"fisheye, {fov:g}° across the circle{fov_note}, {reason}"
        return LensSelection(lens, reason, origin, fov_origin, source.size, fov)
    fov = DEFAULT_FULL_FRAME_FISHEYE_FOV_DEGREES if fov is None else fov
    circle = source.size[0] / 2, source.size[1] / 2, max(detection.content_size) / 2
    lens = replace(Fisheye.from_fov(source.size, fov, circle), max_angle=math.pi)
    reason = f"fisheye, {fov:g}° across the longer side{fov_note} since no circle is visible, {reason}"
    return LensSelection(lens, reason, origin, fov_origin, detection.content_size, fov)


def _select_dual_fisheye(
    detection: LensDetection, fov: float | None, turn: float | Pair | None, origin: Origin, reason: str
) -> LensSelection:
    image = detection.image
    circles = detect_circles(image, 2)
    initial_fov = DEFAULT_FOV_DEGREES["dual-fisheye"] if fov is None else fov
    lens = DualFisheye.from_fov(image.size, initial_fov, circles=(circles[0], circles[1]) if circles else None)
    overlap = match_overlap(image, lens.circles, _DUAL_FISHEYE_FOV_CANDIDATES if fov is None else [fov])
    matched_fov, total_roll = overlap or (initial_fov, 0.0)
    fov_origin: Origin = "given" if fov is not None else "detected" if overlap else "assumed"
    if isinstance(turn, tuple | list):
        rolls = float(turn[0]), float(turn[1])
        roll_note = "as given"
    else:
        nearest_right_angle = 90.0 * round(total_roll / 90)
        if abs(total_roll - nearest_right_angle) <= _MAX_RIGHT_ANGLE_SNAP_DEGREES:
            total_roll = nearest_right_angle
        rolls = float(turn or 0), total_roll - (turn or 0)
        roll_note = "the right one from the overlap" if overlap else "assumed, since the overlap does not match"
    fov_note = {"given": "", "detected": " (from the overlap)", "assumed": " (assumed)"}[fov_origin]
    reason = (
        f"dual-fisheye, {matched_fov:g}° across each circle{fov_note}, {reason}; "
        f"circles rotated {rolls[0]:g}° and {rolls[1]:g}° ({roll_note})"
    )
    lens = replace(lens, fov=matched_fov, roll_degrees=rolls)
    return LensSelection(lens, reason, origin, fov_origin, image.size, matched_fov)


def _is_one_lens_of_two(source: Source) -> bool:
    """Return whether this is a raw file of an Insta360 or a GoPro Fusion, which record each lens separately."""
    name = source.path.name.upper()
    is_raw_name = name.endswith(".INSV") or name.startswith(("GPFR", "GPBK"))
    return is_raw_name and source.size[0] < _MAX_SINGLE_LENS_ASPECT * source.size[1]


def _create_stereo_error(source: Source) -> KinesphereError:
    return KinesphereError(f"{source.path} appears to be stereo video with no stereo tag: export one eye.")
