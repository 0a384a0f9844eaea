import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kinesphere.datasets.folder import (
    Clip,
    Truth,
    adding_clip,
    clip_folder,
    create_dataset,
    read_clips,
    read_source,
    write_truth,
)
from kinesphere.datasets.frames import load_cached_samples, read_images
from kinesphere.datasets.selection import count_frames, select_fold, subsample_frames
from kinesphere.errors import KinesphereError
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.training.run_identity import compute_data_fingerprint

STORED_DATASET = Path(__file__).parents[1] / "stored" / "dataset-1"
GROUND_TRUTH = Truth(("neck", "nose"), np.arange(18.0).reshape(3, 2, 3), np.arange(3) / 30, np.ones((3, 2), bool))


def make_clip(root, name, person="ann", split="train"):
    return Clip(clip_folder(root, name), person, "waving", split, False, 3, Pinhole.from_fov((64, 48), 60))


def add_clip(clip):
    with adding_clip(clip) as directory:
        write_truth(directory / "truth.npz", GROUND_TRUTH)
    return clip


@pytest.fixture
def root(tmp_path):
    create_dataset(tmp_path / "dataset", {"seed": 1, "size": (2, 3)})
    return tmp_path / "dataset"


def test_stored_dataset_has_every_clip_field():
    (clip,) = read_clips(STORED_DATASET)
    assert clip == Clip(
        folder=STORED_DATASET / "clips" / "000000",
        person="rendered-0-0",
        action="signing-like",
        split="train",
        worn=True,
        frames=2,
        lens=Equirectangular((128, 64)),
    )
    assert [image.rgb().shape for image in read_images(clip)] == [(64, 128, 3)] * 2


def test_stored_dataset_has_every_truth_array():
    (clip,) = read_clips(STORED_DATASET)
    ground_truth = clip.truth()
    assert len(ground_truth.joints) == 68
    assert ground_truth.time.tolist() == [0, 0.5]
    assert ground_truth.select(["neck"]).xyz[1, 0] == pytest.approx([0.12818, -0.14383, -0.18567], abs=1e-5)
    with np.load(clip.folder / "truth.npz") as arrays:
        np.testing.assert_array_equal(ground_truth.seen, arrays["seen"])


def test_stored_dataset_is_rewritten_with_same_keys(tmp_path):
    (clip,) = read_clips(STORED_DATASET)
    create_dataset(tmp_path, read_source(STORED_DATASET))
    with adding_clip(replace(clip, folder=clip_folder(tmp_path, clip.name))) as directory:
        write_truth(directory / "truth.npz", clip.truth())
    for name in ("dataset.json", "clips/000000/clip.json"):
        assert json.loads((tmp_path / name).read_text()) == json.loads((STORED_DATASET / name).read_text())
    with np.load(tmp_path / "clips/000000/truth.npz") as arrays, np.load(clip.folder / "truth.npz") as expected:
        np.testing.assert_equal(dict(arrays), dict(expected))


def test_read_clips_filters_by_split(root):
    test_clip = add_clip(make_clip(root, "b", "bob", "test"))
    train_clip = add_clip(make_clip(root, "a"))
    assert read_clips(root) == [train_clip, test_clip]
    assert read_clips(root, "test") == [test_clip]


def test_adding_clip_is_atomic(root):
    with pytest.raises(KeyboardInterrupt), adding_clip(make_clip(root, "a")) as directory:
        write_truth(directory / "truth.npz", GROUND_TRUTH)
        assert read_clips(root) == []
        raise KeyboardInterrupt
    assert list((root / "clips").iterdir()) == []


def test_adding_clip_keeps_existing_directory(root):
    clip = make_clip(root, "a")
    clip.folder.mkdir(parents=True)
    (clip.folder / "truth.npz").write_text("unrelated")
    with pytest.raises(KinesphereError):
        add_clip(clip)
    assert (clip.folder / "truth.npz").read_text() == "unrelated"


