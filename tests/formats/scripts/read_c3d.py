"""Reads the named C3D files with two libraries. Points are (frames, markers, 3) of the last 100 frames."""

import json
import sys
from collections import deque
from pathlib import Path

import c3d
import ezc3d
import numpy as np

report = {}
for name in sys.argv[1:]:
    with Path(name).open("rb") as file:
        reader = c3d.Reader(file)
        frames = deque(reader.read_frames(), 100)
    points = np.array([points for _, points, _ in frames])
    other = ezc3d.c3d(name)
    report[name] = {
        "labels": [label.strip() for label in reader.point_labels],
        "rate": float(reader.point_rate),
        "numbers": [int(number) for number, _, _ in frames],
        "units": other["parameters"]["POINT"]["UNITS"]["value"],
        "c3d": np.where(points[..., 3:4] < 0, np.nan, points[..., :3]).tolist(),
        "residuals": points[..., 3].tolist(),
        "ezc3d": other["data"]["points"][:3].T[-100:].tolist(),
    }
Path("report.json").write_text(json.dumps(report))
