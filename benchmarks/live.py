"""Plays a video in real time as a camera would, and prints the delay from each frame to its live result.

python benchmarks/live.py examples/walk.mp4 [--no-hands] [--no-face]
"""

import sys
import time

import numpy as np

from kinesphere import TrackOptions
from kinesphere.pipeline.job import prepare_job
from kinesphere.pipeline.live import Live
from kinesphere.video.source import open_source
from kinesphere.video.streams import open_stream

WARM_UP_FRAME_COUNT = 90  # while the models load and the first detection runs

source = open_source(sys.argv[1])
images = [frame.picture.rgb() for frame in source.frames(end=3)]
images = (images + images[::-1]) * 3
capture_times = []


def generate_frames():
    for index, image in enumerate(images):
        if index > 1:  # the first is read when the stream opens
            time.sleep(max(capture_times[1] + (index - 1) / source.frame_rate - time.perf_counter(), 0))
        capture_times.append(time.perf_counter())
        yield index / source.frame_rate, image


stream = open_stream(generate_frames())
stream.drops_frames = True
options = TrackOptions(hands="--no-hands" not in sys.argv, face="--no-face" not in sys.argv)
with Live(prepare_job(stream, options)) as live:
    delays = [time.perf_counter() - capture_times[frame.index] for frame in live if frame.index >= WARM_UP_FRAME_COUNT]
median, p95, maximum = np.percentile(delays, [50, 95, 100]) * 1e3
dropped_fraction = 1 - len(delays) / (len(images) - WARM_UP_FRAME_COUNT)
print(f"Delay in ms: median {median:.0f}, 95% {p95:.0f}, maximum {maximum:.0f}. Dropped {dropped_fraction:.0%}.")
