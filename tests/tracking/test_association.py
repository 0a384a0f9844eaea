import numpy as np
import pytest
from scripted_scenes import ScriptedScene, Subject, get_positions, get_spans

from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_flip_indices
from kinesphere.tracking.association import is_duplicate_pose


def test_tracker_keeps_identities_through_a_crossing():
    positions = np.linspace(-0.5, 0.5, 90)
    tracks = ScriptedScene([[Subject(x, color=20), Subject(-x, color=220)] for x in positions]).track().tracks
    endpoints = sorted(get_positions(track)[[0, -1]].tolist() for track in tracks)
    np.testing.assert_allclose(endpoints, [[-0.5, 0.5], [0.5, -0.5]], atol=0.02)


def test_tracker_reidentifies_a_person_after_an_occlusion():
    scene = ScriptedScene([[Subject(0)]] * 20 + [[]] * 30 + [[Subject(0.2)]] * 40)
    assert get_spans(scene.track()) == [(0, 89, 60)]


@pytest.mark.parametrize(
    ("gap_frame_count", "second"),
    [(30, Subject(0, color=220)), (30, Subject(0.6)), (70, Subject(0, color=135))],
    ids=["other-appearance", "too-far", "too-late-for-a-similar-appearance"],
)
def test_tracker_starts_a_new_track_outside_the_gates(gap_frame_count, second):
    scene = ScriptedScene([[Subject(0)]] * 20 + [[]] * gap_frame_count + [[second]] * 40)
    start = 20 + gap_frame_count
    assert get_spans(scene.track()) == [(0, 19, 20), (start, start + 39, 40)]


def test_tracker_gives_a_shared_body_to_one_track():
    approach = [[Subject(0), Subject(x)] for x in np.linspace(0.3, 0.1, 30)]
    assert get_spans(ScriptedScene(approach + [[Subject(0)]] * 30).track()) == [(0, 29, 30), (0, 59, 60)]


def test_tracker_keeps_both_people_when_the_estimator_prefers_one():
    positions = np.linspace(0.4, 0.07, 30).tolist() + [0.07] * 30
    scene = ScriptedScene([[Subject(0, color=20), Subject(x, color=220, is_salient=True)] for x in positions])
    first, second = sorted(scene.track().tracks, key=lambda track: get_positions(track)[0])
    np.testing.assert_allclose(get_positions(first), np.zeros(60), atol=1e-3)
    np.testing.assert_allclose(get_positions(second), positions, atol=0.02)


def test_tracker_does_not_follow_an_undetected_passerby():
    passerby = (Subject(x, color=220, is_detectable=False, is_salient=True) for x in np.linspace(-0.6, 0.6, 60))
    tracks = ScriptedScene([[Subject(0, color=20), other] for other in passerby]).track_people().tracks
    track = min(tracks, key=lambda track: abs(get_positions(track)[0]))
    np.testing.assert_allclose(get_positions(track), np.zeros(60), atol=1e-3)


def test_tracker_follows_a_change_of_illumination():
    scene = ScriptedScene([[Subject(0, color=20)]] * 30 + [[Subject(0, color=220)]] * 30)
    assert get_spans(scene.track()) == [(0, 59, 60)]


@pytest.mark.parametrize("direction", [1, -1])
def test_tracker_follows_a_somersault(direction):
    roll_steps = direction * np.radians(np.linspace(0, 45, 10).tolist() + [45] * 10)
    scene = ScriptedScene([[Subject(0, roll=roll, is_detectable=not roll)] for roll in roll_steps.cumsum()])
    assert get_spans(scene.track()) == [(0, 19, 20)]


def test_tracker_predicts_a_fast_person():
    positions = -0.75 + np.linspace(0, 0.2, 14).cumsum()  # the last steps exceed the ROI
    scene = ScriptedScene([[Subject(x, is_detectable=x < -0.7)] for x in positions], times=np.arange(14) / 10)
    assert get_spans(scene.track(frame_rate=10)) == [(0, 13, 14)]


def test_live_session_keeps_the_id_of_a_returning_person():
    scene = ScriptedScene([[Subject(-0.4)]] * 20 + [[]] * 120 + [[Subject(0.4)]] * 20)
    session = scene.create_session(is_live=True)
    reported = {}
    with session.activate():
        for frame in scene.frames:
            session.add_frame(frame, frame.picture.thumbnail())
            _, window = session.report_recent_tracks(frame.index, 0.2)
            reported[frame.index] = [track.person_id for track in window.tracks]
    assert reported[19] == reported[159] == [0]


def test_is_duplicate_pose_ignores_a_left_right_flip():
    rays = Subject(0).rays
    assert is_duplicate_pose(rays, rays[get_flip_indices(BODY_KEYPOINTS_2D)])


def test_is_duplicate_pose_separates_neighbors():
    assert not is_duplicate_pose(Subject(0).rays, Subject(0.08).rays)
