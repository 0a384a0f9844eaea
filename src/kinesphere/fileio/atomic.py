"""Atomic writes of files and directories, through a temporary sibling that is renamed on success."""

import hashlib
import os
import re
import secrets
import shutil
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinesphere.errors import KinesphereError

STALE_AGE_SECONDS = 24 * 3600
"""The age at which a temporary file is deleted if its writer's process cannot be queried."""

_TEMPORARY_NAME = re.compile(r"\.kinesphere-(?:(?P<host_id>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]+\.part")
_SCAN_INTERVAL_FACTOR = 20  # bounds the time spent scanning a large directory to 1/20
_next_scan_times: dict[Path, float] = {}


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file that replaces `path` if the block succeeds.

    Missing parent directories are created. A replaced file keeps its mode. A symbolic link's target is replaced.

    Raises:
        KinesphereError: In place of any `OSError`.
    """
    with create_temporary_sibling(path) as temporary_path:
        _copy_mode(path, temporary_path, extra_bits=stat.S_IRUSR | stat.S_IWUSR)  # private while it is written too
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        _copy_mode(path, temporary_path)
        temporary_path.replace(path.resolve())


@contextmanager
def atomic_write_directory(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty temporary directory that is renamed to `path` if the block succeeds.

    Args:
        overwrite: Replace a non-empty directory at `path`, and delete its contents. Otherwise that is an error.

    Raises:
        KinesphereError: In place of any `OSError`.
    """
    with _reserve_temporary_path(path) as temporary_path, _reserve_temporary_path(path) as backup_path:
        temporary_path.mkdir()
        yield temporary_path
        target = path.resolve()
        _copy_mode(target, temporary_path)
        if target.is_dir() and (overwrite or not any(target.iterdir())):
            target.rename(backup_path)
        try:
            temporary_path.rename(target)
        finally:
            if backup_path.exists() and not target.exists():
                backup_path.rename(target)


@contextmanager
def create_temporary_sibling(path: Path) -> Iterator[Path]:
    """Yield an empty hidden file in the directory of `path`, and delete it afterwards.

    Raises:
        KinesphereError: In place of any `OSError`.
    """
    with _reserve_temporary_path(path) as temporary_path:
        temporary_path.touch(exist_ok=False)
        yield temporary_path


@contextmanager
def _reserve_temporary_path(path: Path) -> Iterator[Path]:
    try:
        directory = path.resolve().parent
        directory.mkdir(parents=True, exist_ok=True)
        _remove_stale_files(directory)
        temporary_path = directory / f".kinesphere-{_get_host_id()}-{os.getpid()}-{secrets.token_hex(6)}.part"
        try:
            yield temporary_path
        finally:
            _remove_path(temporary_path)
    except OSError as error:
        cause = "a parent is not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise KinesphereError(
            f"Cannot write {path} ({cause or error}): choose a writable directory with free space."
        ) from error


def _copy_mode(source: Path, target: Path, extra_bits: int = 0) -> None:
    with suppress(OSError):  # `source` is absent, or the file system has no modes
        target.chmod(stat.S_IMODE(source.stat().st_mode) | extra_bits)


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _remove_stale_files(directory: Path) -> None:
    """Delete the temporary files that killed writers left in `directory`."""
    start_time = time.monotonic()
    if start_time < _next_scan_times.get(directory, 0):
        return
    for path in directory.glob(".kinesphere-*.part"):
        with suppress(OSError):  # its writer has just renamed it
            if _is_stale(path):
                _remove_path(path)
    _next_scan_times[directory] = start_time + _SCAN_INTERVAL_FACTOR * (time.monotonic() - start_time)


def _is_stale(path: Path) -> bool:
    match = _TEMPORARY_NAME.fullmatch(path.name)
    if match is None:
        return False
    if os.name == "posix" and match["host_id"] == _get_host_id():
        try:
            os.kill(int(match["pid"]), 0)
        except ProcessLookupError:
            return True
    return time.time() - path.lstat().st_mtime > STALE_AGE_SECONDS


def _get_host_id() -> str:
    """Return an identifier of the scope in which process ids are valid: the host and its PID namespace."""
    namespace_link = Path("/proc/self/ns/pid")
    namespace = namespace_link.readlink() if namespace_link.is_symlink() else ""
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:8]
