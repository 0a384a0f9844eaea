import tarfile

import numpy as np
import pytest
from motions import make_motion, make_person, make_rotations
from scipy.spatial.distance import pdist

import kinesphere
from kinesphere.datasets.mocap.signs import read_signs
from kinesphere.datasets.mocap.takes import read_takes
from kinesphere.errors import KinesphereError
from kinesphere.motion.skeleton import (
    BODY_JOINTS,
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_joint_indices,
)

PARTS = ("collar", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
# The names of the pelvis, spine, neck and head; the format of a limb bone; and the stems of PARTS.
RIGS = {
    "mixamo": ("Hips Spine1 Neck Head", "mixamorig:{Side}{stem}", "Shoulder Arm ForeArm Hand UpLeg Leg Foot"),
    "one-spine-bone": ("Hips Spine Neck Head", "{Side}{stem}", "Shoulder Arm ForeArm Hand UpLeg Leg Foot"),
    "xsens": ("Hips Chest4 Neck Head", "{Side}{stem}", "Collar Shoulder Elbow Wrist Hip Knee Ankle"),
    "rigify": (
        "spine spine.003 spine.004 spine.006",
        "DEF-{stem}.{S}",
        "shoulder upper_arm forearm hand thigh shin foot",
    ),
    "suffix": ("Pelvis Chest Neck Head", "{stem}_{S}", "Clavicle UpperArm LowerArm Hand UpperLeg LowerLeg Foot"),
    "biped": ("Bip01 Spine2 Neck Head", "Bip01 {S} {stem}", "Clavicle UpperArm Forearm Hand Thigh Calf Foot"),
}
# From the project's axes to a file's.
Y_UP = np.diag([1, -1, -1])
Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
Z_UP_FACING_Y = np.array([[-1, 0, 0], [0, 0, -1], [0, -1, 0]])
# Local rotations in degrees about one of the project's axes.
POSE = {"left_shoulder": (2, 90), "right_knee": (0, 90), "left_index_1": (2, 90)}


def get_bone_names(rig, has_fingers=False):
    center, template, stems = RIGS[rig]
    names = dict(zip(("pelvis", "spine", "neck", "head"), center.split(), strict=True))
    parts = dict(zip(PARTS, stems.split(), strict=True))
    if has_fingers:
        parts |= {name[5:]: f"Hand{name[5:].title().replace('_', '')}" for name in JOINTS[28:48]}
    for side in ("Left", "Right"):
        for part, stem in parts.items():
            names[f"{side.lower()}_{part}"] = template.format(Side=side, S=side[0], stem=stem)
    return names


def make_bvh(rig="mixamo", axes=Y_UP, frame_rate=60, has_fingers=False, root_pitch=0):
    """Return 2 s in centimeters of a person in `POSE` who travels forward at 1 m/s."""
    names = get_bone_names(rig, has_fingers)
    lines = ["HIERARCHY"]
    angles = []

    def add_joint(joint):
        lines.append(f"{'JOINT' if joint else 'ROOT'} {names[JOINTS[joint]]}\n{{")
        lines.append("OFFSET {} {} {}".format(*100 * REST_OFFSETS[joint] @ axes))
        positions = "3" if joint else "6 Xposition Yposition Zposition"
        lines.append(f"CHANNELS {positions} Xrotation Yrotation Zrotation")
        axis, degrees = POSE.get(JOINTS[joint], (0, 0 if joint else root_pitch))
        angles.extend(degrees * axes[axis])
        for child in range(len(JOINTS)):
            if PARENTS[child] == joint and JOINTS[child] in names:
                add_joint(child)
        lines.append("}")

    add_joint(0)
    lines.append(f"MOTION\nFrames: {2 * frame_rate}\nFrame Time: {1 / frame_rate:.7f}")
    for index in range(2 * frame_rate):
        position = np.array([0, -90, -100 - 100 * index / frame_rate]) @ (Z_UP if root_pitch else axes)
        lines.append(" ".join(map(str, [*position, *angles])))
    return "\n".join(lines) + "\n"


def compute_positions(take):
    return compute_forward_kinematics(take.root, take.rotations, REST_OFFSETS)


def read_positions(directory, text):
    (directory / "Take.BVH").write_bytes(text.encode())
    (take,) = read_takes([directory])
    return compute_positions(take)


def assert_expected_motion(xyz):
    shoulder, wrist, knee, ankle, heel = xyz[
        0, get_joint_indices("left_shoulder", "left_wrist", "right_knee", "right_ankle", "left_heel")
    ]
    assert len(xyz) == 60
    assert np.diff(xyz[2:-2, 0], axis=0) == pytest.approx(np.tile([0, 0, -1 / 30], (55, 1)), abs=0.002)
    assert wrist - shoulder == pytest.approx([0, 0.53, 0], abs=0.01)
    assert ankle - knee == pytest.approx([0, 0, 0.41], abs=0.01)
    assert heel[1] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("rig", RIGS)
def test_read_takes_recognizes_bone_names(tmp_path, rig):
    assert_expected_motion(read_positions(tmp_path, make_bvh(rig)))


@pytest.mark.parametrize("axes", [Z_UP, Z_UP_FACING_Y], ids=["facing-minus-y", "facing-y"])
def test_read_takes_converts_z_up(tmp_path, axes):
    assert_expected_motion(read_positions(tmp_path, make_bvh(axes=axes)))


def test_read_takes_converts_z_up_world_with_y_up_rest_pose(tmp_path):
    assert_expected_motion(read_positions(tmp_path, make_bvh(root_pitch=90)))


@pytest.mark.parametrize("frame_rate", [25, 100])
def test_read_takes_interpolates_other_frame_rates(tmp_path, frame_rate):
    assert_expected_motion(read_positions(tmp_path, make_bvh(frame_rate=frame_rate)))


def test_read_takes_accepts_bom_and_crlf(tmp_path):
    assert_expected_motion(read_positions(tmp_path, "\ufeff" + make_bvh().replace("\n", "\r\n")))


def test_read_takes_reads_archive_in_directory(tmp_path):
    (path := tmp_path / "take.bvh").write_text(make_bvh())
    with tarfile.open(tmp_path / "takes.tar.xz", "w:xz") as archive:
        archive.add(path, path.name)
    path.unlink()
    (take,) = read_takes([tmp_path])
    assert_expected_motion(compute_positions(take))


def test_read_takes_selects_hdm05_skeleton_with_latin_1_comment(tmp_path):
    names = get_bone_names("suffix") | {"pelvis": "root"}
    bones = []
    hierarchy = []
    for joint in [name for name in JOINTS[1:] if name in names]:
        # An Acclaim bone starts at its parent's end, so a fixed bone leads to each joint.
        index = JOINTS.index(joint)
        direction = " ".join(map(str, REST_OFFSETS[index] @ Y_UP))
        bones.append(f"begin\nname to_{joint}\ndirection {direction}\nlength 1\nend")
        bones.append(f"begin\nname {names[joint]}\ndirection 0 0 0\nlength 0\nend")
        hierarchy.append(f"{names[JOINTS[PARENTS[index]]]} to_{joint}\nto_{joint} {names[joint]}")
    asf = [
        "# Universität Bonn",
        ":root\norder TX TY TZ RX RY RZ\naxis XYZ",
        ":bonedata",
        *bones,
        ":hierarchy",
        *hierarchy,
    ]
    (tmp_path / "HDM_bd.asf").write_text("\n".join(asf), "latin-1")
    (tmp_path / "HDM_bk.asf").write_text("another actor")
    frames = "".join(f"{number}\nroot 0 0.9 0 0 0 0\n" for number in range(120))
    (tmp_path / "HDM_bd_01-01_01_120.amc").write_text("# Müller\n" + frames, "latin-1")
    (take,) = read_takes([tmp_path], amc_rate=120)
    xyz = compute_positions(take)
    assert xyz[:, JOINTS.index("left_wrist")] - xyz[:, 0] == pytest.approx(
        np.tile([0.705, -0.485, 0], (30, 1)), abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("a.bvh", make_bvh()[:-200], "Cannot read a.bvh.*120 frames"),
        ("a.bvh", make_bvh().replace("LeftFoot", "Paw"), "left_ankle"),
        ("a.bvh", make_bvh().replace("0.0166667", "1000"), "at least 5 frames/s"),
        ("a.amc", "1\nroot 0 0 0 0 0 0", "ASF"),
        ("a.txt", "", "no BVH or AMC"),
    ],
    ids=["truncated", "unknown-bone", "low-frame-rate", "no-skeleton", "no-motion"],
)
def test_read_takes_names_cause_when_no_file_is_valid(tmp_path, name, text, expected_message):
    (tmp_path / name).write_text(text)
    with pytest.raises(KinesphereError, match=expected_message):
        read_takes([tmp_path])


