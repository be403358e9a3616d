"""What warm-up and the moves have to tell the run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hastings.results.facts import Mode


@dataclass(frozen=True)
class Remarks:
    problems: tuple[str, ...] = ()
    """Reasons to distrust the draws. Any one fails the verdict."""
    notes: tuple[str, ...] = ()
    modes: tuple[Mode, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Numbers, strings and lists of them."""

    def __add__(self, other: "Remarks") -> "Remarks":
        problems, notes = (*self.problems, *other.problems), (*self.notes, *other.notes)
        return Remarks(problems, notes, self.modes or other.modes, {**self.facts, **other.facts})
