"""Reads and draws each .pose file of the working directory with pose-format, and runs its helpers on it."""

import json
from pathlib import Path

import cv2
import numpy as np
from pose_format import Pose
from pose_format.pose_visualizer import PoseVisualizer
from pose_format.utils import generic

report = {}
for path in Path().glob("*.pose"):
    pose = Pose.read(path.read_bytes())
    names = [f"{part.name}.{point}" for part in pose.header.components for point in part.points]
    points = np.moveaxis(pose.body.data.filled(np.nan), 2, 0)
    image = next(iter(PoseVisualizer(pose).draw()))
    cv2.imwrite(f"{path}.png", image)
    report[path.name] = {
        "layout": generic.detect_known_pose_format(pose),
        "components": {part.name: len(part.points) for part in pose.header.components},
        "size": [pose.header.dimensions.width, pose.header.dimensions.height],
        "fps": pose.body.fps,
        "shape": pose.body.data.shape,
        "points": {name: xyz.tolist() for name, xyz in zip(names, points, strict=True) if np.isfinite(xyz).any()},
        "drawn": int((image < 255).any(-1).sum()),
    }
    if report[path.name]["points"]:
        pose = generic.pose_hide_legs(generic.correct_wrists(generic.reduce_holistic(pose)))
        pose = pose.normalize(generic.pose_normalization_info(pose.header))
        generic.normalize_hands_3d(pose)
        report[path.name]["hands"] = pose.body.data[0, 0, -42:].filled(np.nan).tolist()
Path("report.json").write_text(json.dumps(report))
