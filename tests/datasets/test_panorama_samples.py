import numpy as np

from kinesphere.datasets.folder import Clip, Truth, adding_clip, clip_folder, write_truth
from kinesphere.datasets.panorama_samples import PanoramaSamples
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.video.writing import VideoWriter

LENS = Equirectangular((256, 128))
NOSE = EGOCENTRIC_JOINTS.index("nose")


def test_load_batch_moves_labels_with_augmented_image(tmp_path):
    rays = LENS.pixels_to_rays(np.stack(np.meshgrid(np.arange(256), np.arange(128)), -1) + 0.5)
    xyz = np.random.default_rng(0).normal(0, 0.3, (1, len(EGOCENTRIC_JOINTS), 3))
    xyz[0, NOSE] = xyz[0, EGOCENTRIC_JOINTS.index("neck")] = (0.2, 0.1, 0.1)
    is_on_spot = compute_angle_between(rays, xyz[0, NOSE]) < 0.1
    clip = Clip(clip_folder(tmp_path, "spot"), "person", "action", "train", True, 1, LENS)
    with adding_clip(clip) as directory:
        write_truth(directory / "truth.npz", Truth(EGOCENTRIC_JOINTS, xyz, np.zeros(1), np.ones(xyz.shape[:2], bool)))
        with VideoWriter(directory / "video.mp4", LENS.size, 30, 0) as writer:
            writer.write(np.repeat(255 * is_on_spot[..., None], 3, -1).astype(np.uint8))

    batch = PanoramaSamples([clip], LENS.size).load_batch(np.zeros(100, int), np.random.default_rng(0))

    brightness = batch["input"].mean(-1)
    is_bright = brightness > brightness.max((1, 2), keepdims=True) * 0.7
    errors = compute_angle_between(np.tensordot(is_bright, rays, 2), batch["xyz"][:, NOSE])
    assert np.percentile(np.degrees(errors), 85) < 1  # An occluder or the seam hides a few spots.
