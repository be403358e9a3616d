"""The verdict on a whole run, from one column of draws at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hastings.diagnostics.examine import Examination, examine, narrow_peak, periodic, rounding
from hastings.diagnostics.problems import Problem, sentences
from hastings.diagnostics.ranks import score_table

MIN_ROUND_TRIPS = 30


@dataclass(frozen=True)
class Verdict:
    examinations: dict[str, Examination]
    shared: tuple[Problem, ...]
    """Problems that belong to no one quantity."""

    @property
    def problems(self) -> list[str]:
        own = [(name, found.problems[0]) for name, found in self.examinations.items() if found.problems]
        return sentences(own + [("the state as a whole", problem) for problem in self.shared])

    @property
    def ess(self) -> float:
        return float(np.min([found.ess_bulk for found in self.examinations.values()] or [math.nan]))

    def with_round_trips(self, trips: int) -> "Verdict":
        """A tempered run finds its way between modes only at the top of its ladder."""
        if trips >= MIN_ROUND_TRIPS:
            return self
        detail = f"{trips} round trips, where {MIN_ROUND_TRIPS} are needed"
        return replace(self, shared=(*self.shared, Problem("ladder", detail, min(4, MIN_ROUND_TRIPS / max(trips, 1)))))

    def incurable(self) -> "Verdict":
        """Only the problems that more draws could not cure."""

        def lasting(problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
            return tuple(problem for problem in problems if problem.growth == math.inf)

        kept = {name: replace(found, problems=lasting(found.problems)) for name, found in self.examinations.items()}
        return Verdict(kept, lasting(self.shared))

    def shortfall(self, ess: float) -> float:
        problems = [*self.shared, *(problem for found in self.examinations.values() for problem in found.problems)]
        sizes = [found.ess_bulk for found in self.examinations.values() if not math.isnan(found.ess_bulk)]
        return max([problem.growth for problem in problems] + [ess / size for size in sizes], default=0.0)


def judge(columns: Iterable[tuple[str, str, np.ndarray]], log_density: Iterable[np.ndarray] = ()) -> Verdict:
    """``columns`` gives each quantity's name, kind and ``(draws, walkers)`` values, and is read lazily."""
    shared = [problem for values in log_density for problem in (*rounding(values), *narrow_peak(values))]
    examinations, table, heads = {}, None, []
    for name, kind, values in columns:
        values = np.require(values, float, ["C", "W"])
        table = table_for(values) if table is None else table
        examinations[name] = examine(values, kind, table)
        if kind != "real":
            heads.append(values[:1024, :4].copy())
    kinds = {problem.kind for found in examinations.values() for problem in found.problems}
    if len(heads) > 1 and not kinds & {"periodic", "few"}:
        # A walk on a lattice can be periodic although no one coordinate is.
        states = np.stack(heads, axis=-1).reshape(-1, len(heads))
        shared += periodic(np.unique(states, axis=0, return_inverse=True)[1].reshape(heads[0].shape))
    return Verdict(examinations, tuple(shared))


def table_for(values: np.ndarray) -> np.ndarray:
    return score_table(max(2, len(values) // 2 * 2 * values.shape[1]))
