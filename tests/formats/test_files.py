"""File names, and the rules for replacing files."""

from dataclasses import replace

import numpy as np
import pytest
from motions import LENS, make_motion, make_person, make_rotations, make_two_person_motion, remove_joints

from kinesphere.errors import KinesphereError
from kinesphere.formats.files import EXPORTERS, check_output, get_format, is_own_output, load, save
from kinesphere.motion.skeleton import BODY_JOINTS, JOINTS
from kinesphere.video.writing import VideoWriter

MOTION = make_two_person_motion()
SOLO_MOTION = replace(MOTION, people=MOTION.people[:1])
PER_PERSON_FORMATS = [extension for extension, exporter in EXPORTERS.items() if exporter.per_person]
SHARED_FORMATS = [extension for extension in EXPORTERS if extension not in PER_PERSON_FORMATS]
SHORT_MOTION = make_motion(make_person(make_rotations(3)))


@pytest.fixture
def clip(tmp_path):
    with VideoWriter(tmp_path / "clip.mp4", LENS.size, 30) as writer:
        for _ in SHORT_MOTION.frames:
            writer.write(np.zeros((*LENS.size[::-1], 3), np.uint8))
    return tmp_path / "clip.mp4"


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize(
    ("path", "expected"), [("a.TRC", ".trc"), ("a.static.trc", ".static.trc"), ("out/{stem}.trc", ".trc")]
)
def test_get_format_returns_the_longest_extension(path, expected):
    assert get_format(path) == expected


def test_save_prefers_format_to_the_name(tmp_path):
    paths = save(MOTION, tmp_path / "s01.static.trc", format=".trc")
    assert [path.name for path in paths] == ["s01.static.trc", "s01.static.person1.trc"]
    assert paths[0].read_text().splitlines()[2].split("\t")[2] == "40"


@pytest.mark.parametrize("extension", SHARED_FORMATS)
def test_save_writes_a_result_with_no_people(tmp_path, clip, extension):
    path, *_ = save(replace(SHORT_MOTION, people=()), tmp_path / f"a{extension}", clip)
    assert is_own_output(path)


@pytest.mark.parametrize("extension", EXPORTERS)
@pytest.mark.parametrize(
    "removed_joints",
    [("left_heel", "right_heel", "left_toe", "right_toe"), JOINTS[len(BODY_JOINTS) :], ("nose", "head_top")],
    ids=["feet", "fingers", "head"],
)
def test_save_exports_another_skeleton(tmp_path, clip, extension, removed_joints):
    save(remove_joints(SHORT_MOTION, *removed_joints), tmp_path / "input.npz")
    path, *_ = save(load(tmp_path / "input.npz"), tmp_path / f"a{extension}", clip)
    assert is_own_output(path)


def test_save_names_a_required_joint_that_the_skeleton_lacks(tmp_path):
    with pytest.raises(KinesphereError, match="left_shoulder"):
        save(remove_joints(MOTION, "left_shoulder"), tmp_path / "a.bvh")


@pytest.mark.parametrize("extension", PER_PERSON_FORMATS)
def test_save_deletes_its_stale_person_files(tmp_path, extension):
    save(MOTION, tmp_path / f"a{extension}")
    save(SOLO_MOTION, tmp_path / f"a{extension}")
    assert list_names(tmp_path) == [f"a{extension}"]


def test_save_leaves_no_earlier_result_if_nobody_was_found(tmp_path):
    save(MOTION, tmp_path / "a.bvh")
    assert save(replace(MOTION, people=()), tmp_path / "a.bvh") == []
    assert list_names(tmp_path) == []


def test_save_keeps_files_that_are_not_its_stale_ones(tmp_path):
    (tmp_path / "a.person7.trc").write_text("the user's")
    save(MOTION, tmp_path / "a.static.trc")
    save(SOLO_MOTION, tmp_path / "a.trc")
    assert list_names(tmp_path) == ["a.person1.static.trc", "a.person7.trc", "a.static.trc", "a.trc"]


def test_save_rejects_a_foreign_person_file_before_writing(tmp_path):
    (tmp_path / "a.person1.c3d").write_text("the user's")
    with pytest.raises(KinesphereError, match="not written by kinesphere"):
        save(MOTION, tmp_path / "a.c3d")
    assert list_names(tmp_path) == ["a.person1.c3d"]


def test_save_replaces_a_foreign_person_file_with_overwrite(tmp_path):
    (tmp_path / "a.person1.c3d").write_text("the user's")
    save(MOTION, tmp_path / "a.c3d", overwrite=True)
    assert is_own_output(tmp_path / "a.person1.c3d")


@pytest.mark.parametrize("extension", EXPORTERS)
def test_check_output_rejects_a_foreign_file_under_a_derived_name(tmp_path, extension):
    (tmp_path / f"a{extension}").write_text("My notes on kinesphere")
    with pytest.raises(KinesphereError, match="not written by kinesphere"):
        check_output(tmp_path / f"a{extension}", is_derived=True)


@pytest.mark.parametrize("arguments", [{}, {"is_derived": True, "overwrite": True}], ids=["typed", "overwrite"])
def test_check_output_accepts_a_foreign_file_on_request(tmp_path, arguments):
    np.savez(tmp_path / "a.npz", x=1)
    check_output(tmp_path / "a.npz", **arguments)
    assert not is_own_output(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("a.xyz", "no format"),
        ("clip.mp4", "overwrite the input"),
        ("link.mp4", "overwrite the input"),
        ("0001.png", "overwrite the input"),
        ("directory.csv", "directory"),
        ("b.bvh", "not written by kinesphere"),
        ("clip.mp4/a.csv", "Cannot write"),
        pytest.param("a" * 300 + ".csv", "Cannot write", id="long_name"),
    ],
)
def test_check_output_rejects_an_unusable_path(tmp_path, name, expected_message):
    for existing_name in ("clip.mp4", "0001.png", "b.person2.bvh"):
        (tmp_path / existing_name).touch()
    (tmp_path / "link.mp4").hardlink_to(tmp_path / "clip.mp4")
    (tmp_path / "directory.csv").mkdir()
    names_before = list_names(tmp_path)
    with pytest.raises(KinesphereError, match=expected_message):
        check_output(tmp_path / name, [tmp_path / "clip.mp4", tmp_path])
    assert list_names(tmp_path) == names_before


def test_save_names_the_clip_that_an_overlay_needs(tmp_path):
    with pytest.raises(KinesphereError, match="手話"):
        save(replace(SHORT_MOTION, source="手話.mp4"), tmp_path / "a.jpg")


def test_save_rejects_another_clip_for_an_overlay(tmp_path, clip):
    with pytest.raises(KinesphereError, match="not the clip that was tracked"):
        save(replace(SHORT_MOTION, fingerprint="another"), tmp_path / "a.jpg", clip)
