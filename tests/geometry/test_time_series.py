import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.interpolation import interpolate_cubic


def test_interpolate_cubic_is_exact_for_parabola():
    assert interpolate_cubic(np.arange(20.0) ** 2, np.array([10.25])) == pytest.approx(10.25**2)


def test_smooth_gaussian_matches_scipy_at_regular_times():
    values = np.random.default_rng(0).normal(size=100)
    expected = gaussian_filter1d(values, 2.1, radius=6)
    assert smooth_gaussian(values, np.arange(100) / 10, 0.21)[6:-6] == pytest.approx(expected[6:-6])
