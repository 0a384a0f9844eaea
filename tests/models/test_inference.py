import multiprocessing
import sys

import numpy as np
import pytest
from clips import EXAMPLES, load_images

import kinesphere
from kinesphere.models import compiled_cache
from kinesphere.models.download import fetch_pretrained_models
from kinesphere.models.features import HAND_FEATURE_COUNT, WINDOW_FRAMES
from kinesphere.models.inference import InferenceSession
from kinesphere.models.openvino_backend import CompileOptions, InferenceRequest, compile_graph
from kinesphere.models.spec import SHIPPED_DIRECTORY

TIMEOUT_SECONDS = 120


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[:5000], lambda data: data[:5000] + bytes(99) + data[5099:]],
    ids=["truncated", "zeroed"],
)
def test_session_recompiles_a_corrupt_cache_entry(tmp_path, monkeypatch, corrupt):
    monkeypatch.setattr(compiled_cache, "user_cache_path", lambda _: tmp_path / "дом é")
    graph = SHIPPED_DIRECTORY / "hand-time/model.onnx"
    features = np.ones((WINDOW_FRAMES, HAND_FEATURE_COUNT), np.float32)
    expected = InferenceSession(graph)(features)[0]
    (cache_path,) = tmp_path.rglob("*.npz")
    corrupt_data = corrupt(cache_path.read_bytes())
    cache_path.write_bytes(corrupt_data)
    np.testing.assert_array_equal(InferenceSession(graph)(features)[0], expected)
    assert cache_path.read_bytes() != corrupt_data


def track_short_clip():
    return kinesphere.track(EXAMPLES / "walk.mp4", end=0.3).people[0].xyz


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_track_works_in_a_child_forked_after_tracking():
    expected = track_short_clip()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(track_short_clip(), expected)
    )
    child.start()
    child.join(TIMEOUT_SECONDS)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0


def test_track_does_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setenv("KINESPHERE_THREADS", "1")
    expected = track_short_clip()
    monkeypatch.setenv("KINESPHERE_THREADS", "8")
    np.testing.assert_array_equal(track_short_clip(), expected)


def test_pruned_hand_model_gives_the_same_landmarks():
    graph = fetch_pretrained_models()["hand"]
    image = load_images("worn", 1)[0][200:424, 500:724]
    landmarks = []
    for prune_channels in (False, True):
        options = CompileOptions((0,), pixel_range=(0, 1), prune_channels=prune_channels)
        landmarks.append(InferenceRequest(compile_graph(graph, options)["blob"], options).run(image)[0])
    assert not np.array_equal(*landmarks)  # or nothing was pruned
    np.testing.assert_allclose(*landmarks, atol=0.02)
