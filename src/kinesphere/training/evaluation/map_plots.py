"""Plots of a network's heatmaps and location-maps, like Miura & Sako's figures 9 and 10."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.frames import read_images
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.models.inference import create_sequential_runner
from kinesphere.models.spec import Model
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, normalize_pose
from kinesphere.perception.egocentric import EgocentricPoseEstimator
from kinesphere.training.evaluation.egocentric import load_ground_truth
from kinesphere.training.history import save_figure

_EXTENT = (0, 1, 1, 0)


def plot_maps(rows: list[tuple[str, Model, str]], clip: Clip, frame_index: int, path: Path) -> None:
    """Plot a row for each (label, model, joint): the panorama, and the joint's four maps in that frame."""
    ground_truth = load_ground_truth(clip, np.array([frame_index]))[0]
    image = next(image for index, image in enumerate(read_images(clip)) if index == frame_index)
    figure = Figure(figsize=(15, 0.4 + 1.6 * len(rows)), layout="constrained")
    figure.suptitle(f"{clip.name}, frame {frame_index}. The circle is the label, and the cross the peak.")
    for panels, (label, model, joint_name) in zip(figure.subplots(len(rows), 5, squeeze=False), rows, strict=True):
        estimator = EgocentricPoseEstimator(model, clip.lens)
        joint_index = NECK_CAMERA_JOINTS.index(joint_name)
        panorama = estimator.sample_panorama(image)
        xyz, cells, maps = (output[0, joint_index] for output in create_sequential_runner(model)(panorama[None]))
        panels[0].imshow(panorama, extent=_EXTENT, aspect=0.5)
        figure.colorbar(panels[1].imshow(maps[0], "magma", extent=_EXTENT, aspect=0.5))
        for axes, values in zip(panels[2:], maps[1:], strict=True):
            figure.colorbar(axes.imshow(values, "RdBu_r", vmin=-1.5, vmax=1.5, extent=_EXTENT, aspect=0.5))
        titles = (
            f"{axis} {predicted:.2f} (true {expected:.2f})"
            for axis, predicted, expected in zip("xyz", xyz, normalize_pose(ground_truth)[joint_index], strict=True)
        )
        for axes, title in zip(panels, (label, "heatmap", *titles), strict=True):
            axes.plot(
                *Equirectangular((1, 1)).rays_to_pixels(ground_truth[joint_index]), "o", color="lime", fillstyle="none"
            )
            axes.plot(*(cells + 0.5) / maps.shape[:0:-1], "+", color="cyan")
            axes.set(title=title, xticks=[], yticks=[])
    save_figure(figure, path, dpi=80)
