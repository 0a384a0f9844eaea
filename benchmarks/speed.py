"""Times tracking beside a peer, as whole processes in float32, and prints the medians of alternating runs.

    python benchmarks/speed.py WORK VIDEO... --peer "PYTHON peer.py" --worn worn.mp4 --sphere sphere.mp4

The first video shows one whole person at 1080p. The peer is called as `PEER --model full|holistic VIDEO -o OUT.npz`.
It cannot read 360° clips, so the worn clip is compared with its speed on the first video. Larger and longer clips
are derived from the inputs and cached in WORK. Needs ffmpeg, on Linux or macOS.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av

DECODE_SCRIPT = """
import av, sys
file = av.open(sys.argv[1])
file.streams.video[0].codec_context.thread_type = "AUTO"
for _ in file.decode(video=0): pass
"""
CAMERA_BIT_RATES = {"3840x1920": "56M", "5760x2880": "100M"}
BODY_ONLY = ("--no-hands", "--no-face")
WEARER_ONLY = ("--worn", "--people", "1")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float


def measure_command(command):
    start_time = time.perf_counter()
    environment = os.environ | {"KINESPHERE_FLOAT32": "1"}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {shlex.join(map(str, command))}")
    return Measurement(time.perf_counter() - start_time, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def measure_commands(*commands):
    """Return each command's median time and peak memory. They take turns, so a busy machine slows all alike."""
    rounds = [list(map(measure_command, commands)) for _ in range(arguments.repeats)]
    return [
        Measurement(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def build_track_command(video, *options):
    return [sys.executable, "-m", "kinesphere", "track", video, "-o", arguments.work / "out.npz", *options]


def build_peer_command(model, video):
    return [*arguments.peer, "--model", model, video, "-o", arguments.work / "peer.npz"]


@cache
def count_frames(video):
    with av.open(video) as container:
        return sum(1 for packet in container.demux(video=0) if packet.size)


def run_ffmpeg_cached(name, *ffmpeg_arguments):
    path = arguments.work / name
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", *map(str, ffmpeg_arguments), path], check=True)
    return path


def encode_video(name, video, seconds, filters, *options):
    codec_options = ("-an", "-preset", "veryfast", "-pix_fmt", "yuv420p")
    return run_ffmpeg_cached(name, "-i", video, "-t", seconds, "-vf", filters, *codec_options, *options)


def loop_video(video, seconds):
    name = f"{video.stem}-{seconds}s.mp4"
    return run_ffmpeg_cached(name, "-stream_loop", -1, "-i", video, "-t", seconds, "-c", "copy")


def print_row(label, video, measurement, baseline_label, baseline_frame_rate):
    frame_rate = count_frames(video) / measurement.seconds
    print(
        f"| {label} | {frame_rate:.1f} | {baseline_label} | {baseline_frame_rate:.1f} "
        f"| {frame_rate / baseline_frame_rate:.2f} | {measurement.megabytes:.0f} |",
        flush=True,
    )


def benchmark_pinhole():
    for video in arguments.videos:
        commands = [
            build_track_command(video, *BODY_ONLY),
            build_peer_command("full", video),
            build_track_command(video),
            build_peer_command("holistic", video),
        ]
        if arguments.worn and video == arguments.videos[0]:
            commands.append(build_track_command(arguments.worn, *WEARER_ONLY))
        body, pose, default, holistic, *worn = measure_commands(*commands)
        frame_count = count_frames(video)
        print_row(f"{video.stem}, body", video, body, "Pose", frame_count / pose.seconds)
        print_row(video.stem, video, default, "Holistic", frame_count / holistic.seconds)
        for measurement in worn:
            print_row(arguments.worn.stem, arguments.worn, measurement, "Holistic", frame_count / holistic.seconds)


def benchmark_panoramas():
    for size, bit_rate in CAMERA_BIT_RATES.items() if arguments.sphere else ():
        filters = f"fps=30,scale={size},noise=alls=4:allf=t+u"
        short_video = encode_video(f"{size}.mp4", arguments.sphere, 3, filters, "-b:v", bit_rate)
        video = loop_video(short_video, arguments.sphere_seconds)
        tracking, decoding = measure_commands(
            build_track_command(video, "--lens", "equirectangular"), [sys.executable, "-c", DECODE_SCRIPT, video]
        )
        print_row(size, video, tracking, "decoding", count_frames(video) / decoding.seconds)


def benchmark_photo():
    photo = run_ffmpeg_cached("photo.jpg", "-i", arguments.videos[0], "-frames:v", 1, "-q:v", 2)
    tracking, holistic = measure_commands(build_track_command(photo), build_peer_command("holistic", photo))
    print_row("one photo", photo, tracking, "Holistic", 1 / holistic.seconds)


def benchmark_long_video():
    small_video = encode_video("small.mp4", arguments.videos[0], 60, "fps=30,scale=540:-2")
    for minutes in (3, 30):
        measurement = measure_command(build_track_command(loop_video(small_video, 60 * minutes)))
        print(f"{minutes} minutes: {measurement.seconds:.0f} s, {measurement.megabytes:.0f} MB", flush=True)


BENCHMARKS = {
    "plain": benchmark_pinhole,
    "spheres": benchmark_panoramas,
    "photo": benchmark_photo,
    "long": benchmark_long_video,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("work", type=Path)
parser.add_argument("videos", nargs="+", type=Path)
parser.add_argument("--peer", type=shlex.split, required=True)
parser.add_argument("--worn", type=Path, help="equirectangular, from the neck")
parser.add_argument("--sphere", type=Path, help="equirectangular, of one person in a room")
parser.add_argument("--sphere-seconds", type=int, default=21)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
arguments = parser.parse_args()
arguments.work.mkdir(parents=True, exist_ok=True)
measure_command(build_track_command(arguments.videos[0], "--end", "0.5"))  # fills the cache of compiled models
print("| Clip | frames/s | Baseline | frames/s | Ratio | MB |\n" + "|---" * 6 + "|")
for benchmark_name in arguments.only:
    BENCHMARKS[benchmark_name]()
