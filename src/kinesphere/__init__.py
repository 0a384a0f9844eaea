"""3D human motion from the video of one camera, through any lens. docs/api.md is the reference."""

from importlib import import_module
from typing import TYPE_CHECKING

from kinesphere.errors import KinesphereError
from kinesphere.lazy_imports import import_submodule

if TYPE_CHECKING:
    from kinesphere.analysis.gait.report import analyze_gait
    from kinesphere.analysis.jump.report import analyze_jump
    from kinesphere.analysis.repetitions.report import analyze_repetitions
    from kinesphere.analysis.report.files import save_report
    from kinesphere.analysis.report.report import Report
    from kinesphere.analysis.search.ranking import Hit
    from kinesphere.analysis.signing.report import analyze_signing
    from kinesphere.api import live, record, track, track_batch, track_file
    from kinesphere.batch.conversion import convert
    from kinesphere.batch.outputs import SavedMotion
    from kinesphere.batch.search import save_hits, search_corpus
    from kinesphere.batch.task import TaskResult
    from kinesphere.formats.files import load, save
    from kinesphere.motion.editing import edit
    from kinesphere.motion.joint_sets import to_joint_set
    from kinesphere.motion.motion import Guess, Motion, Person
    from kinesphere.pipeline.live import Live, LiveFrame
    from kinesphere.pipeline.model_inventory import list_models
    from kinesphere.pipeline.options import TrackOptions

    __version__: str

__all__ = [
    "Guess",
    "Hit",
    "KinesphereError",
    "Live",
    "LiveFrame",
    "Motion",
    "Person",
    "Report",
    "SavedMotion",
    "TaskResult",
    "TrackOptions",
    "analyze_gait",
    "analyze_jump",
    "analyze_repetitions",
    "analyze_signing",
    "convert",
    "edit",
    "list_models",
    "live",
    "load",
    "record",
    "save",
    "save_hits",
    "save_report",
    "search_corpus",
    "to_joint_set",
    "track",
    "track_batch",
    "track_file",
]

_MODULES_BY_NAME = {
    "Guess": "motion.motion",
    "Hit": "analysis.search.ranking",
    "Live": "pipeline.live",
    "LiveFrame": "pipeline.live",
    "Motion": "motion.motion",
    "Person": "motion.motion",
    "Report": "analysis.report.report",
    "SavedMotion": "batch.outputs",
    "TaskResult": "batch.task",
    "TrackOptions": "pipeline.options",
    "analyze_gait": "analysis.gait.report",
    "analyze_jump": "analysis.jump.report",
    "analyze_repetitions": "analysis.repetitions.report",
    "analyze_signing": "analysis.signing.report",
    "convert": "batch.conversion",
    "edit": "motion.editing",
    "list_models": "pipeline.model_inventory",
    "live": "api",
    "load": "formats.files",
    "record": "api",
    "save": "formats.files",
    "save_hits": "batch.search",
    "save_report": "analysis.report.files",
    "search_corpus": "batch.search",
    "to_joint_set": "motion.joint_sets",
    "track": "api",
    "track_batch": "api",
    "track_file": "api",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `kinesphere --help` loads no decoder and no inference runtime."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES_BY_NAME:
        return getattr(import_module(f"{__name__}.{_MODULES_BY_NAME[name]}"), name)
    return import_submodule(__name__, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
