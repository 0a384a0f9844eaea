import numpy as np
import pytest
from motions import make_motion, make_paused_motion, make_person, make_rotations

from kinesphere.analysis.selection import select_person
from kinesphere.errors import KinesphereError

MOTION = make_motion(make_person(make_rotations(30)), make_person(make_rotations(30), person_id=1, start=30))


def test_select_person_defaults_to_first_person_in_range():
    selection = select_person(MOTION, None, 1.9, 1.5, None)
    assert (selection.person.id, selection.person.height, selection.times[0]) == (1, 1.9, 1.5)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((0, None, 1.5, None), "person 0 is tracked from 0.00 to 0.97 s"),
        ((2, None, None, None), "There is no person 2"),
        ((None, 178, None, None), "Invalid height=178"),
        ((None, None, 2, 1), "start=2 and end=1"),
        ((None, None, float("nan"), None), "start=nan"),
    ],
)
def test_select_person_rejects_invalid_arguments(arguments, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        select_person(MOTION, *arguments)


def test_create_curve_breaks_at_time_gap():
    curve = select_person(make_paused_motion(60), None, None, None, None).create_curve("", np.ones(30))
    assert np.flatnonzero(np.isnan(curve.y)).tolist() == [15]
