"""The step between the two stages, which settles who is who once all frames are tracked."""

from kinesphere.observations.observations import Observations
from kinesphere.tracking.association import AssociationConfig
from kinesphere.tracking.gap_filling import fill_occlusion_gaps
from kinesphere.tracking.linking import link_tracklets


def resolve_identities(observations: Observations) -> Observations:
    """Return one tracklet per person and shot, continued through brief occlusions. It needs no images."""
    config = AssociationConfig()
    return fill_occlusion_gaps(link_tracklets(observations, config), config)
