"""A report as JSON, CSV and plain text."""

import csv
import io
import json
from collections.abc import Iterable, Sequence

from kinesphere.analysis.report.report import Measure, Report, Table, round_value

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def format_json(report: Report) -> str:
    """Return `report` as one JSON object on one line."""
    return json.dumps(report.to_dict(), allow_nan=False) + "\n"


def format_measures_csv(report: Report) -> str:
    """Return one row for each measure."""
    rows = (
        (
            measure.key,
            round_value(measure.value, measure.decimals),
            round_value(measure.sd, measure.decimals),
            measure.count,
            measure.reason,
        )
        for measure in report.measures
    )
    return _format_csv(("measure", "value", "sd", "count", "reason"), rows)


def format_table_csv(table: Table) -> str:
    """Return the rows of `table` under its column keys."""
    rows = zip(*(column.to_list() for column in table.columns), strict=True)
    return _format_csv([column.key for column in table.columns], rows)


def format_summary(report: Report) -> str:
    """Return the measures as aligned lines for a terminal."""
    width = max(len(measure.label) for measure in report.measures)
    lines = [f"{report.kind.capitalize()}: {describe_selection(report)}"]
    for measure in report.measures:
        reason = f" ({measure.reason})" if measure.reason else ""
        lines.append(f"  {measure.label:<{width}}  {format_measure_value(measure)}{reason}")
    return "\n".join([*lines, *report.notes]) + "\n"


def describe_selection(report: Report) -> str:
    """Return the analyzed person and time range."""
    return f"person {report.person_id}, {report.start:.1f} to {report.end:.1f} s"


def format_measure_value(measure: Measure) -> str:
    """Return the value with its standard deviation and unit, or a dash if it is empty."""
    if measure.value is None:
        return "—"
    if isinstance(measure.value, str):
        return measure.value
    sd = "" if measure.sd is None else f" ± {measure.sd:.{measure.decimals}f}"
    separator = " " if measure.unit not in ("", "°", "%") else ""
    return f"{measure.value:z.{measure.decimals}f}{sd}{separator}{measure.unit}"


def _format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_encode_cell, row) for row in rows)
    return buffer.getvalue()


def _encode_cell(value: object) -> object:
    """Write a boolean as 0 or 1, and keep a spreadsheet from evaluating a string as a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_PREFIXES) else value
    return int(value) if isinstance(value, bool) else value
