import json
import shutil

import numpy as np
import pytest
from clips import EXAMPLES

import kinesphere
from kinesphere.errors import KinesphereError
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.download import PRETRAINED_MODELS, fetch_pretrained_models
from kinesphere.models.spec import SHIPPED_DIRECTORY, compute_model_hashes, read_model, select_models, write_model
from kinesphere.models.validation import validate_model

PRETRAINED_ROLES = {
    "person-detector": ("detector", 224),
    "body-keypoints": ("body", 256),
    "hand-keypoints": ("hand", 224),
    "face-keypoints": ("face", 192),
}


def copy_shipped_model(name, directory, **changes):
    shutil.copytree(SHIPPED_DIRECTORY / name, directory, dirs_exist_ok=True)
    description = json.loads((directory / "model.json").read_bytes())
    (directory / "model.json").write_text(json.dumps(description | changes))
    return directory


def copy_pretrained_model(role, directory):
    key, size = PRETRAINED_ROLES[role]
    directory.mkdir()
    shutil.copyfile(fetch_pretrained_models()[key], directory / "model.tflite")
    description = {"format": 1, "role": role, "output_frame": "image", "unit": "pixels", "input_size": [size, size]}
    (directory / "model.json").write_text(json.dumps(description))
    return directory


@pytest.mark.parametrize("role", ["time", "wearer", "wearer-time", "hand-time"])
def test_shipped_model_fits_its_role(role):
    model = select_models()[role]
    validate_model(model)
    assert model.info.role == role


def test_write_model_round_trips(tmp_path):
    spec = read_model(SHIPPED_DIRECTORY / "wearer").info
    write_model(tmp_path, spec, b"graph")
    assert read_model(tmp_path).info == spec


@pytest.mark.parametrize(
    ("name", "changes", "expected_message"),
    [
        ("time", {"joints": list(reversed(read_model(SHIPPED_DIRECTORY / "time").info.joints))}, "expected joints"),
        ("time", {"rate": 5}, "expected rate to be 30.0, got 5"),
        ("time", {"unit": "millimetres"}, "expected unit to be 'metres'"),
        ("time", {"frames": 32}, "expected frames to be 64"),
        ("time", {"output_frame": "camera"}, "expected output_frame to be 'following'"),
        ("time", {"role": "face"}, "expected role to be one of"),
        ("time", {"joints": "nose"}, "expected joints to be a list"),
        ("time", {"rate": "30"}, "expected rate to be a positive number"),
        ("time", {"format": None}, "expected format"),
        ("time", {"format": 99}, "newer kinesphere"),
        ("wearer", {"input_size": None}, "expected input_size"),
        ("wearer", {"input_size": [256]}, "expected input_size"),
        ("wearer", {"input_size": [64, 32]}, "input shapes"),
    ],
)
def test_select_models_rejects_an_invalid_description(tmp_path, name, changes, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        select_models([copy_shipped_model(name, tmp_path, **changes)])


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\xfd"])
def test_read_model_rejects_a_file_that_is_no_json_object(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(KinesphereError, match="Cannot read"):
        read_model(tmp_path)


def test_select_models_rejects_a_graph_of_another_role(tmp_path):
    copy_shipped_model("time", tmp_path)
    shutil.copyfile(SHIPPED_DIRECTORY / "hand-time/model.onnx", tmp_path / "model.onnx")
    with pytest.raises(KinesphereError, match="input shapes"):
        select_models([tmp_path])


def test_select_models_rejects_a_graph_with_other_outputs(tmp_path):
    directory = copy_pretrained_model("hand-keypoints", tmp_path / "hand")
    shutil.copyfile(fetch_pretrained_models()["detector"], directory / "model.tflite")
    with pytest.raises(KinesphereError, match="output 0"):
        select_models([directory])


def test_select_models_rejects_a_corrupt_graph(tmp_path):
    (copy_shipped_model("time", tmp_path) / "model.onnx").write_bytes(b"truncated")
    with pytest.raises(KinesphereError, match="damaged"):
        select_models([tmp_path])


def test_compute_model_hashes_keeps_the_2d_body_model_beside_a_3d_one():
    model = select_models()["time"]
    hashes = compute_model_hashes({"body": model})
    assert hashes["body"] == PRETRAINED_MODELS["body"][1]
    assert hashes["body-3d"] == compute_sha256(model.graph)


def test_track_uses_replacements_for_the_2d_models(tmp_path, monkeypatch):
    directories = [copy_pretrained_model(role, tmp_path / role) for role in PRETRAINED_ROLES]
    expected = kinesphere.track(EXAMPLES / "walk.mp4", end=0.2)
    missing_graphs = {key: tmp_path / "missing.tflite" for key in PRETRAINED_MODELS}
    monkeypatch.setattr("kinesphere.pipeline.perception_setup.fetch_pretrained_models", lambda: missing_graphs)
    motion = kinesphere.track(EXAMPLES / "walk.mp4", end=0.2, model=directories)
    assert motion.models == expected.models
    assert np.nanmedian(abs(motion.people[0].uv - expected.people[0].uv)) < 2  # pixels; the precision may differ
