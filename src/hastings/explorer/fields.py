"""Reads the fields of a request, none of which is trusted."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hastings.errors import InputError

MOST_DIGITS = 20
"""Enough for a decimal pasted from a calculator. Exact arithmetic on exponents or longer numbers has no bound."""
_DECIMAL = rf"\d{{1,{MOST_DIGITS}}}(?:[.,]\d{{0,{MOST_DIGITS}}})?|[.,]\d{{1,{MOST_DIGITS}}}"
_NUMBER = re.compile(rf"({_DECIMAL}) ?(?:/ ?({_DECIMAL})|(%))?", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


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


@dataclass(frozen=True)
class Typed:
    """A number as somebody wrote it."""

    value: Fraction
    last_place: Fraction | None
    """What a unit of its last digit is worth. None for a fraction or a whole number, which nobody has rounded."""


def read_typed(text: Any, what: str) -> Typed:
    """A decimal with a point or a comma, a percentage or a fraction."""
    found = _NUMBER.fullmatch(" ".join(text.split())) if isinstance(text, str) else None
    if not found:
        raise InputError(
            f"{what} is {'empty' if text == '' else format(repr(text), '.30')}. Write it like 2, 0.25, 25% or 1/4, "
            f"with no sign and at most {MOST_DIGITS} digits a part."
        )
    top, bottom, percent = found.groups()
    if any(_THOUSANDS.fullmatch(part or "") for part in (top, bottom)):
        raise InputError(f"{what} is {text!r}, where the comma may mark thousands or decimals. Use a point, or none.")
    top, divisor = top.replace(",", "."), Fraction((bottom or ("100" if percent else "1")).replace(",", "."))
    if not divisor:
        raise InputError(f"{what} is {text!r}, which divides by zero.")
    place = 1 / (divisor * 10 ** len(top.partition(".")[2]))
    return Typed(Fraction(top) / divisor, None if bottom or place == 1 else place)
