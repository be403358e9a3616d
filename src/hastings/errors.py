"""The exceptions and warnings that the library raises."""

import math


class HastingsError(Exception):
    """The base of every error that the library raises."""


class InputError(HastingsError, ValueError):
    """An argument or a file cannot be used as given."""


class DensityError(HastingsError, ValueError):
    """A user's function returned something that it must not."""


class TooLargeError(HastingsError, MemoryError):
    """The request would not fit, and was refused before any work."""


class ConvergenceWarning(UserWarning):
    """A run's draws cannot be trusted; ``Run.problems`` says why."""


class SlowWarning(UserWarning):
    """A function runs in Python because it could not be compiled."""


def in_words(size: float) -> str:
    """A number of bytes, for a message."""
    power = min(int(math.log10(max(size, 1)) // 3), 6)
    return f"{size / 1000**power:,.1f} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB')[power]}"
