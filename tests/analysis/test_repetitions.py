import numpy as np
import pytest
from activities import add_noise, hide_joints, insert_pause, make_curls, make_gait, make_run, make_squats
from motions import make_motion, make_person, make_random_rotations, make_rotations

from kinesphere import KinesphereError, analyze_repetitions

TIMES = np.arange(361) / 30
CURLS = 120 * np.sin(np.pi * TIMES / 3) ** 2


def test_analyze_repetitions_measures_squats():
    report = analyze_repetitions(add_noise(make_squats(), 0.002))
    assert (report["angle"], report["repetition_count"]) == ("knee_flexion", 5)
    assert report["repetitions_per_minute"] == pytest.approx(30, rel=0.01)
    assert report["range_of_motion_degrees"] == pytest.approx(90, abs=4)
    assert report["decrease_time_s"] == pytest.approx(0.71, abs=0.04)  # from 95% to 5% of a half cosine of 1 s


@pytest.mark.parametrize(
    ("cycle_count", "start_phase", "expected_count"),
    [(1, 0, 1), (4.5, 0.5, 5), (5, 0.5, 5), (4.5, 0, 4), (4.7, 0, 4), (4.2, 0.8, 4)],
)
def test_analyze_repetitions_counts_whole_rises(cycle_count, start_phase, expected_count):
    assert analyze_repetitions(make_squats(cycle_count, start_phase))["repetition_count"] == expected_count


@pytest.mark.parametrize(
    ("left", "right", "expected_sides"),
    [
        (CURLS, CURLS, ["both"] * 4),
        (CURLS, 0 * CURLS, ["left"] * 4),
        (CURLS * (TIMES % 6 < 3), CURLS * (TIMES % 6 >= 3), ["left", "right"] * 2),
    ],
)
def test_analyze_repetitions_tells_sides_apart(left, right, expected_sides):
    report = analyze_repetitions(make_curls(left, right))
    assert report["angle"] == "elbow_flexion"
    assert report.get_table("repetitions")["side"].tolist() == expected_sides


def test_hesitation_is_not_counted():
    degrees = CURLS - 50 * np.exp(-(((TIMES - 4.5) / 0.15) ** 2))
    assert analyze_repetitions(make_curls(degrees, degrees))["repetition_count"] == 4


def test_hidden_side_is_empty():
    report = analyze_repetitions(hide_joints(make_squats(), "left_knee"))
    assert (report["repetition_count"], report["left_range_of_motion_degrees"]) == (5, None)


def test_tempo_ignores_pause():
    report = analyze_repetitions(insert_pause(make_squats(), 4.01, 1.0))
    assert report["period_s"] == pytest.approx(2, abs=0.01)


def test_explicit_angle_counts_single_movement():
    motion = make_curls(CURLS[:91], CURLS[:91])
    with pytest.raises(KinesphereError, match="set angle"):
        analyze_repetitions(motion)
    assert analyze_repetitions(motion, angle="elbow_flexion")["repetition_count"] == 1


@pytest.mark.parametrize(
    ("motion", "expected_message"),
    [
        (make_gait(), "walk or run"),
        (make_run(is_treadmill=True), "walk or run"),
        (make_motion(make_person(make_rotations(60))), "no visible joint"),
        (make_motion(make_person(make_random_rotations(TIMES))), "no visible joint"),
    ],
)
def test_analyze_repetitions_rejects_other_footage(motion, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        analyze_repetitions(motion)


def test_analyze_repetitions_rejects_unknown_angle():
    with pytest.raises(KinesphereError, match="Invalid angle='knee'"):
        analyze_repetitions(make_squats(), angle="knee")
