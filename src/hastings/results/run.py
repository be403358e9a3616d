"""What ``sample`` returns. Building one costs nothing: each figure is worked out when it is first asked for."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.diagnostics.estimates import Estimate, estimate
from hastings.diagnostics.examine import Examination, examine
from hastings.diagnostics.problems import listing
from hastings.diagnostics.ranks import workspace
from hastings.diagnostics.tails import (
    WORTH_PROBING,
    Weight,
    index_by_probes,
    known_weight,
    probe_values,
    weight_by_slope,
)
from hastings.diagnostics.verdict import Verdict, judge
from hastings.errors import InputError
from hastings.params.variables import Variable
from hastings.results.angles import circular
from hastings.results.coverage import describe_search, uncovered
from hastings.results.discrete import finite_names, pinned_integers, unmixed_log_density
from hastings.results.draws import Draws
from hastings.results.evidence import LogEvidence
from hastings.results.facts import Facts, Ladder, Mode, Parameter, Part
from hastings.results.observed import excused
from hastings.results.record import Record
from hastings.results.sets import crowded, for_sets
from hastings.results.summary import Summary, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERRUPTED = "The run was interrupted before it finished: sample again, with the same path to resume a saved run."


class Run(Draws):
    """The draws of a run, its verdict and its summary."""

    def __init__(self, record: Record, facts: Facts) -> None:
        super().__init__(record, facts)
        self._estimates: dict[str, Estimate] = {}
        self.tuning: Mapping[str, np.ndarray] = {}
        """What warm-up learnt for the move's first part, for ``start_from``. Its form is private to a release."""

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
    def log_evidence(self) -> LogEvidence | None:
        """The log of the target's integral, with its ``value`` and ``error``. None without ``evidence=``."""
        saved = self.facts.extras.get("evidence")
        return LogEvidence.read(saved) if saved else None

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
    def gradient_evaluations(self) -> int:
        """Those of ``evaluations`` that also gave a gradient."""
        return self.facts.gradient_evaluations

    @property
    def compiled(self) -> bool:
        return self.facts.compiled

    @property
    def seed(self) -> int:
        return self.facts.seed

    @property
    def converged(self) -> bool:
        return not (self.facts.interrupted or self.facts.problems or self._verdict.problems or self._evidence_problems)

    @property
    def problems(self) -> list[str]:
        """Each reason to distrust the draws, in a sentence that says what to do."""
        # A run that the sampler gave up on early is short because of that, and its other parameters are not to blame.
        verdict = self._verdict.incurable() if self.facts.problems and self.record.shape[0] < 1000 else self._verdict
        return [INTERRUPTED] * self.facts.interrupted + [
            *self.facts.problems,
            *verdict.problems,
            *self._evidence_problems,
        ]

    @property
    def ess(self) -> float:
        """The smallest bulk effective sample size of any parameter or observed quantity."""
        return self._verdict.ess

    def shortfall(self, ess: float) -> float:
        """The factor by which the run must grow to be healthy with this bulk ESS; infinite if more cannot help."""
        return math.inf if self.facts.problems else self._verdict.shortfall(ess)

    def with_facts(self, facts: Facts) -> "Run":
        """The same draws with other facts. It keeps what has been worked out, so the verdict is not paid for twice."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), facts=facts, _derived=dict(self._derived), _estimates=dict(self._estimates))
        return other

    def with_tails_probed(self, point: np.ndarray, log_density: Callable[[np.ndarray], np.ndarray]) -> "Run":
        """The same run, once each long tail has been followed beyond its draws along its own axis through ``point``.

        ``log_density`` takes points as rows, and gives -inf where there is none.
        """
        indices = {}
        for name, found in self._judged.examinations.items():
            place = self._places.get(name, len(point))
            is_long = found.tail.has_mean and found.tail.index > WORTH_PROBING and name not in self._bounded
            if is_long and place < len(self.names) and self.facts.parameters[place].kind == "real":
                points = np.tile(point, (4, 1))
                points[:, place] = probe_values(found.quantiles)
                indices[name] = index_by_probes(log_density(points))
        heavy = {name: index for name, index in indices.items() if not known_weight(index).has_sd}
        if not heavy:
            return self
        probed = self.with_facts(replace(self.facts, extras=self.facts.extras | {"tail_index": heavy}))
        probed._estimates.clear()
        return probed

    def summary(self, names: str | Sequence[str] | None = None) -> Summary:
        """Estimates and diagnostics of these, or of every quantity but a long derived array. It prints as a table."""
        draws, _, walkers = self.record.shape
        quantities = self.quantities if names is None else list(map(self.quantity, self.columns_named(names)))
        examinations, room = self._verdict.examinations, workspace(draws * walkers)
        wanted = [quantity for quantity in quantities if quantity.name not in self._estimates]
        for quantity, values in self._in_turn(wanted):
            found = examinations.get(quantity.name) or examine(values, quantity.kind, room)
            found = replace(found, tail=self._tail(quantity.name, values, found))
            figures = _labelled(estimate(values, quantity.kind, found, room), quantity)
            turn = self._turns.get(quantity.name)
            self._estimates[quantity.name] = circular(figures, values, *turn) if turn else figures
        estimates = {quantity.name: self._estimates[quantity.name] for quantity in quantities}
        blamed = (name for name, found in examinations.items() if found.problems)
        foremost = frozenset([*blamed, *self.functions_of_state])
        return Summary(estimates, tuple(self.problems), foremost, frozenset(estimates.keys() - self.names))

    def derive(self, name: str, fn: Callable[[Any], Any]) -> Any:
        """``fn(x)`` at every draw, as ``(walkers, draws, *shape)``. It joins the summary, plots and ``run[name]``."""
        from hastings.results.derive import derive

        if not isinstance(name, str) or (name in self and name not in self._derived):
            raise InputError(f"A derived quantity cannot be called {name!r}: give a string that names nothing else.")
        values, old = derive(name, fn, self), self.columns_of(name) if name in self._derived else []
        if taken := [
            each for each in Variable(name, values.shape[2:]).column_names if each in self and each not in old
        ]:
            raise InputError(f"A derived quantity cannot be called {name!r}, since the run already has {taken[0]!r}.")
        self._derived[name] = values
        for column in old:
            self._estimates.pop(column, None)
        return self[name]

    def plot(
        self,
        kind: str | None = None,
        names: str | Sequence[str] | None = None,
        x: Any = None,
        data: Any = None,
        *,
        truths: Any = None,
    ) -> "Figure":
        """A figure of kind ``"trace"``, ``"marginal"``, ``"ranks"``, ``"autocorrelation"``, ``"corner"`` or all.

        ``truths`` marks known values: a dict by name, or one for each quantity. The kind ``"band"`` draws the median
        and the 68% and 95% bands of one curve against ``x``, with ``data`` as ``(x, y)`` or ``(x, y, error)``.
        """
        from hastings.results import figures

        if (truths is not None) if kind == "band" else (x is not None or data is not None):
            raise InputError('x= and data= belong to the kind "band", and truths= to the others.')
        if kind == "band":
            return figures.band(self, names, x, data)
        if names is not None:
            figures.require_room(names := self.columns_named(names))
        return figures.plot(self, self.summary(names), kind, names is not None, truths)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML file: the verdict, the summary, the figures, and how to repeat the run."""
        from hastings.results.report import page

        Path(path).write_text(page(self, self.summary(), self.describe(), self.details()), encoding="utf-8")
        return Path(path)

    def to_arviz(self, log_likelihood: str | Sequence[str] | None = None) -> Any:
        """An ``xarray.DataTree``, or ArviZ 0's ``InferenceData``.

        ``log_likelihood`` names a derived or observed array with a term for each datum, which ``az.loo`` then reads.
        """
        from hastings.results.export import to_arviz

        return to_arviz(self, [log_likelihood] if isinstance(log_likelihood, str) else list(log_likelihood or ()))

    def to_pandas(self, names: str | Sequence[str] | None = None) -> Any:
        """A ``DataFrame`` with a row for each draw, indexed by walker and draw. Its columns are the summary's rows."""
        from hastings.results.export import to_pandas

        return to_pandas(self, names)

    def to_getdist(self, names: str | Sequence[str] | None = None) -> Any:
        """A ``getdist.MCSamples``, with a chain for each walker and the parameters' limits."""
        from hastings.results.export import to_getdist

        return to_getdist(self, names)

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
        listed = {each.name for each in self.quantities}
        if curves := [name for name in self._derived if self.columns_of(name)[0] not in listed]:
            lines.append(f"Too long for the table: {listing(curves)}. See run.summary({curves[0]!r}).")
        if self.log_evidence:
            lines += self.log_evidence.lines()
        return lines + describe_search(self.facts) + crowded(self) + self.notes

    def __repr__(self) -> str:
        return "\n".join([self.describe(), repr(self.summary()), *map(printable, self.details())])

    def _repr_html_(self) -> str:
        first, *rest = (f"<p>{html.escape(line)}</p>" for line in [self.describe(), *self.details()])
        return "".join([first, self.summary()._repr_html_(), *rest])

    @property
    def _evidence_problems(self) -> tuple[str, ...]:
        return self.log_evidence.problems if self.log_evidence else ()

    @property
    def _verdict(self) -> Verdict:
        if self.ladder and len(self.ladder.betas) > 1:
            return self._judged.with_round_trips(self.ladder.round_trips)
        return self._judged

    @cached_property
    def _judged(self) -> Verdict:
        constant = self.facts.extras.get("constant", ())  # such as the energy of hard spheres
        constant = {*constant, *pinned_integers(self)}
        judged = (parameter for parameter in self._recorded.values() if parameter.name not in constant)
        columns = ((parameter.name, parameter.kind, values) for parameter, values in self._in_turn(judged))
        verdict = judge(columns, len(self._places), map(self._read, [len(self.names)]))
        verdict = excused(verdict, (each for name in self._observed for each in self.columns_of(name)), self.column)
        verdict = for_sets(verdict, self)
        shared = (*verdict.shared, *uncovered(self, verdict.ess))
        if not verdict.problems:
            shared += tuple(unmixed_log_density(self))
        return replace(verdict, shared=shared, finite=finite_names(self))

    @cached_property
    def _bounded(self) -> set[str]:
        return set(self.facts.extras.get("bounded", ()))

    def _tail(self, name: str, values: np.ndarray, found: Examination) -> Weight:
        """What the draws say of a tail, corrected by what else the run knows."""
        if name in self._bounded:
            return Weight()
        if name in (probed := self.facts.extras.get("tail_index", ())):
            return known_weight(probed[name])
        if self.names == [name] and found.tail.has_mean and found.tail.index > 0.4:
            by_slope = weight_by_slope(values, self.log_density.T, found.quantiles)
            return found.tail if by_slope.has_sd else by_slope
        return found.tail


def _labelled(found: Estimate, quantity: Parameter) -> Estimate:
    if quantity.kind != "label" or found.frequencies is None:
        return found
    return replace(found, frequencies={label: found.frequencies.get(i, 0.0) for i, label in enumerate(quantity.labels)})
