"""Renders a person who taps at 12 Hz at 240 frames/s, and prints the fraction of the amplitude that tracking keeps.

    python benchmarks/tapping.py ASSETS WORK_DIRECTORY [--seed N] [--rate FRAMES_PER_SECOND]

The taps are across the line of sight. The clips are cached in WORK_DIRECTORY.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import kinesphere
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import render_frames
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.skeleton import JOINTS, PARENTS
from kinesphere.video.writing import VideoWriter

TAP_HZ = 12
SECONDS = 0.75
MARGIN_SECONDS = 0.125  # at each end, which leaves six whole periods
FOV = 45
LENS = Pinhole.from_fov((512, 512), FOV)
TAPS = {  # the rotated joint, its amplitude in radians, the measured joint, and the camera's distance in meters
    "finger": ("right_index_1", 0.2, "right_index_4", 1.3),
    "hand": ("right_wrist", 0.12, "right_middle_4", 1.3),
    "forearm": ("right_elbow", 0.08, "right_wrist", 2.4),
}


def list_subtree(root):
    joints = [root]
    for joint, parent in enumerate(PARENTS):
        if parent in joints:
            joints.append(joint)
    return joints


def render_clip(path, tap, times, assets, seed):
    rotated_joint, radians, _, distance = TAPS[tap]
    rng = np.random.default_rng(seed)
    subject = create_subject(sample_body(rng), assets.signs[0], np.zeros(len(times)))
    rotations = subject.performance.rotations.copy()
    # The right forearm is raised beside the shoulder, with the open palm toward the camera.
    rotations[:, list_subtree(JOINTS.index("right_shoulder"))] = rotvec_to_matrix(np.array([0, 0, -1.0]))
    raised = rotvec_to_matrix(np.array([0, 0, 1.4])) @ rotvec_to_matrix(np.array([-np.pi / 2, 0, 0]))
    rotations[:, list_subtree(JOINTS.index("right_elbow"))] = raised
    swing = rotvec_to_matrix(np.outer(radians * np.sin(2 * np.pi * TAP_HZ * times), [0, 0, 1]))
    moving = list_subtree(JOINTS.index(rotated_joint))
    rotations[:, moving] = swing[:, None] @ rotations[:, moving]
    subject = replace(subject, performance=replace(subject.performance, rotations=rotations))
    target = subject.compute_node_positions()[0, JOINTS.index("spine")] - (0.1, 0.1, 0)
    spec = compose_scripted_spec(seed, times, LENS, assets, [subject], target - (0, 0, distance), target)
    with VideoWriter(path, LENS.size, 1 / times[1], quality=18, preset="veryfast") as writer:
        for image, _ in render_frames(spec):
            writer.write(image)
    np.save(path.with_suffix(".npy"), spec.xyz)


def compute_amplitude(xyz, times):
    """Return the complex (2,) amplitude at `TAP_HZ` of (frames, 3) positions, in meters along the image's axes."""
    is_used = (times >= MARGIN_SECONDS) & (times < SECONDS - MARGIN_SECONDS)
    offsets = xyz[is_used, :2] - xyz[is_used, :2].mean(0)
    return 2 * np.mean(offsets.T * np.exp(2j * np.pi * TAP_HZ * times[is_used]), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=240)
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    get_assets = cache(lambda: load_assets([arguments.assets]))
    times = np.arange(round(SECONDS * arguments.rate)) / arguments.rate
    for index, (tap, (_, _, measured_joint, _)) in enumerate(TAPS.items()):
        path = arguments.work_directory / f"{tap}-{arguments.rate:g}-{arguments.seed}.mp4"
        if not path.with_suffix(".npy").exists():
            render_clip(path, tap, times, get_assets(), (arguments.seed, index))
        xyz = kinesphere.track(path, fov=FOV).people[0].xyz[:, JOINTS.index(measured_joint)]
        expected_xyz = np.load(path.with_suffix(".npy"))[:, JOINTS.index(measured_joint)]
        scale = expected_xyz[:, 2].mean() / xyz[:, 2].mean()  # the person's size is not what is measured
        expected = compute_amplitude(expected_xyz, times)
        ratio = np.vdot(expected, compute_amplitude(scale * xyz, times)) / np.vdot(expected, expected)
        print(
            f"{tap}: {abs(ratio):.0%} of {np.linalg.norm(expected) * 1e3:.0f} mm is kept, "
            f"with a phase error of {np.degrees(np.angle(ratio)):.0f}°",
            flush=True,
        )


if __name__ == "__main__":
    main()
