"""Accuracy and speed of `kinesphere analyze`.

    python benchmarks/analysis.py ASSETS WORK [--gait VIDEO ...] [--repetitions VIDEO ...] [--speed]

Renders walks, runs and jumps of ASSETS/motion/cmu_amc.tar.xz into WORK, tracks them with their true height and lens,
and compares each report with the events and lengths of the capture. Videos and observations are cached, so a later
run repeats only the reconstruction. Each VIDEO is tracked with default options, and its main measure is printed.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

import kinesphere
from kinesphere.datasets.mocap.takes import TAKE_RATE, Take, read_takes
from kinesphere.datasets.rendering.assets import Assets, load_assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import render_frames
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.center_of_mass import compute_center_of_mass
from kinesphere.motion.skeleton import SIDES, get_bilateral_names, get_joint_indices
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.pipeline.job import prepare_job
from kinesphere.pipeline.offline import extract_observations, reconstruct_motion
from kinesphere.video.writing import VideoWriter

FOV_DEGREES = 60
LENS = Pinhole.from_fov((960, 540), FOV_DEGREES)
MAX_FRAME_COUNT = 100
CAMERA_HEIGHT = 1.2
MIN_CAMERA_DISTANCE = 4.0
FLAT_FOOT_SECONDS = 0.1  # after the strike, when the footprint is taken


@dataclass(frozen=True)
class Clip:
    """A take, seen from `view_degrees` to the left of its front. `setting` is fixed, panning or treadmill."""

    activity: str
    take: str
    view_degrees: float
    setting: str = "fixed"

    @property
    def name(self) -> str:
        return f"{self.activity}-{self.take}-{self.view_degrees:g}-{self.setting}"


CLIPS = (
    Clip("walk", "02_01", 90),
    Clip("walk", "05_01", -45),
    Clip("walk", "16_15", 0),
    Clip("walk", "16_21", -90, "treadmill"),
    Clip("walk", "02_02", -90, "panning"),
    Clip("run", "09_01", 90),
    Clip("run", "16_35", 45),
    Clip("run", "09_02", 0),
    Clip("run", "02_03", -90, "treadmill"),
    Clip("jump", "16_01", 90),
    Clip("jump", "16_03", 0),
    Clip("jump", "16_05", -45),
)


def render_clip(clip: Clip, take: Take, assets: Assets, video_path: Path) -> None:
    """Write the video, and beside it the capture's joints in the world frame, with their travel."""
    seed = list(clip.take.encode())
    body = sample_body(np.random.default_rng(seed))
    times = np.arange(min(len(take.root), MAX_FRAME_COUNT)) / TAKE_RATE
    subject = create_subject(body, take, times)
    xyz = subject.compute_node_positions()
    np.savez(video_path.with_suffix(".capture.npz"), xyz=xyz, height=body.height)

    root = subject.performance.root
    if clip.setting == "treadmill":
        root = root - np.outer(times - times.mean(), np.polyfit(times, root, 1)[0] * [1, 0, 1])
        subject = replace(subject, performance=replace(subject.performance, root=root))
    left_hip, right_hip = xyz[:, get_joint_indices("left_hip", "right_hip")].mean(0)
    angle = np.arctan2(*(left_hip - right_hip)[[2, 0]]) + np.radians(clip.view_degrees)
    direction = np.array([np.sin(angle), 0, -np.cos(angle)])
    lateral_distances = abs(root @ np.cross(direction, [0, 1, 0])) + 0.5
    min_distances = np.maximum(MIN_CAMERA_DISTANCE, lateral_distances / np.tan(np.radians(FOV_DEGREES / 2)))
    position = direction * (root @ direction + min_distances).max() - [0, CAMERA_HEIGHT, 0]
    target = root * [1, 0, 1] * (clip.setting == "panning") - [0, 1, 0]
    spec = compose_scripted_spec(seed, times, LENS, assets, [subject], position, target)
    with VideoWriter(video_path, LENS.size, TAKE_RATE, quality=18) as writer:
        for image, _ in render_frames(spec):
            writer.write(image)


