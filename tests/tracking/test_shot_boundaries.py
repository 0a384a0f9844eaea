import cv2
import numpy as np

from kinesphere.tracking.shot_boundaries import ShotBoundaryDetector, is_blank


def make_thumbnail(seed, offset=0):
    panorama = cv2.resize(np.random.default_rng(seed).integers(40, 200, (5, 25, 3), np.uint8), (160, 32))
    return panorama[:, offset : offset + 32]


def detect_cuts(thumbnails):
    detector = ShotBoundaryDetector()
    return [index for index, thumbnail in enumerate(thumbnails) if detector.detect_cut(thumbnail)]


def test_detector_finds_a_scene_change():
    assert detect_cuts([make_thumbnail(0)] * 5 + [make_thumbnail(1)] * 5) == [5]


def test_detector_ignores_a_pan():
    assert detect_cuts([make_thumbnail(0, offset) for offset in range(0, 40, 2)]) == []


def test_detector_ignores_a_flash():
    thumbnail = make_thumbnail(0)
    assert detect_cuts([thumbnail] * 5 + [thumbnail // 2 + 120] + [thumbnail] * 5) == []


def test_is_blank_accepts_a_uniform_image():
    assert is_blank(np.full((32, 32, 3), 16, np.uint8))


def test_is_blank_rejects_a_dim_scene():
    assert not is_blank(make_thumbnail(0) // 8)
