import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clips import EXAMPLES, load_images, write_video
from PIL import Image
from small_clips import load_small_images, write_calibration, write_empty_clip, write_walk

import kinesphere
from kinesphere.batch.dask_executor import run_on_cluster
from kinesphere.batch.outputs import ExportOptions
from kinesphere.batch.planning import plan_tasks
from kinesphere.batch.process_executor import run_in_processes
from kinesphere.batch.task import TaskResult, TrackingTask, run_batch_task
from kinesphere.cli.main import main
from kinesphere.concurrency import get_cpu_count

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TIMEOUT_SECONDS = 120
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_status(path="a.mp4", templates=("a.bvh",), in_place=False, **keywords):
    """Run one batch task in this process."""
    options = kinesphere.TrackOptions(hands=False, **keywords)
    (task,) = plan_tasks([Path(path)], templates, options, ExportOptions(in_place))
    return run_batch_task(task).status


def test_track_command_continues_after_failed_input(capsys):
    write_walk("in/ann/sign.mp4", 4)
    write_walk("in/bo/sign.mp4", 6)
    write_empty_clip("in/bo/wall.mp4")
    Path("in/bo/bad.mp4").write_text("no video")
    assert main(["track", "in/*", "-o", "out/{stem}.npz", "--no-hands", "--jobs", "2"]) == 1
    *_, summary, failure, empty = capsys.readouterr().err.splitlines()
    assert summary == "2 done, 1 empty, 0 skipped, 1 failed:"
    assert "bad.mp4" in failure
    assert "wall.mp4: Nobody was found." in empty
    assert [len(kinesphere.load(f"out/{name}_sign.npz").frames) for name in ("ann", "bo")] == [4, 6]


def test_track_batch_skips_finished_inputs():
    write_walk("in/a.mp4")
    assert get_status("in/a.mp4", ["{stem}.npz"]) == "done"
    write_walk("in/b.mp4", 6)
    results = kinesphere.track_batch("in", "{stem}.npz", kinesphere.TrackOptions(hands=False), jobs=1)
    assert [(result.status, result.files) for result in results] == [("skipped", []), ("done", [Path("b.npz")])]


def test_track_batch_logs_guesses(caplog):
    write_video(Path("worn.mp4"), load_images("worn", 12))
    with caplog.at_level(logging.INFO, "kinesphere"):
        (result,) = kinesphere.track_batch("worn.mp4", "{stem}.npz", kinesphere.TrackOptions(hands=False))
    assert {guess.subject: guess.value for guess in result.guesses}["worn"] is True
    assert result.guesses == kinesphere.load("worn.npz").guesses
    assert all(guess.reason in caplog.text for guess in result.guesses)


@pytest.mark.parametrize("keywords", [{"fov": 50}, {"in_place": True}, {"height": 1.5}, {"end": 0.1}])
def test_batch_task_reruns_after_option_change(keywords):
    write_walk("a.mp4")
    assert [get_status(), get_status(**keywords), get_status(**keywords)] == ["done", "done", "skipped"]


@pytest.mark.parametrize(
    "change_file",
    [lambda: write_walk("a.mp4", 5), lambda: Path("a.bvh").write_text("HIERARCHY"), lambda: Path("a.bvh").unlink()],
    ids=["input", "edited-output", "deleted-output"],
)
def test_batch_task_reruns_after_file_change(change_file):
    write_walk("a.mp4")
    get_status()
    change_file()
    assert get_status() == "done"


def test_batch_task_reruns_after_calibration_rotation_change():
    write_walk("a.mp4")
    get_status(calibration=write_calibration("camera.toml", rotation=(1.6, 0, 0)))
    assert get_status(calibration=write_calibration("camera.toml", rotation=(1.7, 0, 0))) == "done"


def test_batch_task_reruns_after_one_frame_changes():
    Path("take").mkdir()
    for index in range(48):
        Image.new("L", (64, 64), 100).save(f"take/{index}.png")
    get_status("take", fps=30)
    Image.fromarray(load_small_images()[0][:64, :64]).save("take/1.png")
    assert get_status("take", fps=30) == "empty"


