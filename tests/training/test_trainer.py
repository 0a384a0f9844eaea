import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from training import toy
from training.toy import RECIPE, make_toy_task

from kinesphere.errors import KinesphereError
from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import read_model
from kinesphere.training.export import load_weights
from kinesphere.training.history import read_history
from kinesphere.training.trainer import train_network

SHORT_RECIPE = replace(RECIPE, steps=2)


@pytest.fixture(autouse=True)
def disable_plots(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def finished_run(tmp_path, disable_plots):
    train_network(make_toy_task(), SHORT_RECIPE, tmp_path / "run")
    return tmp_path / "run"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_checkpoint(run_directory):
    return torch.load(run_directory / "checkpoint.pt")


def inject_action(task, field, call_index, action):
    """Return `task` with `action` run before call number `call_index` of its function `field`."""
    function = getattr(task, field)
    call_indices = count()

    def call_with_action(*arguments):
        if next(call_indices) == call_index:
            action()
        return function(*arguments)

    return replace(task, **{field: call_with_action})


def raise_error():
    raise RuntimeError("injected")


def assert_resumes_exactly(run_directory, recipe):
    resumed = train_network(make_toy_task(seed=1), recipe, run_directory)
    expected = train_network(make_toy_task(), recipe, run_directory.with_name("uninterrupted"))
    assert (resumed / "model.onnx").read_bytes() == (expected / "model.onnx").read_bytes()
    losses = [[record.loss for record in read_history(model.parent)] for model in (resumed, expected)]
    assert losses[0] == losses[1]


@pytest.mark.parametrize("optimizer", ["muon", "adam", "nesterov"])
def test_train_resumes_from_last_validation_after_failed_step(tmp_path, optimizer):
    recipe = replace(RECIPE, optimiser=optimizer)
    with pytest.raises(RuntimeError, match="injected"):
        train_network(inject_action(make_toy_task(), "loss", 35, raise_error), recipe, tmp_path / "run")
    assert read_checkpoint(tmp_path / "run")["progress"]["step"] == 30
    assert_resumes_exactly(tmp_path / "run", recipe)
    assert read_history(tmp_path / "run")[-1].error < 0.3  # Predicting zero gives 2.


@pytest.mark.parametrize(
    ("signal_number", "default_handler", "exception"),
    [(signal.SIGINT, signal.default_int_handler, KeyboardInterrupt), (signal.SIGTERM, signal.SIG_DFL, SystemExit)],
)
def test_train_saves_current_step_on_signal(tmp_path, request, signal_number, default_handler, exception):
    previous_handler = signal.signal(signal_number, default_handler)
    request.addfinalizer(lambda: signal.signal(signal_number, previous_handler))
    task = inject_action(make_toy_task(), "loss", 6, lambda: signal.raise_signal(signal_number))
    with pytest.raises(exception):
        train_network(task, RECIPE, tmp_path / "run")
    assert read_checkpoint(tmp_path / "run")["progress"]["step"] == 7
    assert_resumes_exactly(tmp_path / "run", RECIPE)


@pytest.mark.parametrize(("field", "call_index", "expected_step"), [("sample", 7, 7), ("error", 0, 10)])
def test_train_saves_completed_steps_on_error(tmp_path, field, call_index, expected_step):
    with pytest.raises(RuntimeError, match="injected"):
        train_network(inject_action(make_toy_task(), field, call_index, raise_error), RECIPE, tmp_path / "run")
    assert read_checkpoint(tmp_path / "run")["progress"]["step"] == expected_step
    assert_resumes_exactly(tmp_path / "run", RECIPE)


def test_train_exports_checkpoint_after_failed_export(tmp_path):
    with pytest.raises(RuntimeError, match="injected"):
        train_network(inject_action(make_toy_task(), "for_tracking", 0, raise_error), SHORT_RECIPE, tmp_path / "run")
    assert_resumes_exactly(tmp_path / "run", SHORT_RECIPE)


def test_train_stops_early_with_best_weights(tmp_path):
    errors = iter([3, 1, 2, 1.5, 4, 0])
    task = replace(make_toy_task(), error=lambda *_: torch.tensor(next(errors)))
    biases = []
    recipe = replace(RECIPE, patience=3)
    model_directory = train_network(task, recipe, tmp_path, lambda _: biases.append(task.network[3].bias.clone()))
    assert [record.step for record in read_history(tmp_path)] == [10, 20, 30, 40, 50]
    load_weights(task.network, model_directory)
    torch.testing.assert_close(task.network[3].bias, biases[1])


def test_train_continues_finished_run_with_more_steps(finished_run):
    train_network(make_toy_task(), replace(SHORT_RECIPE, steps=5), finished_run)
    assert [record.step for record in read_history(finished_run)] == [2, 5]
    assert read_model(finished_run).info.training["steps"] == 5


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({}, "Nothing was trained"),
        ({"steps": 1}, "Nothing was trained"),
        ({"batch": 8}, "batch=16, not 8"),
        ({"steps": 9, "learning_rate": 0.01}, "learning_rate=0.05, not 0.01"),
        ({"steps": 9, "seed": 3}, "seed=0, not 3"),
        ({"steps": 9, "name": "wearer"}, "name='time', not 'wearer'"),
    ],
)
def test_train_leaves_finished_run_unchanged(finished_run, changes, expected_message):
    expected_files = read_files(finished_run)
    with pytest.raises(KinesphereError, match=expected_message):
        train_network(make_toy_task(), replace(SHORT_RECIPE, **changes), finished_run)
    assert read_files(finished_run) == expected_files


