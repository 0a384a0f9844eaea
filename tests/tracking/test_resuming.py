import numpy as np
import pytest
from scripted_scenes import ScriptedScene, Subject, get_positions, get_spans

from kinesphere.tracking.resuming import get_resume_time, join_observations


def track_frames(scene, frames):
    session = scene.create_session()
    session.track_frames(frames)
    return session.get_observations()


@pytest.mark.parametrize("cut_indices", [(), (10,), (60,), (100,), (10, 60, 130)])
def test_join_observations_matches_an_uninterrupted_run(cut_indices):
    scene = ScriptedScene([[Subject(-0.4), Subject(0.4)]] * 150, cut_indices=cut_indices)
    first = track_frames(scene, scene.frames[:100])
    second = track_frames(scene, [frame for frame in scene.frames if frame.time >= get_resume_time(first)])
    joined = join_observations(first, second)
    expected = scene.track()

    np.testing.assert_array_equal(joined.times, expected.times)
    np.testing.assert_array_equal(joined.sample_indices, expected.sample_indices)
    assert joined.cuts == cut_indices
    assert len(joined.shots) == len(cut_indices) + 1
    assert get_spans(joined) == get_spans(expected)
    for track in joined.tracks:
        assert track.shot_index == np.searchsorted(cut_indices, track.frame_indices[0], "right")
        assert np.ptp(get_positions(track)) < 1e-5


def test_join_observations_ignores_a_run_that_ends_in_the_overlap():
    scene = ScriptedScene([[Subject(0)]] * 100)
    first = scene.track()
    assert join_observations(first, track_frames(scene, scene.frames[25:40])) is first
