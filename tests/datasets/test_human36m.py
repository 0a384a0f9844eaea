"""Human3.6M's importer, on small files in the dataset's own formats."""

import h5py
import numpy as np
import pytest
from cdflib.cdfwrite import CDF
from labelled import LENSES, load_example, write_video

from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.models.roles import CROP_JOINTS

CAMERA = "55011271"
LENS = LENSES["walk"]
FRAME_COUNT = 10
JOINT_INDICES = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
XYZ = load_example("walk")[1].select(CROP_JOINTS).xyz[40 : 40 + FRAME_COUNT].astype(float)


def write_cdf(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = np.zeros((1, len(points), 32, points.shape[-1]))
    stored[0][:, JOINT_INDICES] = points
    stored = stored.reshape(1, len(points), -1)
    shape = {"Variable": "Pose", "Data_Type": 45, "Num_Elements": 1, "Rec_Vary": True, "Dim_Sizes": stored.shape[1:]}
    with CDF(path, delete=True) as file:
        file.write_var(shape, var_data=stored)


def write_masks(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    mask = np.zeros(LENS.size, np.uint8)  # MATLAB's arrays come transposed
    mask[200:280, 30:250] = 1
    with h5py.File(path, "w", userblock_size=512) as file:
        masks = [[file.create_dataset(f"#refs#/{k}", data=mask, compression="gzip").ref] for k in range(frames)]
        file.create_dataset("Masks", data=masks, dtype=h5py.ref_dtype)


def write_take(subject, name, features="MyPoseFeatures/", xyz=XYZ, video_frame_count=FRAME_COUNT + 2):
    write_video(subject / "Videos" / f"{name}.{CAMERA}.mp4", load_example("walk")[0][40 : 40 + video_frame_count], 50)
    write_cdf(subject / f"{features}D3_Positions_mono" / f"{name}.{CAMERA}.cdf", xyz * 1e3)
    write_cdf(subject / f"{features}D2_Positions" / f"{name}.{CAMERA}.cdf", LENS.rays_to_pixels(xyz))


def run_import(directory, *options):
    assert main(["dataset", "import", "human36m", str(directory), str(directory / "out"), *options]) == 0
    return {clip.name: clip for clip in read_clips(directory / "out")}


@pytest.mark.parametrize(("parent", "features"), [("", "MyPoseFeatures/"), ("extracted", "Poses_")])
def test_import_reads_both_layouts(tmp_path, capsys, parent, features):
    for subject, name in (("S1", "WalkingDog 1"), ("S1", "_ALL"), ("S9", "Posing"), ("S9", "SittingDown 1")):
        write_take(tmp_path / parent / subject, name, features)
    clips = run_import(tmp_path)
    assert [(clip.person, clip.action, clip.split) for clip in clips.values()] == [
        ("S1", "WalkDog", "train"),
        ("S9", "Posing", "test"),
    ]
    assert "Skipping S9/SittingDown 1" in capsys.readouterr().err
    clip = clips[f"S9-Posing-{CAMERA}"]
    assert clip.frames == FRAME_COUNT
    assert clip.truth().xyz == pytest.approx(XYZ, abs=1e-5)
    assert clip.lens.focal == pytest.approx(LENS.focal)
    assert clip.lens.center == pytest.approx(LENS.center)


def test_import_follows_paper_protocol(tmp_path, capsys):
    write_take(tmp_path / "S9", "Posing", video_frame_count=30)
    write_take(tmp_path / "S5", "Posing")
    write_masks(tmp_path / f"S9/MySegmentsMat/ground_truth_bb/Posing.{CAMERA}.mat", FRAME_COUNT)
    validation, train = run_import(tmp_path, "--protocol", "paper").values()
    assert (validation.split, train.split, train.frames) == ("validation", "train", FRAME_COUNT)
    assert "10 labels for 30 video frames" in capsys.readouterr().err
    assert np.load(train.folder / "boxes.npy").tolist() == [[200, 30, 280, 250]] * FRAME_COUNT


def test_evaluate_names_import_protocol(tmp_path, capsys):
    write_take(tmp_path / "S5", "Posing")
    run_import(tmp_path, "--protocol", "paper")
    assert main(["evaluate", "time", str(tmp_path / "out")]) == 0
    assert "validation split of Human3.6M's `paper` protocol (S5)" in capsys.readouterr().out


def test_import_transforms_world_poses_with_metadata(tmp_path):
    write_video(tmp_path / f"S5/Videos/Eating.{CAMERA}.mp4", load_example("walk")[0][40:50], 50)
    x, y, z = np.moveaxis(XYZ * 1e3, -1, 0)  # a camera 1.5 m up that looks along the world's y, with z up
    write_cdf(tmp_path / "S5/MyPoseFeatures/D3_Positions/Eating.cdf", np.stack([x, z, 1500 - y], -1))
    poses = np.zeros((4, 11, 6))
    poses[1, 4] = (np.pi / 2, 0, 0, 0, 0, 1500)
    intrinsics = np.zeros((4, 9))
    intrinsics[1] = (*LENS.focal, *LENS.center, 0.1, 0.2, 0.3, 0.01, 0.02)
    numbers = " ".join(map(str, np.concatenate([poses.ravel(), intrinsics.ravel()])))
    (tmp_path / "metadata.xml").write_text(f"<root><w0>[{numbers}]</w0></root>")
    (clip,) = run_import(tmp_path).values()
    assert clip.truth().xyz == pytest.approx(XYZ, abs=1e-5)
    assert clip.lens.distortion == (0.1, 0.2, 0.01, 0.02, 0.3)


@pytest.mark.parametrize("expected_message", ["lacks", "left-handed", "4 boxes for 10 frames"])
def test_import_error_names_take(tmp_path, capsys, expected_message):
    write_take(tmp_path / "S1", "Eating 2", xyz=XYZ * (-1 if expected_message == "left-handed" else 1, 1, 1))
    write_masks(tmp_path / f"S1/MySegmentsMat/ground_truth_bb/Eating 2.{CAMERA}.mat", 4)
    if expected_message == "lacks":
        (tmp_path / f"S1/Videos/Eating 2.{CAMERA}.mp4").unlink()
    assert main(["dataset", "import", "human36m", str(tmp_path), str(tmp_path / "out")]) == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert "S1/Eating 2" in line
    assert expected_message in line
