"""Tests of Miura & Sako's claims on map variance (section 6.2) and map scale (section 6.3).

Each function takes the metrics of the fine-tuned variants, and returns a table whose `holds` is 1 or 0.
"""

import numpy as np

from kinesphere.training.evaluation.metrics_table import MetricsTable

_SCALE_VARIANTS = ("variance-1", "scale-2x", "scale-4x")
_VARIANCES = (1, 4, 8)
_STATIC_JOINT_METRICS = ("head_sw", "torso_sw", "waist_sw")
_DYNAMIC_JOINT_METRICS = ("wrists_sw", "hands_sw")


def check_scale_claim(variants: MetricsTable) -> MetricsTable:
    """Test that the 3D error follows the 2D error relative to the map scale (std2DJLE), not in cells (2DJLE).

    The correlations are Pearson's, over the three scales of the paper's figure 12.
    """
    errors = [[variants[name][metric] for name in _SCALE_VARIANTS] for metric in ("all_sw", "std2DJLE", "2DJLE")]
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant metric counts as uncorrelated.
        _, relative, absolute = np.nan_to_num(np.asarray(np.corrcoef(errors)))[0].tolist()
    row = {"std2DJLE_r": relative, "2DJLE_r": absolute, "holds": float(relative > max(absolute, 0))}
    return {"3D error follows std2DJLE more closely than 2DJLE": row}


def check_variance_claims(variants: MetricsTable) -> MetricsTable:
    """Test that the smallest variance is best for static joints, and a larger one for dynamic joints."""
    static_errors = _average_by_variance(variants, _STATIC_JOINT_METRICS)
    dynamic_errors = _average_by_variance(variants, _DYNAMIC_JOINT_METRICS)
    return {
        "Variance 1 is best for head, torso and waist": static_errors | {"holds": float(_is_first_best(static_errors))},
        "A larger variance is best for wrists and hands": dynamic_errors
        | {"holds": float(not _is_first_best(dynamic_errors))},
    }


def _average_by_variance(variants: MetricsTable, metrics: tuple[str, ...]) -> dict[str, float]:
    return {
        f"variance_{variance}_sw": float(np.mean([variants[f"variance-{variance}"][metric] for metric in metrics]))
        for variance in _VARIANCES
    }


def _is_first_best(errors: dict[str, float]) -> bool:
    return bool(np.argmin(list(errors.values())) == 0)
