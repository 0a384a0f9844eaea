import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from motions import add_face, make_two_person_motion
from small_clips import write_empty_clip, write_walk

import kinesphere
from kinesphere.batch import runner
from kinesphere.batch.summary_statistics import compute_statistics

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SUMMARY_PATH = Path("out/tracking-summary.csv")


@pytest.fixture(autouse=True)
def run_in_this_process(monkeypatch):
    monkeypatch.setattr(runner, "run_in_processes", lambda function, tasks, _: (function(task) for task in tasks))


def run_batch(*inputs, **keywords):
    kinesphere.track_batch(inputs, "out/{stem}.pose", kinesphere.TrackOptions(hands=False), **keywords)
    return SUMMARY_PATH.read_text()


def test_statistics_count_frames_in_which_anyone_has_the_part():
    motion = make_two_person_motion(rate=20)
    first, second = motion.people
    second = add_face(second)
    second.face[10:] = np.nan
    assert compute_statistics(replace(motion, people=(first, second))) == {
        "people": 2,
        "frames": 40,
        "duration_s": 2,
        "person_pct": 100,
        "left_hand_pct": 90,
        "right_hand_pct": 90,
        "face_pct": 25,
    }


def test_batch_summary_has_a_row_for_each_input():
    Path("=bad.mp4").write_text("no video")
    rows = csv.DictReader(run_batch(write_walk("a.mp4"), write_empty_clip("wall.mp4"), "=bad.mp4").splitlines())
    assert [(row["file"], row["status"], row["people"], bool(row["message"])) for row in rows] == [
        ("a.mp4", "done", "1", False),
        ("wall.mp4", "empty", "0", False),
        ("'=bad.mp4", "failed", "", True),
    ]


def test_batch_summary_keeps_the_rows_of_skipped_inputs():
    inputs = write_walk("a.mp4"), write_empty_clip("wall.mp4")
    expected_table = run_batch(*inputs)
    SUMMARY_PATH.unlink()
    assert run_batch(*inputs) == expected_table


def test_batch_rejects_a_foreign_summary_before_tracking():
    SUMMARY_PATH.parent.mkdir()
    SUMMARY_PATH.write_text("the user's")
    with pytest.raises(kinesphere.KinesphereError, match="overwrite"):
        run_batch(write_walk("a.mp4"))
    assert list(Path("out").iterdir()) == [SUMMARY_PATH]


def test_batch_skips_an_annotated_elan_file():
    arguments = write_walk("a.mp4"), "out/{stem}.eaf", kinesphere.TrackOptions(hands=False)
    kinesphere.track_batch(*arguments)
    Path("out/a.eaf").write_text("annotated")
    (result,) = kinesphere.track_batch(*arguments)
    assert result.status == "skipped"
