"""The glTF animation of one person, with keyframes at the frames' own times."""

from collections.abc import Mapping

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.formats.gltf_document import GltfDocument
from kinesphere.motion.motion import Person


def add_person_animation(
    document: GltfDocument,
    context: ExportContext,
    person: Person,
    is_gap: np.ndarray,
    channels: Mapping[tuple[int, str], np.ndarray],
    root_node: int,
) -> None:
    """Add the channels of `person` to the document's animation. Time 0 is the first frame that was tracked.

    Args:
        is_gap: As in `Keyframes`.
        channels: The values in each frame of the person's span, by node index and glTF target path.
        root_node: An ancestor of all the person's bones, whose scale hides them.
    """
    clip_times = context.motion.times
    span = person.span
    times = clip_times[span] - clip_times[0]
    period = 1 / context.grid.rate

    # Each gap has a second key near its end, so that the pose is held and not interpolated.
    gap_ends = np.flatnonzero(is_gap[:-1] & person.present[1:])
    hold_times = np.maximum(times[gap_ends + 1] - period / 2, times[gap_ends])
    key_times, keys = _sort_keys(np.append(times, hold_times), np.append(np.arange(len(times)), gap_ends))
    time_accessor = document.add_accessor(key_times, with_bounds=True)
    for (node, target_path), values in channels.items():
        document.add_channel(node, target_path, time_accessor, values[keys])

    # glTF has no visibility, so a person is scaled to 0 outside their span and in gaps.
    gap_starts = np.flatnonzero(is_gap & person.present)
    show_times = np.append(times[0], times[gap_ends + 1])
    hide_times = [*times[gap_starts] + period, *([0] if span.start else [])]
    clip_duration = clip_times[-1] - clip_times[0]
    if span.stop < len(clip_times):
        hide_times += [min(times[-1] + period, clip_times[span.stop] - clip_times[0]), clip_duration]
    if hide_times:
        scales = np.append(np.ones(len(show_times)), np.zeros(len(hide_times)))
        key_times, scales = _sort_keys(np.append(show_times, hide_times), scales)
        time_accessor = document.add_accessor(key_times, with_bounds=True)
        document.add_channel(root_node, "scale", time_accessor, np.outer(scales, np.ones(3)), "STEP")


def _sort_keys(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return strictly increasing float32 times, as glTF requires, with the first value at each."""
    unique_times, indices = np.unique(times.astype(np.float32), return_index=True)
    return unique_times, values[indices]
