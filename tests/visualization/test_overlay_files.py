from dataclasses import replace

import av
import numpy as np
import pytest
from motions import LENS, make_motion, make_paused_motion, make_person, make_rotations
from PIL import Image

from kinesphere.formats.files import save
from kinesphere.video.still_images import is_overlay_image
from kinesphere.video.writing import VideoWriter

TIMES = np.array([0, 1, 2, 4, 8, 9]) / 30
GRAY_PER_FRAME = 40


@pytest.fixture(scope="module")
def clip_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("overlay") / "clip.mp4"
    with VideoWriter(path, LENS.size, 30) as writer:
        for frame_number, time in enumerate(TIMES):
            writer.write(np.full((*LENS.size[::-1], 3), GRAY_PER_FRAME * frame_number, np.uint8), time)
    return path


@pytest.fixture
def motion():
    """Frames 1 to 5 of the clip, with a second person in frame 2."""
    people = make_person(make_rotations(5)), make_person(make_rotations(1), (1, 3), person_id=1, start=1)
    return replace(make_motion(*people, times=TIMES[1:]), frames=np.arange(1, 6))


def read_video(path):
    """Return the times and the RGB images of the frames."""
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    return [frame.time for frame in frames], np.array([frame.to_ndarray(format="rgb24") for frame in frames])


def test_overlay_video_shows_tracked_frames_at_their_times(tmp_path, motion, clip_path):
    save(motion, tmp_path / "a.mp4", clip_path)
    times, images = read_video(tmp_path / "a.mp4")
    np.testing.assert_allclose(times, TIMES[1:] - TIMES[1], atol=1e-4)
    np.testing.assert_allclose(images[:, 5, 5, 0], GRAY_PER_FRAME * motion.frames, atol=4)


def test_overlay_still_shows_frame_with_most_people(tmp_path, motion, clip_path):
    save(motion, tmp_path / "a.jpg", clip_path)
    with Image.open(tmp_path / "a.jpg") as image:
        assert image.getpixel((5, 5))[0] == pytest.approx(2 * GRAY_PER_FRAME, abs=4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_overlay_still_is_marked_as_overlay(tmp_path, motion, clip_path, name):
    save(motion, tmp_path / name, clip_path)
    assert is_overlay_image(tmp_path / name)


def test_skeleton_video_does_not_depend_on_source(tmp_path, motion, clip_path):
    save(motion, tmp_path / "a.skeleton.mp4", clip_path)
    save(motion, tmp_path / "b.skeleton.mp4")
    assert (tmp_path / "a.skeleton.mp4").read_bytes() == (tmp_path / "b.skeleton.mp4").read_bytes()


def test_skeleton_video_shows_skeleton_on_dark_background(tmp_path, motion):
    save(motion, tmp_path / "a.skeleton.mp4")
    _, images = read_video(tmp_path / "a.skeleton.mp4")
    bright_fractions = (images[:, :, :700].max(axis=-1) > 100).mean(axis=(1, 2))
    assert 0.002 < bright_fractions.min() <= bright_fractions.max() < 0.05


@pytest.mark.parametrize(("pause_seconds", "expected_seconds"), [(60, 60), (26 * 3600, 3600)])
def test_skeleton_video_adds_no_frames_in_gap(tmp_path, pause_seconds, expected_seconds):
    save(make_paused_motion(pause_seconds), tmp_path / "a.skeleton.mp4")
    times, _ = read_video(tmp_path / "a.skeleton.mp4")
    assert len(times) == 30
    assert times[15] - times[14] == pytest.approx(expected_seconds, abs=0.04)
