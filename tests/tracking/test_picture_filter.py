import cv2
import numpy as np
import pytest
from scripted_scenes import Subject

from kinesphere.lenses.pinhole import Pinhole
from kinesphere.tracking.detection.picture_filter import PictureFilter
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.track_state import TrackState
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((960, 540), 60)
WALKER = Subject(-0.35)
CANDIDATE = Subject(0.2)
PERSON_HALF_SIZE = np.array([40, 125])  # pixels
SLANTED_BORDER = np.array([[520, 115], [770, 90], [770, 450], [520, 425]])
ALIGNED_BORDER = np.array([[520, 110], [770, 110], [770, 430], [520, 430]])
CHECK_COUNT = 6


def draw_person(image, subject, seed):
    """Draw an ellipse with a random texture. A change of `seed` between frames is non-rigid motion."""
    left, top = LENS.rays_to_pixels(np.array([subject.x, 0, 1])).astype(int) - PERSON_HALF_SIZE
    width, height = 2 * PERSON_HALF_SIZE
    texture = np.random.default_rng(seed).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    texture = cv2.resize(texture, (width, height), interpolation=cv2.INTER_CUBIC)
    is_body = np.linalg.norm(np.indices((width, height)).T / PERSON_HALF_SIZE - 1, axis=-1) < 1
    image[top : top + height, left : left + width][is_body] = texture[is_body]


def is_candidate_kept(*, moves=False, border=None, has_bezel=False, has_walker=True, person_id=None, shake=0):
    shot = ShotState(history_size=4)
    candidate = TrackState()
    candidate.person_id = person_id
    subjects = {candidate: CANDIDATE} | ({TrackState(): WALKER} if has_walker else {})
    shot.tracks = list(subjects)
    picture_filter = PictureFilter(LENS)
    for index in range(CHECK_COUNT):
        image = np.full((540, 960, 3), 200, np.uint8)
        if border is not None:
            cv2.fillConvexPoly(image, border, (90, 120, 150), cv2.LINE_AA)
        if has_bezel:
            cv2.polylines(image, [border], True, (15, 15, 15), 8, cv2.LINE_AA)
        draw_person(image, CANDIDATE, index if moves else 0)
        draw_person(image, WALKER, index)
        image = np.roll(image, shake * index, axis=1)
        frame = SampledFrame(index, index, index / 2, Picture.from_rgb(image), thumbnail=None)
        for track, subject in subjects.items():
            track.add_estimate(frame, subject.to_estimate())
        picture_filter.update(shot, frame)
    kept = picture_filter.remove_pictures(shot.tracks)
    assert set(kept) >= set(subjects) - {candidate}
    return candidate in kept


@pytest.mark.parametrize(
    "scene",
    [
        {"border": SLANTED_BORDER},
        {"border": ALIGNED_BORDER, "has_walker": False},
        {"border": SLANTED_BORDER, "shake": 2},
        {"border": SLANTED_BORDER, "has_bezel": True, "moves": True},
    ],
    ids=["poster", "poster-in-empty-room", "poster-with-moving-camera", "screen"],
)
def test_picture_filter_removes_a_picture(scene):
    assert not is_candidate_kept(**scene)


@pytest.mark.parametrize(
    "scene",
    [
        {"has_walker": False},
        {},
        {"border": SLANTED_BORDER, "moves": True},
        {"border": ALIGNED_BORDER, "has_bezel": True, "moves": True},
        {"border": SLANTED_BORDER, "has_bezel": True, "moves": True, "has_walker": False},
        {"border": SLANTED_BORDER, "person_id": 1},
    ],
    ids=["motionless", "motionless-beside-equal", "on-a-mat", "interpreter-inset", "filmed-screen", "reported-live"],
)
def test_picture_filter_keeps_a_possible_subject(scene):
    assert is_candidate_kept(**scene)
