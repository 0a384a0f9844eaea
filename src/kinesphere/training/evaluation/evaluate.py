"""Evaluation of models on a dataset. PyTorch is imported only to run them on another device."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kinesphere.datasets.folder import Clip, read_clips, read_source
from kinesphere.datasets.selection import (
    Selection,
    count_frames,
    format_names,
    select_fold,
    select_split,
    subsample_frames,
)
from kinesphere.errors import KinesphereError
from kinesphere.models.inference import BatchRunner, create_sequential_runner
from kinesphere.models.spec import Model, find_model_directory, read_model, select_models
from kinesphere.motion.joint_sets import JOINT_SETS
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.training.evaluation.egocentric import score_egocentric_frames, score_egocentric_tracking
from kinesphere.training.evaluation.exocentric import score_crop_models, score_exocentric_tracking
from kinesphere.training.evaluation.metrics_table import MetricsTable

_STANDALONE_ROLES = ("wearer", "body", "upper-body")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluationReport:
    """What was evaluated, and the resulting metrics.

    Attributes:
        split: The split's name, its protocol and its people.
        joints: The joint set, and the skeleton's joints that stand for those that it names differently.
        sample: A description of the unit of work whose median time is `milliseconds`.
    """

    role: str
    split: str
    joints: str
    clip_count: int
    frame_count: int
    sample: str
    milliseconds: float
    tables: dict[str, MetricsTable]

    def to_dict(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "split": self.split,
            "joints": self.joints,
            "clips": self.clip_count,
            "frames": self.frame_count,
            "sample": self.sample,
            "milliseconds": self.milliseconds,
            "tables": self.tables,
        }


def evaluate_models(
    models: Sequence[str | Path],
    dataset_directory: Path,
    *,
    split: str | None = None,
    leave_out: str | None = None,
    every: int = 1,
    maps: Path | None = None,
    device: str | None = None,
) -> EvaluationReport:
    """Evaluate the first of `models`. The others replace the shipped models that it works with.

    Args:
        models: Model directories, finished runs, or the roles of shipped models.
        split: Defaults to the test split, or the validation split if there is none.
        leave_out: Take the splits from this person's fold. Defaults to the fold that the model was trained on.
        every: Evaluate one frame in `every`.
        maps: A PNG file for the heatmaps and location-maps of the first evaluated frame.
        device: The PyTorch device for an image model. By default it runs in tracking's CPU runtime.
    """
    if every < 1:
        raise KinesphereError(f"Invalid every={every}: expected at least 1.")
    model_directories = [find_model_directory(name) for name in models]
    models_by_role = select_models(model_directories)
    model = read_model(model_directories[0])
    role = model.info.role
    uses_tracker = role not in _STANDALONE_ROLES
    if device and uses_tracker:
        raise KinesphereError(f"A {role} model is evaluated through the whole tracker on the CPU: omit device.")
    clips = read_clips(dataset_directory)
    is_egocentric = any(clip.worn for clip in clips) if role.startswith("hand") else role.startswith("wearer")
    clips = [clip for clip in clips if clip.worn == is_egocentric]
    protocol = read_source(dataset_directory).get("protocol", "the data set")
    selection, split_description = _select_frames(model, clips, split, leave_out, protocol)
    if not selection:
        raise KinesphereError(
            f"{dataset_directory} has no {'egocentric' if is_egocentric else 'exocentric'} clip in its "
            f"{split or 'test or validation'} split: use another split or dataset."
        )
    if any(clip.has_merged_labels for clip, _ in selection):
        logger.warning("Some evaluated labels are merged with a model's predictions, so the metrics favor that model.")
    selection = subsample_frames(selection, every)
    if maps:
        _plot_arm_maps(model, selection, maps)
    if uses_tracker:
        scores = (score_egocentric_tracking if is_egocentric else score_exocentric_tracking)(models_by_role, selection)
    elif is_egocentric:
        scores = score_egocentric_frames(model, selection, get_runner_factory(device))
    else:
        scores = score_crop_models(models_by_role, selection, get_runner_factory(device))
    return EvaluationReport(
        role=role,
        split=split_description + (f", one frame in {every}" if every > 1 else ""),
        joints=_describe_joints("miura12" if is_egocentric else "h36m17"),
        clip_count=len(selection),
        frame_count=count_frames(selection),
        sample="a frame through the whole tracker" if uses_tracker else f"a {model.info.frames}-frame sample",
        milliseconds=scores.milliseconds,
        tables=scores.tables,
    )


def get_runner_factory(device: str | None) -> Callable[[Model], BatchRunner]:
    """Return the function that loads an image model onto `device`, or without one into tracking's runtime."""
    if device is None:
        return create_sequential_runner
    from kinesphere.training.evaluation.torch_runner import create_torch_runner

    return partial(create_torch_runner, device)


def _select_frames(
    model: Model, clips: list[Clip], split: str | None, leave_out: str | None, protocol: str
) -> tuple[Selection, str]:
    """Return the frames to evaluate, and their description."""
    trained_leave_out = model.info.training.get("leave_out")
    if leave_out is None and any(clip.person == trained_leave_out for clip in clips):
        leave_out = trained_leave_out
    uses_fold = leave_out is not None or model.info.output_frame == "body"
    if uses_fold:
        protocol = f"the fold that leaves out {leave_out or 'the test people'}"
    for name in [split] if split else ["test", "validation"]:
        if selection := select_fold(clips, name, leave_out) if uses_fold else select_split(clips, name):
            people = format_names(sorted({clip.person for clip, _ in selection}))
            return selection, f"{name} split of {protocol} ({people})"
    return [], ""


def _plot_arm_maps(model: Model, selection: Selection, path: Path) -> None:
    from kinesphere.training.evaluation.map_plots import plot_maps  # Only this function needs Matplotlib.

    if model.info.output_frame != "body":
        raise KinesphereError(f"{model.graph.parent} outputs no maps: expected an HRNet or VNect model.")
    if path.suffix.lower() != ".png":
        raise KinesphereError(f"Invalid maps={path}: expected a .png file.")
    clip, frame_indices = selection[0]
    rows = [(joint, model, joint) for joint in get_bilateral_names("elbow", "wrist", "middle_1")]
    plot_maps(rows, clip, int(frame_indices[0]), path)


def _describe_joints(joint_set: str) -> str:
    mapping = ", ".join(f"{name} = {joint}" for name, joint in JOINT_SETS[joint_set].items() if name != joint)
    return f"{joint_set} ({mapping}; the rest by name)"
