import os
import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def restore_signal_handlers():
    """A background job ignores SIGINT and `nohup` ignores SIGHUP, which the commands under test would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True, scope="session")
def session_checkpoint_directory(tmp_path_factory):
    """Keep fixtures of wider scope out of the user's cache too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINESPHERE_CHECKPOINTS", str(tmp_path_factory.mktemp("checkpoints")))
        yield


@pytest.fixture(autouse=True)
def checkpoint_directory(tmp_path_factory, monkeypatch):
    """Keep one test from reusing the observations of another."""
    directory = tmp_path_factory.mktemp("checkpoints")
    monkeypatch.setenv("KINESPHERE_CHECKPOINTS", str(directory))
    return directory


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def fail_skip_in_ci(report):
    """CI installs every reader and extra, so a skip there means that a check has silently stopped running."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A test may not be skipped when CI is set. {report.longrepr[-1]}"
    return report
