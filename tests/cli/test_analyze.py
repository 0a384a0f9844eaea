import json
from pathlib import Path

import pytest
from activities import make_gait, make_jumps, make_squats

import kinesphere
from kinesphere.cli.analyze import KINDS
from kinesphere.cli.main import main


@pytest.mark.parametrize(
    ("kind", "create_motion", "key", "expected"),
    [
        ("gait", make_gait, "cadence_steps_per_minute", 60 / 0.55),
        ("jump", make_jumps, "jump_count", 1),
        ("repetitions", make_squats, "repetition_count", 5),
    ],
)
def test_analyze_writes_every_format(in_tmp_path, capsys, kind, create_motion, key, expected):
    kinesphere.save(create_motion(), "a.npz")
    table_names = [f"a.{table_key}.csv" for table_key in KINDS[kind].table_keys]
    outputs = [f"--output={name}" for name in ("a.html", "a.csv", "a.json", *table_names)]
    assert main(["analyze", kind, "a.npz", "--json", *outputs]) == 0
    content = json.loads(capsys.readouterr().out)
    assert content[key] == pytest.approx(expected, rel=0.01)
    assert json.loads(Path("a.json").read_text("utf-8")) == content
    assert f"{key},{content[key]}," in Path("a.csv").read_text("utf-8")
    assert "<svg" in Path("a.html").read_text("utf-8")
    for name, columns in zip(table_names, content["tables"].values(), strict=True):
        assert Path(name).read_text("utf-8").splitlines()[0] == ",".join(columns)


def test_analyze_passes_options(in_tmp_path, capsys):
    kinesphere.save(make_squats(), "a.npz")
    assert main(["analyze", "repetitions", "a.npz", "--start=2", "--end=8.01", "--angle=hip_flexion", "--json"]) == 0
    content = json.loads(capsys.readouterr().out)
    assert (content["angle"], content["repetition_count"]) == ("hip_flexion", 3)


def test_analyze_writes_nothing_for_another_activity(in_tmp_path, capsys):
    kinesphere.save(make_squats(), "a.npz")
    assert main(["analyze", "gait", "a.npz", "-o", "a.html", "--json"]) == 1
    output = capsys.readouterr()
    assert (output.out, Path("a.html").exists()) == ("", False)
    assert "does not walk or run" in output.err


def test_analyze_never_overwrites_its_input(in_tmp_path):
    kinesphere.save(make_gait(), "a.npz")
    assert main(["analyze", "gait", "a.npz", "-o", "a.npz"]) == 1
    assert len(kinesphere.load("a.npz").people) == 1
