"""Search and pointing on rendered signers, and the speed of search.

    python benchmarks/signing.py OUTPUT_DIRECTORY --signs DIRECTORY --assets DIRECTORY... [--only TASK...]

The signs are captured motion, as `read_signs` takes it. Each is rendered as part of a frontal corpus, as a frontal
query and as a worn query, on different bodies and at different speeds, so a query and its match are one performance.
Videos and results are cached in OUTPUT_DIRECTORY. Delete its NPZ files to track again.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kinesphere
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.motion.motion import Motion

RECORDING_COUNT = 3
POINTING_SCENE_COUNT = 5
MAX_IDENTITY_DEGREES = 15
TASKS = ("frontal", "worn", "pointing", "speed")

type ResultLoader = Callable[[str, int], Path]


def create_result_loader(arguments: argparse.Namespace) -> ResultLoader:
    """Return a function that gives the NPZ of a recording, and renders and tracks it if necessary."""

    @cache
    def load_inputs():
        from kinesphere.datasets.mocap.signs import read_signs
        from kinesphere.datasets.rendering.assets import load_assets

        return read_signs([arguments.signs]), load_assets(arguments.assets)

    def render(video: Path, kind: str, index: int) -> None:
        from signing_scenes import render_pointing, render_signs

        signs, assets = load_inputs()
        if kind == "pointing":
            render_pointing(video, index, assets)
            return
        count = -(-len(signs) // RECORDING_COUNT)
        selected = signs[index * count : (index + 1) * count] if kind == "corpus" else signs[index::RECORDING_COUNT]
        render_signs(video, kind, index, selected, assets)

    def load_result(kind: str, index: int) -> Path:
        path = arguments.output_directory / f"{kind}-{index}.npz"
        video = path.with_suffix(".mp4")
        if not path.with_suffix(".json").exists():
            render(video, kind, index)
        if not path.exists():
            options = {"worn": True, "lens": "equirectangular"} if kind in ("worn", "pointing") else {}
            kinesphere.save(kinesphere.track(video, **options), path)
        return path

    return load_result


def read_labels(result: Path) -> list[dict]:
    return json.loads(result.with_suffix(".json").read_text())


def score_search(load_result: ResultLoader, kind: str) -> None:
    """Print the rank of the first hit whose middle lies in the query's sign."""
    corpus = [load_result("corpus", index) for index in range(RECORDING_COUNT)]
    ranks = {}
    for query in (load_result(kind, index) for index in range(RECORDING_COUNT)):
        motion = kinesphere.load(query)
        for label in read_labels(query):
            try:
                hits = kinesphere.search_corpus(motion, corpus, start=label["start"], end=label["end"])
            except kinesphere.KinesphereError:
                hits = []
            glosses = [find_gloss(hit) for hit in hits]
            ranks[label["gloss"]] = glosses.index(label["gloss"]) + 1 if label["gloss"] in glosses else np.inf
    values = np.array(list(ranks.values()))
    print(f"{kind} queries: {(values == 1).sum()} of {len(values)} first, {(values <= 3).sum()} in the first three")
    print("  not first:", {Path(gloss).name: rank for gloss, rank in ranks.items() if rank > 1})


def find_gloss(hit: kinesphere.Hit) -> str:
    return [label["gloss"] for label in read_labels(hit.file) if label["start"] <= (hit.start + hit.end) / 2][-1]


def score_pointing(load_result: ResultLoader) -> None:
    """Print how often the commonest target during a point's hold is the true one. No point counts as wrong."""
    outcomes = []
    for index in range(POINTING_SCENE_COUNT):
        result = load_result("pointing", index)
        motion = kinesphere.load(result)
        frames = kinesphere.analyze_signing(motion).get_table("frames")
        for label in read_labels(result):
            is_held = (frames["time_s"] >= label["start"]) & (frames["time_s"] < label["end"])
            targets = frames[f"{label['side']}_pointing_target"][is_held]
            names, counts = np.unique_counts(targets[targets != ""])
            outcomes.append(
                (
                    result.stem,
                    find_expected_target(motion, label),
                    str(names[counts.argmax()]) if len(names) else "no point",
                )
            )
    errors = [outcome for outcome in outcomes if outcome[1] != outcome[2]]
    print(f"pointing: {len(outcomes) - len(errors)} of {len(outcomes)} right")
    for name, expected, predicted in errors:
        print(f"  {name}: expected {expected}, got {predicted}")


def find_expected_target(motion: Motion, label: dict) -> str:
    """Return the name of the tracked person in the true target's direction."""
    if label["target_neck"] is None:
        return "signer"
    frame_index = int(np.searchsorted(motion.times, label["start"]))
    for person in motion.people:
        necks = person.slice_frames(frame_index, frame_index + 1).xyz[:, motion.joints.index("neck")]
        angles = np.degrees(compute_angle_between(necks, np.array(label["target_neck"])))
        if not person.wearer and (angles < MAX_IDENTITY_DEGREES).any():
            return f"person {person.id}"
    return "an untracked person"


def measure_speed(load_result: ResultLoader) -> None:
    """Print the CPU seconds of the command on one hour at 30 frames/s, without and then with cached features."""
    query = load_result("corpus", 0)
    label = read_labels(query)[0]
    motion = kinesphere.load(query)
    for file_count in (6, 1200):
        with TemporaryDirectory() as directory:
            frame_numbers = np.arange(3600 * 30 // file_count)
            indices = frame_numbers // 2 % len(motion.people[0].xyz)
            person = replace(
                motion.people[0].map_frame_arrays(lambda values, indices=indices: values[indices]), start=0
            )
            first_path = Path(directory, "0.npz")
            kinesphere.save(
                replace(motion, people=(person,), frames=frame_numbers, times=frame_numbers / 30), first_path
            )
            for index in range(1, file_count):
                shutil.copy(first_path, first_path.with_stem(str(index)))
            command = [sys.executable, "-m", "kinesphere", "search", query, directory, f"--end={label['end']}"]
            first, second = (measure_cpu_seconds(command) for _ in range(2))
            print(f"one hour in {file_count} files: {first:.2f} s at first, then {second:.2f} s")


def measure_cpu_seconds(command: list) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--signs", type=Path, required=True)
    parser.add_argument("--assets", type=Path, nargs="*", default=[], help="clothes, skins and panoramas")
    parser.add_argument("--only", nargs="+", choices=TASKS, default=TASKS)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    load_result = create_result_loader(arguments)
    for task in arguments.only:
        if task == "pointing":
            score_pointing(load_result)
        elif task == "speed":
            measure_speed(load_result)
        else:
            score_search(load_result, task)


if __name__ == "__main__":
    main()
