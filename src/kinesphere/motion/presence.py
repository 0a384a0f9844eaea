"""Iterating over a clip frame by frame, at a cost that follows the number of people present."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from kinesphere.motion.motion import Motion, Person


def iter_people_by_frame(motion: Motion) -> Iterator[list[Person]]:
    """Yield for each frame index the people whose span contains it, in the order of their ids."""
    pending = sorted(motion.people, key=lambda person: -person.start)
    active: list[Person] = []
    for frame_index in range(len(motion.frames)):
        while pending and pending[-1].start <= frame_index:
            active = sorted([*active, pending.pop()], key=lambda person: person.id)
        active = [person for person in active if frame_index < person.span.stop]
        yield active


def assign_axis_indices(people: Sequence[Person]) -> list[int]:
    """Return for each person the lowest index that no earlier person occupies during their span."""
    spans_by_index: list[list[tuple[int, int]]] = [[]]  # sorted and disjoint, and the last list is always empty
    axis_indices = []
    for person in people:
        for axis_index, spans in enumerate(spans_by_index):
            position = bisect_left(spans, (person.span.stop,))
            if position == 0 or spans[position - 1][1] <= person.start:
                spans.insert(position, (person.start, person.span.stop))
                axis_indices.append(axis_index)
                break
        if spans_by_index[-1]:
            spans_by_index.append([])
    return axis_indices
