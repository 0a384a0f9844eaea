"""Writes rotated, darkened, blurred, tinted and heavily compressed variants of worn clips, for robustness tests.

    python benchmarks/vary_worn.py CLIPS OUTPUT

Each directory in CLIPS has an equirectangular `video.mp4`, a `truth.npz` and a `clip.json`.
"""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.video.source import open_source
from kinesphere.video.writing import VideoWriter


@dataclass(frozen=True)
class Variant:
    yaw_degrees: float = 0
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray
    crf: int = 14


VARIANTS = {
    "rotated-50": Variant(yaw_degrees=50),
    "rotated-155": Variant(yaw_degrees=155),
    "rotated-283": Variant(yaw_degrees=283),
    "dark": Variant(transform=lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.35)),
    "blurred": Variant(transform=lambda rgb: cv2.GaussianBlur(rgb, (0, 0), rgb.shape[1] / 400)),
    "tinted": Variant(transform=lambda rgb: cv2.transform(rgb, np.diag([1.2, 1.0, 0.65]))),
    "compressed": Variant(crf=38),
}


def write_variant(clip_directory, output_directory, variant):
    output_directory.mkdir(parents=True)
    shutil.copyfile(clip_directory / "clip.json", output_directory / "clip.json")
    source = open_source(clip_directory / "video.mp4")
    width = source.size[0]
    shift = round(variant.yaw_degrees / 360 * width)
    with VideoWriter(output_directory / "video.mp4", source.size, source.frame_rate, variant.crf) as writer:
        for frame in source.frames():
            writer.write(variant.transform(np.roll(frame.picture.rgb(), shift, 1)), frame.time)
    ground_truth = dict(np.load(clip_directory / "truth.npz"))
    ground_truth["xyz"] = ground_truth["xyz"] @ rotvec_to_matrix(np.array([0, 2 * np.pi * shift / width, 0])).T
    np.savez(output_directory / "truth.npz", **ground_truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    for name, variant in VARIANTS.items():
        for clip_directory in sorted(arguments.clips.iterdir()):
            write_variant(clip_directory, arguments.output / name / clip_directory.name, variant)


if __name__ == "__main__":
    main()
