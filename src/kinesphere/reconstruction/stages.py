"""The stages of reconstruction, in order. Each returns a new `PoseSequence` and changes nothing else."""

from collections.abc import Sequence

from kinesphere.reconstruction.contacts import detect_contacts
from kinesphere.reconstruction.face import align_head_to_face
from kinesphere.reconstruction.fingers import lift_fingers, reject_copied_hands
from kinesphere.reconstruction.lifting import lift_body
from kinesphere.reconstruction.optimization.body import fit_body
from kinesphere.reconstruction.optimization.hands import fit_hands
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext, ReconstructionStage

LIFTING_STAGES: tuple[ReconstructionStage, ...] = (lift_body, align_head_to_face, reject_copied_hands, lift_fingers)
"""The lifting models propose a pose."""
FITTING_STAGES: tuple[ReconstructionStage, ...] = (detect_contacts, fit_body, fit_hands)
"""The measurements decide."""


def run_stages(
    stages: Sequence[ReconstructionStage], sequence: PoseSequence, context: ReconstructionContext
) -> PoseSequence:
    for stage in stages:
        sequence = stage(sequence, context)
    return sequence
