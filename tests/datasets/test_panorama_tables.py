import numpy as np
import pytest
from labelled import load_example, write_video
from PIL import Image

from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.datasets.joint_table import read_joint_table
from kinesphere.errors import KinesphereError
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, normalize_pose
from kinesphere.motion.joint_sets import JOINT_SETS

IMAGES = load_example("worn")[0][:6]
JOINTS = normalize_pose(load_example("worn")[1].select(NECK_CAMERA_JOINTS).xyz[:6].astype(float))


def format_table(joints=JOINTS):
    header = ",".join(f"{joint}_{axis}" for joint in JOINT_SETS["miura12"] for axis in "xyz")
    return "".join(
        f"{line}\n" for line in [header, *(",".join(f"{value:.5f}" for value in row.ravel()) for row in joints)]
    )


def write_take(directory, person, joints=JOINTS):
    write_video(directory / person / "office.mp4", IMAGES)
    (directory / person / "office.csv").write_text(format_table(joints))


def test_import_reads_videos_and_image_directories(tmp_path):
    write_take(tmp_path / "in", "A", JOINTS * (1, -1, 1))
    (tmp_path / "in/B/hall").mkdir(parents=True)
    for index, image in enumerate(IMAGES):
        Image.fromarray(image).save(tmp_path / f"in/B/hall/{index + 7}.jpg")
    (tmp_path / "in/B/hall.csv").write_text(format_table(JOINTS * (1, -1, 1)))
    assert (
        main(["dataset", "import", "panoramas", f"{tmp_path}/in", f"{tmp_path}/out", "--axes=x,-y,z", "--test=B"]) == 0
    )
    clips = read_clips(tmp_path / "out")
    assert [(clip.person, clip.split, clip.frames) for clip in clips] == [("A", "train", 6), ("B", "test", 6)]
    for clip in clips:
        assert normalize_pose(clip.truth().xyz) == pytest.approx(JOINTS, abs=1e-4)
        assert Image.open(clip.folder / "check.jpg").width > 1500


@pytest.mark.parametrize(
    ("joints", "expected_message"),
    [
        (JOINTS[:4], "4 labels for 6"),
        (JOINTS * (-1, 1, 1), "left-handed"),
        (JOINTS * 350, "not normalized"),
        (None, "no images"),
    ],
)
def test_import_error_names_take(tmp_path, capsys, joints, expected_message):
    write_take(tmp_path / "in", "A", JOINTS if joints is None else joints)
    if joints is None:
        (tmp_path / "in/A/office.mp4").unlink()
    assert main(["dataset", "import", "panoramas", f"{tmp_path}/in", f"{tmp_path}/out"]) == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert "office.csv" in line
    assert expected_message in line
    assert not list((tmp_path / "out").glob("clips/*"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Recorded on Monday\n\n" + text.replace(",", "\t").upper() + "\n\n",
    ],
    ids=["windows", "european", "titled"],
)
def test_read_joint_table_accepts_spreadsheet_variants(tmp_path, save):
    (tmp_path / "a.csv").write_bytes(save(format_table()).encode())
    assert read_joint_table(tmp_path / "a.csv").xyz == pytest.approx(JOINTS, abs=1e-5)


def test_read_joint_table_handles_truncation(tmp_path):
    text = format_table()
    for length in np.random.default_rng(0).integers(0, len(text), 60):
        (tmp_path / "a.csv").write_text(text[:length])
        try:
            joints = read_joint_table(tmp_path / "a.csv").xyz
        except KinesphereError as error:
            assert "a.csv" in str(error)
        else:
            assert joints.ravel()[:-1] == pytest.approx(JOINTS.ravel()[: joints.size - 1], abs=1e-5)
