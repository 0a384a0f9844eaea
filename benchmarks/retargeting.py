"""CPU time of retargeting 10 seconds and 30 minutes of motion, through the API and through the command.

    kinesphere track examples/walk.mp4 -o walk.npz
    python benchmarks/retargeting.py walk.npz CHARACTER...

The result's first person is repeated, forward and backward, to each duration.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinesphere

FRAME_RATE = 30
DURATIONS_SECONDS = (10, 1800)


def make_motion(template, frame_count):
    person = template.people[0]
    frames = np.arange(frame_count)
    indices = np.pad(np.arange(len(person.xyz)), (0, frame_count), "reflect")[:frame_count]
    person = replace(person.map_frame_arrays(lambda values: values[indices]), start=0)
    return replace(template, people=(person,), frames=frames, times=frames / FRAME_RATE, cuts=())


def measure_command(*arguments):
    """Return the CPU seconds of one `kinesphere` command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "kinesphere", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result")
    parser.add_argument("characters", nargs="+", type=Path)
    arguments = parser.parse_args()
    print(f"{'Character':20}{'Motion, s':>10}{'API, s':>8}{'Command, s':>12}{'File, MB':>10}")
    with tempfile.TemporaryDirectory() as directory:
        result_path = Path(directory) / "result.npz"
        output_path = Path(directory) / "output.glb"
        for seconds in DURATIONS_SECONDS:
            motion = make_motion(kinesphere.load(arguments.result), seconds * FRAME_RATE)
            kinesphere.save(motion, result_path)
            for character in arguments.characters:
                start_time = time.process_time()
                kinesphere.save(motion, output_path, character=character)
                api_seconds = time.process_time() - start_time
                command_seconds = measure_command("convert", result_path, "-o", output_path, "--character", character)
                megabytes = output_path.stat().st_size / 1e6
                print(f"{character.name:20}{seconds:10}{api_seconds:8.2f}{command_seconds:12.2f}{megabytes:10.1f}")


if __name__ == "__main__":
    main()
