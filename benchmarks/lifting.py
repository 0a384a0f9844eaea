"""Score `time` and `hand-time` model directories on held-out motion capture with simulated keypoints.

    python benchmarks/lifting.py body MOTION_DIRECTORY MODEL_DIRECTORY...
    python benchmarks/lifting.py hand SIGN_DIRECTORY MODEL_DIRECTORY...

Every model gets the same windows, without motion augmentation. The figures are of the network alone.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinesphere.datasets.mocap.signs import read_signs, split_signs
from kinesphere.datasets.mocap.takes import read_takes
from kinesphere.datasets.synthetic import hand_motion
from kinesphere.datasets.synthetic.cameras import FRAMINGS, sample_cameras
from kinesphere.datasets.synthetic.exercises import generate_exercises
from kinesphere.datasets.synthetic.motion_augmentation import compute_joint_positions
from kinesphere.datasets.synthetic.motion_bank import POSE_CATEGORIES, MotionBank
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.models.features import WINDOW_FRAMES
from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import read_model
from kinesphere.motion.joint_sets import LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.training.tasks import body_lifting, hand_lifting
from kinesphere.training.tasks.task import Batch

WINDOW_COUNT = 200


def iter_body_batches(directory: Path, rng: np.random.Generator) -> Iterator[tuple[str, Batch]]:
    def build_batch(rotations: np.ndarray, root: np.ndarray, framing: str) -> Batch:
        xyz = compute_joint_positions(rotations, root, rng)
        return body_lifting.build_batch(sample_cameras(xyz, np.full(WINDOW_COUNT, framing), rng), rng)

    bank = MotionBank.from_takes(body_lifting.split_takes(read_takes([directory]))[1])
    cases = [(category, category, FRAMINGS[0]) for category in POSE_CATEGORIES]
    cases += [(framing, "standing", framing) for framing in FRAMINGS[1:]]
    for label, category, framing in cases:
        is_selected = bank.categories == POSE_CATEGORIES.index(category)
        if is_selected.any():
            subset = replace(bank, cumulative_weights=is_selected.cumsum())
            windows = subset.sample_windows(rng, WINDOW_COUNT, WINDOW_FRAMES)
            yield label, build_batch(windows.rotations, windows.root, framing)
    yield "generated exercises", build_batch(*generate_exercises(rng, WINDOW_COUNT, WINDOW_FRAMES), FRAMINGS[0])


def iter_hand_batches(directory: Path, rng: np.random.Generator) -> Iterator[tuple[str, Batch]]:
    signs = split_signs(read_signs([directory]))[1]
    for view in hand_motion.VIEWS:
        selected = [signs[index % len(signs)] for index in range(WINDOW_COUNT)]
        rotations = np.stack([hand_motion.sample_sign_window(sign, rng, WINDOW_FRAMES) for sign in selected])
        xyz = hand_motion.compute_hand_positions(rotations, rng)
        xyz = hand_motion.transform_to_cameras(xyz, np.full(WINDOW_COUNT, view), rng)
        yield view, hand_lifting.build_batch(xyz, rng)


def compute_body_metrics(predicted: np.ndarray, target: np.ndarray) -> dict[str, float]:
    def select(xyz: np.ndarray, *parts: str) -> np.ndarray:
        return xyz[:, [LIFTED_JOINTS.index(name) for name in get_bilateral_names(*parts)]]

    def compute_knee_flexion(xyz: np.ndarray) -> np.ndarray:
        return compute_angle_between(
            select(xyz, "knee") - select(xyz, "hip"), select(xyz, "ankle") - select(xyz, "knee")
        )

    residual = predicted - target
    residual = select(residual, "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    residual -= select(predicted - target, "hip").mean(1, keepdims=True)
    return {
        "mpjpe_mm": 1e3 * np.linalg.norm(residual, axis=-1).mean(),
        "knee_deg": np.degrees(abs(compute_knee_flexion(predicted) - compute_knee_flexion(target)).mean()),
        "up_deg": np.degrees(compute_angle_between(predicted[:, -1], target[:, -1]).mean()),
    }


def compute_hand_metrics(predicted: np.ndarray, target: np.ndarray) -> dict[str, float]:
    flexion = [compute_angle_between(xyz[:, 4::4], xyz[:, 7::4] - xyz[:, 4::4]) for xyz in (predicted, target)]
    return {
        "mpjpe_mm": 1e3 * np.linalg.norm(predicted - target, axis=-1).mean(),
        "flexion_deg": np.degrees(abs(flexion[0] - flexion[1]).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["body", "hand"])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("model_directories", nargs="+", type=Path)
    arguments = parser.parse_args()
    iter_batches = iter_body_batches if arguments.part == "body" else iter_hand_batches
    compute_metrics = compute_body_metrics if arguments.part == "body" else compute_hand_metrics
    sessions = [InferenceSession(read_model(directory).graph) for directory in arguments.model_directories]
    for label, batch in iter_batches(arguments.data_directory, np.random.default_rng(0)):
        is_scored = batch["frame_weights"] > 0
        columns = []
        for session in sessions:
            predicted = np.stack([session(features)[0] for features in batch["input"]])
            metrics = compute_metrics(predicted[is_scored], batch["xyz"][is_scored])
            columns.append(" ".join(f"{name} {value:5.1f}" for name, value in metrics.items()))
        print(f"{label:20}", " | ".join(columns), flush=True)


if __name__ == "__main__":
    main()
