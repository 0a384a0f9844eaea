import cv2
import numpy as np
import pytest

from kinesphere.lenses.pinhole import Pinhole
from kinesphere.tracking.camera_motion import CameraMotionDetector
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((320, 240), 60)
FRAME_COUNT = 45
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (40, 80, 3), np.uint8), (480, 240))


def observe_images(images, mode=None, people_rays=()):
    detector = CameraMotionDetector(LENS, mode)
    for index, image in enumerate(images):
        picture = Picture.from_rgb(image)
        frame = SampledFrame(index, index, index / 30, picture, picture.thumbnail(), index == 0, interval=1 / 30)
        detector.update(frame, list(people_rays))
    return detector.shot_geometry


def make_pan(offsets):
    return [TEXTURE[:, offset : offset + 320] for offset in offsets]


def compute_total_flow(tracks):
    steps = np.where(tracks.is_continued[1:], np.diff(tracks.uv[..., 0], axis=0), np.nan)
    return np.nanmedian(steps, 1).sum()


def test_detector_tracks_nothing_for_fixed_camera():
    shot = observe_images(make_pan([0] * FRAME_COUNT))
    assert not shot.camera_moves
    assert shot.background is None


@pytest.mark.parametrize("offsets", [np.arange(FRAME_COUNT) // 4, 2 * np.arange(-15, FRAME_COUNT - 15).clip(0)])
def test_detector_tracks_whole_pan_although_detected_late(offsets):
    shot = observe_images(make_pan(offsets))
    assert shot.camera_moves
    assert shot.background.times[0] == 0
    assert compute_total_flow(shot.background) == pytest.approx(-offsets[-1], abs=0.3)


def test_detector_obeys_fixed_mode():
    assert not observe_images(make_pan(range(FRAME_COUNT)), "fixed").camera_moves


def test_detector_obeys_moving_mode():
    shot = observe_images(make_pan([0] * 5), "moving")
    assert shot.camera_moves
    assert len(shot.background.times) == 3


def test_tracker_keeps_corners_off_people():
    columns, rows = np.meshgrid([140.0, 180], np.linspace(30, 210, 6))
    rays = LENS.pixels_to_rays(np.stack([columns, rows], -1).reshape(-1, 2))
    uv = observe_images(make_pan(range(10)), "moving", [rays]).background.uv
    assert np.isfinite(uv[-1, :, 0]).sum() > 30
    assert not ((abs(uv[..., 0] - 160) < 30) & (abs(uv[..., 1] - 120) < 90)).any()


def test_tracker_follows_no_corners_in_sensor_noise():
    images = np.random.default_rng(0).normal(128, 4, (10, 240, 320, 1)).astype(np.uint8).repeat(3, -1)
    assert observe_images(images, "moving").background.is_continued.sum(1).max() < 6
