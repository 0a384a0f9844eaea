"""Runs the `kinesphere` command, and prints as JSON the CPU seconds of each stage.

python benchmarks/stages.py track examples/walk.mp4 -o walk.npz
"""

import json
import sys
import threading
import time
from collections import Counter

from kinesphere.cli.main import main
from kinesphere.models.inference import InferenceSession
from kinesphere.models.openvino_backend import InferenceRequest
from kinesphere.perception.blazepose_body import BlazePoseBodyEstimator
from kinesphere.perception.blazepose_detector import BlazePoseDetector
from kinesphere.perception.egocentric import EgocentricPoseEstimator
from kinesphere.pipeline import offline
from kinesphere.tracking.intervals import interval_queue, propagation
from kinesphere.tracking.intervals.bodies import BodyIntervalTracker
from kinesphere.tracking.session import TrackingSession

stage_seconds = Counter({"startup": time.process_time()})
thread_state = threading.local()


def instrument_function(function, stage):
    """Return `function`, adding its thread's CPU time to `stage`, minus that of nested instrumented functions."""

    def run_timed(*args, **kwargs):
        start_time = time.thread_time()
        counted_before = getattr(thread_state, "counted_seconds", 0)
        try:
            return function(*args, **kwargs)
        finally:
            elapsed_seconds = time.thread_time() - start_time
            nested_seconds = getattr(thread_state, "counted_seconds", 0) - counted_before
            stage_seconds[stage] += elapsed_seconds - nested_seconds
            thread_state.counted_seconds = counted_before + elapsed_seconds

    return run_timed


for owner, name, stage in (
    (InferenceSession, "warm_up", "startup"),
    (InferenceRequest, "__init__", "startup"),
    (InferenceRequest, "run", "inference"),
    (TrackingSession, "add_frame", "sampling and tracking"),
    (BlazePoseDetector, "detect_people", "sampling and tracking"),
    (BlazePoseBodyEstimator, "estimate_keypoints", "sampling and tracking"),
    (EgocentricPoseEstimator, "estimate_keypoints", "sampling and tracking"),
    (BodyIntervalTracker, "track_interval", "sampling and tracking"),
    (interval_queue, "track_part_interval", "sampling and tracking"),
    (propagation, "track_path_deviations", "optical flow"),
    (offline, "reconstruct_people", "reconstruction"),
):
    setattr(owner, name, instrument_function(getattr(owner, name), stage))

exit_code = main(sys.argv[1:])
stage_seconds["decoding, writing and other"] = time.process_time() - stage_seconds.total()
print(json.dumps({stage: round(seconds, 2) for stage, seconds in stage_seconds.items()}))
sys.exit(exit_code)
