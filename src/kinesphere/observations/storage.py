"""Converts `Observations` to and from named arrays, as stored in an NPZ file."""

import json
from collections.abc import Mapping

import numpy as np

from kinesphere.observations.faces import faces_to_arrays, read_faces
from kinesphere.observations.observations import Observations, Tracklet
from kinesphere.observations.shot_geometry import read_shot, shot_to_arrays, shot_to_header

FORMAT_VERSION = 1


def observations_to_arrays(observations: Observations) -> dict[str, np.ndarray]:
    """Return arrays for `np.savez`, none of which needs pickling."""
    header = {
        "format": FORMAT_VERSION,
        "cuts": [int(cut) for cut in observations.cuts],
        "worn_reason": observations.worn_reason,
        "shots": [shot_to_header(shot) for shot in observations.shots],
        "tracks": [
            {"shot_index": int(track.shot_index), "wearer": track.wearer, "person_id": track.person_id}
            for track in observations.tracks
        ],
    }
    arrays = {
        "observations_header": np.array(json.dumps(header)),
        "frames": observations.frames,
        "times": observations.times,
        "sample_indices": observations.sample_indices,
    }
    for index, shot in enumerate(observations.shots):
        arrays |= shot_to_arrays(shot, f"shot_{index}_")
    for index, track in enumerate(observations.tracks):
        track_arrays = {
            f"track_{index}_frame_indices": track.frame_indices,
            f"track_{index}_rays": track.rays,
            f"track_{index}_confidence": track.confidence,
            f"track_{index}_distance": track.distance,
            f"track_{index}_hands": track.hands,
            f"track_{index}_hand_confidence": track.hand_confidence,
            f"track_{index}_xyz": track.xyz,
            f"track_{index}_is_interpolated": track.is_interpolated,
            f"track_{index}_subframe_offsets": track.subframe_offsets,
            f"track_{index}_hand_subframe_offsets": track.hand_subframe_offsets,
            f"track_{index}_appearance": track.appearance,
        }
        arrays |= {key: array for key, array in track_arrays.items() if array is not None}
        arrays |= faces_to_arrays(track.faces, f"track_{index}_")
    return arrays


def arrays_to_observations(arrays: Mapping[str, np.ndarray]) -> Observations:
    """Invert `observations_to_arrays`. Other keys are ignored.

    Raises:
        KeyError: If an array or a header field is missing.
        ValueError: If the header is corrupt or of another format version.
    """
    header = json.loads(str(arrays["observations_header"]))
    if header["format"] != FORMAT_VERSION:
        raise ValueError(f"Expected observations of format {FORMAT_VERSION}, got {header['format']}.")
    shots = tuple(read_shot(shot, arrays, f"shot_{index}_") for index, shot in enumerate(header["shots"]))
    tracks = [
        Tracklet(
            frame_indices=arrays[f"track_{index}_frame_indices"],
            rays=arrays[f"track_{index}_rays"],
            confidence=arrays[f"track_{index}_confidence"],
            distance=arrays[f"track_{index}_distance"],
            hands=arrays[f"track_{index}_hands"],
            hand_confidence=arrays[f"track_{index}_hand_confidence"],
            shot_index=track["shot_index"],
            wearer=track["wearer"],
            xyz=arrays.get(f"track_{index}_xyz"),
            is_interpolated=arrays.get(f"track_{index}_is_interpolated"),
            subframe_offsets=arrays.get(f"track_{index}_subframe_offsets"),
            hand_subframe_offsets=arrays.get(f"track_{index}_hand_subframe_offsets"),
            appearance=arrays.get(f"track_{index}_appearance"),
            faces=read_faces(arrays, f"track_{index}_"),
            person_id=track["person_id"],
        )
        for index, track in enumerate(header["tracks"])
    ]
    return Observations(
        frames=arrays["frames"],
        times=arrays["times"],
        sample_indices=arrays["sample_indices"],
        cuts=tuple(header["cuts"]),
        tracks=tracks,
        shots=shots,
        worn_reason=header["worn_reason"],
    )
