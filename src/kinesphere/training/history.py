"""A run's training history, stored as `curves.csv` and plotted as `curves.png`."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from kinesphere.fileio.atomic import atomic_write

HISTORY_FILE = "curves.csv"
HISTORY_PLOT_FILE = "curves.png"
HISTORY_COLUMNS = ("step", "seconds", "loss", "error")


@dataclass(frozen=True)
class ValidationRecord:
    """One validation: the mean training `loss` since the previous one, and the validation `error` in meters."""

    step: int
    elapsed_seconds: float
    loss: float
    error: float

    def to_dict(self) -> dict[str, float]:
        return {"step": self.step, "seconds": self.elapsed_seconds, "loss": self.loss, "error": self.error}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> ValidationRecord:
        return cls(int(stored["step"]), float(stored["seconds"]), float(stored["loss"]), float(stored["error"]))

    def __str__(self) -> str:
        minutes = self.elapsed_seconds / 60
        return f"step {self.step}, {minutes:.1f} min: loss {self.loss:.4f}, error {self.error * 1e3:.1f} mm"


def read_history(run_directory: Path) -> list[ValidationRecord]:
    with (run_directory / HISTORY_FILE).open(newline="", encoding="utf-8") as file:
        return [ValidationRecord.from_dict(row) for row in csv.DictReader(file)]


def write_history(history: list[ValidationRecord], run_directory: Path) -> None:
    with (
        atomic_write(run_directory / HISTORY_FILE) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.DictWriter(file, HISTORY_COLUMNS)
        writer.writeheader()
        writer.writerows(record.to_dict() for record in history)
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    series = {
        "training loss": [record.loss for record in history],
        "validation error (mm)": [record.error * 1e3 for record in history],
    }
    for column, (label, values) in enumerate(series.items(), 1):
        axes = figure.add_subplot(1, 2, column, xlabel="step", ylabel=label)
        axes.plot([record.step for record in history], values, marker=".")
    save_figure(figure, run_directory / HISTORY_PLOT_FILE)


def save_figure(figure: Figure, path: Path, dpi: int = 100) -> None:
    """Write `figure` atomically as a PNG file."""
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=dpi)
