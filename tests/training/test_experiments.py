"""The papers' recipes and experiments, from a dataset through training to evaluation and tracking."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from labelled import TinyMapNetwork, make_example_dataset

import kinesphere
from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.errors import KinesphereError
from kinesphere.fileio.hashing import compute_sha256
from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import read_model
from kinesphere.networks.hrnet import HRNet
from kinesphere.networks.registry import ARCHITECTURES, Architecture
from kinesphere.training.evaluation.evaluate import evaluate_models
from kinesphere.training.evaluation.exocentric import load_ground_truth
from kinesphere.training.experiments.miura_sako_claims import check_scale_claim, check_variance_claims
from kinesphere.training.experiments.runner import ExperimentRunner
from kinesphere.training.export import load_weights
from kinesphere.training.recipe import MAP_NETWORKS
from kinesphere.training.tasks.crop_cnn import load_crops
from kinesphere.training.tasks.location_maps import load_panorama

CROP_BUDGET = "--samples 4 --batch 2 --validations 1 --scored 3"


@pytest.fixture(scope="module", autouse=True)
def configure_environment():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("KINESPHERE_FLOAT32", "1")
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        yield


@pytest.fixture(scope="module")
def worn_dataset(tmp_path_factory):
    return make_example_dataset(tmp_path_factory.mktemp("worn"), "worn")


@pytest.fixture(scope="module")
def walk_dataset(tmp_path_factory):
    return make_example_dataset(tmp_path_factory.mktemp("walk"), "walk")


@pytest.fixture(scope="module")
def hrnet_run(worn_dataset, tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("hrnet")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(ARCHITECTURES, "hrnet-w24", Architecture(lambda: HRNet(4), (96, 192, 3)))
        assert run_command("train hrnet-w24", worn_dataset, run_directory, "--steps 2 --batch 2 --leave-out ann") == 0
    return run_directory


@pytest.fixture(scope="module")
def miura_sako_runs(worn_dataset, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("miura-sako")
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in MAP_NETWORKS:
            monkeypatch.setitem(ARCHITECTURES, name, Architecture(TinyMapNetwork, (96, 192, 3)))
        monkeypatch.setattr("kinesphere.training.trainer.load_weights", lambda *_: None)  # Its scales share no layer.
        options = "--samples 4 --batch 2 --validations 1 --scored 2"
        assert run_command("reproduce miura-sako", worn_dataset, output_directory, options) == 0
    return output_directory


@pytest.fixture(scope="module")
def crop_runs(walk_dataset, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("grinciunaite")
    assert run_command("reproduce grinciunaite", walk_dataset, output_directory, CROP_BUDGET) == 0
    return output_directory


def run_command(command, dataset, output_directory, options):
    return main([*command.split(), str(dataset), "-o", str(output_directory), *options.split()])


def read_tables(output_directory):
    return json.loads((output_directory / "tables.json").read_text())


def test_hrnet_export_matches_pytorch(hrnet_run, worn_dataset):
    network = HRNet(4).eval()
    load_weights(network, hrnet_run, HRNet.SCALE_DEPENDENT_PREFIXES)
    panorama = np.array(load_panorama(read_clips(worn_dataset)[0], 0)["input"])
    maps = InferenceSession(read_model(hrnet_run).graph, pixel_range=(0, 1))(panorama)[2]
    np.testing.assert_allclose(maps, network(torch.as_tensor(panorama[None]) / 255)[0][0].detach(), atol=1e-4)


def test_hrnet_weights_initialize_another_scale(hrnet_run):
    network = HRNet(4, scale=2)
    load_weights(network, hrnet_run, HRNet.SCALE_DEPENDENT_PREFIXES)
    expected = torch.load(hrnet_run / "checkpoint.pt")["best"]["finest.0.weight"]
    torch.testing.assert_close(network.finest[0].weight, expected, atol=1e-4, rtol=0)


def test_evaluate_uses_fold_of_model(hrnet_run, worn_dataset):
    report = evaluate_models([hrnet_run], worn_dataset, every=6)
    assert report.split == "test split of the fold that leaves out ann (ann), one frame in 6"


def test_track_uses_hrnet_model(hrnet_run, worn_dataset):
    """After two steps the network is far from the labels, unlike the shipped model that it replaces."""
    clip = read_clips(worn_dataset)[0]
    motion = kinesphere.track(clip.video, lens="equirectangular", worn=True, people=1, hands=False, model=hrnet_run)
    wrists = motion.people[0].xyz[:, motion.joints.index("left_wrist")]
    assert np.linalg.norm(wrists - clip.truth().select(["left_wrist"]).xyz[:, 0], axis=-1).mean() > 0.15


def test_reproduce_miura_sako_writes_tables(miura_sako_runs):
    tables = read_tables(miura_sako_runs)
    assert list(tables["Networks, test"]) == ["mean pose", *MAP_NETWORKS, "shipped"]
    coarsest = tables["Variances and scales, test"]["scale-4x"]
    assert coarsest["std2DJLE"] == pytest.approx(4 * coarsest["2DJLE"])
    assert tables["Claim on scale, test"] == check_scale_claim(tables["Variances and scales, test"])
    assert tables["Claims on variance, test"] == check_variance_claims(tables["Variances and scales, test"])


def test_reproduce_miura_sako_fine_tunes_variants_from_hrnet_w24(miura_sako_runs):
    fold_directory = miura_sako_runs / "fold-test"
    checkpoints = [*fold_directory.glob("variance-*/checkpoint.pt"), *fold_directory.glob("scale-*/checkpoint.pt")]
    expected = compute_sha256(fold_directory / "hrnet-w24" / "model" / "model.onnx")
    assert [torch.load(path)["identity"]["start_from"] for path in checkpoints] == [expected] * 6


@pytest.mark.parametrize(("errors_3d", "expected"), [((0.15, 0.17, 0.155), 1), ((0.2, 0.15, 0.1), 0)])
def test_check_scale_claim_compares_correlations(errors_3d, expected):
    rows = zip(("variance-1", "scale-2x", "scale-4x"), errors_3d, (2.0, 2.6, 2.1), (1, 2, 4), strict=True)
    variants = {name: {"all_sw": xyz, "std2DJLE": uv, "2DJLE": uv / scale} for name, xyz, uv, scale in rows}
    assert [row["holds"] for row in check_scale_claim(variants).values()] == [expected]


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        (((18, 21, 22, 51, 58), (29, 22, 18, 45, 51), (48, 31, 31, 54, 62)), [1, 1]),
        (((52, 53, 66, 296, 349), (48, 50, 66, 285, 325), (52, 51, 61, 289, 329)), [0, 1]),
    ],
    ids=["validation", "test"],
)
def test_check_variance_claims_on_papers_table_4(errors, expected):
    metrics = ("head_sw", "torso_sw", "waist_sw", "wrists_sw", "hands_sw")
    rows = zip((1, 4, 8), errors, strict=True)
    variants = {f"variance-{variance}": dict(zip(metrics, row, strict=True)) for variance, row in rows}
    assert [row["holds"] for row in check_variance_claims(variants).values()] == expected


def test_reproduce_grinciunaite_writes_tables(crop_runs):
    errors = {label: row["root_aligned_mm"] for label, row in read_tables(crop_runs)["MPJPE, test"].items()}
    assert len(set(errors.values())) == 8
    assert errors["cnn3d"] == pytest.approx(errors["mean pose"], abs=40)  # It is initialized to the mean pose.


def test_reproduce_reuses_finished_runs_and_scores(crop_runs, walk_dataset):
    expected = read_tables(crop_runs)  # It includes timings, which differ if anything runs again.
    assert run_command("reproduce grinciunaite", walk_dataset, crop_runs, CROP_BUDGET) == 0
    assert read_tables(crop_runs) == expected


def test_reproduce_rejects_other_budget(crop_runs, walk_dataset, capsys):
    assert run_command("reproduce grinciunaite", walk_dataset, crop_runs, f"{CROP_BUDGET} --samples 8") == 1
    assert "steps=2, not 4" in capsys.readouterr().err


def test_runner_rejects_other_dataset(crop_runs, worn_dataset):
    runner = ExperimentRunner(worn_dataset, crop_runs, batch_size=2, max_scored_frames=3, validation_count=1)
    with pytest.raises(KinesphereError, match="data has other content"):
        runner.train_model("cnn3d", runner.create_recipe("cnn3d", 4))


def test_runner_reads_recipe_stored_as_text(walk_dataset, tmp_path):
    """Release 0.1.0 stored a run's recipe as its repr."""
    runner = ExperimentRunner(walk_dataset, tmp_path)
    stored = {"key": None, "value": "Recipe(name='cnn3d', batch=10, steps=7, data=(), start_from=None)"}
    (tmp_path / "cnn3d").mkdir()
    (tmp_path / "cnn3d" / "recipe.json").write_text(json.dumps(stored))
    with pytest.raises(KinesphereError, match=r"\(steps=7, not 8\)"):
        runner.train_model("cnn3d", replace(runner.create_recipe("cnn3d"), steps=8))


