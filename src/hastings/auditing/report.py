"""What an audit returns, and what it raises in a run."""

from dataclasses import dataclass
from typing import Literal

from hastings.errors import HastingsError
from hastings.results.summary import printable

FALSE_ALARM_RATE = 1e-6
"""The most that a correct move's chance of failing an audit can be."""


@dataclass(frozen=True)
class Finding:
    kind: Literal["bias", "edited input", "periodic", "unreachable"]
    part: str
    """The part of the move, as ``Run.parts`` names it."""
    message: str
    """The evidence, where it shows, and what to do."""
    cause: str | None = None
    coordinates: tuple[str, ...] = ()
    p_value: float | None = None
    """None where no statistic was needed."""

    @property
    def fails(self) -> bool:
        """A move that is periodic or cannot reach every state still leaves the target invariant."""
        return self.kind in ("bias", "edited input")

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Check:
    """The test of one part."""

    part: str
    outcome: Literal["passed", "failed", "inconclusive"]
    message: str
    p_value: float = 1.0
    pairs: int = 0
    detectable: float | None = None
    """The shift that it would have caught, in standard deviations, in the mean of the log-density, of any observed
    quantity, or of a typical coordinate."""
    finding: Finding | None = None

    def __str__(self) -> str:
        return f"{self.part}: {self.outcome}. {self.message}"


@dataclass(frozen=True, repr=False)
class Report:
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    seed: int
    evaluations: int
    """Calls of the log-density."""

    @property
    def passed(self) -> bool:
        """False for bias or an edited input."""
        return not any(finding.fails for finding in self.findings)

    @property
    def inconclusive(self) -> bool:
        """Whether it passed, but with some part that could not be tested well."""
        return self.passed and any(check.outcome == "inconclusive" for check in self.checks)

    @property
    def p_value(self) -> float:
        """For a correct move, it is at most p with a probability of at most p."""
        return min(1.0, len(self.checks) * min(check.p_value for check in self.checks))

    def __repr__(self) -> str:
        verdict = "is inconclusive" if self.inconclusive else "passed" if self.passed else "FAILED"
        lines = [f"The audit {verdict} (seed {self.seed}, false-alarm rate at most {FALSE_ALARM_RATE:g})."]
        lines += [f"- {finding}" for finding in self.findings]
        lines += [f"- {check}" for check in self.checks if check.outcome != "failed"]
        return "\n".join(map(printable, lines))


class AuditError(HastingsError):
    """A part of the move would make the draws wrong. ``findings`` says which, and why."""

    def __init__(self, findings: tuple[Finding, ...]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        found = "".join(f"\n- {printable(finding.message)}" for finding in self.findings)
        return f"The move failed its audit, so its draws would be wrong.{found}\nTo run it anyway, pass audit=False."


class Untestable(HastingsError):
    """No verdict can be had on a part. The message says why."""


def failed(finding: Finding, pairs: int = 0) -> Check:
    return Check(finding.part, "failed", finding.message, finding.p_value or 0.0, pairs, None, finding)


def unrefuted(part: str, p_value: float, pairs: int, detectable: float, claim: str, own: float | None = None) -> Check:
    """A test that could not have seen a whole standard deviation has shown nothing.

    One of several parts is judged by the shift in its ``own`` coordinates, since it may hardly move the rest.
    """
    if not (detectable if own is None else own) <= 1:
        message = f"In {pairs:,} pairs of states it moved too little, or too far from the mass, for a fault to show."
        return Check(part, "inconclusive", f"{message} A larger effort= may help.", p_value, pairs)
    message = f"{claim} in {pairs:,} pairs. A fault that shifts a mean by {detectable:.2g} sd would have shown."
    return Check(part, "passed", message, p_value, pairs, detectable)
