"""Saved runs. The format is described in ``docs/format.md``."""

from hastings.store.files import DamagedError, SaveError
from hastings.store.reader import load

__all__ = ["DamagedError", "SaveError", "load"]
