import logging

import numpy as np
import pytest
from scripted_scenes import FRAME_RATE, ScriptedScene, ScriptedWearer, Subject, get_positions, get_spans

from kinesphere.errors import KinesphereError
from kinesphere.tracking.config import TrackerConfig
from kinesphere.tracking.detection.scheduler import DetectionSchedulerConfig
from kinesphere.tracking.session import create_thread_pool


def make_walking_scene(frame_count=60, **options):
    return ScriptedScene([[Subject(0.001 * index)] for index in range(frame_count)], **options)


def test_session_traces_a_late_detection_back_to_its_first_frame():
    scene = ScriptedScene([[Subject(-0.4)]] * 25 + [[Subject(-0.4), Subject(0.4)]] * 45)
    config = TrackerConfig(scheduler=DetectionSchedulerConfig(idle_rate=5))
    assert get_spans(scene.track(config)) == [(0, 69, 70), (25, 69, 45)]


def test_session_drops_a_brief_false_positive():
    scene = ScriptedScene([[Subject(-0.4), Subject(0.4)]] * 3 + [[Subject(-0.4)]] * 40)
    assert get_spans(scene.track()) == [(0, 42, 43)]


def test_session_skips_frames_of_a_slow_person():
    scene = make_walking_scene()
    (track,) = scene.track().tracks
    assert scene.estimate_count < 25
    np.testing.assert_allclose(get_positions(track), 0.001 * np.arange(60), atol=2e-3)


def test_session_measures_every_frame_of_a_fast_person():
    scene = ScriptedScene([[Subject(x)] for x in np.linspace(-0.5, 0.5, 40)])
    scene.track()
    assert scene.estimate_count >= 40


@pytest.mark.parametrize("frame_count", range(30, 36))
def test_session_ends_a_track_at_its_last_frame_between_keyframes(frame_count):
    scene = ScriptedScene([[Subject(0)]] * frame_count + [[]] * 10)
    assert get_spans(scene.track()) == [(0, frame_count - 1, frame_count)]


def test_session_follows_a_sudden_start_between_keyframes():
    positions = np.maximum(np.arange(45) - 29, 0) * 0.04
    (track,) = ScriptedScene([[Subject(x)] for x in positions]).track().tracks
    np.testing.assert_allclose(get_positions(track), positions, atol=0.01)


def test_session_ends_tracks_at_a_cut():
    observations = make_walking_scene(cut_indices=[30]).track()
    assert observations.cuts == (30,)
    assert len(observations.shots) == 2
    assert get_spans(observations) == [(0, 29, 30), (30, 59, 30)]
    assert [track.shot_index for track in observations.tracks] == [0, 1]


@pytest.mark.parametrize("pause_seconds", [60, 26 * 3600])
@pytest.mark.parametrize("pause_index", [1, 15])
def test_session_does_not_bridge_a_pause(pause_index, pause_seconds):
    times = np.arange(30) / FRAME_RATE + pause_seconds * (np.arange(30) >= pause_index)
    observations = make_walking_scene(30, times=times).track()
    assert observations.cuts == (pause_index,)
    assert get_spans(observations) == [(0, pause_index - 1, pause_index), (pause_index, 29, 30 - pause_index)]


def test_session_keeps_a_track_across_dropped_frames():
    scene = make_walking_scene(120)
    del scene.frames[1:100]
    assert get_spans(scene.track()) == [(0, 20, 21)]


def test_session_keeps_observations_after_exceeding_the_track_limit():
    scene = ScriptedScene([[Subject(-0.4)]] * 30 + [[Subject(-0.4), Subject(0.4)]] * 60)
    session = scene.create_session(TrackerConfig(max_track_count=1))
    with pytest.raises(KinesphereError, match="More than 1 people"):
        session.track_frames(scene.frames)
    observations = session.get_observations()
    frame_count = len(observations.frames)
    assert 30 < frame_count < 90
    assert get_spans(observations) == [(0, frame_count - 1, frame_count)]


