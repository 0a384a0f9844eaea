import socket
from contextlib import suppress
from pathlib import Path

import pytest
from clips import EXAMPLES
from small_clips import write_empty_clip, write_walk

import kinesphere
from kinesphere.cli.main import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WALK = str(EXAMPLES / "walk.mp4")


def test_track_writes_npz_and_overlay_by_default():
    assert main(["track", WALK, "--end", "0.2"]) == 0
    assert {path.name for path in Path().iterdir()} == {"walk.npz", "walk.overlay.mp4"}
    assert [len(person.xyz) for person in kinesphere.load("walk.npz").people] == [6]


def test_track_prints_each_guess_once(capsys):
    assert main(["track", str(write_walk("a.mp4")), "-o", "a.npz"]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert {lines.count(guess.reason) for guess in kinesphere.load("a.npz").guesses} == {1}


def test_track_reports_empty_result(capsys):
    assert main(["track", str(write_empty_clip("a.mp4")), "-o", "a.npz"]) == 0
    assert "Nobody was found." in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "has_wearer"), [([], True), (["--worn"], True), (["--no-worn"], False)])
def test_track_obeys_worn_flag(flags, has_wearer):
    assert main(["track", str(EXAMPLES / "worn.mp4"), "--end=0.3", "--no-hands", "-o", "a.npz", *flags]) == 0
    motion = kinesphere.load("a.npz")
    assert any(person.wearer for person in motion.people) == has_wearer
    assert ("worn" in {guess.subject for guess in motion.guesses}) == (not flags)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing.mp4"], "does not exist"),
        ([WALK, "-o", "a.fbx"], "a.fbx"),
        ([WALK, "-o", WALK], "overwrite the input"),
        ([WALK, "--jobs", "0"], "at least 1"),
        ([WALK, "missing.mp4", "--model", "missing"], "model.json"),
    ],
)
def test_track_rejects_invalid_arguments_without_output(arguments, expected_message, capsys):
    assert main(["track", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert not list(Path().iterdir())


@pytest.mark.parametrize("flags", ["--height=tall", "--height=1.8 --height=1=1.2", "--at=1", "--camera-size=big"])
def test_track_rejects_malformed_option(flags):
    with pytest.raises(SystemExit, match="2"):
        main(["track", WALK, *flags.split()])


@pytest.mark.parametrize("url", ["http://user:secret@{}/a", "http://user:[secret@{}/a", "http://{}/a?key=secret"])
@pytest.mark.parametrize(
    "command", ["track URL --no-window", "track URL URL", "convert URL -o a.csv", "URL", "models --unknown URL"]
)
def test_command_never_prints_credentials(command, url, capsys):
    with socket.socket() as closed_socket, suppress(SystemExit):
        closed_socket.bind(("127.0.0.1", 0))
        url = url.format(f"127.0.0.1:{closed_socket.getsockname()[1]}")
        assert main(command.replace("URL", url).split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "secret" not in line
