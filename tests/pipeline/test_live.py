from functools import cache
from itertools import islice

import numpy as np
import pytest
from clips import EXAMPLES, assert_accurate, compute_arm_error, load_ground_truth, load_images, track_example

import kinesphere
from kinesphere.motion.skeleton import get_joint_indices

WARM_UP_FRAME_COUNT = 3


@cache
def run_live_walk():
    """Return the live frames, how many frames had been read at each, and the finished motion."""
    read_images = []

    def generate_images():
        for image in load_images("walk", 90):
            read_images.append(image)
            yield image

    with kinesphere.live(generate_images()) as live:
        frames, read_counts = zip(*((frame, len(read_images)) for frame in live), strict=True)
    return frames, read_counts, live.finish()


def load_small_images(count):
    return [np.ascontiguousarray(image[::2, ::2]) for image in load_images("walk", 90)[:count]]


def make_two_shots():
    """Return a walker's frames, then more of them after a pause, so that the second track is the more prominent."""
    return [(index / 30 + 60 * (index >= 6), image) for index, image in enumerate(load_small_images(24))]


def test_live_yields_every_frame_in_order():
    frames, _, _ = run_live_walk()
    assert [frame.index for frame in frames] == list(range(90))
    assert frames[-1].time == pytest.approx(89 / 30)


def test_live_is_at_most_two_frames_behind():
    frames, read_counts, _ = run_live_walk()
    assert max(count - 1 - frame.index for frame, count in zip(frames, read_counts, strict=True)) <= 2


def test_live_poses_are_accurate():
    frames = run_live_walk()[0][WARM_UP_FRAME_COUNT:]
    assert {tuple(person.id for person in frame.people) for frame in frames} == {(0,)}
    xyz = np.concatenate([frame.people[0].xyz for frame in frames])
    assert_accurate(xyz, load_ground_truth("walk")[WARM_UP_FRAME_COUNT:], 0.08)


def test_live_bone_lengths_converge():
    frames = run_live_walk()[0][45:]
    assert np.ptp([frame.people[0].bone_lengths[get_joint_indices("left_knee")] for frame in frames]) < 0.01


def test_finish_matches_offline_tracking():
    assert_accurate(run_live_walk()[2].people[0].xyz, track_example("walk").people[0].xyz, 0.02)


def test_live_tracks_a_wearer_through_a_blackout():
    images = list(load_images("worn"))
    images[12:16] = [np.zeros_like(images[0])] * 4
    frames = list(kinesphere.live(((5 + index / 30, image) for index, image in enumerate(images)), worn=True, people=1))
    assert [len(frame.people) for frame in frames] == [1] * 12 + [0] * 4 + [1] * 14
    indices = [frame.index for frame in frames if frame.people]
    xyz = np.concatenate([frames[index].people[0].xyz for index in indices])
    assert_accurate(xyz, load_ground_truth("worn")[indices], 0.07, compute_arm_error)


@pytest.mark.parametrize("people", [None, 1])
def test_finish_keeps_the_reported_ids(people):
    live = kinesphere.live(make_two_shots(), hands=False, people=people)
    reported_ids = [[person.id for person in frame.people] for frame in live]
    assert reported_ids[5] == [0]
    assert reported_ids[-1] == [1]
    assert [(person.id, person.start) for person in live.finish().people] == [(0, 0), (1, 6)]


def test_finish_keeps_everyone_if_the_selected_person_is_absent(caplog):
    live = kinesphere.live(load_small_images(6), hands=False, person=1)
    assert not any(frame.people for frame in live)
    assert [person.id for person in live.finish().people] == [0]
    assert "keeps everyone" in caplog.text


def test_finish_recovers_every_frame_after_a_source_error():
    def generate_images():
        yield from load_small_images(8)
        raise ConnectionError

    with pytest.raises(ConnectionError), kinesphere.live(generate_images(), hands=False) as live:
        list(live)
    assert live.finish().people[0].present.tolist() == [True] * 8


def test_finish_recovers_the_recording_after_an_error_in_the_loop():
    with pytest.raises(ZeroDivisionError), kinesphere.live(load_small_images(30), hands=False) as live:
        for frame in live:
            _ = 1 / (frame.index - 6)
    assert live.finish().people[0].present[:7].all()
    assert list(live) == []


def test_live_resumes_after_a_break():
    with kinesphere.live(load_small_images(8), hands=False) as live:
        first_indices = [frame.index for frame in islice(live, 4)]
        assert first_indices + [frame.index for frame in live] == list(range(8))


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ([], r"no (picture|image|frame)"),
        ([np.zeros((32, 32))], "RGB"),
        ([np.zeros((32, 32, 3), np.uint8), np.zeros((32, 48, 3), np.uint8)], "size"),
        ([(1.0, np.zeros((32, 32, 3), np.uint8))] * 2, "time"),
    ],
)
def test_live_rejects_invalid_arrays(arrays, expected_message):
    with pytest.raises(kinesphere.KinesphereError, match=expected_message):
        list(kinesphere.live(arrays))


def test_live_reads_a_time_range_of_a_file():
    frames = kinesphere.live(EXAMPLES / "walk.mp4", start=0.1, end=0.3, hands=False)
    assert [frame.index for frame in frames] == list(range(3, 9))
