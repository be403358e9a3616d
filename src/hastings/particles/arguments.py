"""The check on a physical quantity that a user passes."""

import math
from numbers import Real
from typing import Any

from hastings.errors import InputError


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"The {name} is {value!r}: give a positive, finite number.")
    return float(value)
