from dataclasses import replace

import numpy as np
import pytest
from activities import (
    GRAVITY,
    add_noise,
    insert_pause,
    make_gait,
    make_jumps,
    make_run,
    make_squats,
    replace_person,
)

from kinesphere import KinesphereError, analyze_jump

HEIGHTS = np.array([0.2, 0.4, 0.3])


@pytest.mark.parametrize("rate", [25, 60, 240])
def test_analyze_jump_recovers_each_jump(rate):
    jumps = analyze_jump(add_noise(make_jumps(HEIGHTS, rate), 0.003)).get_table("jumps")
    take_offs = 1.5 + 3 * np.arange(3)
    np.testing.assert_allclose(jumps["take_off_s"], take_offs, atol=0.02)
    np.testing.assert_allclose(jumps["landing_s"], take_offs + np.sqrt(8 * HEIGHTS / GRAVITY), atol=0.025)
    np.testing.assert_allclose(jumps["jump_height_m"], HEIGHTS, atol=0.03)
    np.testing.assert_allclose(jumps["flight_time_height_m"], HEIGHTS, atol=0.04)
    np.testing.assert_allclose(jumps["rise_above_standing_m"], HEIGHTS + 0.1, atol=0.01)


def test_analyze_jump_uses_flight_time_with_moving_camera():
    report = analyze_jump(replace_person(make_jumps(), camera_moves=True))
    assert report["jump_height_m"] == report["flight_time_height_m"]
    assert report.get_measure("rise_above_standing_m").reason == "The camera moves."


def test_analyze_jump_skips_jump_with_pause_in_flight():
    report = analyze_jump(insert_pause(make_jumps((0.3, 0.3)), 1.7, 0.3))
    assert report.get_table("jumps")["take_off_s"] == pytest.approx([4.8], abs=0.02)


def test_rise_is_empty_without_standing():
    measure = analyze_jump(make_jumps(), start=0.9).get_measure("rise_above_standing_m")
    assert (measure.value, measure.reason) == (None, "The person does not stand upright before the jump.")


@pytest.mark.parametrize(
    "motion", [make_gait(), make_run(), make_squats(period=0.8), replace(make_jumps(), times=make_jumps().times * 2)]
)
def test_analyze_jump_rejects_other_footage(motion):
    with pytest.raises(KinesphereError, match="does not jump"):
        analyze_jump(motion)
