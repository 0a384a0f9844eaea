"""The result of an analysis."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Measure:
    """One summary value.

    Attributes:
        key: The name in JSON and CSV. It ends in the unit, as in `step_length_m`.
        label: The name on the page.
        unit: The unit on the page.
        value: None if the footage cannot support the measure.
        reason: Why `value` is None, or a caveat of the value.
        sd: The standard deviation, if `value` is a mean of several values.
        count: The number of values in that mean.
        decimals: The decimals on the page. JSON and CSV have two more.
    """

    key: str
    label: str
    unit: str
    value: float | str | None
    reason: str = ""
    sd: float | None = None
    count: int | None = None
    decimals: int = 2


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a `Table`. `values` is a (rows,) array of numbers with NaN for missing, booleans or strings."""

    key: str
    label: str
    values: np.ndarray
    decimals: int = 2

    def to_list(self) -> list[Any]:
        """Return the values as rounded Python objects, with None for NaN."""
        if self.values.dtype.kind != "f":
            return self.values.tolist()
        rounded = self.values.astype(float).round(self.decimals + 2) + 0.0  # adding 0 removes negative zeros
        return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of events or samples.

    Attributes:
        key: The name in JSON. An output named `NAME.KEY.csv` holds this table.
        is_displayed: Whether the page lists it. A table of samples is plotted instead.
    """

    key: str
    title: str
    columns: tuple[Column, ...]
    is_displayed: bool = True

    def __getitem__(self, key: str) -> np.ndarray:
        """Return the values of the column with this `key`."""
        return {column.key: column.values for column in self.columns}[key]

    def __len__(self) -> int:
        return len(self.columns[0].values)


@dataclass(frozen=True, eq=False)
class Curve:
    """One line of a `Plot`. A NaN breaks it.

    Attributes:
        x, y: (samples,).
        spread: (samples,), drawn as a band from `y - spread` to `y + spread`.
        side: `left` or `right` selects that side's color.
        is_inferred: Whether the line is dashed, because its joints were mostly not seen.
    """

    label: str
    x: np.ndarray
    y: np.ndarray
    spread: np.ndarray | None = None
    side: str = ""
    is_inferred: bool = False


@dataclass(frozen=True, eq=False)
class Intervals:
    """Shaded ranges of a plot's x axis, from (n,) `starts` to `ends`. `side` is as in `Curve`."""

    label: str
    starts: np.ndarray
    ends: np.ndarray
    side: str = ""


@dataclass(frozen=True, eq=False)
class Plot:
    """One chart on the page. With `is_wide` it takes a whole row, as suits a time series."""

    title: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...]
    intervals: tuple[Intervals, ...] = ()
    is_wide: bool = False


@dataclass(frozen=True, eq=False)
class Report:
    """The result of one analysis of one person.

    Attributes:
        kind: The name of the analysis on the command line.
        source: The name of the clip that was tracked.
        start, end: The times of the first and the last analyzed frame, in seconds.
        notes: Sentences on assumptions that affect several measures.
    """

    kind: str
    source: str
    person_id: int
    start: float
    end: float
    measures: tuple[Measure, ...]
    tables: tuple[Table, ...] = ()
    plots: tuple[Plot, ...] = ()
    notes: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Any:
        """Return the value of the measure with this `key`: a number, a string or None."""
        return self.get_measure(key).value

    def get_measure(self, key: str) -> Measure:
        """Return the measure with this `key`."""
        return {measure.key: measure for measure in self.measures}[key]

    def get_table(self, key: str) -> Table:
        """Return the table with this `key`."""
        return {table.key: table for table in self.tables}[key]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object, in which each measure's value is a top-level key."""
        return {
            "kinesphere_report": SCHEMA_VERSION,
            "kind": self.kind,
            "source": self.source,
            "person": self.person_id,
            "start_s": round(self.start, 6),
            "end_s": round(self.end, 6),
            **{measure.key: round_value(measure.value, measure.decimals) for measure in self.measures},
            "sd": {item.key: round_value(item.sd, item.decimals) for item in self.measures if item.sd is not None},
            "counts": {measure.key: measure.count for measure in self.measures if measure.count is not None},
            "reasons": {measure.key: measure.reason for measure in self.measures if measure.reason},
            "notes": list(self.notes),
            "tables": {table.key: {column.key: column.to_list() for column in table.columns} for table in self.tables},
        }


def round_value(value: float | str | None, decimals: int) -> float | str | None:
    """Return a measure's value as JSON and CSV store it."""
    if not isinstance(value, float):
        return value
    return round(value, decimals + 2) + 0.0 if math.isfinite(value) else None


def summarize_values(
    key: str, label: str, unit: str, values: np.ndarray, empty_reason: str, decimals: int = 2, caveat: str = ""
) -> Measure:
    """Return the mean and standard deviation of the finite `values`, or an empty measure with `empty_reason`."""
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return Measure(key, label, unit, None, empty_reason, decimals=decimals)
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    return Measure(key, label, unit, float(values.mean()), caveat, sd, len(values), decimals)
