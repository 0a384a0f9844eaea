import numpy as np
import pytest

from kinesphere.geometry.interpolation import fill_rotation_gaps
from kinesphere.motion.resampling import at_fixed_rate, find_time_gaps


@pytest.mark.parametrize("rate", [1, 7.5, 24000 / 1001, 25, 30000 / 1001, 30, 120, 240])
def test_at_fixed_rate_keeps_steady_frames_with_rounded_timestamps(rate):
    grid = at_fixed_rate((np.arange(7, 4000) / rate).round(3))
    assert grid.rate == pytest.approx(rate, rel=1e-5)
    assert grid.numbers.tolist() == list(range(7, 4000))
    assert grid.blend(np.arange(7.0, 4000)).tolist() == list(range(7, 4000))


def test_blend_interpolates_dropped_frames_but_not_missing_values():
    grid = at_fixed_rate(np.array([0, 1, 2, 5, 6, 7, 9]) / 30)
    samples = grid.blend(np.float32([0, 1, 2, 5, 6, np.nan, 9]))
    np.testing.assert_allclose(samples, [0, 1, 2, 3, 4, 5, 6, np.nan, np.nan, 9], atol=1e-6)


def test_within_selects_the_samples_of_a_span():
    assert at_fixed_rate(np.array([0, 1, 2, 5, 6, 7]) / 30).within(slice(2, 4)).numbers.tolist() == [2, 3, 4, 5]


def test_at_fixed_rate_gives_a_still_image_one_sample():
    assert at_fixed_rate(np.zeros(1)).blend(np.ones(1)).tolist() == [1]


def test_at_fixed_rate_leaves_a_pause_missing():
    frame_numbers = np.array([*range(15), *range(1815, 1830)])
    samples = at_fixed_rate(frame_numbers / 30).blend(np.ones(30))
    assert np.flatnonzero(np.isfinite(samples)).tolist() == frame_numbers.tolist()


@pytest.mark.parametrize("phase", [-0.4, 0.4])
def test_at_fixed_rate_keeps_an_isolated_frame_off_the_grid(phase):
    frame_numbers = np.array([*range(10), 50 + phase, *range(100, 110)])
    assert at_fixed_rate(frame_numbers / 30).blend(np.arange(21.0))[50] == 10


def test_at_fixed_rate_shortens_only_the_longest_pauses():
    frame_numbers = np.array([*range(10), *range(10**9, 10**9 + 10), *range(10**9 + 100, 10**9 + 110)])
    grid = at_fixed_rate(frame_numbers / 30)
    assert len(grid) == 10 + 30 + 110
    assert grid.numbers[np.isfinite(grid.blend(np.ones(30)))].tolist() == frame_numbers.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_at_fixed_rate_has_a_bounded_size_for_any_timestamps(seed):
    times = np.cumsum(10 ** np.random.default_rng(seed).uniform(-6 - seed / 5, 4 - seed, 500))
    assert len(at_fixed_rate(times)) < 4000 + 42 * len(times)


@pytest.mark.parametrize(
    ("rate", "interval", "expected"), [(30, 0.1, False), (30, 0.2, True), (2, 1, False), (2, 1.5, True)]
)
def test_find_time_gaps_tolerates_a_few_dropped_frames(rate, interval, expected):
    times = np.append(np.arange(10) / rate, 9 / rate + interval)
    assert find_time_gaps(times).tolist() == [False] * 9 + [expected]


def test_fill_rotation_gaps_takes_the_shorter_arc():
    half_angles = np.radians([np.nan, 170, np.nan, -170, np.nan]) / 2
    quaternions = np.stack([np.sin(half_angles), 0 * half_angles, 0 * half_angles, np.cos(half_angles)], -1)
    x, _, _, w = fill_rotation_gaps(quaternions, np.arange(5)).T
    np.testing.assert_allclose(np.degrees(2 * np.arctan2(x, w)), [170, 170, 180, 190, 190])
