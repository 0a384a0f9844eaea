"""The tracker of each kind of part."""

from collections.abc import Callable

from kinesphere.lenses.lens import Lens
from kinesphere.perception.estimators import PartEstimator
from kinesphere.tracking.parts.faces import FaceTracker
from kinesphere.tracking.parts.hands import HandTracker
from kinesphere.tracking.parts.part_tracker import PartTracker

PART_TRACKERS: dict[str, Callable[[PartEstimator, Lens], PartTracker]] = {"hands": HandTracker, "face": FaceTracker}
"""By key of `PerceptionModels.parts`."""
