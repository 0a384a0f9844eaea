import numpy as np
import pytest

from kinesphere.analysis.signals import find_crossing, find_turning_points, refine_extrema


@pytest.mark.parametrize("seed", range(10))
def test_turning_points_are_alternating_extremes(seed):
    values = np.random.default_rng(seed).normal(size=300).cumsum().round()
    points = find_turning_points(values, 4)
    changes = np.diff(values[points])
    assert abs(changes).min() >= 4
    assert (changes[1:] * changes[:-1] < 0).all()
    for start, stop, change in zip(points, points[1:], changes, strict=False):
        assert np.ptp(values[start : stop + 1]) == abs(change)


def test_refine_extrema_finds_vertex_of_parabola():
    assert refine_extrema(-((np.arange(9) - 4.3) ** 2), np.array([4])) == pytest.approx([4.3])


@pytest.mark.parametrize(("start", "stop", "expected"), [(0, 4, 0.75), (4, 0, 2.625), (1, 2, np.nan)])
def test_find_crossing_searches_in_either_direction(start, stop, expected):
    assert find_crossing(np.array([0, 2, 4, 0, 0.0]), 1.5, start, stop) == pytest.approx(expected, nan_ok=True)