def track_cached(video_path: Path, cache_path: Path, options: kinesphere.TrackOptions) -> kinesphere.Motion:
    job = prepare_job(video_path, options)
    if not cache_path.exists():
        np.savez(cache_path, **observations_to_arrays(extract_observations(job)))
    with np.load(cache_path) as arrays:
        return job.apply_edits(reconstruct_motion(job, arrays_to_observations(arrays)))


def find_sign_changes(values: np.ndarray, first_time: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the times at which `values`, sampled at `TAKE_RATE`, fall below zero, and those at which they rise."""
    indices = np.flatnonzero((values[:-1] < 0) != (values[1:] < 0))
    times = first_time + (indices + values[indices] / (values[indices] - values[indices + 1])) / TAKE_RATE
    return times[values[indices] >= 0], times[values[indices] < 0]


def score_gait(motion: kinesphere.Motion, xyz: np.ndarray) -> str:
    """In the capture, a foot is down while its heel or toe moves at less than half the body's mean speed."""
    report = kinesphere.analyze_gait(motion)
    steps = report.get_table("steps")
    velocity = (xyz[-1, 0] - xyz[0, 0])[::2] / (len(xyz) - 1)
    strike_errors = []
    toe_off_errors = []
    footprints = np.zeros(len(steps))
    reference_count = 0
    for side in SIDES:
        foot = xyz[:, get_joint_indices(f"{side}_heel", f"{side}_toe"), ::2]
        speeds = median_filter(np.linalg.norm(np.diff(foot, axis=0), axis=-1).min(1), 5)
        strikes, toe_offs = find_sign_changes(speeds - np.linalg.norm(velocity) / 2, 0.5 / TAKE_RATE)
        reference_count += len(strikes)
        for row in np.flatnonzero(steps["side"] == side):
            strike_errors.append(min(steps["strike_s"][row] - strikes, key=abs))
            toe_off_errors.append(min(steps["toe_off_s"][row] - toe_offs, key=abs))
            frame_index = min(
                round((steps["strike_s"][row] - strike_errors[-1] + FLAT_FOOT_SECONDS) * TAKE_RATE), len(xyz) - 1
            )
            footprints[row] = foot[frame_index].mean(0) @ velocity / np.linalg.norm(velocity)
    rows = np.flatnonzero(steps["exclusion"] == "")
    length_ratio = steps["step_length_m"][rows].sum() / (footprints[rows] - footprints[rows - 1]).sum()
    events = [
        f"{np.nanmean(np.abs(errors)) * 1000:.0f}, {np.nanmax(np.abs(errors)) * 1000:.0f}"
        for errors in (strike_errors, toe_off_errors)
    ]
    length = "empty" if np.isnan(length_ratio) else f"{100 * (length_ratio - 1):+.1f}%"
    return (
        f"{report['gait']}, {report['setting']} | {len(steps)} of {reference_count} | {' | '.join(events)} | {length}"
    )


def score_jump(motion: kinesphere.Motion, xyz: np.ndarray) -> str:
    """In the capture, the flight lasts while the lowest heel or toe is 15 mm above its level on that side."""
    jumps = kinesphere.analyze_jump(motion).get_table("jumps")
    heights = -compute_center_of_mass(xyz)[:, 1]
    sole_heights = -xyz[:, get_joint_indices(*get_bilateral_names("heel", "toe")), 1].max(1)
    apex = int(heights.argmax())
    events = []
    for indices, crossing_index in ((np.arange(apex - 28, apex - 14), 1), (np.arange(apex + 14, apex + 28), 0)):
        level = np.median(sole_heights.take(indices, mode="clip")) + 0.015
        events.append(
            min(
                find_sign_changes(sole_heights - level, 0)[crossing_index],
                key=lambda time: abs(time - apex / TAKE_RATE),
            )
        )
    height = heights[apex] - np.interp(events[0] * TAKE_RATE, np.arange(len(heights)), heights)
    row = jumps["jump_height_m"].argmax()
    errors = (jumps["take_off_s"][row] - events[0]) * 1000, (jumps["landing_s"][row] - events[1]) * 1000
    height_error = jumps["jump_height_m"][row] - height
    return f"{len(jumps)} | {errors[0]:+.0f} | {errors[1]:+.0f} | {height * 100:.1f} | {height_error * 100:+.1f}"


def print_accuracy(clips: Sequence[Clip], work_directory: Path) -> dict[str, kinesphere.Motion]:
    """Print one table row for each clip, and return the results by clip name."""
    print("Gait: | recognized as | strikes | strike error, mean and max ms | toe-off error | step length error |")
    print("Jump: | jumps | take-off error, ms | landing error, ms | height, cm | height error, cm |")
    motions = {}
    for clip in clips:
        video_path = work_directory / f"{clip.name}.mp4"
        capture = dict(np.load(video_path.with_suffix(".capture.npz")))
        options = kinesphere.TrackOptions(fov=FOV_DEGREES, hands=False, height=float(capture["height"]))
        motions[clip.name] = track_cached(video_path, video_path.with_suffix(".observations.npz"), options)
        try:
            scores = (score_jump if clip.activity == "jump" else score_gait)(motions[clip.name], capture["xyz"])
        except kinesphere.KinesphereError as error:
            scores = str(error)
        print(f"| {clip.name} | {scores} |", flush=True)
    return motions


def repeat_motion(motion: kinesphere.Motion, seconds: float) -> kinesphere.Motion:
    """Return the first person's frames, repeated to last `seconds` at `TAKE_RATE`."""
    frame_numbers = np.arange(round(seconds * TAKE_RATE))
    person = motion.people[0]
    person = replace(person.map_frame_arrays(lambda values: values[frame_numbers % len(values)]), start=0)
    return replace(motion, people=(person,), frames=frame_numbers, times=frame_numbers / TAKE_RATE)


def print_speed(kind: str, motion: kinesphere.Motion, work_directory: Path) -> None:
    """Print the CPU seconds for an HTML report: through the API, and through the command with its start-up."""
    result_path = work_directory / "repeated.npz"
    page_path = work_directory / f"{kind}.html"
    for seconds in (10, 1800):
        repeated = repeat_motion(motion, seconds)
        kinesphere.save(repeated, result_path)
        start_time = time.process_time()
        kinesphere.save_report(getattr(kinesphere, f"analyze_{kind}")(repeated), page_path)
        api_seconds = time.process_time() - start_time
        start_time = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "kinesphere", "analyze", kind, result_path, "-o", page_path]
        subprocess.run(command, check=True, capture_output=True)
        command_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_time
        print(f"| {kind}, {seconds} s | API {api_seconds:.3f} s | command {command_seconds:.2f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--gait", type=Path, nargs="+", default=[], metavar="VIDEO")
    parser.add_argument("--repetitions", type=Path, nargs="+", default=[], metavar="VIDEO")
    parser.add_argument("--speed", action="store_true", help="also time 10 seconds and 30 minutes of each kind")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if missing_clips := [clip for clip in CLIPS if not (arguments.work / f"{clip.name}.mp4").exists()]:
        assets = load_assets(arguments.assets / name for name in ("bodies", "textures", "panoramas"))
        takes = {Path(take.name).stem: take for take in read_takes([arguments.assets / "motion/cmu_amc.tar.xz"])}
        for clip in missing_clips:
            render_clip(clip, takes[clip.take], assets, arguments.work / f"{clip.name}.mp4")
    motions = print_accuracy(CLIPS, arguments.work)

    timed_motions = {"gait": motions["walk-16_21--90-treadmill"], "jump": motions["jump-16_01-90-fixed"]}
    for kind, key in (("gait", "cadence_steps_per_minute"), ("repetitions", "repetition_count")):
        for video_path in getattr(arguments, kind):
            cache_path = arguments.work / f"{video_path.resolve().parent.name}-{video_path.stem}.observations.npz"
            timed_motions[kind] = track_cached(video_path, cache_path, kinesphere.TrackOptions(hands=False))
            print(f"| {video_path} | {key} | {getattr(kinesphere, f'analyze_{kind}')(timed_motions[kind])[key]:.4g} |")
    if arguments.speed:
        for kind, motion in timed_motions.items():
            print_speed(kind, motion, arguments.work)


if __name__ == "__main__":
    main()