def test_batch_task_converts_current_npz_without_tracking(spy):
    write_walk("a.mp4")
    get_status(templates=["a.npz"])
    spy.frame_numbers.clear()
    assert get_status(templates=["a.npz", "a.pose"], in_place=True) == "done"
    assert spy.frame_numbers == []
    assert Path("a.pose").exists()


def test_batch_task_never_skips_damaged_input():
    content = (EXAMPLES / "walk.mp4").read_bytes()
    Path("a.mp4").write_bytes(content[: len(content) // 3])
    assert [get_status(), get_status()] == ["incomplete", "incomplete"]


def test_batch_task_reuses_observations_after_invalid_person(spy):
    write_walk("a.mp4")
    assert get_status(person=5) == "failed"
    spy.frame_numbers.clear()
    assert get_status(person=0) == "done"
    assert spy.frame_numbers == []


class Crash:
    """Ends the process that unpickles it, as a crash in a decoder would."""

    def __reduce__(self):
        return os._exit, (1,)


def test_run_in_processes_isolates_crash():
    options = kinesphere.TrackOptions()
    tasks = [TrackingTask(Path(name), [], task_options) for name, task_options in [("a", Crash()), ("b", options)]]
    crashed, survived = run_in_processes(run_batch_task, tasks, max_workers=1)
    assert "worker process died" in crashed.message
    assert "b does not exist" in survived.message


@pytest.mark.parametrize(
    ("send_signal", "signal_number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["ctrl-c", "sigterm"]
)
def test_track_command_stops_workers_on_signal(send_signal, signal_number):
    for name in "abcdefgh":
        shutil.copy(EXAMPLES / "walk.mp4", f"{name}.mp4")
    command = [sys.executable, "-m", "kinesphere", "track", ".", "-o", "out/{stem}.npz", "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        wait_until(Path("out").exists)
        send_signal(process.pid, signal_number)
        assert "Traceback" not in process.stderr.read()  # returns only when the workers have exited too
    assert process.returncode == 128 + signal_number
    assert not list(Path("out").glob(".*.part"))


def test_run_on_cluster_sets_thread_budget(monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    monkeypatch.delenv("KINESPHERE_THREADS", raising=False)
    tasks = [TrackingTask(Path("a"), [], kinesphere.TrackOptions())]
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        (result,) = run_on_cluster(
            lambda task: TaskResult(task.path, "done", str(get_cpu_count())), tasks, cluster.scheduler_address
        )
    assert result.message == "1"


def test_track_command_survives_killed_cluster_worker(capsys):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    for index in range(4):
        write_walk(f"in/{index}.mp4", 4 + index)
    Path("elsewhere").mkdir()
    with (
        distributed.LocalCluster(n_workers=0, processes=True, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host=127.0.0.1"]
        command += ["--nthreads=1", "--memory-limit=0", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen([*command, f"--name=w{index}"], cwd="elsewhere") for index in range(2)]
        try:
            client.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
            arguments = ["in", "-o", "out/{stem}.npz", "--no-hands", "--cluster", cluster.scheduler_address]
            exit_code = pool.submit(main, ["track", *arguments])
            first_worker = cluster.scheduler.workers[cluster.scheduler.aliases["w0"]]
            wait_until(lambda: Path("out").exists() and first_worker.processing)
            workers[0].kill()
            assert exit_code.result(timeout=2 * TIMEOUT_SECONDS) == 0
            assert len(cluster.scheduler.workers) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert "0 failed." in capsys.readouterr().err
    assert [kinesphere.load(f"out/{index}.npz").people[0].present.sum() for index in range(4)] == [4, 5, 6, 7]


def test_track_command_reports_unreachable_scheduler(capsys):
    dask = pytest.importorskip("dask", reason="needs the cluster extra")
    with socket.socket() as closed_socket, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        closed_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_socket.getsockname()[1]}"
        assert main(["track", str(EXAMPLES / "walk.mp4"), "--cluster", address]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No Dask scheduler answers" in line
