import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import kinesphere
from kinesphere.cli import models
from kinesphere.cli.arguments import OUTPUT_HELP
from kinesphere.cli.main import TRAIN_EXTRA_MODULES, main
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.formats.files import EXPORTERS
from kinesphere.models.download import fetch_pretrained_models

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def test_help_imports_no_heavy_module():
    command = [sys.executable, "-X", "importtime", "-m", "kinesphere", "track", "--help"]
    stderr = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stderr
    imported_modules = {line.rpartition("| ")[2].strip() for line in stderr.splitlines()}
    assert "argparse" in imported_modules
    assert not imported_modules & {"numpy", "av", "cv2", "importlib.metadata"}


def test_help_lists_exactly_the_exporters():
    assert set(re.findall(r"(?<= )\.[\w.]+", OUTPUT_HELP)) == set(EXPORTERS)


def test_version_option_prints_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"kinesphere {kinesphere.__version__}\n"


def test_train_extra_modules_match_project():
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in PROJECT["optional-dependencies"]["train"]}
    assert {name.replace("-", "_") for name in names} == TRAIN_EXTRA_MODULES


def test_missing_train_extra_is_one_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(models, "run_list", lambda _: __import__("torch"))
    assert main(["models"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "`train` extra" in line


def test_models_lists_hash_of_every_file(capsys, monkeypatch):
    monkeypatch.setattr(models, "_print_network_costs", lambda: None)  # builds every network; tests/networks covers it
    fetch_pretrained_models()
    assert main(["models"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.split("\n\n")[0].splitlines()}
    assert {"detector", "time", "wearer", "wearer-time", "hand-time"} <= set(rows)
    for model in kinesphere.list_models():
        assert compute_sha256(model.path)[:12] in rows[model.role]


def test_models_fetch_keeps_valid_files(capsys):
    directory = next(iter(fetch_pretrained_models().values())).parent
    assert main(["models", "fetch", "--to", str(directory)]) == 0
    assert capsys.readouterr().err == f"The pretrained models are in {directory}.\n"
