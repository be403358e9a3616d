"""The caller's ``np.seterr``, which holds inside their functions on any thread or worker."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np


def _numpy_settings() -> dict[str, Any]:
    """Warnings are left out: a search would set them off by the thousand, and the run counts NaN itself."""
    actions = {error: "ignore" if action == "warn" else action for error, action in np.geterr().items()}
    return actions | {"call": np.geterrcall()}


def _special_settings() -> dict[str, str]:
    actions = sys.modules["scipy.special"].geterr() if "scipy.special" in sys.modules else {}
    return {error: action for error, action in actions.items() if action == "raise" and error != "memory"}


@dataclass(frozen=True)
class FloatErrors:
    """What NumPy and ``scipy.special`` were set to do about an overflow or a NaN when this was made."""

    numpy: dict[str, Any] = field(default_factory=_numpy_settings)
    special: dict[str, str] = field(default_factory=_special_settings)

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        with np.errstate(**self.numpy), self._in_special():
            yield

    def _in_special(self) -> contextlib.AbstractContextManager[Any]:
        if not self.special:
            return contextlib.nullcontext()
        from scipy import special

        return special.errstate(**self.special)
