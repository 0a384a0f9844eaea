"""`.pose`, version 0.2, with the layout of MediaPipe Holistic that sign-language tools expect."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext, warn_of_shortened_gaps
from kinesphere.formats.holistic import BODY, COMPONENTS, FACE, HANDS, WORLD, Component
from kinesphere.geometry.rotations import rotate_vectors
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.coverage import compute_pixels_per_radian
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.zoom import magnify_pixels
from kinesphere.motion.face import FACE_LANDMARK_COUNT, FACE_LANDMARKS
from kinesphere.motion.motion import Person
from kinesphere.motion.presence import assign_axis_indices
from kinesphere.motion.resampling import ResamplingGrid
from kinesphere.motion.world import compute_trunk_axes

_FORMAT_VERSION = 0.2
_FRONTAL_LENS = Pinhole.from_fov((1024, 1024), 40)
_FRONTAL_DISTANCE = 1.3  # in body heights: raised and outstretched arms stay in the image
_FRONTAL_TARGET_FRACTION = 0.8  # of the way from the pelvis to the neck
_MIN_CONFIDENCE = 0.001  # 0 would mask a joint that was inferred
_POINT_COUNT = sum(len(component.points) for component in COMPONENTS)
_FLOAT_BYTES = 4
_SAMPLES_PER_CHUNK = 256


def _encode_string(string: str) -> bytes:
    return struct.pack("<H", len(string)) + string.encode("ascii")


def _encode_component(component: Component) -> bytes:
    counts = struct.pack("<3H", len(component.points), len(component.limbs), 1)
    limbs_and_color = np.array([*np.ravel(component.limbs), *component.color], "<u2").tobytes()
    point_names = map(_encode_string, component.points)
    return b"".join([_encode_string(component.name), _encode_string("XYZC"), counts, *point_names, limbs_and_color])


# The format has no generator field, but other writers list the body's limbs in another order.
POSE_SIGNATURE = re.escape(_encode_component(BODY))


@dataclass(frozen=True)
class _Camera:
    """The camera whose pixels the file holds: the clip's own, or for worn footage one in front of each person."""

    lens: Lens
    is_frontal: bool
    is_mirrored: bool

    def unmirror_pixels(self, uv: np.ndarray) -> np.ndarray:
        return np.stack([self.lens.size[0] - uv[..., 0], uv[..., 1]], -1) if self.is_mirrored else uv

    def mirror_points(self, xyz: np.ndarray) -> np.ndarray:
        return xyz * np.array([-1, 1, 1], np.float32) if self.is_mirrored else xyz


def write_pose(context: ExportContext, path: Path) -> None:
    """Write the whole clip. People who are never present together share an index on the people axis."""
    motion = context.motion
    grid = context.grid
    warn_of_shortened_gaps(grid, ".pose")
    is_frontal = any(person.wearer for person in motion.people)
    camera = _Camera(_FRONTAL_LENS if is_frontal else motion.lens, is_frontal, motion.mirrored and not is_frontal)
    axis_indices = assign_axis_indices(motion.people)
    axis_length = max(axis_indices, default=0) + 1
    record_bytes = _POINT_COUNT * _FLOAT_BYTES  # of one value per point, for one person in one sample

    with path.open("wb") as file:
        file.write(struct.pack("<f4H", _FORMAT_VERSION, *camera.lens.size, 0, len(COMPONENTS)))
        file.writelines(map(_encode_component, COMPONENTS))
        file.write(struct.pack("<fIH", grid.rate, len(grid), axis_length))
        coordinates_offset = file.tell()
        confidences_offset = coordinates_offset + 3 * record_bytes * len(grid) * axis_length
        # Zeros mean masked, so only the samples in which someone is present are written.
        file.truncate(confidences_offset + record_bytes * len(grid) * axis_length)
        for person, axis_index in zip(motion.people, axis_indices, strict=True):
            for sample_index, points in _iter_samples(person, grid, camera):
                record_index = sample_index * axis_length + axis_index
                file.seek(coordinates_offset + 3 * record_bytes * record_index)
                file.write(points[:, :3].tobytes())
                file.seek(confidences_offset + record_bytes * record_index)
                file.write(points[:, 3].tobytes())


