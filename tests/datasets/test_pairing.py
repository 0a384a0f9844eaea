"""The egocentric example, paired with its own joints as a second camera would have recorded them."""

import json
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from labelled import load_example, write_video

import kinesphere
from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.datasets.pairing.pairing import pair_recordings
from kinesphere.datasets.pairing.skeleton_files import read_skeleton
from kinesphere.errors import KinesphereError
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.models.spec import read_model
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS

DELAY_FRAMES = 12  # The egocentric video starts after the second camera.
GROUND_TRUTH = load_example("worn")[1]
ROOM_XYZ = GROUND_TRUTH.xyz @ rotvec_to_matrix(np.array([0.2, 1.1, 0])) + (0.3, 0, 2)
SKELETON_XYZ = ROOM_XYZ[:, [GROUND_TRUTH.joints.index(name) for name in NECK_CAMERA_JOINTS]]
ARM_JOINTS = [(side, part) for side in ("LEFT", "RIGHT") for part in ("SHOULDER", "ELBOW", "WRIST", "HAND")]


def write_nuitrack_csv(directory, xyz=SKELETON_XYZ, frame_ticks=33_333):
    names = ["HEAD", "NECK", "TORSO", "WAIST", *map("_".join, ARM_JOINTS)]
    lines = ["timestamp,serial,id," + ",".join(f"JOINT_{name}.{axis}" for name in names for axis in "xyz")]
    for index, joints in enumerate(xyz * (1, -1, 1)):
        cells = ",".join(f"{value:.4f}" for value in joints.ravel())
        lines += [f"{1_600_000_000_000_000 + index * frame_ticks},0042,1,{cells}"] * 2
    (directory / "skeleton.csv").write_text("\n".join(lines))
    return directory / "skeleton.csv"


def write_kinect_json(directory):
    names = ["HEAD", "NECK", "SPINE_CHEST", "PELVIS", *(f"{part}_{side}" for side, part in ARM_JOINTS)]
    frames = [
        {"timestamp_usec": 9000 + index * 33_333, "bodies": [{"body_id": 3, "joint_positions": xyz[::-1].tolist()}]}
        for index, xyz in enumerate(SKELETON_XYZ * 1e3)
    ]
    (directory / "skeleton.json").write_text(json.dumps({"joint_names": names[::-1], "frames": frames}))
    return directory / "skeleton.json"


def write_result_npz(directory):
    motion = kinesphere.load(Path(__file__).parents[1] / "stored" / "result-1.npz")
    frames = np.arange(len(ROOM_XYZ))
    person = motion.people[0].map_frame_arrays(lambda array: array[0 * frames])
    person = replace(person, xyz=ROOM_XYZ.astype(np.float32), seen=np.ones(ROOM_XYZ.shape[:2], bool))
    kinesphere.save(replace(motion, people=(person,), frames=frames, times=frames / 30), directory / "skeleton.npz")
    return directory / "skeleton.npz"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "worn.mp4"
    write_video(path, load_example("worn")[0][DELAY_FRAMES:])
    return path


@pytest.fixture(scope="module")
def depth_camera_dataset(video, tmp_path_factory):
    """A dataset directory and its pairing result. The sensor loses a wrist in the last 10 frames."""
    directory = tmp_path_factory.mktemp("paired")
    xyz = SKELETON_XYZ.copy()
    xyz[80:, 6] = 0
    result = pair_take(video, write_nuitrack_csv(directory, xyz, frame_ticks=333_333))
    return directory / "dataset", result


def pair_take(video, skeleton_path, **options):
    dataset = skeleton_path.parent / "dataset"
    return pair_recordings(video, skeleton_path, dataset, person="ann", lens="equirectangular", **options)


def compute_shape_change(clip, first_frame):
    """Return the mean change of the distances between joints, which is 0 if the skeleton was only moved rigidly."""
    poses = (clip.truth().xyz, SKELETON_XYZ[first_frame : first_frame + clip.frames])
    actual, expected = (np.linalg.norm(xyz[:, None] - xyz[:, :, None], axis=-1) for xyz in poses)
    return abs(actual - expected).mean()


@pytest.mark.parametrize("write_skeleton", [write_nuitrack_csv, write_kinect_json, write_result_npz])
def test_read_skeleton_reads_each_format(tmp_path, write_skeleton):
    skeleton = read_skeleton(write_skeleton(tmp_path))
    assert skeleton.xyz == pytest.approx(SKELETON_XYZ, abs=1e-4)
    assert skeleton.time == pytest.approx(np.arange(90) / 30, abs=1e-3)


