"""TRC as OpenSim reads it, C3D as two libraries do, and the table of angles."""

import csv
import shutil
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
    transform_to_room,
)
from readers import find_reader, run_python_reader

from kinesphere.formats.files import save
from kinesphere.motion.skeleton import JOINTS, get_joint_indices

FRAME_COUNT = 12
HIP = np.linspace(0, 40, FRAME_COUNT)
KNEE = np.linspace(10, 70, FRAME_COUNT)
ELBOW = np.linspace(20, 90, FRAME_COUNT)


def make_stride_motion():
    """Return a walk to the image's right from frame 2, flexing the left leg and the right arm."""
    rotations = make_rotations(
        FRAME_COUNT,
        pelvis=[0, -90, 0],
        left_hip=np.outer(HIP, [-1, 0, 0]),
        left_knee=np.outer(KNEE, [1, 0, 0]),
        left_shoulder=[0, 0, 75],
        right_shoulder=[0, 0, -75],
        right_elbow=np.outer(ELBOW, [0, -1, 0]),
    )
    person = make_person(rotations, np.outer(np.arange(FRAME_COUNT), [0.04, 0]) + np.array([0, 3]), start=2, size=1.1)
    person.seen[4:6, get_joint_indices("right_heel", "right_pinky_4")] = False
    return make_motion(person)


def make_side_view_motion():
    """Return `make_stride_motion` with the whole left leg hidden."""
    motion = make_stride_motion()
    motion.people[0].seen[:, get_joint_indices("left_knee", "left_ankle", "left_heel", "left_toe")] = False
    return motion


def get_expected_markers(person):
    """Return forward, up and right for `make_stride_motion`, with gaps."""
    return np.where(person.seen[..., None], transform_to_room(person), np.nan)


@pytest.fixture(scope="module")
def opensim(tmp_path_factory):
    directory = tmp_path_factory.mktemp("opensim")
    shutil.copytree(Path(__file__).parents[2] / "docs" / "opensim", directory, dirs_exist_ok=True)
    shutil.copy(find_reader("Model_Pose2Sim_simple.osim"), directory)
    save(make_stride_motion(), directory / "motion.trc")
    save(make_stride_motion(), directory / "motion.static.trc")
    save(make_two_person_motion(), directory / "pair.trc")
    save(make_egocentric_motion(make_rotations(3)), directory / "worn.trc")
    save(make_side_view_motion(), directory / "motion.inferred.trc")
    return run_python_reader("in_opensim.py", directory)


def table_to_markers(table, suffix=""):
    return np.array([[table[f"{joint}{suffix}_{axis}"] for axis in (1, 2, 3)] for joint in JOINTS]).transpose(2, 0, 1)


def test_opensim_reads_the_markers_with_their_gaps(opensim):
    np.testing.assert_allclose(opensim["motion.trc"]["time"], np.arange(2, 2 + FRAME_COUNT) / 30, atol=1e-6)
    np.testing.assert_allclose(
        table_to_markers(opensim["motion.trc"]), get_expected_markers(make_stride_motion().people[0]), atol=1e-4
    )
    for name, person in zip(["pair.trc", "pair.person1.trc"], make_two_person_motion().people, strict=True):
        np.testing.assert_array_equal(np.isfinite(table_to_markers(opensim[name])[..., 0]), person.seen)


def test_opensim_reads_a_wearer_without_legs(opensim):
    hand, knee = table_to_markers(opensim["worn.trc"])[0, get_joint_indices("right_wrist", "right_knee")]
    np.testing.assert_allclose([hand, knee], [[0, 1.38, 0.705], [np.nan] * 3], atol=0.01)


def test_opensim_inverse_kinematics_recovers_the_motion(opensim):
    assert max(opensim["errors"]["marker_error_RMS"]) < 0.015
    for name, degrees in {"hip_flexion_l": HIP, "knee_angle_l": KNEE, "elbow_flex_r": ELBOW}.items():
        np.testing.assert_allclose(opensim["coordinates"][name], degrees, atol=5)
    assert np.ptp(opensim["coordinates"]["pelvis_tx"]) == pytest.approx(0.04 * (FRAME_COUNT - 1), abs=0.01)


