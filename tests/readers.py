"""Runs a script of tests/formats/scripts in a third-party program that .ci/readers installs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

READERS_DIRECTORY = Path(os.environ.get("KINESPHERE_READERS") or Path.home() / ".cache" / "kinesphere-readers")
_SCRIPTS_DIRECTORY = Path(__file__).parent / "formats" / "scripts"
_TIMEOUT_SECONDS = 300


def find_reader(name):
    """Return a program on the PATH or a file among the readers. If it is missing, skip the test, or fail in CI."""
    path = shutil.which(name) or READERS_DIRECTORY / name
    if not Path(path).exists():
        stop_test = pytest.fail if os.environ.get("CI") else pytest.skip
        stop_test(f"{name} is not installed: run .ci/readers")
    return path


def _run_script(command, directory, **environment):
    """Run `command` in `directory`, and return the report.json that it writes there."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | environment
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stdout[-2000:] + process.stderr[-3000:]
    return json.loads((directory / "report.json").read_bytes())


def run_python_reader(script, directory, *arguments):
    return _run_script([find_reader("venv/bin/python"), _SCRIPTS_DIRECTORY / script, *arguments], directory)


def run_blender(directory):
    options = ["--background", "--factory-startup", "--threads", "1", "--python-exit-code", "1"]
    command = [find_reader("blender"), *options, "--python", _SCRIPTS_DIRECTORY / "in_blender.py"]
    return _run_script(command, directory, PATH=os.defpath)  # Debian's Blender takes the first Python on the PATH


def run_gltf_validator(directory):
    modules_directory = find_reader("node_modules/gltf-validator").parent
    command = [find_reader("node"), _SCRIPTS_DIRECTORY / "validate_gltf.js"]
    return _run_script(command, directory, NODE_PATH=str(modules_directory))
