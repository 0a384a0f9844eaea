"""No format presents a gap as measured, and no file's size follows the timestamps or the track count squared."""

import json
import struct

import numpy as np
import pytest
from motions import make_motion, make_paused_motion, make_person, make_rotations, mask_joints
from readers import run_gltf_validator, run_python_reader

from kinesphere.formats.files import EXPORTERS, save
from kinesphere.motion.skeleton import get_joint_indices

DAY_SECONDS = 26 * 3600
DATA_FORMATS = [".npz", ".csv", ".angles.csv", ".bvh", ".glb", ".trc", ".c3d", ".pose"]


def read_bvh_table(path):
    return np.loadtxt(path.read_text().partition("Frame Time:")[2].splitlines()[1:], ndmin=2)


def read_glb_channel(path, target_path):
    """Return the times and the x values of the first channel that animates `target_path`."""
    data = path.read_bytes()
    (json_length,) = struct.unpack_from("<I", data, 12)
    content = json.loads(data[20 : 20 + json_length])

    def read_accessor(index):
        view = content["bufferViews"][content["accessors"][index]["bufferView"]]
        return np.frombuffer(data, "<f4", view["byteLength"] // 4, 28 + json_length + view["byteOffset"])

    (animation,) = content["animations"]
    channel = next(channel for channel in animation["channels"] if channel["target"]["path"] == target_path)
    sampler = animation["samplers"][channel["sampler"]]
    return read_accessor(sampler["input"]), read_accessor(sampler["output"])[::3]


def make_lost_person_motion():
    """Return a person who is lost from frame 15 to 74, and moves 1 m to the right meanwhile."""
    person = make_person(make_rotations(90), np.outer(np.arange(90) >= 45, [1, 0]) + np.array([0, 3]))
    mask_joints(person, slice(15, 75))
    return make_motion(person)


GAP_MOTIONS = [pytest.param(make_paused_motion(2), id="pause"), pytest.param(make_lost_person_motion(), id="loss")]


@pytest.mark.parametrize("pause_seconds", [60, DAY_SECONDS])
def test_trc_has_only_the_measured_rows_at_their_true_times(tmp_path, pause_seconds):
    motion = make_paused_motion(pause_seconds)
    (path,) = save(motion, tmp_path / "a.trc")
    table = np.loadtxt(path, skiprows=6)
    is_measured = np.isfinite(table[:, 2:]).any(1)
    np.testing.assert_allclose(table[is_measured, 1], motion.times, atol=1e-5)
    assert not is_measured[15]


@pytest.mark.parametrize("extension", [".csv", ".angles.csv"])
def test_csv_has_no_row_in_a_pause(tmp_path, extension):
    motion = make_paused_motion(60)
    (path,) = save(motion, tmp_path / f"a{extension}")
    np.testing.assert_allclose(
        np.unique(np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)), motion.times, atol=1e-5
    )


def test_c3d_marks_a_pause_as_missing(tmp_path):
    save(make_paused_motion(2), tmp_path / "a.c3d")
    points = np.array(run_python_reader("read_c3d.py", tmp_path, "a.c3d")["a.c3d"]["ezc3d"])
    assert np.flatnonzero(np.isfinite(points).any((1, 2))).tolist() == [*range(15), *range(75, 90)]


def test_pose_masks_a_pause(tmp_path):
    save(make_paused_motion(2), tmp_path / "a.pose")
    nose = np.array(run_python_reader("read_pose.py", tmp_path)["a.pose"]["points"]["POSE_LANDMARKS.NOSE"])
    assert np.flatnonzero(np.isfinite(nose[:, 0, 0])).tolist() == [*range(15), *range(75, 90)]


@pytest.mark.parametrize("motion", GAP_MOTIONS)
def test_bvh_holds_the_pose_through_a_gap(tmp_path, motion):
    (path,) = save(motion, tmp_path / "a.bvh")
    np.testing.assert_allclose(read_bvh_table(path)[:, 0], np.arange(90) >= 75, atol=1e-4)


def test_bvh_holds_a_lost_finger(tmp_path):
    person = make_person(make_rotations(90, left_index_1=np.outer(np.arange(90) >= 45, [0, 0, 60])))
    mask_joints(person, slice(15, 75), get_joint_indices("left_index_1", "left_index_2"))
    (path,) = save(make_motion(person), tmp_path / "a.bvh")
    table = read_bvh_table(path)
    assert np.ptp(table[:70], axis=0).max() < 0.01
    assert abs(table[75] - table[0]).max() == pytest.approx(60, abs=0.01)


@pytest.mark.parametrize("motion", GAP_MOTIONS)
def test_glb_hides_the_person_in_a_gap(tmp_path, motion):
    times, scales = read_glb_channel(*save(motion, tmp_path / "a.glb"), "scale")
    np.testing.assert_allclose(times, [0, 0.5, 2.5], atol=1e-5)
    assert scales.tolist() == [1, 0, 1]


@pytest.mark.parametrize("motion", GAP_MOTIONS)
def test_glb_holds_the_pose_through_a_gap(tmp_path, motion):
    times, positions = read_glb_channel(*save(motion, tmp_path / "a.glb"), "translation")
    np.testing.assert_allclose(np.interp(np.arange(90) / 30, times, positions), np.arange(90) >= 75, atol=1e-4)


def test_glb_stays_valid_where_float32_times_coincide(tmp_path):
    save(make_paused_motion(DAY_SECONDS, rate=240), tmp_path / "a.glb")
    assert run_gltf_validator(tmp_path)["a.glb"]["numErrors"] == 0


@pytest.mark.parametrize("extension", DATA_FORMATS)
def test_file_size_does_not_follow_a_long_pause(tmp_path, extension):
    (steady_path,) = save(make_paused_motion(0), tmp_path / f"steady{extension}")
    (paused_path,) = save(make_paused_motion(DAY_SECONDS), tmp_path / f"paused{extension}")
    assert paused_path.stat().st_size < 2.1 * steady_path.stat().st_size


@pytest.mark.parametrize("extension", [".bvh", ".c3d", ".pose"])
def test_save_reports_a_shortened_pause(tmp_path, caplog, extension):
    save(make_paused_motion(DAY_SECONDS), tmp_path / f"a{extension}")
    assert f"{DAY_SECONDS - 1:.1f} s are omitted" in caplog.text


@pytest.mark.parametrize("extension", [extension for extension in DATA_FORMATS if EXPORTERS[extension].per_person])
def test_person_file_size_does_not_follow_the_clip(tmp_path, extension):
    person = make_person(make_rotations(30), start=30)
    (short_path,) = save(make_motion(person), tmp_path / f"short{extension}")
    (long_path,) = save(make_motion(person, times=np.arange(6000) / 30), tmp_path / f"long{extension}")
    assert long_path.stat().st_size == short_path.stat().st_size