@pytest.mark.parametrize(("frame_ticks", "frame_rate"), [(333_333, 30), (166_667, 60), (66_667, 15), (666_667, 15)])
def test_read_skeleton_detects_timestamp_unit(tmp_path, frame_ticks, frame_rate):
    skeleton = read_skeleton(write_nuitrack_csv(tmp_path, frame_ticks=frame_ticks))
    assert skeleton.time == pytest.approx(np.arange(90) / frame_rate, abs=1e-3)


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected_message"),
    [(r"(?m)^\d+", "1.6E+15", "spreadsheet"), (r"0000,0042", "0000,0043", "mixes the sensors")],
)
def test_read_skeleton_rejects_ambiguous_table(tmp_path, pattern, replacement, expected_message):
    path = write_nuitrack_csv(tmp_path)
    path.write_text(re.sub(pattern, replacement, path.read_text()))
    with pytest.raises(KinesphereError, match=expected_message):
        read_skeleton(path)


def test_read_skeleton_rejects_missing_file(tmp_path):
    with pytest.raises(KinesphereError, match=r"absent\.csv does not exist"):
        read_skeleton(tmp_path / "absent.csv")


def test_read_skeleton_allocates_little_beyond_its_numbers(tmp_path):
    xyz = np.tile(SKELETON_XYZ, (10, 1, 1))
    path = write_nuitrack_csv(tmp_path, xyz)
    read_skeleton(path)  # NumPy imports modules on first use.
    tracemalloc.start()
    read_skeleton(path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    table_bytes = 2 * xyz.nbytes  # Each row is repeated.
    assert peak_bytes < 2.5 * table_bytes


def test_pair_estimates_offset(depth_camera_dataset):
    _, result = depth_camera_dataset
    assert result.offset == pytest.approx(DELAY_FRAMES / 30, abs=1 / 30)


def test_pair_drops_incomplete_frames(depth_camera_dataset):
    train, validation = read_clips(depth_camera_dataset[0])
    assert train.frames + validation.frames in (66, 67, 68)
    assert validation.frames == 11


def test_pair_moves_labels_into_camera_frame(depth_camera_dataset):
    (clip,) = read_clips(depth_camera_dataset[0], "train")
    expected = GROUND_TRUTH.select(NECK_CAMERA_JOINTS).xyz[DELAY_FRAMES : DELAY_FRAMES + clip.frames]
    assert np.linalg.norm(clip.truth().xyz - expected, axis=-1)[:, 4:].mean() < 0.045


def test_pair_rejects_test_take_of_training_person(depth_camera_dataset, video, tmp_path):
    (tmp_path / "second.mp4").write_bytes(video.read_bytes())
    with pytest.raises(KinesphereError, match="test person"):
        pair_take(tmp_path / "second.mp4", depth_camera_dataset[0].with_name("skeleton.csv"), test=True)


def test_fine_tune_trains_on_paired_dataset(depth_camera_dataset, tmp_path):
    assert main(["train", "fine-tune", str(depth_camera_dataset[0]), f"-o{tmp_path}", "--steps=2", "--batch=2"]) == 0
    assert read_model(tmp_path).info.role == "wearer"


@pytest.mark.parametrize(
    ("write_skeleton", "test", "expected_merged"),
    [
        (write_nuitrack_csv, False, {"train": False, "validation": False}),
        (write_kinect_json, False, {"train": False, "validation": False}),
        (write_result_npz, False, {"train": True, "validation": False}),
        (write_result_npz, True, {"test": False}),
    ],
)
def test_pair_merges_only_training_labels_from_ordinary_video(video, tmp_path, write_skeleton, test, expected_merged):
    pair_take(video, write_skeleton(tmp_path), test=test, offset=DELAY_FRAMES / 30, end=0.8)
    clips = read_clips(tmp_path / "dataset")
    assert {clip.split: clip.has_merged_labels for clip in clips} == expected_merged
    first_frame = DELAY_FRAMES
    for clip in clips:
        assert (compute_shape_change(clip, first_frame) > 2e-4) == clip.has_merged_labels
        first_frame += clip.frames


def test_pair_never_loads_given_model_for_test_take(video, tmp_path):
    result = pair_take(video, write_nuitrack_csv(tmp_path), test=True, model=[tmp_path / "absent"], offset=0.4, end=0.8)
    assert result.labeled_frame_count == 24


def test_pair_rejects_time_jump(video, tmp_path):
    path = write_nuitrack_csv(tmp_path)
    path.write_text(path.read_text().replace("16000000029", "16001000029"))
    with pytest.raises(KinesphereError, match="jump by 100000 s"):
        pair_take(video, path)


def test_pair_rejects_left_handed_skeleton(video, tmp_path):
    with pytest.raises(KinesphereError, match="is left-handed: set flip"):
        pair_take(video, write_nuitrack_csv(tmp_path, SKELETON_XYZ * (-1, 1, 1)))


def test_pair_command_flips_left_handed_skeleton(video, tmp_path, capsys):
    paths = [video, write_nuitrack_csv(tmp_path, SKELETON_XYZ * (-1, 1, 1)), tmp_path / "dataset"]
    assert main(["dataset", "pair", *map(str, paths), "--person=ann", "--lens=equirectangular", "--flip"]) == 0
    printed_offset = float(re.search(r"Offset: (\S+) s", capsys.readouterr().err)[1])
    assert printed_offset == pytest.approx(DELAY_FRAMES / 30, abs=1 / 30)
