"""Per-frame metrics, and their aggregation into tables."""

from dataclasses import dataclass

import numpy as np

type FrameMetrics = dict[str, np.ndarray]
"""For each metric, its value in each evaluated frame of a clip. NaN is ignored."""
type MetricsTable = dict[str, dict[str, float]]
"""For each row label, the metrics by name."""

OVERALL_ROW = "all"
ACTION_MEAN_ROW = "mean of actions"
MAX_BATCH_SIZE = 128
_DECIMALS_BY_SUFFIX = {"sw": 3, "2DJLE": 2, "std2DJLE": 2, "GFLOPs": 2, "GMAC": 3, "samples": 0, "r": 2, "holds": 0}


@dataclass(frozen=True)
class Scores:
    """`tables` by title, and the median time per sample."""

    tables: dict[str, MetricsTable]
    milliseconds: float


def aggregate_by_action(clip_metrics: list[tuple[str, FrameMetrics]]) -> MetricsTable:
    """Return the means of each action's frames, the mean of those means, and the means of all frames."""
    table = {
        action: _average_frames([metrics for clip_action, metrics in clip_metrics if clip_action == action])
        for action in sorted({action for action, _ in clip_metrics})
    }
    overall = _average_frames([metrics for _, metrics in clip_metrics])
    action_means = {name: float(np.mean([row[name] for row in table.values() if name in row])) for name in overall}
    return table | {ACTION_MEAN_ROW: action_means, OVERALL_ROW: overall}


def compute_detection_metrics(xyz: np.ndarray, ground_truth: np.ndarray) -> FrameMetrics:
    """Return the detection rate and the false-positive rate of (frames, joints, 3) poses, in percent."""
    detected, labeled = (100 * np.isfinite(joints).any((1, 2)) for joints in (xyz, ground_truth))
    return {"found_pct": np.where(labeled, detected, np.nan), "ghost_pct": np.where(labeled, np.nan, detected)}


def format_table(table: MetricsTable, row_heading: str = "") -> str:
    """Return Markdown with aligned columns, which is also readable in a terminal."""
    columns = list(dict.fromkeys(name for row in table.values() for name in row))
    rows = [[row_heading, *columns]]
    rows += [[label, *(_format_cell(row, name) for name in columns)] for label, row in table.items()]
    widths = [max(3, *map(len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded_rows = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded_rows)


def _format_cell(row: dict[str, float], name: str) -> str:
    return f"{row[name]:.{_DECIMALS_BY_SUFFIX.get(name.rpartition('_')[2], 1)}f}" if name in row else ""


def _average_frames(clip_metrics: list[FrameMetrics]) -> dict[str, float]:
    joined = {name: np.concatenate([metrics[name] for metrics in clip_metrics]) for name in clip_metrics[0]}
    return {name: float(np.nanmean(values)) for name, values in joined.items() if np.isfinite(values).any()}
