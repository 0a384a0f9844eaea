import shutil
import zipfile
from pathlib import Path

import pytest
from clips import EXAMPLES

import kinesphere
from kinesphere.cli.main import main
from kinesphere.errors import KinesphereError
from kinesphere.models import download


@pytest.fixture
def empty_package_index(tmp_path, monkeypatch):
    """Restrict pip to an empty directory, and use another as the model cache."""
    (tmp_path / "wheels").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("KINESPHERE_MODELS", str(tmp_path / "models"))


@pytest.mark.usefixtures("empty_package_index")
def test_track_reports_a_failed_download_in_one_line(tmp_path, capsys):
    assert main(["track", str(EXAMPLES / "walk.mp4"), "-o", str(tmp_path / "a.npz")]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert "Cannot download" in message
    assert "KINESPHERE_MODELS" in message
    assert not list((tmp_path / "models").iterdir())
    assert not (tmp_path / "a.npz").exists()


@pytest.mark.usefixtures("empty_package_index")
def test_fetch_rejects_a_wheel_with_another_checksum(tmp_path):
    with zipfile.ZipFile(tmp_path / "wheels" / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
        wheel.writestr("mediapipe-0.10.21.dist-info/METADATA", metadata)
        wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    with pytest.raises(KinesphereError, match="checksum"):
        download.fetch_pretrained_models()


def test_track_replaces_a_corrupt_model_in_a_non_ascii_directory(tmp_path, monkeypatch):
    valid_graph = download.fetch_pretrained_models()["body"]
    directory = tmp_path / "дом" / "手話 é"
    shutil.copytree(valid_graph.parent, directory)
    (directory / valid_graph.name).write_bytes(b"truncated")

    def write_wheel(output_directory):
        path = Path(output_directory) / "a.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.write(valid_graph, f"mediapipe/modules/{download.PRETRAINED_MODELS['body'][0]}")
        return path

    monkeypatch.setattr(download, "_download_wheel", write_wheel)
    monkeypatch.setenv("KINESPHERE_MODELS", str(directory))
    assert len(kinesphere.track(EXAMPLES / "walk.mp4", end=0.1, hands=False).people) == 1
    assert (directory / valid_graph.name).read_bytes() == valid_graph.read_bytes()