def test_read_clips_rejects_test_person_in_other_split(root):
    add_clip(make_clip(root, "a"))
    add_clip(make_clip(root, "b", split="test"))
    with pytest.raises(KinesphereError, match="ann in train and test"):
        read_clips(root, "train")


def test_create_dataset_rejects_changed_source(root):
    create_dataset(root, {"seed": 1, "size": (2, 3)})
    with pytest.raises(KinesphereError, match=r"\(seed\)"):
        create_dataset(root, {"seed": 2, "size": (2, 3)})


def test_create_dataset_rejects_other_directory(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(KinesphereError, match="not a dataset"):
        create_dataset(tmp_path, {})


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("dataset.json", "", "no readable dataset.json"),
        ("dataset.json", '{"format": 99}', "format 99"),
        ("clips/a/clip.json", "{}", "fix or remove"),
    ],
)
def test_read_clips_rejects_invalid_file(root, name, text, expected_message):
    add_clip(make_clip(root, "a"))
    (root / name).write_text(text)
    with pytest.raises(KinesphereError, match=expected_message):
        read_clips(root)


def test_truth_select_gives_nan_for_missing_joint():
    selected = GROUND_TRUTH.select(["nose", "tail"])
    np.testing.assert_array_equal(selected.xyz[:, 0], GROUND_TRUTH.xyz[:, 1])
    assert np.isnan(selected.xyz[:, 1]).all()
    assert selected.seen.tolist() == [[True, False]] * 3


def test_truth_rejects_mismatched_shapes():
    with pytest.raises(ValueError, match="Expected xyz of shape"):
        replace(GROUND_TRUTH, joints=("neck",))


def test_load_cached_samples_rebuilds_only_after_clip_changes(root):
    clip = add_clip(make_clip(root, "a"))

    def load_value(value):
        return load_cached_samples(clip, "test", lambda: {"value": np.array([value])})["value"].item()

    assert [load_value(1), load_value(2)] == [1, 1]
    os.utime(clip.folder / "truth.npz", (2**32, 2**32))
    assert [load_value(3), load_value(4)] == [3, 3]


def test_data_fingerprint_follows_content_only(root, tmp_path):
    clip = add_clip(make_clip(root, "a"))
    moved_root = shutil.copytree(root, tmp_path / "moved")
    load_cached_samples(clip, "test", lambda: {"value": np.zeros(3)})
    expected = compute_data_fingerprint([moved_root], tmp_path / "run")
    assert compute_data_fingerprint([root], tmp_path / "run") == expected
    write_truth(clip.folder / "truth.npz", replace(GROUND_TRUTH, xyz=GROUND_TRUTH.xyz + 1))
    assert compute_data_fingerprint([root], tmp_path / "run") != expected


def test_select_fold_splits_other_people_five_to_one(root):
    clips = [replace(make_clip(root, person, person), frames=12) for person in ("ann", "bob", "cat")]
    train, validation, test = (select_fold(clips, split, "ann") for split in ("train", "validation", "test"))
    assert [count_frames(selection) for selection in (train, validation, test)] == [20, 4, 12]
    assert [clip.person for clip, _ in train + validation + test] == ["bob", "cat", "bob", "cat", "ann"]
    assert not set(train[0][1]) & set(validation[0][1])


def test_select_fold_never_tests_on_merged_labels(root):
    clips = [replace(make_clip(root, "a"), has_merged_labels=True), make_clip(root, "b")]
    assert [clip.name for clip, _ in select_fold(clips, "test", "ann")] == ["b"]


def test_select_fold_rejects_unknown_person(root):
    with pytest.raises(KinesphereError, match="one of ann"):
        select_fold([make_clip(root, "a")], "test", "dan")


def test_subsample_frames_counts_across_clips(root):
    selection = [(make_clip(root, name), np.arange(3)) for name in "abc"]
    assert [indices.tolist() for _, indices in subsample_frames(selection, 4)] == [[0], [1], [2]]
