import numpy as np
from scripted_scenes import Subject

from kinesphere.perception.appearance import compute_appearance, compute_appearance_distance
from kinesphere.perception.keypoint_groups import FACE, TRUNK
from kinesphere.perception.occlusion_mask import draw_occlusion_mask, erase_masked_pixels
from kinesphere.tracking.association import AssociationConfig

SIZE = 256
ESTIMATE = Subject(0).to_estimate()
PIXELS = (ESTIMATE.next_roi.from_rays(ESTIMATE.keypoints.rays) + 1) * SIZE / 2
RED = (180, 40, 40)
BLUE = (40, 40, 180)


def describe_clothes(upper_color, lower_color, confidence=ESTIMATE.keypoints.confidence):
    rgb = np.empty((SIZE, SIZE, 3), np.uint8)
    rgb[: SIZE // 2] = upper_color
    rgb[SIZE // 2 :] = lower_color
    return compute_appearance(rgb, PIXELS, confidence)


def test_appearance_distinguishes_exchanged_colors():
    assert compute_appearance_distance(describe_clothes(RED, BLUE), describe_clothes(BLUE, RED)) > 0.9


def test_appearance_tolerates_dimmer_light():
    dimmed = describe_clothes(0.95 * np.array(RED), 0.95 * np.array(BLUE))
    distance = compute_appearance_distance(describe_clothes(RED, BLUE), dimmed)
    assert distance < AssociationConfig().reidentification_tolerance


def test_appearance_ignores_hidden_legs():
    waist_up = describe_clothes(RED, (0, 255, 0), confidence=(PIXELS[:, 1] <= SIZE / 2 + 1).astype(np.float32))
    assert compute_appearance_distance(describe_clothes(RED, BLUE), waist_up) < 0.1


def test_occlusion_mask_covers_only_the_occluder():
    mask = draw_occlusion_mask([ESTIMATE.keypoints], ESTIMATE.next_roi, SIZE)
    columns, rows = PIXELS[FACE + TRUNK].astype(int).T
    assert mask[rows, columns].all()
    assert not mask[:, : SIZE // 4].any()


def test_erase_masked_pixels_fills_with_the_background():
    mask = draw_occlusion_mask([ESTIMATE.keypoints], ESTIMATE.next_roi, SIZE)
    rgb = np.where(mask[..., None], RED, BLUE).astype(np.uint8)
    assert (erase_masked_pixels(rgb, mask) == BLUE).all()