def test_train_rejects_changed_data(tmp_path):
    (tmp_path / "take.bvh").write_text("first")
    recipe = replace(SHORT_RECIPE, data=(tmp_path,))
    train_network(make_toy_task(), recipe, tmp_path / "run")
    train_network(make_toy_task(), replace(recipe, steps=3), tmp_path / "run")
    (tmp_path / "take.bvh").write_text("other")
    with pytest.raises(KinesphereError, match="data has other content"):
        train_network(make_toy_task(), replace(recipe, steps=4), tmp_path / "run")


@pytest.mark.parametrize("name", ["checkpoint.pt", "curves.csv", "curves.png", "model", "model/model.onnx"])
def test_train_keeps_foreign_file(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"unrelated")
    with pytest.raises(KinesphereError, match="another output directory"):
        train_network(make_toy_task(), SHORT_RECIPE, tmp_path)
    assert read_files(tmp_path) == {tmp_path / name: b"unrelated"}


def test_train_rejects_foreign_pytorch_checkpoint(tmp_path):
    torch.save(make_toy_task().network.state_dict(), tmp_path / "checkpoint.pt")
    with pytest.raises(KinesphereError, match="not a kinesphere checkpoint"):
        train_network(make_toy_task(), SHORT_RECIPE, tmp_path)


def test_run_files_have_stable_keys(finished_run):
    checkpoint = read_checkpoint(finished_run)
    assert list(checkpoint) == ["network", "best", "optimiser0", "optimiser1", "identity", "progress"]
    assert list(checkpoint["progress"]) == ["step", "seconds", "points", "losses"]
    assert list(checkpoint["progress"]["points"][0]) == ["step", "seconds", "loss", "error"]
    assert (finished_run / "curves.csv").read_text().splitlines()[0] == "step,seconds,loss,error"


def test_train_resumes_checkpoint_without_identity(finished_run):
    """Release 0.1.0 recorded only the recipe's name, and the batch size in the model."""
    checkpoint = read_checkpoint(finished_run)
    del checkpoint["identity"], checkpoint["progress"]["losses"]
    torch.save(checkpoint | {"recipe": "time", "settings": {}}, finished_run / "checkpoint.pt")
    with pytest.raises(KinesphereError, match="batch=16, not 8"):
        train_network(make_toy_task(), replace(RECIPE, batch=8), finished_run)
    train_network(make_toy_task(), replace(RECIPE, steps=3), finished_run)
    assert [record.step for record in read_history(finished_run)] == [2, 3]


def test_train_reports_divergence(tmp_path):
    with pytest.raises(KinesphereError, match="lower learning_rate"):
        train_network(make_toy_task(), replace(RECIPE, optimiser="nesterov", learning_rate=1e9), tmp_path)


def test_train_starts_from_exported_weights(tmp_path):
    train_network(make_toy_task(), RECIPE, tmp_path / "first")
    recipe = replace(RECIPE, steps=1, learning_rate=1e-9, start_from=tmp_path / "first")
    train_network(make_toy_task(seed=1), recipe, tmp_path / "second")
    best_error = min(record.error for record in read_history(tmp_path / "first"))
    assert read_history(tmp_path / "second")[0].error == pytest.approx(best_error, abs=0.02)


def test_exported_model_matches_pytorch(finished_run):
    task = make_toy_task()
    load_weights(task.network, finished_run)
    sample = task.validation[0]["input"][0]
    expected = task.network.eval()(torch.as_tensor(sample[None]))[0].detach()
    np.testing.assert_allclose(InferenceSession(read_model(finished_run).graph)(sample)[0], expected, atol=1e-5)


def test_load_weights_rejects_other_architecture(finished_run):
    with pytest.raises(KinesphereError, match="different architecture"):
        load_weights(make_toy_task(width=20).network, finished_run)


def test_load_weights_skips_reinitializable_layers(finished_run):
    network = make_toy_task(width=20).network
    load_weights(network, finished_run, reinitializable_prefixes=("0.", "1.", "3.w"))
    torch.testing.assert_close(network[3].bias, read_checkpoint(finished_run)["best"]["3.bias"])


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_torchrun_processes_end_with_equal_weights(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", toy.__file__, tmp_path]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, env=os.environ | environment, check=True, timeout=200)
    np.testing.assert_array_equal(np.load(tmp_path / "rank0.npy"), np.load(tmp_path / "rank1.npy"))
    assert read_model(tmp_path).info.training["validation_error_mm"] < 300