def _iter_samples(person: Person, grid: ResamplingGrid, camera: _Camera) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each sample's index and its (points, 4) values, for the samples in which `person` is present."""
    samples = grid.find_samples(person.span)
    median_position = np.nanmedian(person.xyz[:, person.skeleton.get_indices("spine")[0]], 0)
    direction = np.array([0.0, 0, 1]) if camera.is_frontal else normalize_vectors(camera.mirror_points(median_position))
    widths_per_radian = compute_pixels_per_radian(camera.lens, direction) / camera.lens.size[0]
    for start in range(samples.start, samples.stop, _SAMPLES_PER_CHUNK):
        chunk = grid[start : min(start + _SAMPLES_PER_CHUNK, samples.stop)]
        span = slice(chunk.before[0], chunk.after[-1] + 1)
        points = _compute_points(person.slice_frames(span.start, span.stop), camera, widths_per_radian)
        points = chunk.within(span).blend(points).astype("<f4", copy=False)
        is_missing = np.isnan(points @ np.ones(4, np.float32))
        points[is_missing] = 0
        for index in np.flatnonzero(~is_missing.all(1)).tolist():
            yield start + index, points[index]


def _compute_points(person: Person, camera: _Camera, widths_per_radian: float) -> np.ndarray:
    """Return (frames, points, 4): x, y, z and the confidence of every component, with NaN where missing."""
    skeleton = person.skeleton
    joint_count = len(skeleton.joints)
    source_indices = {name: index for index, name in enumerate(skeleton.joints)}
    xyz = person.xyz
    uv = person.uv
    confidence = np.maximum(person.confidence, _MIN_CONFIDENCE)
    if person.face is not None:
        source_indices |= {name: joint_count + index for name, index in FACE_LANDMARKS.items()}
        source_indices |= {str(index): joint_count + index for index in range(FACE_LANDMARK_COUNT)}
        xyz = np.concatenate([xyz, person.face], 1)
        confidence = np.concatenate([confidence, np.ones(person.face.shape[:2], np.float32)], 1)
    if camera.is_frontal:
        xyz = _transform_to_frontal_camera(xyz, person)
        uv = camera.lens.rays_to_pixels(xyz)
    elif person.face is not None:
        face_uv = camera.lens.rays_to_pixels(camera.mirror_points(person.face))
        if person.camera:
            face_uv = magnify_pixels(camera.lens, face_uv, person.camera.select(person.span).zoom[:, None, None])
        uv = np.concatenate([uv, face_uv], 1)

    # Holistic's z is depth on the scale of x, but in image widths.
    spine = xyz[:, source_indices["spine"]]
    depth = widths_per_radian * rotate_vectors(xyz, spine) / np.vecdot(spine, spine)[:, None]
    image_points = np.dstack([camera.unmirror_pixels(uv), depth - depth[:, :1], confidence])
    metric_points = np.dstack([xyz - xyz[:, :1], confidence])

    components = []
    for component in COMPONENTS:
        indices = np.array([source_indices.get(name, -1) for name in component.points.values()])
        points = np.full((len(xyz), len(indices), 4), np.nan, np.float32)
        points[:, indices >= 0] = (metric_points if component is WORLD else image_points)[:, indices[indices >= 0]]
        if component in HANDS:  # a hand is complete or missing, with its depth relative to the wrist
            points[..., 2] -= points[:, :1, 2]
            points[np.isnan(points[..., 2]).any(1)] = np.nan
        elif component is FACE and person.face is not None:  # its depth is relative to its centroid
            points[..., 2] -= points[..., 2].mean(1, keepdims=True)
        components.append(points)
    return np.concatenate(components, 1)


def _transform_to_frontal_camera(xyz: np.ndarray, person: Person) -> np.ndarray:
    pelvis = person.xyz[:, 0]
    neck = person.xyz[:, person.skeleton.get_indices("neck")[0]]
    target = pelvis + _FRONTAL_TARGET_FRACTION * (neck - pelvis)
    rotations = compute_trunk_axes(person.xyz, person.skeleton) * np.array([[1], [-1], [-1]], np.float32)
    frontal_xyz = (xyz - target[:, None]) @ rotations.mT
    frontal_xyz[..., 2] += _FRONTAL_DISTANCE * person.skeleton.compute_height(person.bone_lengths)
    return frontal_xyz
