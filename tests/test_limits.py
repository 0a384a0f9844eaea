import os

import pytest
from motions import make_two_person_motion

import kinesphere
from kinesphere.datasets.mocap.takes import read_takes
from kinesphere.datasets.pairing.skeleton_files import read_skeleton
from kinesphere.lenses.calibration.reader import read_calibration


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.yaml", lambda path: read_calibration(path, (640, 480))),
        ("a.csv", read_skeleton),
        ("a.json", read_skeleton),
        ("a.bvh", lambda path: read_takes([path.parent])),
    ],
)
def test_reader_rejects_oversized_text_file(tmp_path, name, read):
    (path := tmp_path / name).touch()
    os.truncate(path, 3 * 10**9)
    with pytest.raises(kinesphere.KinesphereError, match=f"{name} holds 3,000 MB"):
        read(path)
    path.unlink()


def test_load_rejects_oversized_result(tmp_path, monkeypatch):
    kinesphere.save(make_two_person_motion(), tmp_path / "a.npz")
    monkeypatch.setattr("kinesphere.formats.npz_file.MAX_ARRAY_BYTES", 10**4)
    with pytest.raises(kinesphere.KinesphereError, match="limit"):
        kinesphere.load(tmp_path / "a.npz")
