from dataclasses import fields, replace

import numpy as np
import pytest
from motions import add_face, make_motion, make_person, make_random_rotations, make_rotations

PERSON = add_face(make_person(make_random_rotations(np.arange(7) / 30), start=10))


def test_get_frame_arrays_lists_every_per_frame_field():
    expected = {field.name for field in fields(PERSON) if np.shape(getattr(PERSON, field.name))[:1] == (7,)}
    assert PERSON.get_frame_arrays().keys() == expected


@pytest.mark.parametrize(
    ("start", "stop", "expected"), [(12, 14, slice(2, 4)), (0, 99, slice(0, 7)), (0, 5, slice(0, 0))]
)
def test_slice_frames_clips_to_the_span(start, stop, expected):
    sliced = PERSON.slice_frames(start, stop)
    assert sliced.span == slice(10 + expected.start, 10 + expected.stop)
    for name, values in PERSON.get_frame_arrays().items():
        np.testing.assert_array_equal(getattr(sliced, name), values[expected])


def test_shots_start_at_the_frames_numbered_in_cuts():
    motion = make_motion(make_person(make_rotations(2)), make_person(make_rotations(2), person_id=1, start=2))
    motion = replace(motion, frames=np.array([10, 11, 13, 14]), cuts=(13,))
    assert [shot.span for shot in motion.shots] == [slice(0, 2), slice(2, 4)]
    assert [shot.people for shot in motion.shots] == [motion.people[:1], motion.people[1:]]
    assert [motion.get_shot(frame_index).index for frame_index in range(4)] == [0, 0, 1, 1]


def test_person_resizes_optional_arrays_that_hold_no_data():
    person = replace(PERSON, xyz=PERSON.xyz[:2])
    assert person.keypoints.shape == (2, 68, 2)
    assert person.contacts.shape == (2, 68)