@pytest.mark.parametrize("name", ["bad.bvh", "bad.tar.gz"])
def test_read_takes_skips_invalid_file_with_warning(tmp_path, caplog, name):
    (tmp_path / name).write_text("invalid")
    (tmp_path / "good.bvh").write_text(make_bvh())
    assert [take.name for take in read_takes([tmp_path])] == ["good.bvh"]
    assert name in caplog.text


def test_read_takes_stores_no_fingers_for_body_capture(tmp_path):
    assert read_positions(tmp_path, make_bvh()).shape[1] == len(BODY_JOINTS)


def test_read_signs_returns_bvh_takes_with_fingers(tmp_path):
    (tmp_path / "body.bvh").write_text(make_bvh())
    (tmp_path / "sign.bvh").write_text(make_bvh(has_fingers=True))
    (sign,) = read_signs([tmp_path])
    knuckle, tip = compute_positions(sign)[0, get_joint_indices("left_index_1", "left_index_4")]
    assert tip - knuckle == pytest.approx([-0.086, 0, 0], abs=1e-3)


def test_read_signs_reproduces_npz_positions_without_padding(tmp_path):
    expected = read_positions(tmp_path, make_bvh(has_fingers=True))[:10]
    (tmp_path / "Take.BVH").unlink()
    t_pose = compute_forward_kinematics(expected[:1, 0], np.tile(np.eye(3), (1, len(JOINTS), 1, 1)), REST_OFFSETS)
    padded = np.concatenate([t_pose, expected, expected[[-1] * 20]])
    names = get_bone_names("mixamo", has_fingers=True)
    np.savez(tmp_path / "signs.npz", joints=list(names.values()), HELLO=padded[:, get_joint_indices(*names)] @ Z_UP)
    (sign,) = read_signs([tmp_path])
    xyz = compute_positions(sign)
    assert (xyz - xyz[:, :1])[:, 28:] == pytest.approx((expected - expected[:, :1])[:, 28:], abs=0.003)


def test_read_signs_names_missing_joint(tmp_path):
    np.savez(tmp_path / "signs.npz", joints=["Hips"], HELLO=np.zeros((30, 1, 3)))
    with pytest.raises(KinesphereError, match=r"signs\.npz.*left_shoulder"):
        read_signs([tmp_path])


def test_read_takes_reproduces_exported_bvh(tmp_path):
    person = make_person(make_rotations(40, left_shoulder=(0, 0, 60), right_knee=(50, 0, 0), left_index_1=(0, 0, 70)))
    kinesphere.save(make_motion(person), tmp_path / "export.bvh")
    (take,) = read_takes([tmp_path])
    joints = get_joint_indices("left_wrist", "left_index_4", "right_ankle", "left_knee")
    expected = pdist(person.xyz[0, joints])
    assert pdist(compute_positions(take)[0, joints]) == pytest.approx(expected, abs=0.002)
