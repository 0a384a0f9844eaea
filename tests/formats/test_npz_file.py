from dataclasses import fields, replace

import numpy as np
import pytest
from motions import add_face, make_two_person_motion, remove_joints

from kinesphere.errors import KinesphereError
from kinesphere.formats.files import load, save
from kinesphere.formats.npz_file import FORMAT_VERSION
from kinesphere.motion.editing import edit

MOTION = make_two_person_motion()


def assert_same_fields(actual, expected):
    for field in fields(expected):
        if field.name not in ("people", "skeleton"):
            np.testing.assert_equal(getattr(actual, field.name), getattr(expected, field.name), err_msg=field.name)


def test_npz_round_trip_is_lossless(tmp_path):
    motion = replace(MOTION, people=(add_face(MOTION.people[0]), MOTION.people[1]))
    motion = edit(remove_joints(motion, "left_toe"), height={1: 1.2})
    save(motion, tmp_path / "a.npz")
    loaded = load(tmp_path / "a.npz")
    assert_same_fields(loaded, motion)
    assert_same_fields(loaded.skeleton, motion.skeleton)
    for actual, expected in zip(loaded.people, motion.people, strict=True):
        assert_same_fields(actual, expected)


def test_save_rejects_arrays_that_load_would_reject(tmp_path):
    person = replace(MOTION.people[0], uv=MOTION.people[0].uv[:3])
    with pytest.raises(KinesphereError, match="uv of person 0"):
        save(replace(MOTION, people=(person,)), tmp_path / "a.npz")


@pytest.mark.parametrize(
    "corrupt",
    [lambda _: b"", lambda _: b"text", lambda data: data[:-100], lambda data: data[:20000] + bytes(500) + data[20500:]],
    ids=["empty", "text", "truncated", "zeroed"],
)
def test_load_rejects_a_corrupt_file(tmp_path, corrupt):
    (path,) = save(MOTION, tmp_path / "a.npz")
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(KinesphereError, match="corrupt"):
        load(path)


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [({"x": 1}, "not written by"), ({"kinesphere_format": FORMAT_VERSION + 1}, "upgrade")],
)
def test_load_rejects_a_foreign_or_newer_file(tmp_path, arrays, expected_message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(KinesphereError, match=expected_message):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize(("name", "expected_message"), [("missing.npz", "Cannot read"), ("a.csv", r"give a \.npz")])
def test_load_rejects_a_wrong_path(tmp_path, name, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        load(tmp_path / name)
