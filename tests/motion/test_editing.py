from dataclasses import replace

import numpy as np
import pytest
from motions import (
    LENS,
    add_face,
    compute_posed_joints,
    make_egocentric_motion,
    make_motion,
    make_person,
    make_random_rotations,
    make_rotations,
    make_two_person_motion,
    mask_joints,
)
from numpy.testing import assert_allclose, assert_array_equal

from kinesphere.errors import KinesphereError
from kinesphere.motion.editing import edit, unmirror_motion
from kinesphere.motion.face import FACE_LANDMARKS, get_face_flip_indices
from kinesphere.motion.skeleton import JOINTS

TWO_PEOPLE = make_two_person_motion()
ROTATIONS = make_random_rotations(np.arange(10) / 30)
SPLIT_TRACKS = make_motion(
    make_person(ROTATIONS, (0, 3), start=15),
    make_person(make_rotations(25), (1.5, 4), person_id=1),
    add_face(make_person(ROTATIONS, (-1, 3), person_id=2, size=1.1)),
)


def get_ids(motion):
    return [person.id for person in motion.people]


def get_spine_pixel(person, span_index=0):
    return tuple(person.uv[span_index, JOINTS.index("spine")].tolist())


def test_edit_records_each_persons_scale_source():
    motion = edit(TWO_PEOPLE, height=1.9)
    assert [(person.height, person.scale_source) for person in motion.people] == [(1.9, "height"), (1.7, "assumed")]


def test_edit_reports_whose_scale_is_still_assumed():
    (guess,) = edit(edit(TWO_PEOPLE), height=1.9).guesses
    assert (guess.subject, guess.reason) == ("scale", "No height was given for person 1, so 1.70 m is assumed.")


def test_edit_has_no_scale_guess_once_every_height_is_given():
    assert edit(edit(TWO_PEOPLE), height={0: 1.8, 1: 1.2}).guesses == ()


def test_edit_scales_each_person_of_a_mapping():
    motion = edit(SPLIT_TRACKS, height={2: 0.85, 1: 2.55})
    for actual, original, factor in zip(motion.people, SPLIT_TRACKS.people, [1, 1.5, 0.5], strict=True):
        assert_allclose(actual.xyz, factor * original.xyz, rtol=1e-6)
        assert_allclose(actual.offsets, factor * original.offsets, rtol=1e-6)
        assert actual.floor == pytest.approx(factor * original.floor)
    assert_allclose(motion.people[2].face, 0.5 * SPLIT_TRACKS.people[2].face, rtol=1e-6)


@pytest.mark.parametrize(("arguments", "expected_ids"), [({"people": 2}, [0, 1]), ({"person": 2}, [2])])
def test_edit_selects_by_count_or_id(arguments, expected_ids):
    assert get_ids(edit(SPLIT_TRACKS, **arguments)) == expected_ids


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("person", SPLIT_TRACKS.people, ids=lambda person: person.id)
def test_edit_selects_the_person_at_a_point(person, is_mirrored):
    motion = unmirror_motion(SPLIT_TRACKS) if is_mirrored else SPLIT_TRACKS
    assert get_ids(edit(motion, at=get_spine_pixel(person))) == [person.id]


@pytest.mark.parametrize(("time", "expected_id"), [((), 1), ((0.1,), 0), ((0.5,), 1)])
def test_edit_selects_by_time_among_people_at_one_point(time, expected_id):
    motion = make_motion(make_person(make_rotations(5)), make_person(make_rotations(20), person_id=1, start=5))
    assert get_ids(edit(motion, at=(*get_spine_pixel(motion.people[0]), *time))) == [expected_id]


def test_edit_selects_a_bystander_beside_a_wearer():
    motion = make_egocentric_motion(make_rotations(3))
    bystander = make_person(make_rotations(2), (0, -3), person_id=1, camera=np.eye(3))
    bystander = replace(bystander, xyz=bystander.xyz * np.float32([1, 1, -1]))
    uv = motion.lens.rays_to_pixels(bystander.xyz[0, JOINTS.index("head")])
    assert get_ids(edit(replace(motion, people=(*motion.people, bystander)), at=tuple(uv))) == [1]


