"""Detection at unusual framings, with the real models on crops and compositions of the rendered walk."""

import cv2
import numpy as np
import pytest
from clips import LEG_JOINTS, WALK_LENS, load_ground_truth, load_images, write_video

import kinesphere
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices

NOSE, PELVIS, NECK = get_joint_indices("nose", "pelvis", "neck")
LEGS = get_joint_indices(*get_bilateral_names(*LEG_JOINTS))
FRAME_INDEX = 20
OPTIONS = {"hands": False, "face": False}


def get_true_uv():
    return WALK_LENS.rays_to_pixels(load_ground_truth("walk")[:30])


def track_image(rgb, directory):
    cv2.imwrite(directory / "image.png", rgb[..., ::-1])
    return kinesphere.track(directory / "image.png", **OPTIONS)


@pytest.mark.parametrize("aspect_ratio", [1, 0.75], ids=["square", "portrait"])
def test_track_finds_a_close_up(aspect_ratio, tmp_path):
    uv = get_true_uv()[FRAME_INDEX]
    height = round(1.15 * (uv[PELVIS, 1] - uv[NECK, 1]))
    width = round(aspect_ratio * height)
    left, top = (uv[NOSE] - (width / 2, 0.35 * height)).round().astype(int)
    crop = load_images("walk")[FRAME_INDEX][top : top + height, left : left + width]
    (person,) = track_image(cv2.resize(crop, None, fx=2, fy=2), tmp_path).people
    assert np.linalg.norm(person.uv[0, NOSE] / 2 + (left, top) - uv[NOSE]) < 0.08 * height


def test_track_follows_legs_without_an_upper_body(tmp_path):
    uv = get_true_uv()
    leg_length = np.ptp(uv[0, LEGS, 1])
    top = round(uv[:, PELVIS, 1].min() - 0.15 * leg_length)
    height = 2 * round(0.75 * leg_length)
    left = round(uv[:, PELVIS, 0].mean() - height)
    frames = [image[top : top + height, left : left + 2 * height + 40] for image in load_images("walk")]
    (person,) = kinesphere.track(write_video(tmp_path / "legs.mp4", frames), **OPTIONS).people
    assert person.present.sum() >= 27
    assert person.seen[:, NOSE].mean() < 0.1
    # Either leg may be taken for the left one.
    actual = person.uv[:, LEGS].reshape(-1, 3, 2, 1, 2)
    expected = (uv[person.span][:, LEGS] - (left, top)).reshape(-1, 3, 1, 2, 2)
    assert np.nanmean(np.linalg.norm(actual - expected, axis=-1).min(2)) < 0.08 * leg_length


def test_track_separates_small_neighbors(tmp_path):
    x, y = get_true_uv()[FRAME_INDEX, PELVIS].round().astype(int)
    image = load_images("walk")[FRAME_INDEX]
    half_height = min(y, len(image) - y, 300)
    row = np.hstack([image[y - half_height : y + half_height, x - 90 : x + 90]] * 3)
    row = cv2.resize(row, None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA)
    canvas = np.full((540, 960, 3), 110, np.uint8)
    canvas[150 : 150 + row.shape[0], 400 : 400 + row.shape[1]] = row
    assert len(track_image(canvas, tmp_path).people) == 3
