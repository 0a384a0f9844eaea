"""Logs what a user must know about a result: guesses at level INFO, and defects at level WARNING."""

import logging
from collections.abc import Iterable

from kinesphere.motion.motion import Guess, Motion

logger = logging.getLogger(__name__)


def list_guess_reasons(guesses: Iterable[Guess]) -> list[str]:
    """Return the distinct reasons. The lens and its field of view share one."""
    return list(dict.fromkeys(guess.reason for guess in guesses))


def list_warnings(motion: Motion) -> list[str]:
    """Return a sentence for each way in which `motion` is incomplete or empty."""
    warnings = [] if motion.complete else [f"The result is incomplete. {motion.damage}".rstrip()]
    is_filtered = motion.options.get("person") or motion.options.get("at")
    if not motion.people:
        warnings.append("Nobody was found.")
    elif motion.options.get("worn") and not is_filtered and not any(person.wearer for person in motion.people):
        warnings.append("No wearer was found.")
    return warnings


def log_result(motion: Motion) -> None:
    """Log the guesses and the warnings of `motion`."""
    for reason in list_guess_reasons(motion.guesses):
        logger.info("%s", reason)
    for warning in list_warnings(motion):
        logger.warning("%s", warning)
