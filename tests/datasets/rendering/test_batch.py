import json
import shutil
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from kinesphere.cli.main import main
from kinesphere.datasets.folder import read_clips
from kinesphere.datasets.rendering.batch import RenderSettings, get_split, render_dataset
from kinesphere.errors import KinesphereError
from kinesphere.lenses.equirectangular import Equirectangular

RELEASED_DATASET = Path(__file__).parents[2] / "stored" / "dataset-1"
SETTINGS = RenderSettings(Equirectangular((64, 32)), worn=True, frames=3)


def run_render_command(root, options):
    return main(["dataset", "render", str(root), "--frames", "3", *options.split()])


def test_render_dataset_resumes_with_workers_to_same_result(tmp_path):
    list(render_dataset(tmp_path / "serial", SETTINGS, 3))
    list(render_dataset(tmp_path / "resumed", SETTINGS, 1))
    list(render_dataset(tmp_path / "resumed", SETTINGS, 3, workers=2))
    for expected, resumed in zip(read_clips(tmp_path / "serial"), read_clips(tmp_path / "resumed"), strict=True):
        np.testing.assert_allclose(resumed.truth().xyz, expected.truth().xyz, atol=1e-5)


def test_render_dataset_skips_existing_clips(tmp_path):
    (directory,) = render_dataset(tmp_path, SETTINGS, 1)
    modification_time = (directory / "video.mp4").stat().st_mtime_ns
    list(render_dataset(tmp_path, SETTINGS, 2))
    assert (directory / "video.mp4").stat().st_mtime_ns == modification_time
    assert len({clip.person for clip in read_clips(tmp_path)}) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"lens": Equirectangular((32, 16))},
        {"worn": False},
        {"frames": 2},
        {"rate": 3.0},
        {"seed": 1},
        {"validation": 0.5},
        {"test": 0.5},
        {"amc_rate": 120.0},
        {"clean": True},
        {"quality": 20},
        {"aligned": True},
        {"studio": True},
        {"stills": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_render_dataset_rejects_changed_setting(tmp_path, change):
    list(render_dataset(tmp_path, SETTINGS, 1))
    with pytest.raises(KinesphereError, match=rf"\b{next(iter(change))}\b"):
        list(render_dataset(tmp_path, replace(SETTINGS, **change), 2))


def test_render_dataset_rejects_dataset_of_older_renderer(tmp_path):
    root = shutil.copytree(RELEASED_DATASET, tmp_path / "dataset")
    with pytest.raises(KinesphereError, match="renderer version 1"):
        list(render_dataset(root, SETTINGS, 2))
    assert len(read_clips(root)) == 1


def test_render_settings_keep_released_keys():
    released_source = json.loads((RELEASED_DATASET / "dataset.json").read_text())["source"]
    assert released_source.keys() <= SETTINGS.to_dict().keys()


@pytest.mark.parametrize("lens", ["pinhole", "fisheye", "equirectangular", "dual-fisheye"])
def test_render_command_writes_video_matching_ground_truth(tmp_path, lens):
    run_render_command(tmp_path, f"--lens {lens} --size 64x32 --people 1 --fps 25 --validation 0 --test 1")
    (clip,) = read_clips(tmp_path, "test")
    assert (clip.lens.name, clip.lens.size, clip.worn, clip.frames) == (lens, (64, 32), False, 3)
    with av.open(clip.video) as video:
        np.testing.assert_allclose([frame.time for frame in video.decode(video=0)], clip.truth().time)


@pytest.mark.parametrize("first_index", [0, 1234])
def test_get_split_keeps_fractions_in_any_range(first_index):
    settings = replace(SETTINGS, validation=0.1, test=0.2)
    splits = [get_split(index, settings) for index in range(first_index, first_index + 100)]
    assert splits.count("validation") == pytest.approx(10, abs=2)
    assert splits.count("test") == pytest.approx(20, abs=2)


@pytest.mark.parametrize("change", [{"worn": False}, {"clean": True}, {"aligned": True}, {"studio": True}])
def test_render_settings_reject_options_incompatible_with_stills(change):
    with pytest.raises(KinesphereError, match="stills"):
        replace(SETTINGS, stills=True, **change)


@pytest.mark.parametrize(
    "options",
    [
        "--size big",
        "--size 65x32",
        "--worn --size 64x64",
        "--worn --fov 90",
        "--fov 200",
        "--people 0",
        "--fps 0",
        "--seed -1",
        "--quality 60",
        "--validation 0.6 --test 0.6",
        "--assets no-such-directory",
    ],
)
def test_render_command_writes_nothing_for_invalid_options(tmp_path, options):
    assert run_render_command(tmp_path / "output", options) != 0
    assert not (tmp_path / "output").exists()
