"""The verdict on a whole run, from one column of draws at a time."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hastings.diagnostics.examine import Examination, examine, narrow_peak, periodic, rounding, slow_density
from hastings.diagnostics.problems import WHOLE, Problem, sentences
from hastings.diagnostics.ranks import workspace

MIN_ROUND_TRIPS = 30
ESS_SCATTER = 3.3  # on autoregressions, an ESS comes out exp(3.3 k / √ESS) times too low with probability exp(-k)
ORDINARY_COUNT = 10  # with more quantities, the limits move so that false alarms stay as rare as with so many


@dataclass(frozen=True)
class Verdict:
    examinations: dict[str, Examination]
    shared: tuple[Problem, ...]
    """Problems that belong to no one quantity."""
    finite: frozenset[str] = frozenset()
    """The quantities that have only so many values."""

    @property
    def problems(self) -> list[str]:
        own = [(name, found.problems[0]) for name, found in self.examinations.items() if found.problems]
        return sentences(own + [(WHOLE, problem) for problem in self.shared], self.finite)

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
        return replace(self, examinations=kept, shared=lasting(self.shared))

    def shortfall(self, ess: float) -> float:
        problems = [*self.shared, *(problem for found in self.examinations.values() for problem in found.problems)]
        sizes = [found.ess_bulk for found in self.examinations.values() if not math.isnan(found.ess_bulk)]
        return max([problem.growth for problem in problems] + [ess / size for size in sizes], default=0.0)


def judge(
    columns: Iterable[tuple[str, str, np.ndarray]], count: int, log_density: Iterable[np.ndarray] = ()
) -> Verdict:
    """``columns`` lazily gives the name, kind and ``(draws, walkers)`` values of each of ``count`` quantities."""
    heights = list(log_density)
    shared = [problem for values in heights for problem in (*rounding(values), *narrow_peak(values))]
    allowance = math.log(max(count / ORDINARY_COUNT, 1))
    examinations, room, heads, real = {}, None, [], []
    for name, kind, values in columns:
        values = np.require(values, float, ["C", "W"])
        room = workspace(values.size) if room is None else room
        examinations[name] = examine(values, kind, room, allowance)
        if kind == "real":
            real.append(name)
        else:
            heads.append(values[:1024, :4].copy())
    examinations |= _short_by_chance({name: examinations[name] for name in real}, allowance)
    if len(real) > ORDINARY_COUNT:
        shared += [problem for values in heights for problem in slow_density(values)]
    kinds = {problem.kind for found in examinations.values() for problem in found.problems}
    if len(heads) > 1 and not kinds & {"periodic", "few"}:
        # A walk on a lattice can be periodic although no one coordinate is.
        states = np.stack(heads, axis=-1).reshape(-1, len(heads))
        shared += periodic(np.unique(states, axis=0, return_inverse=True)[1].reshape(heads[0].shape))
    return Verdict(examinations, tuple(shared))


def _short_by_chance(examinations: dict[str, Examination], allowance: float) -> dict[str, Examination]:
    """Those that lack effective draws only as the least of many estimates must, with that charge dropped.

    The typical quantity must have enough, and this one must lie within the scatter about it.
    """
    sizes = {name: min(found.ess_bulk, found.ess_tail) for name, found in examinations.items() if found.ess_bulk > 0}
    if not allowance or not sizes:
        return {}
    typical, cleared = statistics.median(sizes.values()), {}
    scatter = ESS_SCATTER / math.sqrt(typical)
    least = typical * math.exp(-scatter * math.log(100 * len(sizes)))  # all lie above it in 99 runs of 100
    for name, size in sizes.items():
        if (found := examinations[name]).problems and size >= least:
            excused = min(typical / size, math.exp(scatter * allowance))
            kept = (each for each in found.problems if each.kind not in ("scarce", "short") or each.growth > excused)
            cleared[name] = replace(found, problems=tuple(kept))
    return cleared