def test_merge_joins_tracks_under_the_lowest_id():
    motion = edit(SPLIT_TRACKS, merge=[(2, 0)])
    assert get_ids(motion) == [0, 1]
    assert np.flatnonzero(motion.people[0].present).tolist() == [*range(10), *range(15, 25)]
    assert np.flatnonzero(np.isfinite(motion.people[0].face[:, 0, 0])).tolist() == list(range(10))
    assert not motion.people[0].seen[10:15].any()


def test_merge_gives_one_skeleton():
    person = edit(SPLIT_TRACKS, merge=[(0, 2)]).people[0]
    assert_allclose(person.offsets, 1.05 * SPLIT_TRACKS.people[0].offsets, atol=1e-6)
    assert_allclose(person.xyz, compute_posed_joints(person), atol=1e-5)
    assert_allclose(person.uv, LENS.rays_to_pixels(person.xyz), atol=1e-3)


def test_merge_applies_a_given_height_to_all_tracks():
    person = edit(edit(SPLIT_TRACKS, height={2: 0.85}), merge=[(0, 2)]).people[0]
    assert (person.height, person.scale_source) == (0.85, "height")
    assert_allclose(person.xyz[15:, 0], 0.5 * SPLIT_TRACKS.people[0].xyz[:, 0], rtol=1e-6)


def test_merge_lets_any_merged_id_name_the_person():
    (person,) = edit(SPLIT_TRACKS, merge=[(0, 2)], person=2, height={2: 1.5}).people
    assert (person.id, person.height) == (0, 1.5)


def test_merge_accepts_a_track_inside_anothers_gap():
    outer = make_person(make_rotations(20))
    mask_joints(outer, slice(5, 15))
    (person,) = edit(make_motion(outer, make_person(ROTATIONS, person_id=1, start=5)), merge=[(0, 1)]).people
    assert person.present.all()


def test_merge_rejects_tracks_across_a_cut():
    with pytest.raises(KinesphereError, match="cut between"):
        edit(replace(SPLIT_TRACKS, cuts=(15,)), merge=[(0, 2)])


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"people": 0}, "people=0"),
        ({"person": 5}, "no person 5: choose from 0, 1, 2"),
        ({"person": 0, "at": (1, 1)}, "person and at"),
        ({"height": 175}, "height=175"),
        ({"height": {0: float("nan")}}, "height=nan"),
        ({"height": {"0": 1.8}}, "id '0'"),
        ({"height": {5: 1.8}}, "no person 5"),
        ({"height": {0: 1.8, 2: 1.6}, "merge": [(0, 2)]}, "two values"),
        ({"at": (1,)}, "expected"),
        ({"at": (5, 5)}, "Nobody is at"),
        ({"at": (500, 5)}, "320×240"),
        ({"at": (160, 120, 9)}, "outside the tracked range"),
        ({"merge": [0, 2]}, "groups"),
        ({"merge": [(0, 2), (2, 1)]}, "repeated"),
        ({"merge": [(0, 1)]}, "both are present at 0.50 s"),
    ],
)
def test_edit_rejects_invalid_arguments(arguments, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        edit(SPLIT_TRACKS, **arguments)


def test_unmirror_swaps_the_sides_of_measurements():
    person = make_person(make_rotations(1))
    person.keypoints[0, JOINTS.index("left_wrist")] = 10, 20
    person.contacts[0, JOINTS.index("left_toe")] = True
    (restored,) = unmirror_motion(make_motion(person)).people
    assert restored.keypoints[0, JOINTS.index("right_wrist")].tolist() == [10, 20]
    assert np.flatnonzero(restored.contacts[0]).tolist() == [JOINTS.index("right_toe")]


def test_unmirror_swaps_the_sides_of_the_face():
    person = add_face(make_person(make_rotations(1)))
    (restored,) = unmirror_motion(make_motion(person)).people
    for name, index in FACE_LANDMARKS.items():
        opposite_name = name.replace("left", "right") if "left" in name else name.replace("right", "left")
        assert_array_equal(restored.face[0, index], person.face[0, FACE_LANDMARKS[opposite_name]] * [-1, 1, 1])


def test_face_flip_indices_keep_the_midline_in_place():
    forehead, nose_tip, chin, right_cheek, left_cheek = 10, 1, 152, 234, 454
    flipped = get_face_flip_indices()[[forehead, nose_tip, chin, right_cheek]]
    assert flipped.tolist() == [forehead, nose_tip, chin, left_cheek]
