"""``run.log_evidence``, and the Bayes factor that two of them make."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from hastings.diagnostics.problems import listing

DEFAULT_ERROR = 0.02


@dataclass(frozen=True)
class LogBayesFactor:
    """One log evidence less another. It is ``trusted`` if both of them are."""

    value: float
    error: float
    trusted: bool

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return _with_error(self.value, self.error) + " (not to be trusted)" * (not self.trusted)


@dataclass(frozen=True)
class LogEvidence:
    """The natural log of the target's integral, and its standard error. Subtract two for a log Bayes factor."""

    value: float
    error: float
    check_value: float = math.nan
    check_error: float = math.inf
    """Of a second estimate, by another formula and from other draws."""
    steps: int = 0
    """On the tempered path. With none, it is a bridge straight from the reference to the target."""
    evaluations: int = 0
    """Those of the run's that went into it."""
    problems: tuple[str, ...] = ()
    """Its own. Each fails the run's verdict."""
    converged: bool = True
    """Whether the draws that it rests on passed their verdict."""
    without_prior: tuple[str, ...] = ()
    with_limits: tuple[str, ...] = ()
    """The real ones among those without a prior that have two limits."""

    @staticmethod
    def read(plain: Mapping[str, Any]) -> "LogEvidence":
        known = {field.name: plain[field.name] for field in fields(LogEvidence) if field.name in plain}
        known |= {name: tuple(each) for name, each in known.items() if isinstance(each, list)}
        return LogEvidence(**known)

    @property
    def trusted(self) -> bool:
        return self.converged and not self.problems

    def __float__(self) -> float:
        return self.value

    def __sub__(self, other: "LogEvidence") -> LogBayesFactor:
        if not isinstance(other, LogEvidence):
            return NotImplemented
        return LogBayesFactor(
            self.value - other.value, math.hypot(self.error, other.error), self.trusted and other.trusted
        )

    def __str__(self) -> str:
        return _with_error(self.value, self.error) + " (not to be trusted)" * (not self.trusted)

    def lines(self) -> list[str]:
        """For the printed run."""
        if math.isnan(self.value):
            return ["Log evidence: not found."]
        how = f"a tempered path of {self.steps:,} steps" if self.steps else "a bridge"
        second = _with_error(self.check_value, self.check_error)
        lines = [f"Log evidence: {self}, by {how}. A second estimate gives {second}."]
        if self.without_prior:
            has, its = ("has", "its") if len(self.without_prior) == 1 else ("have", "their")
            lines.append(
                f"{listing(list(self.without_prior))} {has} no prior, so {its} normalisation is the function's job."
            )
        if self.with_limits:
            lines[-1] += (
                f" Limits add nothing to the target: for a uniform prior, give {listing(list(self.with_limits))} as "
                "stats.uniform(low, high - low) in a dict of parameters."
            )
        return lines


def _with_error(value: float, error: float) -> str:
    """To the second digit of the error."""
    digits = min(max(1 - math.floor(math.log10(error)), 0), 12) if 0 < error < math.inf else 3
    return f"{value:z.{digits}f} ± {error:.{digits}f}"
