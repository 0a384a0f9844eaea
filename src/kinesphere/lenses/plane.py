"""Operations shared by the lens models: pixels to the normalized image plane, and the plane to rays."""

import numpy as np

Pair = tuple[float, float]


def pixels_to_plane(uv: np.ndarray, focal: Pair, center: Pair) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates x and y (...) of pixels (..., 2), in focal lengths from the center."""
    return (
        (uv[..., 0] - float(center[0])) / float(focal[0]),
        (uv[..., 1] - float(center[1])) / float(focal[1]),
    )


def plane_to_pixels(x: np.ndarray, y: np.ndarray, focal: Pair, center: Pair) -> np.ndarray:
    """Invert `pixels_to_plane`."""
    return stack_components(x * float(focal[0]) + float(center[0]), y * float(focal[1]) + float(center[1]))


def stack_components(*components: np.ndarray) -> np.ndarray:
    """Stack components (...) into one array (..., n), at less cost per call than `np.stack`."""
    result = np.empty((*np.shape(components[0]), len(components)), components[0].dtype)
    for index, component in enumerate(components):
        result[..., index] = component
    return result


def normalize_components(x: np.ndarray, y: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    """Return the unit vectors (..., 3) along (x, y, z)."""
    scale = 1 / np.sqrt(x * x + y * y + z * z)
    return stack_components(x * scale, y * scale, z * scale)


def mask_invalid(is_valid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return `values` where `is_valid`, and NaN elsewhere. NaN then propagates through arithmetic with no warning."""
    return np.where(is_valid, values, np.nan)


def evaluate_polynomial(coefficients: tuple[float, ...], x: np.ndarray) -> np.ndarray:
    """Evaluate the polynomial with the constant term first, in the float type of `x`."""
    total = x * 0 + float(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + float(coefficient)
    return total


def trim_to_increasing(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading samples of a curve over which `y` strictly increases, so that it is invertible."""
    non_increasing_indices = np.flatnonzero(~(np.diff(y) > 0))
    sample_count = non_increasing_indices[0] + 1 if len(non_increasing_indices) else len(x)
    return x[:sample_count], y[:sample_count]


def interpolate_table(values: np.ndarray, table_in: np.ndarray, table_out: np.ndarray) -> np.ndarray:
    """Interpolate linearly in the float type of `values`; NaN past the table's end."""
    return np.asarray(np.interp(values, table_in, table_out, right=np.nan), values.dtype)
