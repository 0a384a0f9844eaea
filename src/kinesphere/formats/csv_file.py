"""CSV with one row for each frame, person and joint."""

from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.motion.presence import iter_people_by_frame

_HEADER = "frame,time,person,joint,x,y,z,u,v,confidence,seen\n"
CSV_SIGNATURE = rb"\A" + _HEADER.encode()


def write_csv(context: ExportContext, path: Path) -> None:
    """Write the joints. A missing one has no row, and u and v are empty where the lens has no pixel for it."""
    motion = context.motion
    values = np.empty((len(motion.joints), 7))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(_HEADER)
        for frame_index, people in enumerate(iter_people_by_frame(motion)):
            for person in people:
                span_index = frame_index - person.start
                values[:, :3] = person.xyz[span_index]
                values[:, 3:5] = person.uv[span_index]
                values[:, 5] = person.confidence[span_index]
                values[:, 6] = person.seen[span_index]
                is_known = np.isfinite(values[:, :3]).all(axis=1)
                prefix = f"{motion.frames[frame_index]},{motion.times[frame_index]:.6f},{person.id},"
                template = prefix.join(_build_row_templates(motion.joints, is_known.tobytes()))
                file.write((template % tuple(values[is_known].ravel().tolist())).replace(",nan", ","))


@lru_cache(maxsize=64)
def _build_row_templates(joints: tuple[str, ...], is_known: bytes) -> tuple[str, ...]:
    """Return %-templates for the known joints. One format call per person is several times faster than `csv`."""
    return "", *(f"{joint},%.4f,%.4f,%.4f,%.2f,%.2f,%.3f,%d\n" for joint in compress(joints, is_known))
