import hashlib
import os
import stat
import subprocess
import sys
import time

import pytest

from kinesphere import KinesphereError
from kinesphere.fileio.atomic import STALE_AGE_SECONDS, atomic_write, atomic_write_directory
from kinesphere.fileio.hashing import compute_json_sha256, compute_sha256

WRITER_SCRIPT = """
import pathlib, sys
from kinesphere.fileio.atomic import atomic_write
with atomic_write(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def write_text(path, text):
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text)


@pytest.fixture
def blocked_writer(tmp_path):
    command = [sys.executable, "-c", WRITER_SCRIPT, tmp_path / "other.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_atomic_write_keeps_mode(tmp_path, mode):
    path = tmp_path / "a.txt"
    path.touch()
    path.chmod(mode)
    write_text(path, "new")
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_atomic_write_keeps_old_content_on_error(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(path) as temporary_path:
        temporary_path.write_text("new")
        raise ZeroDivisionError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.txt": "old"}


def test_atomic_write_removes_file_of_killed_writer(tmp_path, blocked_writer):
    blocked_writer.kill()
    blocked_writer.wait()
    assert len(list(tmp_path.glob(".*.part"))) == 1
    write_text(tmp_path / "a.txt", "new")
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]


def test_atomic_write_keeps_file_of_running_writer(tmp_path, blocked_writer):
    write_text(tmp_path / "a.txt", "new")
    blocked_writer.communicate()
    assert blocked_writer.returncode == 0


@pytest.mark.parametrize(("age_seconds", "is_kept"), [(60, True), (2 * STALE_AGE_SECONDS, False)])
def test_atomic_write_removes_file_of_unknown_writer_by_age(tmp_path, age_seconds, is_kept):
    path = tmp_path / ".kinesphere-0123456789ab.part"
    path.touch()
    os.utime(path, (0, time.time() - age_seconds))
    write_text(tmp_path / "a.txt", "new")
    assert path.exists() == is_kept


def test_atomic_write_directory_replaces_directory_with_overwrite(tmp_path):
    write_text(tmp_path / "model" / "old.txt", "old")
    with atomic_write_directory(tmp_path / "model", overwrite=True) as directory:
        (directory / "new.txt").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "new.txt"]


def test_atomic_write_directory_keeps_non_empty_directory_by_default(tmp_path):
    write_text(tmp_path / "model" / "old.txt", "old")
    with pytest.raises(KinesphereError, match="Cannot write"), atomic_write_directory(tmp_path / "model"):
        pass
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "old.txt"]


def test_compute_sha256_matches_hashlib(tmp_path):
    content = bytes(range(256)) * 4096
    (tmp_path / "a.bin").write_bytes(content)
    assert compute_sha256(tmp_path / "a.bin") == hashlib.sha256(content).hexdigest()


def test_compute_json_sha256_ignores_key_order():
    assert compute_json_sha256({"a": 1, "b": 2}) == compute_json_sha256({"b": 2, "a": 1})
