from dataclasses import replace

import numpy as np
import pytest
from activities import (
    STEP_WIDTH,
    add_noise,
    hide_joints,
    insert_pause,
    make_gait,
    make_jumps,
    make_run,
    make_squats,
    replace_person,
)
from motions import make_egocentric_motion, make_motion, make_person, make_random_rotations, make_rotations, mask_joints

from kinesphere import KinesphereError, analyze_gait
from kinesphere.geometry.rotations import matrix_to_quaternion, rotvec_to_matrix
from kinesphere.motion.camera_path import CameraPath

GAITS = {"walking": (make_gait, 0.55, 0.6, 0.62), "running": (make_run, 0.36, 1.0, 0.35)}
"""The function, the step's seconds and metres, and the stance's fraction of the stride."""


@pytest.mark.parametrize("gait", GAITS)
@pytest.mark.parametrize("options", [{}, {"is_treadmill": True}, {"heading_degrees": -90}, {"rate": 120}])
def test_analyze_gait_recovers_events(gait, options):
    create_motion, step_seconds, _, stance_fraction = GAITS[gait]
    report = analyze_gait(add_noise(create_motion(**options)))
    steps = report.get_table("steps")
    step_numbers = np.round(steps["strike_s"] / step_seconds)
    assert report["gait"] == gait
    assert report["cadence_steps_per_minute"] == pytest.approx(60 / step_seconds, rel=0.01)
    assert steps["side"].tolist() == ["right" if number % 2 else "left" for number in step_numbers]
    np.testing.assert_array_equal(np.diff(step_numbers), 1)
    np.testing.assert_allclose(steps["strike_s"], step_numbers * step_seconds, atol=0.033)
    toe_off_errors = steps["toe_off_s"] - (step_numbers + 2 * stance_fraction) * step_seconds
    assert np.nanmax(abs(toe_off_errors)) < 0.04


@pytest.mark.parametrize("gait", GAITS)
@pytest.mark.parametrize(("setting", "tolerance"), [("ground", 0.01), ("treadmill", 0.07)])
def test_analyze_gait_recovers_step_length(gait, setting, tolerance):
    # On a treadmill, the estimate allows for a real runner's slower mid-stance, which this motion lacks.
    create_motion, step_seconds, step_length, _ = GAITS[gait]
    report = analyze_gait(create_motion(is_treadmill=setting == "treadmill", heading_degrees=160))
    assert report["setting"] == setting
    assert report["step_length_m"] == pytest.approx(step_length, rel=tolerance)
    assert report["speed_m_per_s"] == pytest.approx(step_length / step_seconds, rel=tolerance)


@pytest.mark.parametrize("seconds", np.arange(1.0, 1.5, 0.06))
def test_short_run_is_over_ground_wherever_it_ends(seconds):
    assert analyze_gait(make_run(seconds=seconds))["setting"] == "ground"


def test_analyze_gait_needs_no_camera_path():
    motion = make_gait()
    xyz = motion.people[0].xyz @ rotvec_to_matrix(np.outer(0.1 * motion.times, motion.people[0].up))
    report = analyze_gait(replace_person(motion, xyz=np.float32(xyz), camera_moves=True))
    assert report["setting"] == "moving camera"
    assert report["step_length_m"] == pytest.approx(0.6, rel=0.04)


def test_analyze_gait_uses_known_camera_path():
    motion = make_gait()
    frame_count = len(motion.times)
    rotations = rotvec_to_matrix(np.outer(0.2 * motion.times, [0.3, 1, 0]))
    is_known = np.ones(frame_count, bool)
    camera = CameraPath(
        0, matrix_to_quaternion(rotations), np.zeros((frame_count, 3)), 1.0 * is_known, ~is_known, is_known, is_known
    )
    xyz = np.float32(motion.people[0].xyz @ rotations)
    report = analyze_gait(replace_person(motion, xyz=xyz, camera=camera, camera_moves=True))
    assert report["setting"] == "ground"
    assert report["step_length_m"] == pytest.approx(0.6, rel=0.01)


def test_analyze_gait_scales_lengths_with_height():
    assert analyze_gait(make_gait(), height=1.87)["step_length_m"] == pytest.approx(0.66, rel=0.01)


def test_analyze_gait_notes_assumed_height():
    assert "1.70 m" in analyze_gait(replace_person(make_gait(), scale_source="assumed")).notes[0]


