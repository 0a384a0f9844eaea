"""Identity switches in rendered scenes of two people who cross, hug and hide each other.

    python benchmarks/identity.py ASSETS WORK [--count 50] [--first-seed 1000]

Renders each scene into WORK once, from the walks and cartwheels of ASSETS/motion/cmu_amc.tar.xz, and tracks it. A
switch is counted whenever a person is matched to another id than at their previous match, so a new id counts too.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE, Take, read_takes
from kinesphere.datasets.rendering.assets import Assets, load_assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.render_spec import render_frames
from kinesphere.datasets.rendering.rig import NODE_INDEX, build_y_rotation, mirror_to_side, orthonormalize
from kinesphere.datasets.rendering.scripted import compose_scripted_spec, create_subject
from kinesphere.datasets.rendering.staging import Subject, move_subject
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import SIDES, get_bilateral_names, get_hand_joints, get_joint_indices
from kinesphere.observations.observations import Observations
from kinesphere.pipeline.job import prepare_job
from kinesphere.pipeline.offline import extract_observations
from kinesphere.pipeline.options import TrackOptions
from kinesphere.tracking.identities import resolve_identities
from kinesphere.video.writing import VideoWriter

KINDS = ("cross", "hug", "hide")
FOV_DEGREES = 55
LENS = Pinhole.from_fov((400, 256), FOV_DEGREES)
FRAME_RATE = 15
TIMES = np.arange(45) / FRAME_RATE
MIDDLE_TIME = TIMES.mean()
CARTWHEEL_TAKES = ("49_06", "49_07")
MATCHED_JOINTS = get_bilateral_names("ear", "shoulder", "hip", "knee")
MAX_MATCH_DISTANCE = 0.25  # meters across the line of sight


def select_walks(takes: Sequence[Take]) -> list[Take]:
    """Return the takes that travel straight and level at walking speed for the length of a scene."""
    walks = []
    for take in takes:
        seconds = len(take.root) / TAKE_RATE
        speed = np.linalg.norm(take.root[-1] - take.root[0]) / seconds
        min_speed = np.linalg.norm(np.diff(take.root, axis=0), axis=-1).min() * TAKE_RATE
        if seconds > TIMES[-1] and 0.8 < speed < 1.4 and min_speed > 0.4 and np.ptp(take.root[:, 1]) < 0.15:
            walks.append(take)
    return walks


def create_actor(
    rng: np.random.Generator, take: Take, offsets: np.ndarray, direction: float, position: np.ndarray
) -> Subject:
    """Return a person at `offsets` seconds from the take's middle, who is at `position` where the offset is 0.

    The take travels along `direction`, in radians from the x axis toward the z axis.
    """
    travel = take.root[-1] - take.root[0]
    heading = np.arctan2(travel[2], travel[0]) - direction
    subject = create_subject(sample_body(rng), take, len(take.root) / TAKE_RATE / 2 + offsets, heading)
    root = subject.performance.root
    return move_subject(subject, 0.0, position + (root.mean(0) - root[abs(offsets).argmin()]) * (1, 0, 1))


def add_embrace(subject: Subject, weights: np.ndarray) -> Subject:
    """Return `subject` with the arms closed in front of the chest, by (frames,) `weights`."""
    rotations = subject.performance.rotations.copy()
    for side in SIDES:
        forearm = get_joint_indices(f"{side}_elbow", *get_hand_joints(side))
        for joints, angle in ((get_joint_indices(f"{side}_shoulder"), 1.2), (forearm, 2.3)):
            target = rotations[:, NODE_INDEX["spine"], None] @ mirror_to_side(side, build_y_rotation(angle))
            blend = weights[:, None, None, None] * (target - rotations[:, joints])
            rotations[:, joints] = orthonormalize(rotations[:, joints] + blend)
    return replace(subject, performance=replace(subject.performance, rotations=rotations))


def create_pair(rng: np.random.Generator, kind: str, takes: Sequence[Take]) -> list[Subject]:
    """Return two people who meet at the origin in the middle of the scene. The camera looks along z."""
    walks = select_walks(takes)
    first, second = (walks[index] for index in rng.integers(len(walks), size=2))
    offsets = TIMES - MIDDLE_TIME
    direction = np.pi * rng.integers(2) + rng.uniform(-0.4, 0.4)
    depth = np.array([0, 0, rng.uniform(0.3, 0.6)])
    paused = np.sign(offsets) * np.maximum(abs(offsets) - rng.uniform(0.2, 0.5), 0)
    if kind == "cross":
        return [
            create_actor(rng, first, offsets, direction, -depth),
            create_actor(rng, second, offsets, direction + np.pi, depth),
        ]
    if kind == "hug":
        direction += rng.uniform(-0.6, 0.6)
        half_gap = 0.15 * np.array([np.cos(direction), 0, np.sin(direction)])
        pair = (
            create_actor(rng, first, -abs(paused), direction, -half_gap),
            create_actor(rng, second, -abs(paused), direction + np.pi, half_gap),
        )
        return [add_embrace(subject, (1 - 2 * abs(paused)).clip(0, 1)) for subject in pair]
    if kind == "hide":  # the nearer person stops in front of the other, and then continues or retreats
        moving = create_actor(rng, first, paused if rng.random() < 0.5 else -abs(paused), direction, -depth)
    else:
        cartwheels = [take for take in takes if Path(take.name).stem in CARTWHEEL_TAKES]
        moving = create_actor(rng, cartwheels[rng.integers(len(cartwheels))], offsets, direction, -depth)
    return [moving, create_actor(rng, second, 0.05 * offsets, rng.uniform(-np.pi, 0), depth)]


def render_scene(seed: int, kind: str, assets: Assets, video: Path) -> None:
    """Write the video, and beside it (2, frames, MATCHED_JOINTS, 3) ground truth in the camera frame."""
    rng = np.random.default_rng(seed)
    subjects = create_pair(rng, kind, assets.takes)
    camera_position = (0, -rng.uniform(1, 1.7), -rng.uniform(4.2, 4.8))
    spec = compose_scripted_spec(seed, TIMES, LENS, assets, subjects, camera_position, np.array([0, -0.95, 0]))
    with VideoWriter(video, LENS.size, FRAME_RATE, quality=20) as writer:
        for image, _ in render_frames(spec):
            writer.write(image)
    xyz = np.array([spec.layout.compute_joints_in_camera(subject) for subject in subjects])
    np.save(video.with_suffix(".npy"), xyz[:, :, get_joint_indices(*MATCHED_JOINTS)])


def score_scene(observations: Observations, ground_truth: np.ndarray) -> Counter[str]:
    """Count identity switches and matched person-frames, by the CLEAR MOT rules."""
    keypoints = [BODY_KEYPOINTS_2D.index(name) for name in MATCHED_JOINTS]
    centers = ground_truth.reshape(*ground_truth.shape[:2], -1, len(SIDES), 3).mean(-2)
    distances = np.full((len(TIMES), len(centers), len(observations.tracks)), np.inf)
    for track_id, track in enumerate(observations.tracks):
        rays = track.rays[:, keypoints].reshape(len(track.rays), -1, len(SIDES), 3).mean(-2)
        offsets = np.linalg.norm(np.cross(centers[:, track.frame_indices], rays), axis=-1)
        distances[track.frame_indices, :, track_id] = offsets.mean(-1).T

    counts = Counter(scenes=1, ids=len(observations.tracks), total=len(TIMES) * len(centers))
    previous_ids: dict[int, int] = {}
    for frame_distances in distances:
        pairs = np.argwhere(frame_distances < MAX_MATCH_DISTANCE).tolist()
        ranked = sorted((previous_ids.get(pair[0]) != pair[1], frame_distances[*pair], *pair) for pair in pairs)
        matches: dict[int, int] = {}
        for *_, person, track_id in ranked:
            if person not in matches and track_id not in matches.values():
                matches[person] = track_id
                counts["switches"] += previous_ids.get(person, track_id) != track_id
        counts["found"] += len(matches)
        previous_ids |= matches
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, "cartwheel"], default=KINDS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    assets = load_assets([arguments.assets / name for name in ("bodies", "textures", "panoramas")])
    assets = replace(assets, takes=tuple(read_takes([arguments.assets / "motion/cmu_amc.tar.xz"])))

    totals: dict[str, Counter[str]] = {kind: Counter() for kind in arguments.kinds}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        kind = arguments.kinds[seed % len(arguments.kinds)]
        video = arguments.work / f"{seed}-{kind}.mp4"
        if not video.with_suffix(".npy").exists():
            render_scene(seed, kind, assets, video)
        observations = extract_observations(prepare_job(video, TrackOptions(fov=FOV_DEGREES, hands=False)))
        totals[kind] += score_scene(resolve_identities(observations), np.load(video.with_suffix(".npy")))
    print("| Kind | Scenes | Switches | Ids | Found, % |\n|---|---|---|---|---|")
    for kind, total in totals.items():
        found_pct = 100 * total["found"] / total["total"]
        print(f"| {kind} | {total['scenes']} | {total['switches']} | {total['ids']} | {found_pct:.1f} |")


if __name__ == "__main__":
    main()
