"""Reads the fields of a request, none of which is trusted."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hastings.errors import InputError

_FRACTION = re.compile(r"(\d{1,6}(\.\d{0,6})?|\.\d{1,6})|\d{1,6}/[1-9]\d{0,5}", re.ASCII)


@dataclass(frozen=True)
class Fields:
    body: Any

    def __post_init__(self) -> None:
        if not isinstance(self.body, dict):
            raise InputError("The request must be a JSON object.")

    def has(self, key: str) -> bool:
        return self.body.get(key) is not None

    def part(self, key: str) -> "Fields":
        return Fields(self.body.get(key))

    def flag(self, key: str) -> bool:
        return self.body.get(key) is True

    def text(self, key: str) -> str:
        if not isinstance(value := self.body.get(key), str):
            raise self._refusal(key, "text")
        return value

    def choice(self, key: str, options: Collection[str]) -> str:
        if (value := self.text(key)) not in options:
            raise self._refusal(key, "one of " + ", ".join(options))
        return value

    def number(self, key: str, low: float = -1e300, high: float = 1e300) -> float:
        value = self.body.get(key)
        if type(value) not in (int, float) or not low <= value <= high:
            raise self._refusal(key, f"a number from {low:.3g} to {high:.3g}")
        return float(value)

    def whole(self, key: str, low: int, high: int) -> int:
        value = self.body.get(key)
        if type(value) is not int or not low <= value <= high:
            raise self._refusal(key, f"a whole number from {low:,} to {high:,}")
        return value

    def items(self, key: str, fewest: int, most: int) -> list[Any]:
        if not isinstance(value := self.body.get(key), list) or not fewest <= len(value) <= most:
            raise self._refusal(key, f"a list of {fewest:,} to {most:,} items")
        return value

    def numbers(self, key: str, fewest: int, most: int) -> np.ndarray:
        values = self.items(key, fewest, most)
        if not all(type(value) in (int, float) and abs(value) <= 1e300 for value in values):
            raise self._refusal(key, "a list of finite numbers")
        return np.array(values, float)

    def _refusal(self, key: str, wanted: str) -> InputError:
        return InputError(f"The {key} must be {wanted}, not {self.body.get(key)!r:.40}.")


def fraction(text: Any, what: str) -> Fraction:
    """Exponents and long numbers are refused, since exact arithmetic on them has no bound."""
    if not isinstance(text, str) or not _FRACTION.fullmatch(text.strip()):
        raise InputError(f"{what} is {text!r:.20}. Write it like 2, 0.25 or 1/3, with at most six digits a part.")
    return Fraction(text.strip())
