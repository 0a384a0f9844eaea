"""Detection of the projection from a clip's images, by a vote of frames spread over its duration."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kinesphere.lenses.fisheye import Circle
from kinesphere.lenses.plane import Pair
from kinesphere.video.clip import Source
from kinesphere.video.image_circles import MAX_BLACK_LEVEL, detect_circles
from kinesphere.video.padding import detect_content_size
from kinesphere.video.panoramas import PANORAMA_ANALYSIS_SIZE, is_panorama, is_stereo_pair
from kinesphere.video.picture import Picture

type Projection = Literal["pinhole", "fisheye", "equirectangular", "dual-fisheye", "stereo"]

_KEYFRAME_POSITIONS = (0.3, 0.7)
_VOTE_POSITIONS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MAJORITY_COUNT = 3
_MIN_DUAL_FISHEYE_ASPECT = 1.6
_ASPECT_TOLERANCE = 0.015
_SIZE_TOLERANCE = 0.02
_WELL_LIT_LEVEL = 2 * MAX_BLACK_LEVEL
_MIN_BRIGHTNESS_DEVIATION = 4
_MIN_GRAPHIC_FLAT_FRACTION = 0.6  # of neighboring thumbnail pixels that are equal


@dataclass(frozen=True, eq=False)
class LensDetection:
    """The projection that one image shows.

    Attributes:
        image: That image.
        projection: "pinhole" if nothing indicates another, and "stereo" for one wide-angle image per eye.
        content_size: Width and height of the centered content, without letterbox or pillarbox bars.
        circles: The image circles of a fisheye or a dual fisheye.
        alternative: Another projection for which there is some evidence.
    """

    image: Picture
    projection: Projection
    content_size: Pair
    circles: list[Circle] | None = None
    alternative: Projection | None = None

    @property
    def has_bars(self) -> bool:
        return self.content_size != self.image.size

    def agrees_with(self, other: LensDetection) -> bool:
        is_same_size = np.allclose(self.content_size, other.content_size, rtol=_SIZE_TOLERANCE)
        return self.projection == other.projection and is_same_size


def detect_lens(source: Source) -> LensDetection:
    """Return the detection that most sampled frames agree with, from the earliest well-lit one of them."""
    first = classify_image(source.first_image)
    if source.is_still:
        return first
    if _is_conclusive(first):
        with closing(source.sample_images(_KEYFRAME_POSITIONS, keyframes_only=True)) as images:
            if all(first.agrees_with(classify_image(image)) for image in images):
                return first
    votes = _collect_votes(source)
    if not votes:
        return first
    # Darkness hides circles, seams and bars, so a tie goes to the detection that found some.
    winner = max(
        votes, key=lambda vote: (sum(map(vote.agrees_with, votes)), vote.projection != "pinhole", vote.has_bars)
    )
    detections = votes if _is_graphic(first.image) else [first, *votes]
    candidates = [detection for detection in detections if detection.agrees_with(winner)]
    winner = max(candidates, key=lambda detection: min(_measure_light(detection.image), _WELL_LIT_LEVEL))
    other_projections = Counter(vote.projection for vote in votes if vote.projection != winner.projection)
    if other_projections.total() > len(votes) / 3:
        return replace(winner, alternative=other_projections.most_common(1)[0][0])
    return winner


def classify_image(image: Picture) -> LensDetection:
    """Detect the projection and the bars of one image."""
    if image.size[0] > _MIN_DUAL_FISHEYE_ASPECT * image.size[1] and (circles := detect_circles(image, 2)):
        is_stereo = is_stereo_pair(*np.hsplit(image.resized(256, 128), 2))
        return LensDetection(image, "stereo" if is_stereo else "dual-fisheye", image.size, circles)
    if circles := detect_circles(image, 1):
        return LensDetection(image, "fisheye", image.size, circles)
    content_size = detect_content_size(image)
    # In a 2:1 frame, bars at the top and bottom are patches that hide the poles.
    panorama_sizes = [size for size in dict.fromkeys([image.size, content_size]) if has_aspect(size, 2)]
    for size in panorama_sizes:
        if is_panorama(_resize_content(image, size)):
            return LensDetection(image, "equirectangular", size)
    if (eye := extract_stereo_eye(image)) is not None and is_panorama(eye):
        return LensDetection(image, "stereo", image.size)
    return LensDetection(image, "pinhole", content_size, alternative="equirectangular" if panorama_sizes else None)


def has_aspect(size: Pair, aspect: float) -> bool:
    return abs(size[0] / size[1] / aspect - 1) < _ASPECT_TOLERANCE


def extract_stereo_eye(image: Picture) -> np.ndarray | None:
    """Return one eye, if the image has the aspect ratio of two panoramas and its halves are correlated."""
    width, height = PANORAMA_ANALYSIS_SIZE
    if has_aspect(image.size, 1):
        eyes = np.vsplit(image.resized(width, 2 * height), 2)
    elif has_aspect(image.size, 4):
        eyes = np.hsplit(image.resized(2 * width, height), 2)
    else:
        return None
    return eyes[0] if is_stereo_pair(*eyes) else None


def _is_conclusive(detection: LensDetection) -> bool:
    """Return whether a first frame needs only keyframes to confirm it. A logo can mimic a circle or bars."""
    if detection.projection == "fisheye" or detection.has_bars or detection.alternative:
        return False
    return _measure_light(detection.image) >= _WELL_LIT_LEVEL and not _is_graphic(detection.image)


def _collect_votes(source: Source) -> list[LensDetection]:
    """Classify frames until a majority agrees. Blank frames abstain, and graphics do unless all frames are such."""
    votes: list[LensDetection] = []
    graphic_votes = []
    with closing(source.sample_images(_VOTE_POSITIONS)) as images:
        for image in images:
            if _measure_light(image) == 0:
                continue
            detection = classify_image(image)
            if _is_graphic(image):
                graphic_votes.append(detection)
                continue
            votes.append(detection)
            if sum(map(detection.agrees_with, votes)) >= _MAJORITY_COUNT:
                break
    return votes or graphic_votes


def _resize_content(image: Picture, content_size: Pair) -> np.ndarray:
    """Return the centered content at about `PANORAMA_ANALYSIS_SIZE`, without the pixels that blend with a bar."""
    scales = np.divide(PANORAMA_ANALYSIS_SIZE, content_size)
    margin_u, margin_v = np.round((np.array(image.size) - content_size) * scales / 2).astype(int).tolist()
    width, height = PANORAMA_ANALYSIS_SIZE
    rgb = image.resized(width + 2 * margin_u, height + 2 * margin_v)
    left, top = (margin + 1 if margin else 0 for margin in (margin_u, margin_v))
    return rgb[top : rgb.shape[0] - top, left : rgb.shape[1] - left]


def _measure_light(image: Picture) -> float:
    """Return the upper quartile of brightness, at least 1, or 0 for a blank image of any color."""
    brightness = image.thumbnail().max(axis=-1)
    return max(float(np.percentile(brightness, 75)), 1.0) if brightness.std() > _MIN_BRIGHTNESS_DEVIATION else 0.0


def _is_graphic(image: Picture) -> bool:
    """Return whether the central half consists mostly of flat colors, as a logo or a title card does."""
    center = image.thumbnail()[8:24, 8:24]
    is_flat = (center[1:, 1:] == center[:-1, 1:]).all(-1) & (center[1:, 1:] == center[1:, :-1]).all(-1)
    return bool(is_flat.mean() > _MIN_GRAPHIC_FLAT_FRACTION)
