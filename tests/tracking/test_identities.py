from dataclasses import replace

import numpy as np
import pytest
from scripted_scenes import ScriptedScene, Subject, get_positions, get_spans

from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.perception.appearance import scale_appearance_weights
from kinesphere.tracking.identities import resolve_identities
from kinesphere.tracking.resuming import get_resume_time, join_observations

DARK = Subject(-0.4, color=20)
BRIGHT = Subject(0.4, color=220)


def make_return_scene(returning, **options):
    return ScriptedScene([[DARK, BRIGHT]] * 30 + [[]] * 120 + [[returning]] * 30, **options)


def swap_tails(observations, frame_index):
    heads = [track.select(track.frame_indices < frame_index) for track in observations.tracks]
    tails = [track.select(track.frame_indices >= frame_index) for track in reversed(observations.tracks)]
    return replace(observations, tracks=[head.concatenate(tail) for head, tail in zip(heads, tails, strict=True)])


def test_returning_person_keeps_their_track():
    observations = make_return_scene(replace(DARK, x=0.4)).track_people()
    (track,) = (track for track in observations.tracks if track.frame_indices[-1] == 179)
    assert get_positions(track)[0] == pytest.approx(DARK.x, abs=1e-3)


def test_new_person_gets_a_new_track():
    assert len(make_return_scene(Subject(-0.4, color=120)).track_people().tracks) == 3


def test_returning_person_gets_a_new_track_if_two_people_match():
    scene = ScriptedScene([[DARK, replace(DARK, x=0.4)]] * 30 + [[]] * 120 + [[DARK]] * 30)
    assert len(scene.track_people().tracks) == 3


def test_tracks_are_not_linked_across_a_cut():
    scene = ScriptedScene([[DARK, BRIGHT]] * 60, cut_indices=[30])
    assert get_spans(scene.track_people()) == [(0, 29, 30)] * 2 + [(30, 59, 30)] * 2


def test_tracks_are_linked_across_a_resumed_run():
    scene = make_return_scene(DARK)
    first = scene.create_session()
    first.track_frames(scene.frames[:140])
    checkpoint = arrays_to_observations(observations_to_arrays(first.get_observations()))
    second = scene.create_session()
    second.track_frames(scene.read_frames(get_resume_time(checkpoint)))
    observations = resolve_identities(join_observations(checkpoint, second.get_observations()))
    assert get_spans(observations) == [(0, 29, 30), (0, 179, 60)]


def test_identity_switch_is_undone():
    observations = resolve_identities(swap_tails(ScriptedScene([[DARK, BRIGHT]] * 60).track(), 30))
    assert get_spans(observations) == [(0, 59, 60)] * 2
    assert max(np.ptp(get_positions(track)) for track in observations.tracks) < 1e-3


def test_reported_ids_are_not_relinked():
    observations = swap_tails(ScriptedScene([[DARK, BRIGHT]] * 60).track(), 30)
    tracks = [replace(track, person_id=index) for index, track in enumerate(observations.tracks)]
    for track, expected in zip(resolve_identities(replace(observations, tracks=tracks)).tracks, tracks, strict=True):
        np.testing.assert_array_equal(track.rays, expected.rays)


def test_change_of_clothes_keeps_one_track():
    scene = ScriptedScene([[DARK, BRIGHT]] * 30 + [[replace(DARK, color=120), BRIGHT]] * 30)
    assert get_spans(scene.track_people()) == [(0, 59, 60)] * 2


def test_late_detection_is_traced_back_through_the_file():
    scene = ScriptedScene([[]] * 10 + [[replace(DARK, is_detectable=False)]] * 80 + [[DARK]] * 40)
    assert get_spans(scene.track_people()) == [(10, 129, 120)]


def test_backward_pass_stops_at_a_cut():
    scene = ScriptedScene([[replace(DARK, is_detectable=False)]] * 80 + [[DARK]] * 40, cut_indices=[20])
    assert get_spans(scene.track_people()) == [(20, 119, 100)]


def test_ordinary_clip_is_read_once():
    scene = ScriptedScene([[DARK]] * 40 + [[DARK, BRIGHT]] * 10 + [[DARK]] * 40)
    scene.track_people()
    assert scene.reread_count == 0


def test_brief_gap_is_filled_with_zero_confidence():
    (track,) = ScriptedScene([[DARK]] * 20 + [[]] * 7 + [[DARK]] * 20).track_people().tracks
    np.testing.assert_array_equal(track.frame_indices, np.arange(47))
    np.testing.assert_array_equal(np.flatnonzero(~track.confidence.any(1)), np.arange(20, 27))


def test_long_gap_is_not_filled():
    assert get_spans(ScriptedScene([[DARK]] * 20 + [[]] * 40 + [[DARK]] * 20).track_people()) == [(0, 79, 40)]


def test_long_gap_behind_another_person_is_filled():
    approach = [[DARK, replace(BRIGHT, x=x)] for x in np.linspace(0, -0.33, 20)]
    scene = ScriptedScene(approach + [[replace(BRIGHT, x=-0.36)]] * 40 + approach[::-1])
    assert get_spans(scene.track_people()) == [(0, 79, 80)] * 2


def test_occluded_glimpse_of_another_person_does_not_break_a_track():
    scene = ScriptedScene([[DARK]] * 30 + [[]] * 8 + [[replace(DARK, color=45)]] * 60)
    observations = scene.track()
    glimpses = ScriptedScene([[]] * 50 + [[replace(DARK, x=-0.25)]] * 16 + [[]] * 32).track().tracks
    occluded = [replace(track, appearance=scale_appearance_weights(track.appearance, 0.15)) for track in glimpses]
    resolved = resolve_identities(replace(observations, tracks=observations.tracks + occluded))
    assert get_spans(resolved) == [(0, 97, 98), (50, 65, 16)]
