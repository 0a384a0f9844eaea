"""Accuracy on rendered people in front of an ordinary camera, and what each term of the fit contributes.

    python benchmarks/rendered.py ASSETS WORK_DIRECTORY [--seed N]

Renders adults, children of 1.1 m, people on the floor, walkers with a stiff knee and signers, once. Each is tracked
with their true height and lens. The clips and their observations are cached in WORK_DIRECTORY.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import kinesphere
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import render_frames
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.geometry.rotations import compute_rotation_between
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.angles import ANGLES, joint_angles
from kinesphere.motion.extended_angles import EXTENDED_ANGLES, compute_extended_angles
from kinesphere.motion.metrics import compute_procrustes_errors
from kinesphere.motion.skeleton import JOINTS, SIDES, get_bilateral_names, get_joint_indices
from kinesphere.observations.observations import Observations
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.pipeline.job import TrackingJob, prepare_job
from kinesphere.pipeline.offline import build_motion, extract_observations
from kinesphere.reconstruction.config import PhysicsConfig, ReconstructionConfig
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.people import reconstruct_people
from kinesphere.video.writing import VideoWriter

FOV = 55
FRAME_RATE = 25
LENS = Pinhole.from_fov((640, 640), FOV)
TIMES = np.arange(50) / FRAME_RATE
CLIP_COUNTS = {"adults": 12, "children": 3, "on the floor": 4, "stiff knee": 4, "signers": 6}
LIMBS = get_joint_indices(*get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
FEET = get_joint_indices(*get_bilateral_names("heel", "toe"))
HEAD = JOINTS.index("head")
KNEE_ANGLES = [ANGLES.index(f"{side}_knee_flexion") for side in SIDES]
MAX_PLANTED_STEP = 0.004  # meters a frame
DISABLED = 1e3  # a sigma at which a term has no effect

DEFAULT = ReconstructionConfig()
ABLATIONS = {
    "the fit": replace(DEFAULT, body=replace(DEFAULT.body, iteration_count=0)),
    "smoothness": replace(DEFAULT, body=replace(DEFAULT.body, acceleration_sigma=DISABLED)),
    "resting joints": replace(DEFAULT, physics=PhysicsConfig(resting_sigma=DISABLED)),
    "the floor": replace(DEFAULT, physics=PhysicsConfig(floor_sigma=DISABLED)),
    "free fall": replace(DEFAULT, physics=PhysicsConfig(free_fall_sigma=DISABLED)),
}


@dataclass(frozen=True)
class Clip:
    job: TrackingJob
    observations: Observations
    ground_truth: dict


def sample_child(rng):
    """Return an adult's mesh with a child's shorter legs and larger head, 1.1 m tall."""
    body = sample_body(rng)
    hip_y = body.nodes[0, 1]
    skull = body.nodes[HEAD]

    def reshape(points):
        points = points + (points - skull) * 0.35 * np.clip((skull[1] + 0.09 - points[:, 1:2]) / 0.05, 0, 1)
        points[:, 1] -= 0.14 * np.maximum(points[:, 1] - hip_y, 0)
        return points

    body = replace(body, vertices=reshape(body.vertices), nodes=reshape(body.nodes))
    scale = 1.1 / body.height
    return replace(body, vertices=(body.vertices * scale).astype(np.float32), nodes=body.nodes * scale)


def stiffen_left_knee(take):
    rotations = take.rotations.copy()
    hip, knee, ankle = get_joint_indices("left_hip", "left_knee", "left_ankle")
    shank = rotations[:, knee, :, 1]
    straightening = compute_rotation_between(shank, 0.25 * shank + 0.75 * rotations[:, hip, :, 1])
    rotations[:, [knee, ankle]] = straightening[:, None] @ rotations[:, [knee, ankle]]
    return replace(take, rotations=rotations)


def select_takes(group, assets):
    if group == "signers":
        return assets.signs
    if group == "stiff knee":
        return [stiffen_left_knee(take) for take in assets.takes if "Walk" in take.name and "To" not in take.name]
    return [
        take for take in assets.takes if (np.mean(take.rotations[:, 0, 1, 1] < 0.4) > 0.5) == (group == "on the floor")
    ]


def render_clip(path, group, takes, assets, seed):
    rng = np.random.default_rng(seed)
    take = takes[rng.integers(len(takes))]
    body = sample_child(rng) if group == "children" else sample_body(rng)
    start = max(len(take.root) / 30 - TIMES[-1], 0) / 2
    heading = rng.normal(0, 0.3) if group == "signers" else rng.uniform(0, 2 * np.pi)
    subject = create_subject(body, take, start + TIMES, heading)
    points = subject.compute_node_positions()[:, : len(JOINTS)].reshape(-1, 3)
    if group == "signers":
        points = points[points[:, 1] < subject.performance.root[0, 1] + 0.1]
    center = (points.min(0) + points.max(0)) / 2
    offsets = points - center
    distance = (abs(offsets[:, :2]) / np.tan(np.radians(0.4 * FOV)) - offsets[:, 2:]).max()
    position = (center[0], -rng.uniform(0.9, 1.6), center[2] - distance)
    spec = compose_scripted_spec(seed, TIMES, LENS, assets, [subject], position, center)
    with VideoWriter(path, LENS.size, FRAME_RATE, quality=18, preset="veryfast") as writer:
        for image, _ in render_frames(spec):
            writer.write(image)
    np.savez(path.with_suffix(".npz"), xyz=spec.xyz, height=body.height, up=-spec.layout.camera_to_world[0, 1])


def load_clip(path, group):
    ground_truth = dict(np.load(path.with_suffix(".npz")))
    options = kinesphere.TrackOptions(fov=FOV, hands=group == "signers", height=float(ground_truth["height"]))
    job = prepare_job(path, options)
    cache_path = path.with_suffix(".observations.npz")
    if not cache_path.exists():
        np.savez(cache_path, **observations_to_arrays(extract_observations(job)))
    return Clip(job, arrays_to_observations(np.load(cache_path)), ground_truth)


def reconstruct_clip(clip, config):
    people = reconstruct_people(clip.observations, clip.job.lens, clip.job.lifting_models, config=config)
    return clip.job.apply_edits(build_motion(clip.job, clip.observations, people)).people[0] if people else None


def compute_angle_pair(person, clip):
    """Return the exported angles, and the same angles of the ground truth."""
    ground_truth = replace(person, xyz=clip.ground_truth["xyz"][person.span])
    return [np.hstack([joint_angles(one), compute_extended_angles(one)]) for one in (person, ground_truth)]


def compute_angle_errors(results):
    """Return the mean absolute error in degrees of each movement, over both sides and the frames where it is seen."""
    differences = np.concatenate([np.subtract(*compute_angle_pair(*result)) for result in results])
    errors = np.ma.masked_invalid(abs((differences + 180) % 360 - 180))
    movements = np.array([name.removeprefix("left_").removeprefix("right_") for name in (*ANGLES, *EXTENDED_ANGLES)])
    return {name: errors[:, movements == name].mean() for name in dict.fromkeys(movements.tolist())}


def compute_body_metrics(person, clip):
    xyz = person.xyz[person.present]
    expected = clip.ground_truth["xyz"][person.span][person.present]
    residuals = (xyz - xyz[:, :1] - expected + expected[:, :1])[:, LIMBS]
    is_planted = compute_lengths(np.diff(expected[:, FEET], axis=0)) < MAX_PLANTED_STEP
    slides = compute_lengths(np.diff(xyz[:, FEET], axis=0))[is_planted]
    return {
        "MPJPE, mm": compute_lengths(residuals).mean() * 1e3,
        "PA-MPJPE, mm": compute_procrustes_errors(xyz[:, LIMBS], expected[:, LIMBS]).mean() * 1e3,
        "MPJVE, mm": compute_lengths(np.diff(residuals, axis=0)).mean() * 1e3,
        "Root, %": (compute_lengths(xyz[:, 0] - expected[:, 0]) / compute_lengths(expected[:, 0])).mean() * 100,
        "Foot slide, mm": slides.mean() * 1e3 if len(slides) else np.nan,
        "Gravity, °": np.degrees(compute_angle_between(np.array(person.up), clip.ground_truth["up"])),
    }


def compute_knee_asymmetries(person, clip):
    """Return the predicted and the true difference between the knees' peak flexion."""
    person = replace(person, seen=np.ones_like(person.seen))
    peaks = [np.nanpercentile(angles[:, KNEE_ANGLES], 95, axis=0) for angles in compute_angle_pair(person, clip)]
    return np.diff(peaks)[:, 0]


