"""The person and the time range that an analysis covers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.report.report import Curve, Measure, Plot, Report, Table
from kinesphere.errors import KinesphereError
from kinesphere.motion.editing import edit
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.resampling import find_time_gaps


@dataclass(frozen=True, eq=False)
class Selection:
    """One person within a time range.

    Attributes:
        motion: The whole result as it was given, with everyone.
        person: The selected person, scaled to the given height and cut to the range.
        notes: Sentences for the report on the selection and the state of the result.
    """

    motion: Motion
    person: Person
    notes: tuple[str, ...]

    @property
    def times(self) -> np.ndarray:
        """(frames,), the seconds of the person's frames."""
        return self.motion.times[self.person.span]

    def create_curve(self, label: str, values: np.ndarray, side: str = "") -> Curve:
        """Return (frames,) `values` over time, as a line that is broken at each time gap."""
        gap_indices = np.flatnonzero(find_time_gaps(self.times)) + 1
        x = np.insert(self.times, gap_indices, self.times[gap_indices])
        return Curve(label, x, np.insert(values.astype(float), gap_indices, np.nan), side=side)

    def create_report(
        self,
        kind: str,
        measures: Sequence[Measure],
        tables: Sequence[Table] = (),
        plots: Sequence[Plot] = (),
        notes: Sequence[str] = (),
    ) -> Report:
        """Return a report on this selection."""
        return Report(
            kind=kind,
            source=self.motion.source,
            person_id=self.person.id,
            start=float(self.times[0]),
            end=float(self.times[-1]),
            measures=tuple(measures),
            tables=tuple(tables),
            plots=tuple(plots),
            notes=(*self.notes, *notes),
        )


def select_person(
    motion: Motion, person: int | None, height: float | None, start: float | None, end: float | None
) -> Selection:
    """Return the person with the id `person`, or else the first who is tracked from `start` to `end` seconds.

    Raises:
        KinesphereError: If an argument is invalid, or that person is not tracked in the range.
    """
    start = 0 if start is None else start
    end = math.inf if end is None else end
    if not 0 <= start < end:
        raise KinesphereError(f"Invalid time range: expected 0 <= start < end, got start={start:g} and end={end:g}.")
    if not motion.people:
        raise KinesphereError("The result holds no people, so there is nothing to analyze.")
    start_index, stop_index = np.searchsorted(motion.times, [start, end]).tolist()
    candidates = motion.people if person is None else edit(motion, person=person).people
    sliced = [candidate.slice_frames(start_index, stop_index) for candidate in candidates]
    tracked = [candidate for candidate in sliced if candidate.present.any()]
    if not tracked:
        first_time, last_time = motion.times[candidates[0].span][[0, -1]]
        raise KinesphereError(
            f"Nobody selected is tracked between start={start:g} and end={end:g}: "
            f"person {candidates[0].id} is tracked from {first_time:.2f} to {last_time:.2f} s."
        )
    (selected,) = edit(motion, person=tracked[0].id, height=height).people

    notes = []
    if len(tracked) > 1:
        notes.append(f"{len(tracked)} people are tracked, and this report covers only person {selected.id}.")
    if not motion.complete:
        notes.append("The result is incomplete: tracking stopped before the end of the clip.")
    return Selection(motion, selected.slice_frames(start_index, stop_index), tuple(notes))
