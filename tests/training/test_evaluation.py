import json

import numpy as np
import pytest
import torch
from labelled import load_example, make_example_dataset

from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.errors import KinesphereError
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, normalize_pose
from kinesphere.training.evaluation import egocentric, exocentric
from kinesphere.training.evaluation.evaluate import evaluate_models

GROUND_TRUTH = load_example("worn")[1].select(NECK_CAMERA_JOINTS).xyz


@pytest.fixture(scope="module")
def worn_dataset(tmp_path_factory):
    return make_example_dataset(tmp_path_factory.mktemp("worn"), "worn")


def get_overall_rows(report):
    return [table["all"] for table in report.tables.values()]


def test_camera_frame_metrics_ignore_scale():
    assert egocentric.compute_camera_frame_metrics(2 * GROUND_TRUTH, GROUND_TRUTH)["arms_mm"].max() < 0.01


def test_body_frame_metrics_match_known_error():
    predicted = normalize_pose(GROUND_TRUTH)
    predicted[:, NECK_CAMERA_JOINTS.index("left_middle_1"), 0] += 0.24
    metrics = egocentric.compute_body_frame_metrics(predicted, GROUND_TRUTH)
    expected = {"hands_sw": 0.12, "wrists_sw": 0, "all_sw": 0.02, "pck0.2_pct": 1100 / 12, "pck0.3_pct": 100}
    assert {name: metrics[name].mean() for name in expected} == pytest.approx(expected, abs=1e-5)


def test_heatmap_metrics_match_known_error():
    straight_ahead = np.full((1, 12, 3), (0.01, 0.01, 1))
    cells = np.full((1, 12, 2), (12 + 3, 6 - 4))
    assert egocentric.compute_heatmap_metrics(cells, straight_ahead, (24, 12)) == {"2DJLE": 5, "std2DJLE": 10}


@pytest.mark.parametrize("role", ["wearer", "wearer-time"])
def test_shipped_egocentric_model_beats_frozen_pose(worn_dataset, role):
    labels = egocentric.load_ground_truth(read_clips(worn_dataset, "test")[0], np.arange(12))
    baseline = egocentric.compute_camera_frame_metrics(GROUND_TRUTH.mean(0) + 0 * labels, labels)["arms_sw"].mean()
    metrics, _ = get_overall_rows(evaluate_models([role], worn_dataset))
    assert metrics["found_pct"] == 100
    assert metrics["arms_sw"] < 0.7 * baseline


def test_shipped_temporal_model_beats_frozen_pose(tmp_path):
    dataset = make_example_dataset(tmp_path, "walk")
    labels = exocentric.load_ground_truth(read_clips(dataset, "validation")[0], np.arange(12))
    baseline = exocentric.compute_pose_metrics(labels.mean(0) + 0 * labels, labels)["procrustes_mm"].mean()
    report = evaluate_models(["time"], dataset, split="validation")
    assert "thorax = neck" in report.joints
    assert get_overall_rows(report)[0]["procrustes_mm"] < baseline


def test_evaluate_json_has_stable_keys(worn_dataset, capsys):
    assert main(["evaluate", "wearer", str(worn_dataset), "--json", "--every=6"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(report) == ["role", "split", "joints", "clips", "frames", "sample", "milliseconds", "tables"]
    assert (report["role"], report["clips"], report["frames"]) == ("wearer", 1, 2)
    assert {title: list(table) for title, table in report["tables"].items()} == {
        "In the camera frame, after one scale for each clip; PCK over the arms": ["worn", "mean of actions", "all"],
        "Normalised to the body as by Miura & Sako; PCK over all 12 joints": ["worn", "mean of actions", "all"],
    }


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_evaluate_in_pytorch_matches_runtime(worn_dataset, device, monkeypatch):
    monkeypatch.setenv("KINESPHERE_FLOAT32", "1")
    monkeypatch.setattr(egocentric, "MAX_BATCH_SIZE", 5)
    expected = get_overall_rows(evaluate_models(["wearer"], worn_dataset))
    actual = get_overall_rows(evaluate_models(["wearer"], worn_dataset, device=device))
    assert actual == [pytest.approx(row, rel=1e-3) for row in expected]


@pytest.mark.parametrize(
    ("role", "options", "expected_message"),
    [
        ("time", {}, "no exocentric clip"),
        ("wearer", {"every": 0}, "every=0"),
        ("wearer", {"device": "abacus"}, "device='abacus'"),
        ("wearer-time", {"device": "cpu"}, "whole tracker"),
    ],
)
def test_evaluate_rejects_invalid_options(worn_dataset, role, options, expected_message):
    with pytest.raises(KinesphereError, match=expected_message):
        evaluate_models([role], worn_dataset, **options)
