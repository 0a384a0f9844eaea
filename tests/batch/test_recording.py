"""A live recording is saved however it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_clips import load_small_images, write_walk

import kinesphere
from kinesphere.batch import outputs, recording
from kinesphere.cli.main import main
from kinesphere.pipeline.live import Live
from kinesphere.video.streams import open_stream

pytestmark = pytest.mark.usefixtures("in_tmp_path")

OPTIONS = kinesphere.TrackOptions(hands=False)
FRAME_COUNT = 16
STOP_FRAME = 7


def record(templates="a.npz", options=OPTIONS, action=None):
    def on_frame(frame):
        if action and frame.index == STOP_FRAME:
            action()

    return kinesphere.record(load_small_images()[:FRAME_COUNT], templates, options, on_frame=on_frame)


def raise_error(*_, **__):
    raise RuntimeError("Injected error.")


def assert_recorded(path):
    (person,) = kinesphere.load(path).people
    assert person.present.sum() > STOP_FRAME


def test_record_returns_on_ctrl_c():
    saved = record(action=lambda: os.kill(os.getpid(), signal.SIGINT))
    assert len(saved.motion.frames) < FRAME_COUNT
    assert_recorded("a.npz")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_record_saves_before_exit_on_signal(signal_number):
    with pytest.raises(SystemExit):
        record(action=lambda: [signal.raise_signal(signal_number) for _ in range(2)])
    assert_recorded("a.npz")


def test_record_saves_before_raising():
    with pytest.raises(RuntimeError, match="Injected"):
        record(action=raise_error)
    assert_recorded("a.npz")
    assert not kinesphere.load("a.npz").complete


@pytest.mark.parametrize("keywords", [{"person": 1}, {"height": {3: 1.5}}, {"merge": [[0, 4]]}])
def test_record_saves_everyone_if_requested_id_is_absent(keywords):
    record(options=kinesphere.TrackOptions(hands=False, **keywords))
    assert_recorded("a.npz")


def test_record_saves_other_outputs_if_first_fails():
    with pytest.raises(kinesphere.KinesphereError):
        record(["a.npz", "a.csv"], action=Path("a.npz").mkdir)
    assert Path("a.csv").exists()
    assert_recorded(*Path().glob("live-*.npz"))


def test_record_keeps_recording_started_in_same_second(monkeypatch):
    monkeypatch.setattr(recording, "create_recording_name", lambda: "live-now")
    record(())
    record(())
    assert {path.name for path in Path().iterdir()} == {"live-now.npz", "live-now-2.npz"}


@pytest.mark.parametrize(("owner", "function_name"), [(Live, "finish"), (outputs, "save")])
def test_record_leaves_recoverable_checkpoint_if_no_result_is_saved(monkeypatch, owner, function_name):
    expected = record("expected.npz").motion
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(owner, function_name, raise_error)
        record()
    assert main(["convert", *map(str, Path().glob("*.checkpoint")), "-o", "a.npz"]) == 0
    np.testing.assert_array_equal(kinesphere.load("a.npz").people[0].xyz, expected.people[0].xyz)


def test_record_rejects_overlay():
    with pytest.raises(kinesphere.KinesphereError, match="overlay"):
        record("a.mp4")


@pytest.mark.parametrize("action", [raise_error, lambda: signal.raise_signal(signal.SIGTERM)], ids=["error", "sigterm"])
def test_live_context_leaves_recoverable_checkpoint(checkpoint_directory, action):
    with pytest.raises((RuntimeError, SystemExit)), kinesphere.live(load_small_images(), hands=False) as live:
        for frame in live:
            if frame.index == STOP_FRAME:
                action()
    kinesphere.convert(*checkpoint_directory.iterdir(), "a.npz")
    assert_recorded("a.npz")


def test_live_leaves_recoverable_checkpoint_after_uncaught_exception(checkpoint_directory):
    write_walk("a.mp4", FRAME_COUNT)
    script = f"""
import kinesphere
live = kinesphere.live("a.mp4", hands=False)
for frame in live:
    assert frame.index <= {STOP_FRAME}
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 1
    kinesphere.convert(*checkpoint_directory.iterdir(), "a.npz")
    assert_recorded("a.npz")


@pytest.mark.parametrize(("signal_number", "expected_exit_code"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_track_command_saves_camera_on_signal(monkeypatch, signal_number, expected_exit_code):
    def generate_images():
        for index, image in enumerate(load_small_images()):
            if index == FRAME_COUNT:
                os.kill(os.getpid(), signal_number)
            yield image

    monkeypatch.setattr("kinesphere.api.open_stream", lambda *_: open_stream(generate_images()))
    with pytest.raises(SystemExit) as exit_request:
        sys.exit(main(["track", "camera:0", "--no-window", "--no-hands"]))
    assert exit_request.value.code == expected_exit_code
    assert_recorded(*Path().glob("live-*.npz"))


def test_live_finish_removes_checkpoint(checkpoint_directory):
    with kinesphere.live(load_small_images()[:4], hands=False) as live:
        list(live)
        live.finish()
    assert not list(checkpoint_directory.iterdir())