@pytest.mark.parametrize("name", ["tables.md", "networks.png", "cnn3d/notes.txt"])
def test_reproduce_keeps_foreign_file(walk_dataset, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("unrelated")
    assert run_command("reproduce grinciunaite", walk_dataset, tmp_path, CROP_BUDGET) == 1
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["unrelated"]


def test_crop_cnn_export_matches_pytorch(crop_runs, walk_dataset):
    network = ARCHITECTURES["cnn3d"].build()
    load_weights(network, crop_runs / "cnn3d")
    crops = load_crops(read_clips(walk_dataset)[0], 4)["input"]
    (xyz,) = InferenceSession(read_model(crop_runs / "cnn3d").graph, pixel_range=(0, 1))(crops)
    np.testing.assert_allclose(xyz, network(torch.as_tensor(crops[None]) / 255)[0].detach(), atol=1e-3)


def test_evaluate_crop_models_in_pytorch_matches_runtime(crop_runs, walk_dataset):
    models = [crop_runs / "cnn3d", crop_runs / "cnn3d-upper"]
    expected, actual = (evaluate_models(models, walk_dataset, every=6, device=device) for device in (None, "cpu"))
    for title, table in expected.tables.items():
        assert actual.tables[title]["all"] == pytest.approx(table["all"], rel=1e-3)


def test_track_places_crop_model_pose_on_person(crop_runs, walk_dataset):
    """The barely trained networks predict about the mean pose, which must be placed where the person is."""
    clip = read_clips(walk_dataset)[0]
    motion = kinesphere.track(clip.video, fov=65, hands=False, model=[crop_runs / "cnn3d", crop_runs / "cnn3d-upper"])
    labels = load_ground_truth(clip, np.arange(clip.frames))
    assert np.abs(motion.people[0].xyz[:, 0, :2] - labels[:, 0, :2]).mean() < 0.2
    assert compute_sha256(read_model(crop_runs / "cnn3d").graph) in motion.models.values()
