"""What ``sample`` returns. Building one costs nothing: each figure is worked out when it is first asked for."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hastings.diagnostics.estimates import Estimate, estimate
from hastings.diagnostics.examine import Examination, examine
from hastings.diagnostics.tails import Weight, weight_by_slope
from hastings.diagnostics.verdict import Verdict, judge, table_for
from hastings.errors import InputError
from hastings.results.facts import Facts, Ladder, Mode, Parameter, Part
from hastings.results.record import Record
from hastings.results.summary import Summary, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERRUPTED = "The run was interrupted before it finished: sample again, with the same path to resume a saved run."


class UnknownName(InputError, KeyError):
    """The run has no quantity of that name."""

    __str__ = InputError.__str__


class Jumps(NamedTuple):
    """The states that one walker moved through, and the number of draws for which it held each."""

    states: np.ndarray
    holding_times: np.ndarray


class Run:
    """The draws of a run, its verdict and its summary."""

    def __init__(self, record: Record, facts: Facts) -> None:
        self.record = record
        self.facts = facts
        self._derived: dict[str, np.ndarray] = {}
        self._estimates: dict[str, Estimate] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached views of the record, each of which would be pickled as a copy."""
        return {key: value for key, value in vars(self).items() if key not in ("draws", "log_density", "blobs")}

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.facts.parameters]

    @property
    def quantities(self) -> list[Parameter]:
        """The parameters, then the derived quantities."""
        kinds = {name: values.dtype.kind for name, values in self._derived.items()}
        derived = [Parameter(name, "real" if kind == "f" else "integer") for name, kind in kinds.items()]
        return [*self.facts.parameters, *derived]

    @cached_property
    def draws(self) -> np.ndarray:
        """``(walkers, draws, dim)``, or ``(walkers, draws)`` for a scalar ``init``."""
        values = self._present(self.record.columns(0, len(self.names)).transpose(2, 0, 1))
        return values[..., 0] if self.facts.scalar else values

    def __getitem__(self, name: str) -> np.ndarray:
        """``(walkers, draws)`` of one parameter or derived quantity."""
        if name in self._derived:
            return self._derived[name]
        return _typed(self.column(name).T, self.facts.parameters[self.names.index(name)])

    def __contains__(self, name: str) -> bool:
        return name in self._derived or name in self.names

    def column(self, name: str) -> np.ndarray:
        """``(draws, walkers)`` as it is stored: numbers, with a label as its index."""
        if name in self._derived:
            return self._derived[name].T
        if name not in self._places:
            raise UnknownName(f"The run has no quantity {name!r}: it has {[*self.names, *self._derived]}.")
        return self._read(self._places[name])

    @cached_property
    def log_density(self) -> np.ndarray:
        """``(walkers, draws)``: the user's own value, with no Jacobian or temperature."""
        return self._read(len(self.names)).T

    @cached_property
    def blobs(self) -> tuple[np.ndarray, ...]:
        """What the function returned after the log-density: an array of ``(walkers, draws, ...)`` for each item."""
        blobs, start = [], len(self.names) + 1
        for shape in self.facts.blob_shapes:
            values = self.record.columns(start, start := start + math.prod(shape)).transpose(2, 0, 1)
            blobs.append(values.reshape(*values.shape[:2], *shape))
        return tuple(blobs)

    def jumps(self, walker: int = 0) -> Jumps:
        """One walker's path without its repeats. Averages weighted by the holding times equal the plain ones."""
        walkers = self.record.shape[2]
        if not -walkers <= walker < walkers:
            raise InputError(f"There is no walker {walker}: the run has {walkers}, counted from 0.")
        path = np.stack([self._read(j)[:, walker].copy() for j in range(len(self.names))], axis=1)
        starts = np.flatnonzero(np.diff(path, axis=0, prepend=np.nan).any(axis=1))
        states = self._present(path[starts])
        return Jumps(states[:, 0] if self.facts.scalar else states, np.diff(starts, append=len(path)))

    @property
    def acceptance_rate(self) -> float:
        """After warm-up, over all parts of the move. A proposal of the current state counts as accepted."""
        proposed = sum(part.proposed for part in self.parts)
        return sum(part.accepted for part in self.parts) / proposed if proposed else math.nan

    @property
    def parts(self) -> tuple[Part, ...]:
        """Each part of the move, with its own ``acceptance_rate``."""
        return self.facts.parts

    @property
    def modes(self) -> tuple[Mode, ...]:
        return self.facts.modes

    @property
    def ladder(self) -> Ladder | None:
        return self.facts.ladder

    @property
    def notes(self) -> list[str]:
        """Worth telling, but no reason to distrust the draws."""
        return list(self.facts.notes)

    @property
    def evaluations(self) -> int:
        return self.facts.evaluations

    @property
    def warmup_evaluations(self) -> int:
        return self.facts.warmup_evaluations

    @property
    def compiled(self) -> bool:
        return self.facts.compiled

    @property
    def seed(self) -> int:
        return self.facts.seed

    @property
    def converged(self) -> bool:
        return not (self.facts.interrupted or self.facts.problems or self._verdict.problems)

    @property
    def problems(self) -> list[str]:
        """Each reason to distrust the draws, in a sentence that says what to do."""
        # A run that the sampler gave up on early is short because of that, and its other parameters are not to blame.
        verdict = self._verdict.incurable() if self.facts.problems and self.record.shape[0] < 1000 else self._verdict
        return [INTERRUPTED] * self.facts.interrupted + [*self.facts.problems, *verdict.problems]

    @property
    def ess(self) -> float:
        """The smallest bulk effective sample size of any parameter."""
        return self._verdict.ess

    def shortfall(self, ess: float) -> float:
        """The factor by which the run must grow to be healthy with this bulk ESS; infinite if more cannot help."""
        return math.inf if self.facts.problems else self._verdict.shortfall(ess)

    def with_facts(self, facts: Facts) -> "Run":
        """The same draws with other facts. It keeps what has been worked out, so the verdict is not paid for twice."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), facts=facts, _derived=dict(self._derived), _estimates=dict(self._estimates))
        return other

    def summary(self) -> Summary:
        """Estimates and diagnostics of each parameter and derived quantity. It prints as a table."""
        examinations, table = self._verdict.examinations, None
        for quantity in self.quantities:
            if quantity.name not in self._estimates:
                values = np.require(self.column(quantity.name), float, ["C", "W"])
                table = table_for(values) if table is None else table
                found = examinations.get(quantity.name) or examine(values, quantity.kind, table)
                found = replace(found, tail=self._tail(quantity.name, values, found))
                self._estimates[quantity.name] = _labelled(estimate(values, quantity.kind, found, table), quantity)
        estimates = {quantity.name: self._estimates[quantity.name] for quantity in self.quantities}
        return Summary(estimates, tuple(self.problems))

    def derive(self, name: str, fn: Callable[[Any], Any]) -> np.ndarray:
        """``fn(x)`` at every draw, as ``(walkers, draws)``. It joins the summary, the plots and ``run[name]``."""
        from hastings.results.derive import derive

        if not isinstance(name, str) or name in self.names:
            raise InputError(f"A derived quantity cannot be called {name!r}: give a string that names no parameter.")
        self._derived[name] = derive(fn, self.record, self.facts).T
        self._estimates.pop(name, None)
        return self._derived[name]

    def plot(self, kind: str | None = None, names: str | Sequence[str] | None = None) -> "Figure":
        """A figure of kind ``"trace"``, ``"marginal"``, ``"ranks"``, ``"autocorrelation"``, ``"corner"`` or all."""
        from hastings.results.figures import plot

        return plot(self, kind, names)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML file: the verdict, the summary, the figures, and how to repeat the run."""
        from hastings.results.report import page

        Path(path).write_text(page(self), encoding="utf-8")
        return Path(path)

    def to_arviz(self) -> Any:
        """An ``xarray.DataTree`` with the groups ``posterior`` and ``sample_stats``, as ArviZ 1 reads it."""
        from hastings.results.export import to_arviz

        return to_arviz(self)

    def describe(self) -> str:
        draws, _, walkers = self.record.shape
        rate = "" if math.isnan(self.acceptance_rate) else f", acceptance {self.acceptance_rate:.1%}"
        how = "compiled" if self.compiled else "not compiled"
        return f"{walkers:,} walker{'s' * (walkers != 1)} × {draws:,} draws{rate}, {how}, seed {self.seed}"

    def details(self) -> list[str]:
        """What the move did, where it has several parts, modes or temperatures; then the notes."""
        lines = []
        if len(self.parts) > 1:
            lines.append("Acceptance: " + ", ".join(f"{part.name} {part.acceptance_rate:.1%}" for part in self.parts))
        for number, mode in enumerate(self.modes if len(self.modes) > 1 else (), 1):
            place = ", ".join([f"{value:.4g}" for value in mode.location[:6]] + ["..."] * (len(mode.location) > 6))
            lines.append(f"Mode {number}: weight {mode.weight:.3f} at ({place})")
        if self.ladder:
            lines.append(f"Tempering: {len(self.ladder.betas)} temperatures, {self.ladder.round_trips:,} round trips")
        return lines + self.notes

    def __repr__(self) -> str:
        return "\n".join([self.describe(), repr(self.summary()), *map(printable, self.details())])

    def _repr_html_(self) -> str:
        first, *rest = (f"<p>{html.escape(line)}</p>" for line in [self.describe(), *self.details()])
        return "".join([first, self.summary()._repr_html_(), *rest])

    @property
    def _verdict(self) -> Verdict:
        if self.ladder and len(self.ladder.betas) > 1:
            return self._judged.with_round_trips(self.ladder.round_trips)
        return self._judged

    @cached_property
    def _judged(self) -> Verdict:
        constant = self.facts.extras.get("constant", ())  # such as the energy of hard spheres
        judged = (parameter for parameter in self.facts.parameters if parameter.name not in constant)
        columns = ((parameter.name, parameter.kind, self.column(parameter.name)) for parameter in judged)
        return judge(columns, map(self._read, [len(self.names)]))

    def _tail(self, name: str, values: np.ndarray, found: Examination) -> Weight:
        """What the draws say of a tail, corrected by what else the run knows."""
        if name in self.facts.extras.get("bounded", ()):
            return Weight()
        if [name] == self.names and found.tail.has_mean and found.tail.index > 0.4:
            by_slope = weight_by_slope(values, self.log_density.T, found.quantiles)
            return found.tail if by_slope.has_sd else by_slope
        return found.tail

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def _read(self, index: int) -> np.ndarray:
        return self.record.columns(index, index + 1)[:, 0]

    def _present(self, points: np.ndarray) -> np.ndarray:
        """Integers or labels where every coordinate is one."""
        first, *rest = self.facts.parameters
        alike = all((other.kind, other.labels) == (first.kind, first.labels) for other in rest)
        return _typed(points, first) if alike else points


def _typed(values: np.ndarray, parameter: Parameter) -> np.ndarray:
    if parameter.kind == "label":
        labels = np.fromiter(parameter.labels, object)
        if {type(label) for label in labels} in ({str}, {int}, {float}, {bool}):
            labels = np.array(parameter.labels)
        return labels[values.astype(np.intp)]
    return values.astype(np.int64) if parameter.kind == "integer" else values


def _labelled(found: Estimate, quantity: Parameter) -> Estimate:
    if quantity.kind != "label" or found.frequencies is None:
        return found
    return replace(found, frequencies={label: found.frequencies.get(i, 0.0) for i, label in enumerate(quantity.labels)})
