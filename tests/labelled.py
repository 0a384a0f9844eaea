"""Small datasets cut from the example clips, and a tiny stand-in for the large map networks."""

from functools import cache
from pathlib import Path

import numpy as np
from torch import nn

from kinesphere.datasets.folder import Clip, Truth, adding_clip, clip_folder, create_dataset, read_truth, write_truth
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.networks.location_maps import MapHead, standardize_images
from kinesphere.video.source import open_source
from kinesphere.video.writing import VideoWriter

EXAMPLES = Path(__file__).parents[1] / "examples"
LENSES = {"worn": Equirectangular((256, 128)), "walk": Pinhole.from_fov((480, 270), 65)}
_SPLIT_BY_PERSON = {"ann": "train", "bob": "validation", "cat": "test"}


@cache
def load_example(name):
    """Return the images, at the size of `LENSES[name]`, and the ground truth of `worn` or `walk`."""
    frames = open_source(EXAMPLES / f"{name}.mp4").frames()
    images = [frame.picture.resized(*LENSES[name].size) for frame in frames]
    return images, read_truth(EXAMPLES / f"{name}.truth.npz")


def write_video(path, images, frame_rate=30):
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, images[0].shape[1::-1], frame_rate, 12, "ultrafast") as writer:
        for image in images:
            writer.write(image)


def make_example_dataset(root, name):
    """Write three people of 12 frames at 15 frames/s, one in each split."""
    images, ground_truth = load_example(name)
    create_dataset(root, {})
    for index, (person, split) in enumerate(_SPLIT_BY_PERSON.items()):
        span = slice(30 * index, 30 * index + 24, 2)
        clip = Clip(clip_folder(root, person), person, name, split, name == "worn", 12, LENSES[name])
        labels = Truth(ground_truth.joints, ground_truth.xyz[span], np.arange(12) / 15, ground_truth.seen[span])
        with adding_clip(clip) as directory:
            write_video(directory / "video.mp4", images[span], 15)
            write_truth(directory / "truth.npz", labels)
    return root


class TinyMapNetwork(nn.Module):
    def __init__(self, scale=1):
        super().__init__()
        self.body = nn.Conv2d(3, 8, 4 * scale, 4 * scale)
        self.head = MapHead(8)

    def forward(self, panoramas):
        return (self.head.predict_maps(self.body(standardize_images(panoramas)).relu()),)
