import numpy as np
import pytest
from motions import make_motion, make_person, make_rotations, mask_joints

from kinesphere.formats.files import save
from kinesphere.motion.skeleton import JOINTS, get_joint_indices


@pytest.fixture
def lines(tmp_path):
    in_front = make_person(make_rotations(3), (0, 3), start=1, camera=np.eye(3))
    behind = make_person(make_rotations(2), (0, -3), person_id=1, camera=np.eye(3))
    mask_joints(in_front, slice(1, 2))
    mask_joints(in_front, slice(None), get_joint_indices("left_thumb_4"))
    in_front.seen[:, get_joint_indices("left_toe")] = False
    motion = make_motion(in_front, behind, times=np.array([1, 2, 4, 8, 9]) / 30)
    (path,) = save(motion, tmp_path / "new" / "directory" / "a.CSV")
    return path.read_text(encoding="utf-8").splitlines()


def test_csv_has_the_documented_header(lines):
    assert lines[0] == "frame,time,person,joint,x,y,z,u,v,confidence,seen"


def test_csv_is_ordered_by_frame_then_person(lines):
    assert [line for line in lines if ",pelvis," in line] == [
        "0,0.033333,1,pelvis,0.0000,0.5050,-3.0000,,,0.750,1",
        "1,0.066667,0,pelvis,0.0000,0.5050,3.0000,160.00,158.46,0.750,1",
        "1,0.066667,1,pelvis,0.0000,0.5050,-3.0000,,,0.750,1",
        "3,0.266667,0,pelvis,0.0000,0.5050,3.0000,160.00,158.46,0.750,1",
    ]


def test_csv_has_no_row_for_a_missing_joint(lines):
    assert len(lines[1:]) == 4 * len(JOINTS) - 2


def test_csv_marks_an_inferred_joint(lines):
    assert [line[-1] for line in lines if ",0,left_toe," in line] == ["0", "0"]
