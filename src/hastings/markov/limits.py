"""Refusals: work that would not fit, and answers that a float cannot hold."""

import psutil

from hastings.errors import HastingsError, TooLargeError, in_words


class ResolutionError(HastingsError, ArithmeticError):
    """The answer is not zero, but is below what floating point can resolve."""


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse ``what`` if its ``size`` in bytes is more than half of this machine's memory."""
    limit = psutil.virtual_memory().total / 2
    if size > limit:
        raise TooLargeError(f"{what} would take {in_words(size)} of memory; the limit is {in_words(limit)}. {way_out}")
