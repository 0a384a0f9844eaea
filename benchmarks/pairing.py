"""The whole path from two cameras to a fine-tuned worn model, on rendered signers whose ground truth is exact.

    python benchmarks/pairing.py ASSETS WORK [--seeds 1 2]

Each signer is filmed for 40 s by a worn camera, and by an ordinary one that starts 1.27 s earlier. That video is
tracked, the two are paired, and the shipped model is fine-tuned. Both models are evaluated on 10 s filmed afterwards.
The worn camera hangs once as in the model's training, and once tilted beyond its training range.
"""

import argparse
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

from kinesphere.cli.main import main
from kinesphere.datasets.folder import Clip, Truth, adding_clip, clip_folder, create_dataset, write_truth
from kinesphere.datasets.rendering import render_spec, staging
from kinesphere.datasets.rendering.assets import load_assets
from kinesphere.datasets.rendering.rig import NODE_INDEX
from kinesphere.geometry.rotations import build_look_at_rotation, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.models.spec import SHIPPED_DIRECTORY
from kinesphere.motion.skeleton import JOINTS
from kinesphere.training.evaluation.evaluate import evaluate_models
from kinesphere.video.writing import VideoWriter

WORN_LENS = Equirectangular((256, 128))
PHONE_LENS = Pinhole.from_fov((384, 384), 50)
FRAME_RATE = 15
TIME = np.arange(52 * FRAME_RATE) / FRAME_RATE
FRAMES = {"phone": slice(0, 620), "worn": slice(19, 619), "later": slice(630, 780, 2)}


def sample_frontal_layout(*arguments):
    layout = staging.sample_egocentric_layout(*arguments, signing_probability=1)
    back = normalize_vectors(layout.subject.performance.rotations[:, NODE_INDEX["spine"], :, 2].mean(0) * (1, 0, 1))
    position = layout.camera_position.mean(0) - 1.7 * back
    rotation = build_look_at_rotation(back + np.array([0, 0.1, 0]), np.array([0.0, 1, 0]))
    return replace(
        layout, camera_position=np.tile(position, (len(TIME), 1)), camera_to_world=np.tile(rotation, (len(TIME), 1, 1))
    )


def render_video(spec, frames, path):
    layout = replace(spec.layout, camera_to_world=spec.layout.camera_to_world[frames])
    arrays = {name: getattr(spec, name)[frames] for name in ("time", "xyz", "transforms", "spheres")}
    seen = []
    with VideoWriter(path, spec.lens.size, FRAME_RATE / (frames.step or 1), quality=20) as writer:
        for image, visible in render_spec.render_frames(replace(spec, layout=layout, **arrays)):
            writer.write(image)
            seen.append(visible)
    return Truth(JOINTS, arrays["xyz"], arrays["time"] - arrays["time"][0], np.array(seen))


def sample_tilted_layout(degrees, *arguments):
    layout = staging.sample_egocentric_layout(*arguments, signing_probability=1)
    return replace(layout, camera_to_world=layout.camera_to_world @ rotvec_to_matrix(np.radians([degrees, 0, 0])))


def compose_spec(seed, lens, assets, layout):
    with patch.object(render_spec, "sample_egocentric_layout", layout):
        return render_spec.compose_render_spec((800, seed), TIME, lens, assets, worn=True, clean=True)


def render_worn(worn_spec, take_directory):
    create_dataset(take_directory / "later", {})
    render_video(worn_spec, FRAMES["worn"], take_directory / "worn.mp4")
    with adding_clip(
        Clip(clip_folder(take_directory / "later", "a"), "signer", "later", "test", True, 75, WORN_LENS)
    ) as directory:
        write_truth(directory / "truth.npz", render_video(worn_spec, FRAMES["later"], directory / "video.mp4"))


def run_command(*arguments):
    if main([str(argument) for argument in arguments]):
        raise SystemExit(1)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("assets", type=Path)
parser.add_argument("work", type=Path)
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
options = parser.parse_args()
options.work.mkdir(parents=True, exist_ok=True)
assets = replace(load_assets([options.assets]), takes=())
for seed, degrees in product(options.seeds, (60, 0)):
    phone_result = options.work / f"phone-{seed}.npz"
    take_directory = options.work / f"signer-{seed}-tilted-{degrees}"
    if not phone_result.exists():
        render_video(
            compose_spec(seed, PHONE_LENS, assets, sample_frontal_layout),
            FRAMES["phone"],
            phone_result.with_suffix(".mp4"),
        )
        run_command("track", phone_result.with_suffix(".mp4"), "--fov", 50, "-o", phone_result)
    if not (take_directory / "later/clips/a").exists():
        render_worn(compose_spec(seed, WORN_LENS, assets, partial(sample_tilted_layout, degrees)), take_directory)
    if not (take_directory / "paired").exists():
        run_command(
            "dataset",
            "pair",
            take_directory / "worn.mp4",
            phone_result,
            take_directory / "paired",
            "--person=a",
            "--lens=equirectangular",
        )
    if not (take_directory / "run/model").exists():
        run_command("train", "fine-tune", take_directory / "paired", "-o", take_directory / "run")
    for model in (SHIPPED_DIRECTORY / "wearer", take_directory / "run"):
        metrics = next(iter(evaluate_models([model], take_directory / "later").tables.values()))["all"]
        print(
            f"{take_directory.name}, {model.name}: arms_sw {metrics['arms_sw']:.3f}, hands_sw {metrics['hands_sw']:.3f}"
        )
