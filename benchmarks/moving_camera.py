"""Travel of rendered people who walk 10 m while a hand-held camera films them.

    python benchmarks/moving_camera.py ASSETS WORK_DIRECTORY [--seed N] [--count N]

Each walk repeats one gait cycle of a captured take. The camera shakes, and the operator walks beside, behind or ahead
of the person, or stands and pans. Each clip is tracked with the true height, once with the true field of view and once
with the assumed one. The clips and their observations are cached in WORK_DIRECTORY.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinesphere
from kinesphere.datasets.mocap.takes import TAKE_RATE
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import render_frames
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.motion.world import stand_up
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.pipeline.job import prepare_job
from kinesphere.pipeline.offline import extract_observations, reconstruct_motion
from kinesphere.video.writing import VideoWriter

IMAGE_SIZE = (640, 360)
FRAME_RATE = 25
TRAVEL_METERS = 10
BEARINGS = {"beside": 90, "behind": 165, "oblique": 45, "standing": 90, "ahead": 10}
"""The degrees from the walking direction to the camera, as seen from the person."""
LEGS = get_joint_indices("pelvis", *get_bilateral_names("hip", "knee", "ankle"))
CYCLE_FRAME_COUNTS = range(28, 42)
SPEED_RANGE = (1.0, 1.7)  # m/s
MAX_CYCLE_MISMATCH = 0.04  # between the entries of the legs' rotation matrices
CYCLE_COUNT = 20


def repeat_gait_cycle(take):
    """Return a long straight walk, or None if `take` has no cycle of forward walking that repeats smoothly."""
    candidates = []
    for length in CYCLE_FRAME_COUNTS:
        if len(take.root) > length:
            strides = take.root[length:] - take.root[:-length]
            speeds = -np.vecdot(strides, take.rotations[:-length, 0, :, 2]) * TAKE_RATE / length
            mismatches = abs(take.rotations[length:, LEGS] - take.rotations[:-length, LEGS]).mean((1, 2, 3))
            mismatches[(speeds < SPEED_RANGE[0]) | (speeds > SPEED_RANGE[1]) | (abs(strides[:, 1]) > 0.02)] = np.inf
            candidates.append((mismatches.min(), int(mismatches.argmin()), length))
    mismatch, start, length = min(candidates, default=(np.inf, 0, 0))
    if mismatch > MAX_CYCLE_MISMATCH:
        return None
    cycle = slice(start, start + length)
    seam = take.rotations[start] - take.rotations[cycle.stop]
    rotations = take.rotations[cycle] + (np.arange(length) / length)[:, None, None, None] * seam
    stride = (take.root[cycle.stop] - take.root[start]) * [1, 0, 1]
    root = np.concatenate([take.root[cycle] + index * stride for index in range(CYCLE_COUNT)])
    return replace(take, rotations=np.tile(rotations, (CYCLE_COUNT, 1, 1, 1)), root=root)


def sample_noise(rng, times, sigma_seconds, amplitude):
    noise = smooth_gaussian(rng.normal(size=(len(times), 3)), times, sigma_seconds)
    return amplitude * (noise - noise.mean(0)) / noise.std(0)


def sample_camera(rng, times, root, style, fov):
    """Return the (frames, 3) positions and targets of a camera that sways, bobs, shakes and keeps `root` in view."""
    path = np.linspace(root[0], root[-1], len(times)) * [1, 0, 1]
    forward = normalize_vectors(path[-1] - path[0])
    side = np.cross(forward, [0, rng.choice([-1, 1]), 0])
    # The bearing changes along the walk, so the camera pans, and its speed differs from the person's.
    bearings = np.radians(BEARINGS[style] + rng.choice([-1, 1]) * np.linspace(-20, 20, len(times)))[:, None]
    distance = rng.uniform(2.3, 2.9) / np.tan(np.radians(fov / 2))
    position = path + distance * (np.cos(bearings) * forward + np.sin(bearings) * side)
    position += sample_noise(rng, times, 0.8, 0.12) * [1, 0.3, 1]
    position[:, 1] += 0.02 * np.sin(2 * np.pi * 1.8 * times)
    if style == "standing":
        position = path.mean(0) + distance * side + sample_noise(rng, times, 0.8, 0.02)
    position[:, 1] -= rng.uniform(1.3, 1.6)
    target = path + np.array([0, -0.85, 0]) + sample_noise(rng, times, 0.7, 0.25) * [1, 0.2, 1]
    return position, target + sample_noise(rng, times, 0.07, np.radians(0.3) * distance)


def render_clip(path, style, walks, assets, seed):
    rng = np.random.default_rng(seed)
    take = walks[rng.integers(len(walks))]
    body = sample_body(rng)
    heading = rng.uniform(0, 2 * np.pi)
    root = create_subject(body, take, np.array([0.0, 8.0]), heading).performance.root
    times = np.arange(0, 8 * TRAVEL_METERS / compute_lengths(root[1] - root[0]), 1 / FRAME_RATE)
    subject = create_subject(body, take, times, heading)
    fov = rng.uniform(55, 75)
    camera = sample_camera(rng, times, subject.performance.root, style, fov)
    spec = compose_scripted_spec(seed, times, Pinhole.from_fov(IMAGE_SIZE, fov), assets, [subject], *camera)
    with VideoWriter(path, IMAGE_SIZE, FRAME_RATE, quality=20, preset="veryfast") as writer:
        for image, _ in render_frames(spec):
            writer.write(image)
    np.savez(
        path.with_suffix(".npz"),
        root=subject.performance.root,
        height=body.height,
        fov=fov,
        camera_position=spec.layout.camera_position,
        camera_to_world=spec.layout.camera_to_world,
    )


def track_clip(path, ground_truth, is_fov_given):
    """Track `path` once. The observations for the assumed lens are the same pixels."""
    options = kinesphere.TrackOptions(fov=float(ground_truth["fov"]), hands=False, height=float(ground_truth["height"]))
    job = prepare_job(path, options)
    cache_path = path.with_suffix(".observations.npz")
    if not cache_path.exists():
        np.savez(cache_path, **observations_to_arrays(extract_observations(job)))
    observations = arrays_to_observations(np.load(cache_path))
    if not is_fov_given:
        true_lens = job.lens
        job = prepare_job(path, replace(options, fov=None))

        def convert_rays(rays):
            return job.lens.pixels_to_rays(true_lens.rays_to_pixels(rays))

        observations = replace(
            observations,
            tracks=[replace(track, rays=convert_rays(track.rays)) for track in observations.tracks],
            shots=tuple(replace(shot, lines=convert_rays(shot.lines)) for shot in observations.shots),
        )
    return job.apply_edits(reconstruct_motion(job, observations))


def measure_travel(motion, ground_truth):
    """Return the error in % of the straight distance from start to end, and the pelvis's height error in m there."""
    person = motion.people[0]
    root = stand_up(motion)[0].xyz[person.present, 0]
    expected = ground_truth["root"][person.span][person.present] * [1, -1, -1]
    travel, expected_travel = (compute_lengths((path[-1] - path[0])[::2]) for path in (root, expected))
    return 100 * (travel / expected_travel - 1), root[-1, 1] - expected[-1, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="the constants were chosen on seed 0")
    parser.add_argument("--count", type=int, default=10)
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    assets = walks = None
    print(
        "| Clip | Travel error, % | Height error, m | With the assumed lens, % | Height error, m |\n" + "|---" * 5 + "|"
    )
    for index in range(arguments.count):
        style = list(BEARINGS)[index % len(BEARINGS)]
        path = arguments.work_directory / f"{style}-{arguments.seed}-{index}.mp4"
        if not path.with_suffix(".npz").exists():
            assets = assets or load_assets([arguments.assets])
            walks = walks or [walk for take in assets.takes if (walk := repeat_gait_cycle(take))]
            render_clip(path, style, walks, assets, (arguments.seed, index))
        ground_truth = np.load(path.with_suffix(".npz"))
        errors = [measure_travel(track_clip(path, ground_truth, is_given), ground_truth) for is_given in (True, False)]
        print(f"| {path.stem} |", *(f"{travel:+.1f} | {height:+.2f} |" for travel, height in errors), flush=True)


if __name__ == "__main__":
    main()