@pytest.mark.parametrize("is_treadmill", [False, True])
def test_analyze_gait_measures_asymmetry(is_treadmill):
    report = analyze_gait(make_gait(left_advance=0.06, is_treadmill=is_treadmill))
    assert report["step_length_asymmetry_percent"] == pytest.approx(20, abs=1.5)
    assert report["step_time_asymmetry_percent"] == pytest.approx(0, abs=1)


@pytest.mark.parametrize("create_motion", [make_gait, make_run])
def test_step_width_is_measured_from_front(create_motion):
    assert analyze_gait(create_motion(heading_degrees=-90))["step_width_m"] == pytest.approx(STEP_WIDTH, abs=0.005)


@pytest.mark.parametrize(
    ("motion", "key", "expected_reason"),
    [
        (make_gait(), "step_width_m", "side view"),
        (make_gait(rate=12), "stance_time_s", "20 frames/s"),
        (make_run(is_treadmill=True, heading_degrees=-90), "speed_m_per_s", "front or back"),
        (hide_joints(make_gait(), "left_"), "step_length_asymmetry_percent", "left foot is mostly hidden"),
        (hide_joints(make_gait(), "left_knee"), "left_peak_knee_flexion_degrees", "left leg is mostly hidden"),
        (make_gait(seconds=1.45), "stride_time_s", "too few"),
    ],
)
def test_unsupported_measure_is_empty_with_reason(motion, key, expected_reason):
    report = analyze_gait(motion)
    assert report[key] is None
    assert expected_reason in report.get_measure(key).reason
    assert report["cadence_steps_per_minute"] > 100


def test_cycle_curves_follow_knee_angle():
    cycles = analyze_gait(hide_joints(make_gait(), "left_knee")).get_table("cycles")
    assert 75 < cycles["right_knee_flexion_mean"].argmax() < 88  # mid-swing is at 81%
    assert np.median(cycles["right_knee_flexion_sd"]) < 1
    assert (cycles["left_knee_flexion_inferred"][0], cycles["right_knee_flexion_inferred"][0]) == (True, False)


def test_analyze_gait_excludes_start_and_stop():
    report = analyze_gait(make_gait(seconds=9, progress=lambda times: (times - 2).clip(0.3, 5.3)))
    exclusions = report.get_table("steps")["exclusion"].tolist()
    assert (exclusions[1], exclusions[-1]) == ("start or stop", "start or stop")
    assert report["cadence_steps_per_minute"] == pytest.approx(60 / 0.55, rel=0.005)


def test_analyze_gait_excludes_turn():
    headings = np.interp(np.arange(300) / 30, [4, 6], [0, 180])
    report = analyze_gait(make_gait(seconds=10, is_treadmill=True, heading_degrees=headings))
    steps = report.get_table("steps")
    is_in_turn = (steps["strike_s"] > 4.3) & (steps["strike_s"] < 6.2)
    assert "" not in steps["exclusion"][is_in_turn]
    assert report["step_count"] >= 10


def test_no_step_spans_pause():
    report = analyze_gait(insert_pause(make_gait(seconds=8), 4.1, 0.4))
    assert np.nanmax(report.get_table("steps")["step_time_s"]) < 0.57


def test_no_step_spans_lost_tracking():
    motion = make_gait(seconds=8)
    mask_joints(motion.people[0], slice(110, 135))
    steps = analyze_gait(motion).get_table("steps")
    assert steps["exclusion"].tolist().count("no step") == 2
    assert np.nanmax(steps["step_time_s"]) < 0.57


@pytest.mark.parametrize(
    ("motion", "expected_message"),
    [
        (make_squats(), "does not walk or run"),
        (make_jumps((0.3, 0.3)), "does not walk or run"),
        (make_gait(progress=lambda times: -times), "does not walk or run"),
        (make_motion(make_person(make_rotations(60))), "does not walk or run"),
        (make_motion(make_person(make_random_rotations(np.arange(300) / 30))), "does not walk or run"),
        (make_gait(rate=5), "needs at least 8"),
        (replace(make_run(rate=120), times=make_run(rate=120).times * 4), "too slow for running"),
        (hide_joints(make_gait(), "ankle", "heel", "toe"), "feet of person 0 are not visible"),
        (make_egocentric_motion(make_rotations(60)), "wears the camera"),
        (make_motion(make_person(make_rotations(1))), "never tracked for 0.5 s"),
    ],
)
def test_analyze_gait_rejects_other_footage(motion, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        analyze_gait(motion)