def compute_finger_errors(person, clip):
    """Return the mean errors of the fingers' position about the wrist in mm, and of their flexion in degrees."""
    hands = np.stack([person.xyz[:, HAND_INDICES], clip.ground_truth["xyz"][person.span][:, HAND_INDICES]])
    hands = hands - hands[..., :1, :]
    flexions = np.degrees(compute_angle_between(hands[..., 5::4, :], hands[..., 8::4, :] - hands[..., 5::4, :]))
    return np.nanmean(compute_lengths(hands[0] - hands[1])[..., 1:]) * 1e3, np.nanmean(abs(flexions[0] - flexions[1]))


def print_table(rows):
    columns = list(next(iter(rows.values())))
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for label, row in rows.items():
        print(f"| {label} |", " | ".join(f"{row[column]:.1f}" for column in columns), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    assets = None
    clips = {}
    for group_index, (group, clip_count) in enumerate(CLIP_COUNTS.items()):
        for index in range(clip_count):
            path = arguments.work_directory / f"{group}-{arguments.seed}-{index}.mp4"
            if not path.with_suffix(".npz").exists():
                assets = assets or load_assets([arguments.assets])
                render_clip(path, group, select_takes(group, assets), assets, (arguments.seed, group_index, index))
            clips.setdefault(group, []).append(load_clip(path, group))

    def reconstruct_group(group, config=DEFAULT):
        return [(person, clip) for clip in clips[group] if (person := reconstruct_clip(clip, config))]

    def average_metrics(results):
        rows = [compute_body_metrics(*result) for result in results]
        return {"People found": len(rows)} | {name: np.nanmean([row[name] for row in rows]) for name in rows[0]}

    results = {group: reconstruct_group(group) for group in CLIP_COUNTS}
    print_table({group: average_metrics(results[group]) for group in CLIP_COUNTS if group != "signers"})
    print_table(
        {f"without {part}": average_metrics(reconstruct_group("adults", config)) for part, config in ABLATIONS.items()}
    )
    angle_errors = compute_angle_errors(results["adults"])
    angle_errors |= {name: error for name, error in compute_angle_errors(results["signers"]).items() if "wrist" in name}
    print_table({name: {"Error, °": error} for name, error in angle_errors.items()})
    predicted, expected = np.mean([compute_knee_asymmetries(*result) for result in results["stiff knee"]], 0)
    print(f"Stiff knee: {predicted:.0f}° of an asymmetry of {expected:.0f}° is kept, {predicted / expected:.0%}.")
    position_error, flexion_error = np.mean([compute_finger_errors(*result) for result in results["signers"]], 0)
    print(f"Signers' fingers: {position_error:.1f} mm about the wrist, and {flexion_error:.1f}° of flexion.")


if __name__ == "__main__":
    main()
