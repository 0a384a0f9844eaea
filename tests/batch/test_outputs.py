"""A derived output name never replaces a file that kinesphere did not write."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_clips import load_small_images, write_walk

import kinesphere
from kinesphere.cli.main import main
from kinesphere.formats.files import EXPORTERS

RELEASED_RESULT = Path(__file__).parents[1] / "stored" / "result-1.npz"


@pytest.fixture(autouse=True)
def clip(in_tmp_path):
    write_walk("walk.mp4")


def run_track(*arguments):
    return main(["track", "walk.mp4", "--no-hands", *arguments])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("walk.npz", []),
        ("walk.overlay.mp4", []),
        ("walk.person1.bvh", ["-o", "walk.bvh"]),
        *((f"walk-out{extension}", ["-o", "{stem}-out" + extension]) for extension in EXPORTERS),
    ],
)
def test_track_rejects_foreign_file_before_tracking(spy, capsys, name, arguments):
    Path(name).write_text("marker data")
    assert run_track(*arguments) == 1
    assert Path(name).read_text() == "marker data"
    assert spy.frame_numbers == []
    assert "overwrite" in capsys.readouterr().err


def test_track_keeps_foreign_npz():
    np.savez("walk.npz", labels=[1, 2, 3])
    assert run_track() == 1
    assert "labels" in np.load("walk.npz")


def test_track_keeps_foreign_file_created_during_tracking(spy):
    spy.actions[1] = lambda: Path("walk.c3d").write_text("marker data")
    assert run_track("-o", "{stem}.c3d") == 1
    assert Path("walk.c3d").read_text() == "marker data"


def test_track_replaces_foreign_file_with_overwrite():
    np.savez("walk.npz", labels=[1, 2, 3])
    assert run_track("-o", "{stem}.npz", "--overwrite") == 0
    assert kinesphere.load("walk.npz").people


def test_track_replaces_literal_path_keeping_mode():
    Path("a.npz").touch(0o600)
    assert run_track("-o", "a.npz") == 0
    assert kinesphere.load("a.npz").people
    assert stat.S_IMODE(Path("a.npz").stat().st_mode) == 0o600


def test_track_replaces_own_output_in_every_format():
    arguments = [f"-oout/{{stem}}{extension}" for extension in EXPORTERS]
    assert run_track(*arguments) == 0
    assert run_track(*arguments) == 0
    suffixes = [*EXPORTERS, *EXPORTERS[".eaf"].sidecars, ".pfsx"]
    assert {path.name for path in Path("out").iterdir()} == {f"walk{suffix}" for suffix in suffixes}


def test_track_replaces_result_of_released_version():
    shutil.copy(RELEASED_RESULT, "walk.npz")
    assert run_track("-o", "{stem}.npz") == 0
    assert len(kinesphere.load("walk.npz").frames) == 4


def test_track_writes_motion_for_input_named_static():
    Path("walk.mp4").rename("s01.static.mp4")
    assert main(["track", "s01.static.mp4", "--no-hands", "-o", "{stem}.trc", "-o", "literal.trc"]) == 0
    assert Path("s01.static.trc").read_text().splitlines()[2:] == Path("literal.trc").read_text().splitlines()[2:]


@pytest.mark.parametrize("arguments", [[], ["-o", "result.png"]])
def test_track_does_not_read_overlay_as_frame(monkeypatch, arguments):
    Path("frames").mkdir()
    for index, image in enumerate(load_small_images()[:3]):
        Image.fromarray(image).save(f"frames/{index}.jpg")
    monkeypatch.chdir("frames")
    assert main(["track", "1.jpg", "--no-hands", *arguments]) == 0
    assert len(kinesphere.track(".", fps=30, hands=False).frames) == 3
