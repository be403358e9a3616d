"""Refusals: work that would not fit, and answers that a float cannot hold."""

import psutil

from hastings.errors import HastingsError, TooLargeError


class ResolutionError(HastingsError, ArithmeticError):
    """The answer is not zero, but is below what floating point can resolve."""


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse ``what`` if its ``size`` in bytes is more than half of this machine's memory."""
    limit = psutil.virtual_memory().total / 2
    if size > limit:
        raise TooLargeError(
            f"{what} would take {_in_units(size)} of memory; the limit is {_in_units(limit)}. {way_out}"
        )


def _in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e12 else f"{size / 1e12:,.1f} TB"