def test_inferred_trc_marks_inferred_samples(opensim):
    (person,) = make_side_view_motion().people
    table = opensim["motion.inferred.trc"]
    np.testing.assert_allclose(table_to_markers(table), transform_to_room(person), atol=1e-4)
    np.testing.assert_array_equal(np.isfinite(table_to_markers(table, "_inferred")[..., 0]), ~person.seen)


def test_opensim_recovers_hidden_leg_from_inferred_trc(opensim):
    for name, degrees in {"hip_flexion_l": HIP, "knee_angle_l": KNEE}.items():
        np.testing.assert_allclose(opensim["inferred_coordinates"][name], degrees, atol=5)


def test_inferred_c3d_marks_inferred_samples_by_residual(tmp_path):
    motion = make_side_view_motion()
    save(motion, tmp_path / "a.inferred.c3d")
    (report,) = run_python_reader("read_c3d.py", tmp_path, "a.inferred.c3d").values()
    expected = transform_to_room(motion.people[0])[..., [0, 2, 1]] * [1000, -1000, 1000]
    np.testing.assert_allclose([report["c3d"], report["ezc3d"]], [expected, expected], atol=0.01)
    np.testing.assert_array_equal(report["residuals"], motion.people[0].seen)


def read_last_row(motion, path):
    save(motion, path)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))[-1]


def test_inferred_angles_csv_marks_inferred_values(tmp_path):
    row = read_last_row(make_side_view_motion(), tmp_path / "a.inferred.angles.csv")
    names = ["left_knee_flexion", "left_knee_flexion_inferred", "right_knee_flexion_inferred"]
    assert [row[name] for name in names] == ["70.0", "1", "0"]


def test_angles_csv_has_center_of_mass_in_laboratory_axes(tmp_path):
    row = read_last_row(make_side_view_motion(), tmp_path / "a.angles.csv")
    center = [float(row[f"com_{axis}"]) for axis in ("forward", "up", "right")]
    np.testing.assert_allclose(center, [0.04 * (FRAME_COUNT - 1), 1.1, 0], atol=0.04)


def test_c3d_is_read_by_two_libraries(tmp_path):
    motion = make_stride_motion()
    save(motion, tmp_path / "a.c3d")
    save(replace(motion, times=motion.times + 70000 / 30), tmp_path / "late.c3d")
    report, late = run_python_reader("read_c3d.py", tmp_path, "a.c3d", "late.c3d").values()
    expected = get_expected_markers(motion.people[0])[..., [0, 2, 1]] * [1000, -1000, 1000]
    assert (report["labels"], report["rate"], report["units"]) == (list(JOINTS), 30, ["mm"])
    assert report["numbers"] == list(range(3, 3 + FRAME_COUNT))
    # Past 16 bits, the c3d library counts the first frame one short, so it adds a frame at the end.
    for points in (report["c3d"], report["ezc3d"], late["c3d"][:FRAME_COUNT], late["ezc3d"]):
        np.testing.assert_allclose(points, expected, atol=0.01)


def test_angles_csv_has_only_measured_values(tmp_path):
    motion = make_stride_motion()
    mask_joints(motion.people[0], slice(1, 2))
    save(motion, tmp_path / "a.angles.csv")
    with (tmp_path / "a.angles.csv").open(newline="") as file:
        rows = {int(row["frame"]): row for row in csv.DictReader(file)}
    assert list(rows) == [2, *range(4, 14)]
    assert [rows[13][name] for name in ("time", "person", "left_knee_flexion")] == ["0.433333", "0", "70.0"]
    assert [frame for frame, row in rows.items() if not row["right_ankle_dorsiflexion"]] == [6, 7]
