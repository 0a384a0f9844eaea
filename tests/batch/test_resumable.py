"""The observations outlive any error or signal, and the next run reuses them."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from clips import assert_accurate
from small_clips import write_walk

import kinesphere
from kinesphere.batch import checkpoints, outputs, resumable
from kinesphere.cli.main import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FRAME_COUNT = 40
FRAME_RATE = 6  # so that few frames outlast the overlap that a resumed run tracks again
STOP_FRAME = 24


def run_track(*arguments):
    return main(["track", "a.mp4", "--no-hands", *arguments])


def list_checkpoints(checkpoint_directory):
    return [*checkpoint_directory.iterdir(), *Path().rglob("*.checkpoint")]


def raise_error(*_, **__):
    raise kinesphere.KinesphereError("Injected error.")


def interrupt_track(spy, *arguments, signal_number=signal.SIGINT, frame_number=STOP_FRAME):
    """Return the exit code of a run that receives a signal."""
    spy.actions[frame_number] = lambda: os.kill(os.getpid(), signal_number)
    try:
        return run_track(*arguments)
    except SystemExit as exit_request:
        return exit_request.code
    finally:
        spy.frame_numbers.clear()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_track_saves_incomplete_result_on_signal(spy, signal_number):
    write_walk("a.mp4", FRAME_COUNT)
    assert interrupt_track(spy, "-o", "a.npz", signal_number=signal_number, frame_number=6) == 128 + signal_number
    motion = kinesphere.load("a.npz")
    assert not motion.complete
    assert 6 <= len(motion.frames) < FRAME_COUNT
    assert motion.people[0].present.all()


def test_track_resumes_after_signal(spy, checkpoint_directory):
    write_walk("a.mp4", FRAME_COUNT, FRAME_RATE)
    interrupt_track(spy, "-o", "a.csv", signal_number=signal.SIGTERM)
    assert Path("a.incomplete.npz").exists()
    resumed = kinesphere.track_file("a.mp4", "a.csv", kinesphere.TrackOptions(hands=False)).motion
    assert spy.frame_numbers[0] > 5
    assert {path.name for path in Path().iterdir()} == {"a.csv", "a.mp4"}
    assert not list_checkpoints(checkpoint_directory)

    uninterrupted = kinesphere.track("a.mp4", hands=False)
    assert resumed.complete
    np.testing.assert_array_equal(resumed.times, uninterrupted.times)
    (person,) = resumed.people
    assert_accurate(person.xyz, uninterrupted.people[0].xyz, 0.03)


def test_track_keeps_finished_result_on_signal(spy):
    write_walk("a.mp4", FRAME_COUNT)
    run_track("-o", "a.npz", "--end=0.1")
    finished = Path("a.npz").read_bytes()
    interrupt_track(spy, "-o", "a.npz", frame_number=4)
    assert Path("a.npz").read_bytes() == finished
    assert not kinesphere.load("a.incomplete.npz").complete


def test_track_keeps_foreign_file_under_incomplete_name(spy):
    write_walk("a.mp4", 16)
    np.savez("a.incomplete.npz", labels=[1])
    interrupt_track(spy, "-o", "a.csv", frame_number=2)
    assert run_track("-o", "a.csv") == 0
    assert "labels" in np.load("a.incomplete.npz")


@pytest.mark.parametrize("corrected_options", [["--person=0"], ["--height=1.5", "--mirrored"]])
def test_track_reuses_observations_after_invalid_person(spy, checkpoint_directory, corrected_options):
    write_walk("a.mp4")
    assert run_track("-o", "a.npz", "--person=5") == 1
    spy.frame_numbers.clear()
    assert run_track("-o", "other/b.npz", *corrected_options) == 0
    assert spy.frame_numbers == []
    assert len(kinesphere.load("other/b.npz").people[0].xyz) == 4
    assert not list_checkpoints(checkpoint_directory)


@pytest.mark.parametrize(("module", "function_name"), [(outputs, "save"), (resumable, "reconstruct_motion")])
def test_track_reuses_observations_after_late_error(spy, monkeypatch, module, function_name):
    write_walk("a.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(module, function_name, raise_error)
        assert run_track("-o", "a.npz") == 1
    spy.frame_numbers.clear()
    assert run_track("-o", "a.npz") == 0
    assert spy.frame_numbers == []


def test_track_reuses_observations_with_new_cache(spy, monkeypatch, tmp_path):
    write_walk("a.mp4")
    run_track("-o", "a.npz", "--person=5")
    monkeypatch.setenv("KINESPHERE_CHECKPOINTS", str(tmp_path / "new"))
    spy.frame_numbers.clear()
    assert run_track("-o", "a.npz") == 0
    assert spy.frame_numbers == []


def test_track_reuses_observations_up_to_earlier_end_after_tracking_error(spy):
    write_walk("a.mp4", 16)
    spy.actions[12] = raise_error
    assert run_track("-o", "a.npz") == 1
    spy.frame_numbers.clear()
    assert run_track("-o", "a.npz", "--end=0.2") == 0
    assert spy.frame_numbers == []
    assert kinesphere.load("a.npz").people[0].span == slice(0, 6)


@pytest.mark.parametrize("keywords", [{"fov": 50}, {"fps": 10}, {"hands": True}, {"start": 0.05}])
def test_track_ignores_checkpoint_of_other_tracking_options(spy, keywords):
    write_walk("a.mp4")
    with suppress(kinesphere.KinesphereError):
        kinesphere.track("a.mp4", hands=False, person=5)
    spy.frame_numbers.clear()
    kinesphere.track("a.mp4", **{"hands": False} | keywords)
    assert spy.frame_numbers


def test_track_function_reuses_observations_after_error(spy, checkpoint_directory):
    write_walk("a.mp4")
    expected = kinesphere.track("a.mp4", hands=False)
    with pytest.raises(kinesphere.KinesphereError):
        kinesphere.track("a.mp4", hands=False, person=5)
    spy.frame_numbers.clear()
    motion = kinesphere.track("a.mp4", hands=False)
    assert spy.frame_numbers == []
    np.testing.assert_array_equal(motion.people[0].xyz, expected.people[0].xyz)
    assert not list_checkpoints(checkpoint_directory)


def test_track_function_ignores_corrupt_checkpoint(checkpoint_directory):
    write_walk("a.mp4")
    with suppress(kinesphere.KinesphereError):
        kinesphere.track("a.mp4", hands=False, person=5)
    (path,) = checkpoint_directory.iterdir()
    path.write_bytes(path.read_bytes()[:500])
    assert kinesphere.track("a.mp4", hands=False).people


def test_track_function_works_with_unwritable_cache(monkeypatch):
    monkeypatch.setenv("KINESPHERE_CHECKPOINTS", str(write_walk("a.mp4") / "checkpoints"))
    assert kinesphere.track("a.mp4", hands=False).people


def test_periodic_checkpoint_does_not_change_result(monkeypatch):
    write_walk("a.mp4", 16)
    expected = kinesphere.track("a.mp4")
    monkeypatch.setattr(checkpoints, "CHECKPOINT_INTERVAL_SECONDS", 0)
    np.testing.assert_array_equal(kinesphere.track("a.mp4").people[0].xyz, expected.people[0].xyz)


def test_track_function_resumes_after_kill(spy):
    write_walk("a.mp4", FRAME_COUNT, FRAME_RATE)
    script = f"""
import os, kinesphere.batch.checkpoints
kinesphere.batch.checkpoints.CHECKPOINT_INTERVAL_SECONDS = 0
kinesphere.track("a.mp4", hands=False, progress=lambda count: count > {STOP_FRAME} and os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    (person,) = kinesphere.track("a.mp4", hands=False).people
    assert spy.frame_numbers[0] > 0
    assert person.present.sum() == FRAME_COUNT
