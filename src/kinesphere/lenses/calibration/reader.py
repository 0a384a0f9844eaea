"""Lenses and world axes from calibration files. docs/lenses.md lists the formats."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from kinesphere.lenses.calibration.tables import DISTORTION_KEYS, MATRIX_KEYS, CalibrationTable, read_calibration_tables
from kinesphere.lenses.distortion import COEFFICIENT_COUNTS
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.ocam import OCam
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.plane import Pair
from kinesphere.lenses.reoriented import Orientation, Reoriented
from kinesphere.lenses.unified import DoubleSphere, ExtendedUnified, Unified

type _CalibratedLens = Pinhole | Fisheye | Unified | ExtendedUnified | DoubleSphere | OCam
type _Size = tuple[int, int]

_FISHEYE_MODELS = ("equidistant", "equi", "fisheye", "kannala_brandt", "kb4", "opencv_fisheye")
_PINHOLE_MODELS = (
    "radtan",
    "radial-tangential",
    "plumb_bob",
    "rational_polynomial",
    "pinhole",
    "opencv",
    "opencv_standard",
    "none",
)
_KALIBR_SHAPE_PARAMETER_COUNTS = {"pinhole": 0, "omni": 1, "ds": 2, "eucm": 2}
_MAX_SKEW = 0.002  # relative to the focal length: about 0.1°
_ASPECT_TOLERANCE = 0.004  # 854×480 counts as 16:9
_MACROBLOCK_SIZE = 16
_ORTHONORMALITY_TOLERANCE = 0.02
# Bundle adjustment leaves the reference camera near the identity rotation, not at it.
_MAX_REFERENCE_CAMERA_ANGLE = math.radians(3)


def read_world_axes(path: str | PathLike[str], stem: str, lens: Lens) -> np.ndarray | None:
    """Return the calibration's world axes (3, 3) as columns in the camera frame of `lens`.

    Returns None if the file has no extrinsics, or if its world frame is that of one of its cameras,
    which says nothing about gravity.
    """
    table, all_tables = read_calibration_tables(Path(path), stem)
    if table.path.suffix.lower() != ".toml" or (rotation := _read_rotation(table)) is None:
        return None
    min_identity_trace = 1 + 2 * math.cos(_MAX_REFERENCE_CAMERA_ANGLE)
    if any(other is not None and np.trace(other) > min_identity_trace for other in map(_read_rotation, all_tables)):
        return None
    x, y, z = rotation
    if isinstance(lens, Reoriented):
        x, y = lens.orientation.to_displayed(x, y)
    return np.array([x, y, z])


def read_calibration(
    path: str | PathLike[str],
    size: _Size,
    *,
    model: str | None = None,
    stem: str = "",
    orientation: Orientation = Orientation(),  # noqa: B008 (frozen)
    stored_size: _Size | None = None,
) -> Lens:
    """Return the calibrated lens, rescaled to the displayed image if their aspect ratios match.

    Args:
        path: The file, or FILE:NAME for one of its cameras.
        size: Width and height of the displayed image.
        model: "pinhole" or "fisheye", which disambiguates four distortion coefficients.
        stem: The video's file stem, which may select one of several cameras.
        orientation: The transform from the video's stored frames to the displayed image.
        stored_size: Width and height of the stored frames. A calibration with their aspect ratio applies to them.
    """
    table, _ = read_calibration_tables(Path(path), stem)
    lens: _CalibratedLens
    if table.get("camera_model") == "ocamcalib":
        lens = _build_ocamcalib_lens(table)
    elif table.get("camera_model") and table.get(*MATRIX_KEYS[:-1]) is None:
        lens = _build_kalibr_lens(table)
    else:
        lens = _crop_to_roi(_build_opencv_lens(table, model), table)
    family = "pinhole" if isinstance(lens, Pinhole) else "fisheye"
    if model and model != family:
        raise table.create_error(f"describes a {family} lens, but lens is {model}: omit lens")

    if scale := _compute_scale(lens.size, size):
        return _rescale_lens(lens, size, scale)
    unrotated_size = orientation.transform_size(size)
    stored_size = stored_size or unrotated_size
    if scale := _compute_scale(lens.size, stored_size):
        scale_u = scale[0] * unrotated_size[0] / stored_size[0]
        scale_v = scale[1] * unrotated_size[1] / stored_size[1]
        lens = _rescale_lens(lens, unrotated_size, (scale_u, scale_v))
        return lens if orientation == Orientation() else Reoriented(lens, orientation)
    hint = " orientation and" if _compute_scale(lens.size, (size[1], size[0])) else ""
    raise table.create_error(
        f"is for {lens.size[0]}×{lens.size[1]} images, whose aspect ratio differs from {size[0]}×{size[1]}: "
        f"calibrate in the same{hint} recording mode, or set fov instead"
    )


def _read_rotation(table: CalibrationTable) -> np.ndarray | None:
    """Return the world-to-camera matrix, which is stored as a rotation vector or, by Caliscope, as a matrix."""
    if table.get("rotation") in (None, "null", []):
        return None
    values = np.array(table.get_numbers(("rotation",), (3, 9)))
    if len(values) == 3:
        return cv2.Rodrigues(values)[0]
    matrix = values.reshape(3, 3)
    if np.linalg.det(matrix) < 0 or not np.allclose(matrix @ matrix.T, np.eye(3), atol=_ORTHONORMALITY_TOLERANCE):
        raise table.create_error("has a rotation that is not a rotation matrix: export the calibration again")
    return matrix


def _build_opencv_lens(table: CalibrationTable, model: str | None) -> Pinhole | Fisheye | Unified:
    matrix = table.get_numbers(MATRIX_KEYS, (9,))
    if matrix[2] == matrix[5] == 0:  # MATLAB stores the transpose
        matrix = matrix[0::3] + matrix[1::3] + matrix[2::3]
    if not any(matrix):
        raise table.create_error("has an all-zero camera_matrix: calibrate the camera, or set fov instead")
    fx, skew, cx, _, fy, cy, *last_row = matrix
    if last_row != [0, 0, 1] or abs(skew) > _MAX_SKEW * abs(fx):
        raise table.create_error("has a camera_matrix that is not [fx 0 cx; 0 fy cy; 0 0 1]: calibrate with no skew")
    focal, center = _convert_intrinsics(table, fx, fy, cx, cy)
    if table.get("xi") is not None:  # OpenCV's omnidir module
        [xi] = table.get_numbers(("xi",), (1,))
        return Unified(_read_size(table), focal, center, xi, tuple(table.get_numbers(DISTORTION_KEYS, (0, 4, 5))))
    is_fisheye = _read_fisheye_flag(table)
    distortion = tuple(table.get_numbers(DISTORTION_KEYS, (0, *COEFFICIENT_COUNTS)))
    if is_fisheye is None and len(distortion) == 4:
        if model is None:
            raise table.create_error(
                "has four distortion coefficients, which is ambiguous: set lens to pinhole or fisheye"
            )
        is_fisheye = model == "fisheye"
    if not is_fisheye:
        return Pinhole(_read_size(table), focal, center, distortion)
    if any(distortion[4:]):  # ROS drivers pad the four coefficients with zeros
        raise table.create_error(f"has {len(distortion)} distortion coefficients for a fisheye: expected 4")
    return Fisheye(_read_size(table), focal, center, distortion[:4])


def _crop_to_roi(lens: _CalibratedLens, table: CalibrationTable) -> _CalibratedLens:
    """Apply the region of interest of a ROS CameraInfo message, in which zeros mean the full sensor."""
    match table.get("roi"):
        case {"x_offset": int(left), "y_offset": int(top), "width": int(width), "height": int(height)}:
            if width > 0 and height > 0:
                return replace(lens, size=(width, height), center=(lens.center[0] - left, lens.center[1] - top))
    return lens


def _read_fisheye_flag(table: CalibrationTable) -> bool | None:
    """Return whether the file declares a fisheye model, or None if it declares no model."""
    flag = table.get("fisheye", "fisheye_model")
    if flag is not None:
        text = str(flag).strip().lower()
        if text not in ("true", "yes", "1", "false", "no", "0"):
            raise table.create_error(f"has fisheye = {flag}: expected true or false")
        return text in ("true", "yes", "1")
    name = str(table.get("distortion_model", "camera_model") or "").strip().lower()
    if name and name not in _FISHEYE_MODELS + _PINHOLE_MODELS:
        raise table.create_error(f"has the unsupported distortion model {name!r}: calibrate with radtan or equidistant")
    if name:
        return name in _FISHEYE_MODELS
    return False if table.path.suffix.lower() == ".toml" else None  # Anipose marks only its fisheyes


def _build_kalibr_lens(table: CalibrationTable) -> _CalibratedLens:
    name = str(table.get("camera_model")).strip().lower()
    if name not in _KALIBR_SHAPE_PARAMETER_COUNTS:
        expected = ", ".join(_KALIBR_SHAPE_PARAMETER_COUNTS)
        raise table.create_error(f"has the camera_model {name!r}: expected one of {expected}")
    *shape, fx, fy, cx, cy = table.get_numbers(("intrinsics",), (4 + _KALIBR_SHAPE_PARAMETER_COUNTS[name],))
    size = _read_size(table)
    focal, center = _convert_intrinsics(table, fx, fy, cx, cy)
    if name in ("ds", "eucm"):
        alpha = shape[1] if name == "ds" else shape[0]
        if not 0 <= alpha < 1:
            raise table.create_error(f"has alpha = {alpha:g} in its intrinsics: expected 0 <= alpha < 1")
        return (DoubleSphere if name == "ds" else ExtendedUnified)(size, focal, center, *shape)
    if table.get("distortion_model") is None:
        raise table.create_error("has no distortion_model: add radtan, equidistant or none")
    is_fisheye = _read_fisheye_flag(table)
    distortion: tuple[float, ...] = ()
    if table.get("distortion_model") != "none":
        distortion = tuple(table.get_numbers(("distortion_coeffs",), (4,) if is_fisheye else (4, 5)))
    if name == "pinhole":
        return (Fisheye if is_fisheye else Pinhole)(size, focal, center, distortion)
    if is_fisheye:
        raise table.create_error("combines the omni model with equidistant distortion: calibrate with omni-radtan")
    return Unified(size, focal, center, shape[0], distortion)


def _build_ocamcalib_lens(table: CalibrationTable) -> OCam:
    """The toolbox's x axis runs down the rows, its y axis along the columns, and its z axis backwards."""
    coefficient_count, *coefficients = table.get_numbers(("direct polynomial",), tuple(range(2, 12)))
    if coefficient_count != len(coefficients) or coefficients[0] >= 0:
        raise table.create_error("must begin with the polynomial's length and a negative term: export it again")
    row, column = table.get_numbers(("center",), (2,))
    c, d, e = table.get_numbers(("affine parameters",), (3,))
    height, width = _read_size(table)
    if c - d * e <= 0:
        raise table.create_error("has affine parameters far from 1 0 0: calibrate again")
    depth = tuple(-coefficient for coefficient in coefficients)
    return OCam((width, height), (column + 0.5, row + 0.5), depth, ((1.0, e), (d, c)))


