"""CPU time, peak memory and file size of each format, at a usual size and at ten times that.

    kinesphere track examples/walk.mp4 -o walk.npz
    (ulimit -v 2000000; python benchmarks/formats.py walk.npz [EXTENSION...])

The result's first person is repeated as one long track, as many one-second tracks, and around a pause in the
timestamps. Each case runs in a new process, whose peak memory includes the result itself.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinesphere
from kinesphere.formats.files import EXPORTERS

FRAME_RATE = 30


def make_motion(template, track_count, track_length, pause_seconds):
    """Return consecutive tracks, one per shot, with a pause in the middle of the clip."""
    person = template.people[0]
    frame_indices = np.arange(track_length) % len(person.xyz)
    people = tuple(
        replace(person.map_frame_arrays(lambda values: values[frame_indices]), id=index, start=index * track_length)
        for index in range(track_count)
    )
    frames = np.arange(track_count * track_length)
    times = frames / FRAME_RATE + pause_seconds * (frames >= len(frames) // 2)
    return replace(template, people=people, frames=frames, times=times, cuts=tuple(frames[::track_length][1:].tolist()))


CASES = {  # the track count, the frames per track, and the pause in seconds
    "3 min": (1, 3 * 60 * FRAME_RATE, 0),
    "30 min": (1, 30 * 60 * FRAME_RATE, 0),
    "200 tracks": (200, FRAME_RATE, 0),
    "2,000 tracks": (2000, FRAME_RATE, 0),
    "60 s pause": (1, FRAME_RATE, 60),
    "26 h pause": (1, FRAME_RATE, 26 * 3600),
}


def measure_export(result_path, case, extension):
    """Return the CPU seconds, the peak resident megabytes and the megabytes written."""
    motion = make_motion(kinesphere.load(result_path), *CASES[case])
    with tempfile.TemporaryDirectory() as output_directory:
        start_time = time.process_time()
        paths = kinesphere.save(motion, Path(output_directory) / f"result{extension}")
        cpu_seconds = time.process_time() - start_time
        file_bytes = sum(path.stat().st_size for path in paths)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return cpu_seconds, peak_bytes / 1e6, file_bytes / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result")
    default_extensions = [".npz", ".csv", ".angles.csv", ".bvh", ".glb", ".trc", ".c3d", ".pose", ".html"]
    parser.add_argument("extensions", nargs="*", choices=EXPORTERS)
    arguments = parser.parse_args()
    print(f"{'Format':12}{'Case':14}{'CPU, s':>8}{'Peak, MB':>10}{'Files, MB':>11}")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for extension in arguments.extensions or default_extensions:
            for case in CASES:
                seconds, peak, size = executor.submit(measure_export, arguments.result, case, extension).result()
                print(f"{extension:12}{case:14}{seconds:8.2f}{peak:10.0f}{size:11.1f}", flush=True)


if __name__ == "__main__":
    main()
