from functools import partial

import cv2
import numpy as np
import pytest

from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.tracking.frame_sampler import FrameSampler
from kinesphere.tracking.intervals.bisection import IntervalFiller
from kinesphere.tracking.intervals.flow_records import smooth_drift
from kinesphere.tracking.intervals.landmarks import Landmarks
from kinesphere.tracking.intervals.propagation import FlowConfig, propagate_landmarks
from kinesphere.video.clip import Frame
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((320, 160), 40)
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (32, 64, 3), np.uint8), LENS.size)
CONFIG = FlowConfig(pixel_size=0.01, tolerance=0.05)  # about 1 and 5 pixels
ARC = [0, 5, 8, 9, 8]  # pixels along x; a straight line would be 4 off in the middle


def make_samples(shifts, frame_rate=30):
    sampler = FrameSampler(frame_rate)
    pictures = [Picture.from_rgb(np.roll(TEXTURE, shift, 1)) for shift in shifts]
    samples = [
        sampler.add_frame(Frame(index, index / frame_rate, picture), TEXTURE[:32, :32])
        for index, picture in enumerate(pictures)
    ]
    return [sample for sample in samples if sample]


def make_landmarks(u, lens=LENS):
    points = lens.pixels_to_rays(np.array([[u, 80.0]]))
    return Landmarks(points=points, confidence=np.ones(1), presence=1.0, size=0.23)


def get_columns(states, lens=LENS):
    return np.array([lens.rays_to_pixels(state.points)[0, 0] for state in states])


def test_propagation_follows_a_curved_path():
    states = propagate_landmarks(make_samples(ARC), make_landmarks(100), make_landmarks(108), LENS, CONFIG)
    np.testing.assert_allclose(get_columns(states), np.add(100, ARC[1:]), atol=0.3)


def test_propagation_crosses_a_panoramas_seam():
    lens = Equirectangular(LENS.size)
    first, last = make_landmarks(316, lens), make_landmarks(4, lens)
    states = propagate_landmarks(make_samples(ARC), first, last, lens, FlowConfig(pixel_size=0.01, tolerance=0.4))
    np.testing.assert_allclose(get_columns(states, lens), np.add(316, ARC[1:]) % 320, atol=0.3)


def test_propagation_rejects_a_keyframe_that_the_flow_misses():
    assert propagate_landmarks(make_samples(ARC), make_landmarks(100), make_landmarks(120), LENS, CONFIG) is None


def test_propagation_treats_a_miss_on_unchanged_pixels_as_noise():
    config = FlowConfig(pixel_size=0.01, tolerance=0.05, min_appearance_change=0.5)
    assert propagate_landmarks(make_samples([0] * 5), make_landmarks(100), make_landmarks(107), LENS, config)


def test_propagation_measures_the_frames_between_samples():
    samples = make_samples([0, 3, 4, 3, 0], frame_rate=120)
    (state,) = propagate_landmarks(samples, make_landmarks(100), make_landmarks(100), LENS, CONFIG)
    np.testing.assert_allclose(state.subframe_offsets[0], [[3, 0], [4, 0], [3, 0]], atol=0.3)


def test_smooth_drift_removes_jitter_that_the_flow_did_not_see():
    samples = make_samples([0] * 41)
    keyframes = [make_landmarks(100 + (-1) ** index) for index in range(11)]
    states = []
    for index in range(10):
        states += propagate_landmarks(samples[4 * index : 4 * index + 5], *keyframes[index : index + 2], LENS, CONFIG)
    points, drift = (np.array([getattr(state, name) for state in states]) for name in ("points", "drift"))
    smoothed = smooth_drift(points, drift, np.arange(40) / 30, 0.09)
    assert np.ptp(get_columns(states)) > 1.9
    assert np.ptp(LENS.rays_to_pixels(smoothed)[5:-5, 0, 0]) < 0.3


def fill_interval(columns, shifts):
    """Return the states after the first, and the indices at which the model ran. None is a frame without the point."""

    def estimate(index, neighbors):
        measured_indices.append(index)
        return landmarks[index]

    measured_indices = []
    landmarks = [None if u is None else make_landmarks(u) for u in columns]
    filler = IntervalFiller(make_samples(shifts), estimate, partial(propagate_landmarks, lens=LENS, config=CONFIG))
    return filler.fill_interval(0, len(columns) - 1, landmarks[0], landmarks[-1]), measured_indices


def test_filler_runs_no_model_where_the_flow_arrives():
    _, measured_indices = fill_interval(np.add(100, ARC), ARC)
    assert measured_indices == []


def test_filler_locates_a_jump_by_bisection():
    columns = [100] * 7 + [130] * 2
    states, measured_indices = fill_interval(columns, [0] * 9)
    assert measured_indices == [4, 6, 7]
    np.testing.assert_allclose(get_columns(states), columns[1:], atol=0.1)


@pytest.mark.parametrize("columns", [[100] * 6 + [None] * 3, [None] * 3 + [100] * 6], ids=["lost", "found"])
def test_filler_locates_the_last_frame_with_the_point(columns):
    states, _ = fill_interval(columns, [0] * 9)
    assert [state is None for state in states] == [u is None for u in columns[1:]]