def _convert_intrinsics(table: CalibrationTable, fx: float, fy: float, cx: float, cy: float) -> tuple[Pair, Pair]:
    """Return the focal lengths and the principal point, with the first pixel's center moved from 0 to 0.5."""
    if min(fx, fy) <= 0:
        raise table.create_error(f"has the focal lengths {fx:g} and {fy:g}: expected positive values in pixels")
    return (fx, fy), (cx + 0.5, cy + 0.5)


def _read_size(table: CalibrationTable) -> _Size:
    keys = ("image_size", "size", "resolution", "img_size")
    if table.get(*keys) is not None:
        width, height = table.get_numbers(keys, (2,))
    else:
        [width] = table.get_numbers(("image_width", "width"), (1,))
        [height] = table.get_numbers(("image_height", "height"), (1,))
    if min(width, height) < 1 or width % 1 or height % 1:
        raise table.create_error(f"has the image size {width:g}×{height:g}: expected positive integers")
    return int(width), int(height)


def _compute_scale(calibrated_size: _Size, actual_size: _Size) -> Pair | None:
    """Return actual pixels per calibrated pixel, or None if the aspect ratios differ."""
    # Some decoders pad 1080 rows to 1088, at the bottom or right edge.
    lengths = list(zip(calibrated_size, actual_size, strict=True))
    is_padded = all(calibrated in (actual, actual + -actual % _MACROBLOCK_SIZE) for calibrated, actual in lengths)
    if is_padded and any(calibrated == actual for calibrated, actual in lengths):
        return 1.0, 1.0
    scale_u, scale_v = (actual / calibrated for calibrated, actual in lengths)
    return (scale_u, scale_v) if abs(scale_u / scale_v - 1) <= _ASPECT_TOLERANCE else None


def _rescale_lens(lens: _CalibratedLens, size: _Size, scale: Pair) -> _CalibratedLens:
    scale_u, scale_v = scale
    center = lens.center[0] * scale_u, lens.center[1] * scale_v
    if isinstance(lens, OCam):
        (a, b), (c, d) = lens.stretch
        stretch = (a * scale_u, b * scale_u), (c * scale_v, d * scale_v)
        return replace(lens, size=size, center=center, stretch=stretch)
    return replace(lens, size=size, center=center, focal=(lens.focal[0] * scale_u, lens.focal[1] * scale_v))
