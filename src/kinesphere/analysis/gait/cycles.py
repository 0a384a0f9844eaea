"""Joint angles over the gait cycle, from one strike of a foot to its next."""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.gait.bouts import Bout
from kinesphere.analysis.kinematics import MIN_VISIBLE_FRACTION
from kinesphere.analysis.report.report import Column, Curve, Plot, Table
from kinesphere.analysis.signals import sample_signal
from kinesphere.motion.angles import ANGLES
from kinesphere.motion.skeleton import SIDES

MOVEMENTS = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "hip_abduction", "shoulder_flexion", "elbow_flexion")

_PERCENTS = np.arange(101.0)


@dataclass(frozen=True, eq=False)
class Cycles:
    """One angle in each cycle of its side.

    Attributes:
        degrees: (cycles, 101), at each percent of the cycle.
        is_inferred: Whether the angle's joints are mostly not `seen`.
    """

    degrees: np.ndarray
    is_inferred: bool

    @property
    def mean(self) -> np.ndarray:
        """(101,), NaN without a cycle."""
        return self.degrees.mean(0) if len(self.degrees) else _PERCENTS * np.nan

    @property
    def sd(self) -> np.ndarray:
        """(101,), NaN with fewer than two cycles."""
        return self.degrees.std(0, ddof=1) if len(self.degrees) > 1 else _PERCENTS * np.nan


def extract_cycles(bouts: list[Bout], is_included: np.ndarray) -> dict[str, Cycles]:
    """Return the cycles whose two steps are both included, by angle name. `is_included` has one row per strike."""
    included_by_bout = np.split(is_included, np.cumsum([len(bout.stances) for bout in bouts])[:-1])
    cycles = {}
    for side in SIDES:
        positions_by_bout = []
        for bout, included in zip(bouts, included_by_bout, strict=True):
            rows = np.flatnonzero((bout.sides[:-2] == side) & included[1:-1] & included[2:])
            positions_by_bout.append(np.linspace(bout.strikes[rows], bout.strikes[rows + 2], len(_PERCENTS), axis=1))
        for movement in MOVEMENTS:
            angle_index = ANGLES.index(f"{side}_{movement}")
            degrees = []
            visibility = []
            for bout, positions in zip(bouts, positions_by_bout, strict=True):
                degrees.append(sample_signal(bout.segment.angles[:, angle_index], positions))
                visibility.append(bout.segment.is_angle_visible[positions.astype(int), angle_index])
            is_visible = np.concatenate(visibility)
            is_inferred = bool(is_visible.sum() < MIN_VISIBLE_FRACTION * is_visible.size)
            cycles[ANGLES[angle_index]] = Cycles(np.concatenate(degrees), is_inferred)
    return cycles


def create_cycle_table(cycles: dict[str, Cycles]) -> Table:
    """Return each angle's mean, standard deviation and inferred flag at each percent of the cycle."""
    columns = [Column("cycle_percent", "Cycle, %", _PERCENTS.astype(int))]
    for name, angle in cycles.items():
        columns.append(Column(f"{name}_mean", name, angle.mean, 0))
        columns.append(Column(f"{name}_sd", name, angle.sd, 0))
        columns.append(Column(f"{name}_inferred", name, np.full(len(_PERCENTS), angle.is_inferred)))
    return Table("cycles", "Mean cycles", tuple(columns), is_displayed=False)


def create_cycle_plots(cycles: dict[str, Cycles]) -> list[Plot]:
    """Return one plot for each movement, with the mean ± one standard deviation of each side that has a cycle."""
    plots = []
    for movement in MOVEMENTS:
        curves = []
        for side in SIDES:
            angle = cycles[f"{side}_{movement}"]
            label = f"{side.capitalize()}, n = {len(angle.degrees)}{', inferred' * angle.is_inferred}"
            if len(angle.degrees):
                curves.append(Curve(label, _PERCENTS, angle.mean, angle.sd, side, angle.is_inferred))
        if curves:
            title = f"{movement.replace('_', ' ').capitalize()}, mean ± SD"
            plots.append(Plot(title, "Gait cycle, %", "Degrees", tuple(curves)))
    return plots
