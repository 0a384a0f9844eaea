import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from kinesphere.analysis.report.files import save_report
from kinesphere.analysis.report.report import Column, Curve, Intervals, Plot, Report, Table, summarize_values
from kinesphere.analysis.report.svg import render_plot
from kinesphere.errors import KinesphereError

MARKUP = '=1+<b>&"x"'
REPORT = Report(
    kind="example",
    source=MARKUP,
    person_id=0,
    start=0.0,
    end=2.0,
    measures=(
        summarize_values("length_m", "Length", "m", np.array([1, np.nan, 3]), "Unused."),
        summarize_values("width_m", "Width", "m", np.array([np.nan]), "Not visible."),
    ),
    tables=(
        Table(
            "events",
            MARKUP,
            (Column("name", MARKUP, np.array([MARKUP, "b"])), Column("time_s", "Time", np.array([-0.5, np.nan]))),
        ),
    ),
    plots=(
        Plot(
            MARKUP,
            MARKUP,
            MARKUP,
            (Curve(MARKUP, np.arange(5.0), np.array([0, 1, np.nan, 3, 4]), np.ones(5)),),
            (Intervals(MARKUP, np.array([0.0]), np.array([1.0])),),
        ),
    ),
    notes=(MARKUP,),
)


def write_report(path):
    save_report(REPORT, path)
    return path.read_text("utf-8")


def get_line_path(plot):
    return ElementTree.fromstring(render_plot(plot)).find(".//path[@class='line series0']").get("d")


def test_json_has_measures_as_top_level_keys(tmp_path):
    content = json.loads(write_report(tmp_path / "a.json"))
    assert (content["length_m"], content["width_m"]) == (2, None)
    assert content["reasons"] == {"width_m": "Not visible."}
    assert content["tables"]["events"]["time_s"] == [-0.5, None]


def test_measures_csv_gives_reason_for_empty_value(tmp_path):
    rows = list(csv.reader(write_report(tmp_path / "a.csv").splitlines()))
    assert rows[1:] == [["length_m", "2.0", "1.4142", "2", ""], ["width_m", "", "", "", "Not visible."]]


def test_table_csv_escapes_formulas_but_not_negative_numbers(tmp_path):
    rows = list(csv.reader(write_report(tmp_path / "a.events.csv").splitlines()))
    assert rows == [["name", "time_s"], [f"'{MARKUP}", "-0.5"], ["b", ""]]


def test_page_escapes_every_string(tmp_path):
    page = write_report(tmp_path / "a.html")
    assert "<b>" not in page
    assert "=1+&lt;b&gt;&amp;" in page


def test_save_report_rejects_unknown_extension(tmp_path):
    with pytest.raises(KinesphereError, match="names no report format"):
        save_report(REPORT, tmp_path / "a.npz")


def test_plot_breaks_line_at_missing_value():
    assert get_line_path(REPORT.plots[0]).count("M") == 2


def test_plot_decimation_keeps_single_sample_peak():
    values = np.zeros(100_000)
    values[54_321] = 1
    path = get_line_path(replace(REPORT.plots[0], curves=(Curve("", np.arange(len(values)), values),)))
    points = np.array([point.split() for point in path[1:-2].split("L")], float)
    assert len(points) <= 4000
    assert len(np.unique(points[:, 1])) == 2