def test_live_session_continues_past_the_track_limit(caplog):
    scene = ScriptedScene([[Subject(-0.4), Subject(0.4)]] * 60)
    assert get_spans(scene.track(TrackerConfig(max_track_count=1), is_live=True)) == [(0, 59, 60)]
    assert caplog.text.count("More than 1 people") == 1


def test_session_keeps_every_frame_before_a_source_error():
    def read_frames():
        yield from scene.frames[:40]
        raise OSError("The device is gone.")

    scene = make_walking_scene()
    session = scene.create_session()
    with pytest.raises(OSError, match="gone"):
        session.track_frames(read_frames())
    assert get_spans(session.get_observations()) == [(0, 39, 40)]


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_session_keeps_observations_after_an_estimator_error(error_type):
    def estimate_or_fail(image, *args):
        if scene.get_frame_index(image) >= 40:
            raise error_type
        return estimate_keypoints(image, *args)

    scene = make_walking_scene()
    estimate_keypoints = scene.estimate_keypoints
    scene.estimate_keypoints = estimate_or_fail
    session = scene.create_session(create_executor=create_thread_pool)
    with pytest.raises(error_type):
        session.track_frames(scene.frames)
    observations = session.get_observations()
    frame_count = len(observations.frames)
    assert 34 <= frame_count <= 40  # up to the last keyframe
    assert get_spans(observations) == [(0, frame_count - 1, frame_count)]


def test_get_observations_has_no_side_effects():
    scene = make_walking_scene(cut_indices=[30])
    session = scene.create_session()
    session.track_frames(scene.frames, progress=lambda _: session.get_observations())
    for track, expected in zip(session.get_observations().tracks, scene.track().tracks, strict=True):
        np.testing.assert_array_equal(track.rays, expected.rays)


def test_session_tracks_bystanders_but_not_the_wearers_body():
    scene = ScriptedScene([[Subject(-0.6), Subject(0.6)]] * 30)
    wearer = ScriptedWearer(scene, range(30), direction=Subject(0.6).rays[0])
    bystander, wearer_track = scene.track(models={"wearer": wearer}).tracks
    assert wearer_track.wearer
    np.testing.assert_allclose(get_positions(bystander), -0.6, atol=1e-5)


def test_session_finds_a_wearer_who_appears_late(caplog):
    scene = ScriptedScene([[]] * 90)
    wearer = ScriptedWearer(scene, range(50, 90))
    with caplog.at_level(logging.INFO):
        observations = scene.track(models={"wearer": wearer, "wearer_probe": wearer})
    assert get_spans(observations) == [(50, 89, 40)]
    assert "wearer was detected" in observations.worn_reason
    assert observations.worn_reason in caplog.text


@pytest.mark.parametrize("frame_count", [20, 21])
def test_session_ends_a_wearer_at_their_last_frame(frame_count):
    scene = ScriptedScene([[]] * 30)
    observations = scene.track(models={"wearer": ScriptedWearer(scene, range(frame_count))})
    assert get_spans(observations) == [(0, frame_count - 1, frame_count)]


def test_session_ignores_a_brief_false_wearer():
    scene = ScriptedScene([[]] * 60)
    wearer = ScriptedWearer(scene, range(30, 35))
    observations = scene.track(models={"wearer": wearer, "wearer_probe": wearer})
    assert observations.tracks == []
    assert observations.worn_reason == ""


def test_session_samples_high_rate_video_at_a_lower_rate():
    observations = make_walking_scene(8, times=np.arange(8) / 60).track()
    assert observations.sample_indices.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


def test_session_keeps_one_track_in_a_time_lapse():
    scene = make_walking_scene(10, times=5.0 * np.arange(10))
    assert get_spans(scene.track(frame_rate=0.2)) == [(0, 9, 10)]
