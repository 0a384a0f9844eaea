from dataclasses import asdict, fields, replace

import numpy as np
from scripted_scenes import ScriptedScene, Subject

from kinesphere.observations.faces import FaceMesh
from kinesphere.observations.observations import Tracklet
from kinesphere.observations.shot_geometry import ShotGeometry
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays


def observations_to_dict(observations):
    tracks = [replace(track, faces=None if track.faces is None else list(track.faces)) for track in observations.tracks]
    return asdict(replace(observations, tracks=tracks))


def test_observations_round_trip_every_field(tmp_path):
    observations = ScriptedScene([[Subject(0)]] * 20, cut_indices=[10]).track()
    track = replace(
        observations.tracks[1],
        wearer=True,
        xyz=np.ones((10, 68, 3)),
        subframe_offsets=np.ones((10, 25, 1, 2)),
        hand_subframe_offsets=np.ones((10, 2, 21, 1, 2)),
        appearance=np.ones((10, 3, 4)),
        faces=np.array([None, FaceMesh.from_points(np.linspace(0, 1, 1404).reshape(468, 3))] * 5),
        person_id=7,
    )
    assert all(getattr(track, field.name) is not field.default for field in fields(Tracklet))
    shots = (ShotGeometry(), ShotGeometry(camera_moves=True, lines=np.ones((4, 2, 3))))
    expected = replace(observations, tracks=[observations.tracks[0], track], shots=shots, worn_reason="A reason.")

    np.savez(tmp_path / "a.npz", allow_pickle=False, **observations_to_arrays(expected))
    with np.load(tmp_path / "a.npz") as arrays:
        actual = arrays_to_observations(arrays)
    np.testing.assert_equal(observations_to_dict(actual), observations_to_dict(expected))
