from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from motions import (
    make_egocentric_motion,
    make_motion,
    make_person,
    make_rotations,
    make_two_person_motion,
    mask_joints,
)

from kinesphere import load, save
from kinesphere.cli.main import main
from kinesphere.datasets.mocap.bvh import parse_bvh
from kinesphere.formats.files import EXPORTERS

SOURCELESS_FORMATS = [extension for extension, exporter in EXPORTERS.items() if not exporter.requires_source]
WALKING_SPEED = 0.6


@pytest.fixture(autouse=True)
def result(in_tmp_path):
    save(make_two_person_motion(), "in.npz")


def list_output_names():
    return {path.name for path in Path().iterdir()} - {"in.npz"}


def test_convert_writes_file_for_each_person(capsys):
    assert main(["convert", "in.npz", "-o", "手.BVH", "-o", "a.static.trc", "-o", "a.glb"]) == 0
    assert list_output_names() == {"手.BVH", "手.person1.BVH", "a.static.trc", "a.person1.static.trc", "a.glb"}
    stderr = capsys.readouterr().err
    assert all(name in stderr for name in list_output_names())


def test_convert_reports_viewer_without_video(capsys):
    assert main(["convert", "in.npz", "-o", "a.html"]) == 0
    assert "no video" in capsys.readouterr().err


def test_convert_reports_incomplete_result(capsys):
    save(replace(make_two_person_motion(), complete=False, damage="Decoding stopped at 1.3 s."), "in.npz")
    assert main(["convert", "in.npz", "-o", "a.csv"]) == 0
    assert "in.npz: The result is incomplete. Decoding stopped at 1.3 s." in capsys.readouterr().err


def test_convert_scales_selected_person():
    assert main(["convert", "in.npz", "--person", "1", "--height", "0.85", "-o", "a.npz"]) == 0
    (person,) = load("a.npz").people
    np.testing.assert_allclose(person.offsets, make_two_person_motion().people[1].offsets / 2, atol=1e-6)


def test_convert_scales_people_by_id():
    assert main(["convert", "in.npz", "--height", "0=1.82", "--height", "1=1.2", "-o", "a.npz"]) == 0
    assert [person.height for person in load("a.npz").people] == [1.82, 1.2]


def test_convert_reports_person_with_assumed_scale(capsys):
    assert main(["convert", "in.npz", "--height", "1.82", "-o", "a.npz"]) == 0
    motion = load("a.npz")
    assert [person.scale_source for person in motion.people] == ["height", "assumed"]
    (guess,) = motion.guesses
    assert guess.reason in capsys.readouterr().err


def test_convert_selects_person_at_pixel():
    person = make_two_person_motion().people[1]
    u, v = person.uv[0, 0]
    seconds = make_two_person_motion().times[person.start]
    assert main(["convert", "in.npz", f"--at={u},{v},{seconds}", "-o", "a.npz"]) == 0
    assert [person.id for person in load("a.npz").people] == [1]


def test_convert_merges_tracks():
    people = [make_person(make_rotations(3), person_id=index, start=4 * index) for index in range(2)]
    save(make_motion(*people, times=np.arange(7) / 30), "in.npz")
    assert main(["convert", "in.npz", "--merge=0,1", "-o", "a.npz"]) == 0
    assert [person.present.sum() for person in load("a.npz").people] == [6]


@pytest.mark.parametrize(("flags", "speed"), [([], WALKING_SPEED), (["--in-place"], 0)])
def test_convert_drops_travel_only_in_place(flags, speed):
    main(["convert", "in.npz", "-o", "a.bvh", *flags])
    travel = np.ptp(parse_bvh(Path("a.bvh").read_text()).xyz[:, 0, 0])
    assert travel == pytest.approx(speed * make_two_person_motion().times[-1], abs=1e-4)


def test_convert_keeps_foreign_file_under_stem_name():
    Path("in.c3d").write_text("marker data")
    assert main(["convert", "in.npz", "-o", "{stem}.c3d"]) == 1
    assert Path("in.c3d").read_text() == "marker data"


def make_edge_case_motions():
    sparse = make_person(make_rotations(9))
    mask_joints(sparse, slice(1, 8))
    between_samples = make_person(make_rotations(1), person_id=1, start=3)
    uneven_times = np.array([0, 1, 2, 2.5, 3, 4, 5]) / 30
    return {
        "photo": make_motion(make_person(make_rotations(1))),
        "worn": make_egocentric_motion(make_rotations(2)),
        "sparse": make_motion(replace(sparse, floor=None, camera_moves=True, seen=sparse.seen & False)),
        "brief": make_motion(make_person(make_rotations(7)), between_samples, times=uneven_times),
        "nobody": replace(make_two_person_motion(), people=()),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", make_edge_case_motions())
def test_convert_writes_edge_case_in_every_format(name, capsys):
    save(make_edge_case_motions()[name], "in.npz")
    assert main(["convert", "in.npz", *(f"-oa{extension}" for extension in SOURCELESS_FORMATS)]) == 0
    for extension in SOURCELESS_FORMATS:
        assert Path(f"a{extension}").exists() == (name != "nobody" or not EXPORTERS[extension].per_person)
    assert ("Nobody to write to a.bvh" in capsys.readouterr().err) == (name == "nobody")
    assert not any("nan" in path.read_text() for path in Path().glob("*.bvh"))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("missing.npz -o a.csv", "missing.npz"),
        ("missing.checkpoint -o a.csv", "not a readable checkpoint"),
        ("in.npz -o a.csv -o a.fbx", "a.fbx"),
        ("in.npz -o in.npz", "the input"),
        ("in.npz -o a.csv -o a.mp4", "needs images"),
        ("in.npz -o a.bvh --person 5", "0, 1"),
        ("in.npz -o a.html --video missing.mp4", "does not exist"),
    ],
)
def test_convert_rejects_invalid_arguments_without_output(arguments, expected_message, capsys):
    assert main(["convert", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert not list_output_names()
