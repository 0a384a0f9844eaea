from pathlib import Path

import pytest

from kinesphere import KinesphereError, TrackOptions
from kinesphere.batch.outputs import ExportOptions
from kinesphere.batch.planning import expand_inputs, plan_tasks

FILE_NAMES = ["a/s1/x.mp4", "a/s1/x.overlay.mp4", "a/s1/notes.txt", "a/s2/x.mp4", "b/s1/x.mp4"]
FILE_NAMES += ["c/y.mp4", "c/y.MOV", "c/[z].mp4", "f/1.png", "f/2.png"]


@pytest.fixture(autouse=True)
def corpus(in_tmp_path):
    for path in map(Path, FILE_NAMES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def plan(*inputs, templates=("{stem}.npz",), fps=None):
    options = TrackOptions(fps=fps)
    return plan_tasks(expand_inputs(inputs, options), templates, options, ExportOptions())


def get_stems(*inputs, **keywords):
    return {task.path.as_posix(): task.outputs[0].path.stem for task in plan(*inputs, **keywords)}


def test_plan_tasks_defaults_to_npz_and_overlay():
    names = [[output.path.name for output in task.outputs] for task in plan("a/s1", "f/1.png", templates=())]
    assert names == [["x.npz", "x.overlay.mp4"], ["1.npz", "1.overlay.jpg"]]


@pytest.mark.parametrize("pattern", ["a/**", "a/*/*", "a/s?"])
def test_expand_inputs_matches_glob(pattern):
    assert list(get_stems(pattern)) == ["a/s1/x.mp4", "a/s2/x.mp4"]


def test_expand_inputs_prefers_existing_name_to_glob():
    assert get_stems("c/[z].mp4") == {"c/[z].mp4": "[z]"}


def test_expand_inputs_removes_duplicates():
    assert len(plan("c", "c/y.mp4", "c/../c/y.mp4")) == 3


@pytest.mark.parametrize(("fps", "expected"), [(None, {"f/1.png": "1", "f/2.png": "2"}), (30, {"f": "f"})])
def test_expand_inputs_reads_image_directory_as_clip_only_with_fps(fps, expected):
    assert get_stems("f*", fps=fps) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a/**/*.mp4", {"s1_x", "s2_x"}),
        ("[ab]/*/x.mp4", {"a_s1_x", "a_s2_x", "b_s1_x"}),
        ("c", {"y_mp4", "y_MOV", "[z]"}),
    ],
)
def test_plan_tasks_disambiguates_equal_stems(pattern, expected):
    assert set(get_stems(pattern).values()) == expected


@pytest.mark.parametrize(
    ("name", "extension"), [("s01.static.mp4", ".trc"), ("a.cm.mp4", ".bvh"), ("a.angles.mp4", ".csv")]
)
def test_plan_tasks_takes_format_from_template(name, extension):
    (task,) = plan(name, templates=["{stem}" + extension])
    assert task.outputs[0].format == extension


@pytest.mark.parametrize(
    ("inputs", "template", "expected_message"),
    [
        (["c"], "one.npz", "put {stem} in"),
        (["c/y.mp4"], "c/{stem}.mp4", "overwrite the input"),
        (["p.mp4", "p.person1.mp4"], "{stem}.bvh", "overwrite the result for p.mp4"),
        (["*.avi"], "{stem}.npz", "No video or photo matches"),
        (["c"], "{stem}.fbx", ".fbx"),
    ],
)
def test_plan_tasks_rejects_invalid_plan(inputs, template, expected_message):
    with pytest.raises(KinesphereError) as error:
        plan(*inputs, templates=[template])
    assert expected_message in str(error.value)
