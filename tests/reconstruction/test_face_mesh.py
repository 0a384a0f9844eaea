from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.motion.skeleton import JOINTS, REST_OFFSETS, compute_forward_kinematics, get_joint_indices
from kinesphere.observations.faces import FaceMesh
from kinesphere.reconstruction.face import _TEMPLATE, align_head_to_face, sample_face_points
from kinesphere.reconstruction.sequence import PoseSequence

HEAD, NOSE = get_joint_indices("head", "nose")
TIMES = np.arange(60) / 30


def make_mesh(yaw=0.0, x=0.0):
    points = np.zeros((468, 3))
    points[list(_TEMPLATE)] = list(_TEMPLATE.values())
    return FaceMesh.from_points(points @ rotvec_to_matrix(np.array([0, yaw, 0])).T + (x, 0, 1))


def sample_meshes(meshes):
    faces = np.full(len(TIMES), None)
    faces[list(meshes)] = list(meshes.values())
    return sample_face_points(SimpleNamespace(faces=faces), TIMES, TIMES)


def test_sample_face_points_interpolates_a_skipped_sample():
    x = sample_meshes({0: make_mesh(x=0), 2: make_mesh(x=0.1)})[:3, 0, 0]
    np.testing.assert_allclose(x, [0, 0.05, 0.1], atol=1e-4)


def test_sample_face_points_leaves_a_gap_missing():
    points = sample_meshes({0: make_mesh(), 20: make_mesh()})
    assert np.flatnonzero(np.isfinite(points[:, 0, 0])).tolist() == [0, 1, 19, 20, 21]


def test_align_head_to_face_rotates_the_head_and_fades_out():
    rest = compute_forward_kinematics(np.array([0, 0.6, 2]), np.tile(np.eye(3), (len(JOINTS), 1, 1)), REST_OFFSETS)
    xyz = np.tile(rest, (len(TIMES), 1, 1))
    ones = np.ones(xyz.shape[:2])
    sequence = PoseSequence(TIMES, normalize_vectors(xyz), ones, ones[:, :2] < 0, xyz, ones < 0)
    sequence = replace(sequence, face_points=sample_meshes(dict.fromkeys(range(10), make_mesh(yaw=0.5))))
    aligned = align_head_to_face(sequence, SimpleNamespace(tracklet=SimpleNamespace(wearer=False))).xyz
    angles = compute_angle_between(aligned[:, NOSE] - aligned[:, HEAD], REST_OFFSETS[NOSE])
    np.testing.assert_allclose(angles[[0, 9, -1]], [0.5, 0.5, 0], atol=0.01)
    assert abs(np.diff(angles)).max() < 0.05
