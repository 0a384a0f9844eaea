"""Small clips of the rendered walk, for tests of commands rather than of accuracy."""

from functools import cache
from pathlib import Path

import numpy as np
from clips import EXAMPLES, write_video

from kinesphere.video.source import open_source

SIZE = (640, 360)


@cache
def load_small_images():
    return [frame.picture.resized(*SIZE) for frame in open_source(EXAMPLES / "walk.mp4").frames()]


def write_walk(path, frame_count=4, frame_rate=30):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_video(Path(path), load_small_images()[:frame_count], frame_rate)


def write_empty_clip(path):
    return write_video(Path(path), [np.full((*SIZE[::-1], 3), 128, np.uint8)] * 4)


def write_calibration(path, size=SIZE, fov_degrees=65, rotation=(0.0, 0.0, 0.0)):
    """Write an Anipose calibration of an ideal pinhole camera."""
    focal = size[0] / 2 / np.tan(np.radians(fov_degrees / 2))
    matrix = f"[[{focal}, 0, {size[0] / 2 - 0.5}], [0, {focal}, {size[1] / 2 - 0.5}], [0, 0, 1]]"
    Path(path).write_text(
        f'[cam_0]\nname = "a"\nsize = {list(size)}\nmatrix = {matrix}\n'
        f"distortions = [0, 0, 0, 0, 0]\nrotation = {list(map(float, rotation))}\n"
    )
    return Path(path)
