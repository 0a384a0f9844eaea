"""The estimator of a 360° camera's wearer, from the whole sphere to 3D joints."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.lens import Lens
from kinesphere.models.inference import InferenceSession
from kinesphere.models.spec import Model
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names, get_flip_indices
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.location_maps import decode_location_maps
from kinesphere.video.picture import Picture

type _Outputs = tuple[np.ndarray, np.ndarray, np.ndarray]  # the joints, their confidence, and the presence

_FLIP_INDICES = get_flip_indices(EGOCENTRIC_JOINTS)
_ARM_JOINTS = [EGOCENTRIC_JOINTS.index(name) for name in get_bilateral_names("shoulder", "elbow", "wrist", "middle_1")]
_PRESENCE_JOINTS = [EGOCENTRIC_JOINTS.index(name) for name in ("neck", "head", *get_bilateral_names("shoulder"))]
_FULL_PRESENCE_CONFIDENCE = 0.65  # the mean confidence of those joints from which the presence is not limited
_MIN_PRESENCE = 0.5
_MIN_CONFIDENCE = 0.01
_FLIP_AVERAGING_CONFIDENCE = 0.7
_FLIP_AVERAGING_PRESENCE = 0.99
_SECOND_VIEW_SHIFT = 22  # columns of the wide panorama: a fraction of each of the network's strides
_MAX_VIEW_SPREAD = 0.12  # meters between views, as a standard deviation, at which the confidence is halved
_SUPERSAMPLING = 4


def create_panorama_sampler(lens: Lens, size: tuple[int, int]) -> Callable[[Picture], np.ndarray]:
    """Return a function from the images of an omnidirectional `lens` to equirectangular RGB arrays of `size`."""
    if lens == Equirectangular(lens.size):
        return lambda image: image.resized(*size)
    width, height = (_SUPERSAMPLING * length for length in size)
    centers = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32) + 0.5
    pixel_map = lens.rays_to_pixels(Equirectangular((width, height)).pixels_to_rays(centers))
    return lambda image: Picture.from_rgb(image.sample(pixel_map)).resized(*size)


class EgocentricPoseEstimator:
    """An `EgocentricEstimator` for a model of the role `wearer`, with any omnidirectional lens.

    Args:
        is_video: Whether the estimates are averaged over time, so that fewer views of each image suffice.

    Attributes:
        is_body_aligned: Whether the model is one of Miura & Sako's, which predict no presence.
        sample_panorama: Maps an image to the model's input.
    """

    def __init__(self, model: Model, lens: Lens, is_video: bool = False) -> None:
        assert model.info.input_size is not None
        width, height = model.info.input_size
        self.is_body_aligned = model.info.output_frame == "body"
        self.sample_panorama = create_panorama_sampler(lens, (width, height))
        self._sample_wide_panorama = create_panorama_sampler(lens, (2 * width, height))
        self._is_video = is_video
        self._input_size = model.info.input_size
        self._session = InferenceSession(model.graph, output_indices=(0, 1, 2), pixel_range=(0, 1))

    @acquire_cpu_slot()
    def estimate_keypoints(
        self, image: Picture, is_mirrored: bool = False, min_presence: float = _MIN_PRESENCE
    ) -> KeypointEstimate | None:
        """If an arm or the presence is uncertain, the outputs for both flips are combined, and for a still two more.

        Strided convolutions make the error depend on the camera's yaw. The panorama is therefore first rotated, to
        half a pixel, until its brightest side lies at the seam.
        """
        if self.is_body_aligned:
            return self.decode_outputs(self._session(self.sample_panorama(image)), min_presence)
        rgb = self._sample_wide_panorama(image)
        shift = round(np.angle(np.fft.rfft(rgb[::2, :, 1].sum(0))[1]) / (2 * np.pi) * rgb.shape[1])
        views = [self._run_model(rgb, shift, is_mirrored)]
        _, confidence, presence = views[0]
        has_uncertain_arm = confidence[_ARM_JOINTS].min() < _FLIP_AVERAGING_CONFIDENCE
        if presence.item() >= min_presence and (has_uncertain_arm or presence.item() < _FLIP_AVERAGING_PRESENCE):
            views.append(self._run_model(rgb, shift, not is_mirrored))
            if has_uncertain_arm and not self._is_video:
                views += [self._run_model(rgb, shift + _SECOND_VIEW_SHIFT, is_flipped) for is_flipped in (False, True)]
        return self.decode_outputs(_combine_views(views), min_presence)

    def decode_outputs(
        self, outputs: Sequence[np.ndarray], min_presence: float = _MIN_PRESENCE
    ) -> KeypointEstimate | None:
        """Convert the model's outputs for one panorama. A body-aligned model never gives None."""
        if self.is_body_aligned:
            return decode_location_maps(*outputs)
        xyz, confidence, presence = outputs
        # The model's own score can be high on a featureless image, while it locates no head or shoulders there.
        presence_score = min(presence.item(), float(confidence[_PRESENCE_JOINTS].mean()) / _FULL_PRESENCE_CONFIDENCE)
        if presence_score < min_presence:
            return None
        return KeypointEstimate(
            rays=normalize_vectors(xyz),
            confidence=confidence.clip(_MIN_CONFIDENCE, 1),
            distance=np.linalg.norm(xyz, axis=-1),
            presence=presence_score,
        )

    def _run_model(self, wide_rgb: np.ndarray, shift: int, is_mirrored: bool) -> _Outputs:
        """Run the model on the panorama rolled by `shift` columns, and return its outputs in the camera frame."""
        rgb = cv2.resize(np.roll(wide_rgb, shift, 1), self._input_size, interpolation=cv2.INTER_LINEAR)
        xyz, confidence, presence = self._session(cv2.flip(rgb, 1) if is_mirrored else rgb)
        if is_mirrored:
            xyz = xyz[_FLIP_INDICES] * (-1, 1, 1)
            confidence = confidence[_FLIP_INDICES]
        yaw_rotation = rotvec_to_matrix(np.array([0, 2 * np.pi * shift / wide_rgb.shape[1], 0]))
        return (xyz @ yaw_rotation).astype(np.float32), confidence, presence


def _combine_views(views: Sequence[_Outputs]) -> _Outputs:
    """Average each joint by its confidence, which falls where the views disagree."""
    if len(views) == 1:
        return views[0]
    xyz, confidence, presence = map(np.array, zip(*views, strict=True))
    weights = confidence**2 + 1e-9
    mean_xyz = (weights[..., None] * xyz).sum(0) / weights.sum(0)[:, None]
    variances = np.square(xyz - mean_xyz).sum(-1).mean(0)
    return mean_xyz, _average_logits(confidence) / (1 + variances / _MAX_VIEW_SPREAD**2), _average_logits(presence)


def _average_logits(probabilities: np.ndarray) -> np.ndarray:
    """Return the probability whose logit is the mean of those along the first axis."""
    positive, negative = (values.prod(0) ** (1 / len(values)) for values in (probabilities, 1 - probabilities))
    return positive / (positive + negative + 1e-9)
