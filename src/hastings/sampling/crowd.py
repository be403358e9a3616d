"""The process behind ``sample``: a crowd of walkers, from their starts through warm-up to their draws."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hastings.adaptation.remarks import Remarks
from hastings.adaptation.trials import SEEN, Trials
from hastings.adaptation.warm_up import Warm
from hastings.engine.plan import Plan
from hastings.execution.jobs import Ledger
from hastings.execution.runner import Runner
from hastings.model.agreement import Disagreement
from hastings.model.compiling import build_model, warn_slow
from hastings.model.density import require_finite
from hastings.moves.integers.move import IntegerMove
from hastings.params.layout import Layout
from hastings.results.facts import Facts
from hastings.results.run import Run
from hastings.sampling import account
from hastings.sampling.checking import check_compiled
from hastings.sampling.checkpoint import Checkpoint
from hastings.sampling.integrating import Integrator
from hastings.sampling.observing import Observer
from hastings.sampling.process import Tick
from hastings.sampling.relabelling import missed_labelling
from hastings.sampling.request import Request
from hastings.sampling.restarts import better_cuts, cut_again
from hastings.sampling.warming import warm_crowd

CHECK_GROWTH = 4
"""The compiled functions are compared with Python again once the run is so many times as long, at fewer points."""


class CrowdProcess:
    def __init__(self, request: Request, in_python: set[int]) -> None:
        """``in_python`` numbers the functions that are not to be compiled."""
        self.request, self.in_python = request, in_python
        space = request.program.space
        self.walkers = request.walkers
        self.columns = (
            len(space.layout.column_names if space.layout else space.names) + request.described.density.rows[2]
        )
        self._observer = Observer(request.observables)
        self.columns += (space.layout.hidden if space.layout else 0) + self._observer.width
        self._integrator = Integrator(request.evidence, saving=request.signature is not None)
        self._asked = request
        self._recut: dict[str, np.ndarray] = {}
        """Once angles have been cut elsewhere: the new bounds, the starts, and the calls until then."""
        self._signature, self._compiling = request.signature, not in_python
        self._journal: dict[str, np.ndarray] = {}
        self._runner: Runner | None = None
        self._now: Checkpoint | None = None

    def identity(self) -> dict[str, Any]:
        return self._asked.identity() | self._observer.identity() | {"compile": self._compiling}

    def warm_up(self, tick: Tick) -> None:
        while not (self._runner and self._now):
            if not self._runner:
                tick("compiling", 0, None)
                self._start_runner()
                continue
            try:
                warm, cost = warm_crowd(self.request, self._runner, tick, self._journal if self._signature else None)
            except Disagreement as found:
                warn_slow(found.role, found)
                self.in_python.add(found.which)
                self.close()
            else:
                self._end_warm_up(warm, cost)
            self._journal = {}
        self._observer.compile(self.in_python, self._now.crowd.state[: self.request.program.space.dim])

    def _end_warm_up(self, warm: Warm, cost: Ledger) -> None:
        """If the mass straddles an angle's cut, warm up once more with the cut elsewhere."""
        program = self.request.program
        points = warm.crowd.state[: program.space.dim].T
        if not self._recut and (low := better_cuts(program, points)) is not None:
            self._cut_again({"cuts": low, "cut-start": points, "cut-calls": np.array(cost.evaluations)})
            return
        cost += Ledger(self.request.described.calls + int(self._recut.get("cut-calls", 0)))
        tally = program.plan(warm.tunings).empty_tally()
        self._now = Checkpoint(warm.crowd, warm.tunings, warm.remarks, warm.crowd.step, cost, tally)

    def _cut_again(self, recut: dict[str, np.ndarray]) -> None:
        self.close()
        self._recut = recut
        self.request = replace(self.request, program=cut_again(self.request.program, recut["cuts"], recut["cut-start"]))

    def _start_runner(self) -> Runner:
        model = build_model(self.request.program.space, self.request.functions, self.in_python)
        self.in_python.update(which for which, compiled in enumerate(model.compiled) if not compiled)
        self._runner = Runner(model, self.request.backend(model))
        return self._runner

    def close(self) -> None:
        if self._runner:
            self._runner.backend.close()
            self._runner = None

    @cached_property
    def _plan(self) -> Plan:
        assert self._now
        return self.request.program.plan(self._now.tunings)

    @property
    def gradients_in_a_step(self) -> float:
        """For each walker, since warm-up. Trajectories that are run again can take many times what was planned."""
        assert self._now
        if steps := self._now.crowd.step - self._now.warmup:
            return self._now.cost.gradients / (steps * self.walkers)
        return sum(update.gradients for update in self._plan.updates)

    @property
    def jumps_in_a_step(self) -> int:
        """The proposals to sets of unknown size, on all rungs."""
        return sum(each.repeats for each in self._plan.updates if self.request.program.parts[each.part].move.resizes)

    def thin(self) -> None:
        """From now on keep every second of the steps that would have been kept."""
        self.request = replace(self.request, thin=2 * self.request.thin)

    def advance(self, out: np.ndarray, tick: Tick) -> int:
        assert self._runner and self._now
        now, thin = self._now, self.request.thin
        done, checked = now.crowd.step - now.warmup, now.checked
        room = min(len(out), self._observer.most_draws)
        steps = min(self._runner.steps_for(self._plan, self.walkers), room * thin - done % thin)
        filled = (done % thin + steps) // thin
        space, whole = self.request.program.space, out
        layout, columns = space.layout, (out := whole[:, : self.columns - self._observer.width])
        if layout and not layout.is_plain:
            out = np.empty((len(out) if filled == len(out) else filled + 1, self._runner.model.width, self.walkers))
        crowd, tally, cost = self._runner.advance(self._plan, now.crowd, steps, out[:filled], done, thin, False)
        if layout and out is not columns:
            _record(layout, out[:filled], columns[:filled])
        self._observer.fill(out[:filled, : space.dim], whole[:filled])
        if filled == len(out) and done + steps >= CHECK_GROWTH * checked:
            check_compiled(self._runner.model, self._plan, crowd, out, self.request.seed, 1 / CHECK_GROWTH)
            self._observer.check(out[:, : space.dim])
            checked = done + steps
        self._now = replace(now, crowd=crowd, tally=now.tally + tally, cost=now.cost + cost, checked=checked)
        return filled

    def state(self) -> dict[str, np.ndarray]:
        arrays = self._now.arrays() if self._now else {f"journal-{key}": each for key, each in self._journal.items()}
        arrays |= self._recut | self._observer.state() | self._integrator.state()
        arrays["in_python"] = np.array(sorted(self.in_python), np.int64)
        return arrays | (self._signature.state() if self._signature else {})

    def restore(self, state: dict[str, np.ndarray]) -> None:
        assert self._signature
        if "cuts" in state:
            self._cut_again({key: state[key] for key in state if key.startswith("cut")})
        self.in_python, self._now = set(state["in_python"].tolist()), Checkpoint.read(state)
        self._journal = {key.removeprefix("journal-"): state[key] for key in state if key.startswith("journal-")}
        runner, seen = self._start_runner(), self._now.crowd.state if self._now else self._journal.get(SEEN)
        if self._signature.confirm(state, runner, seen, kept=self._now is not None):
            self._integrator.restore(state)
        else:
            self._journal, self._now = {}, self._now and _evaluated_again(self._now, runner)
        self._observer.restore(state)

    def facts(self) -> Facts:
        facts, said = self._facts(), self._signature.remarks if self._signature else Remarks()
        facts = replace(facts, observed=self._observer.facts(self.columns))
        return replace(facts, problems=(*facts.problems, *said.problems), notes=(*facts.notes, *said.notes))

    def _facts(self) -> Facts:
        compiled = 0 not in self.in_python
        if not self._now:
            return account.before_draws(self.request, compiled, Ledger(self.request.described.calls), Ledger())
        facts = account.before_draws(self.request, compiled, self._now.warmup_cost, self._now.cost)
        return account.with_draws(facts, self.request.program, self._now, self._plan)

    def concluded(self, run: Run, tick: Tick) -> Run:
        assert self._runner and self._now
        run = self._with_labellings_checked(self._with_tails_probed(run))
        return self._integrator.conclude(run, self.request.program, self._now, self._runner, tick)

    def _with_labellings_checked(self, run: Run) -> Run:
        """A move of the user's may keep to one labelling on purpose, but the evidence is of them all."""
        assert self._runner and self._now
        program, trials = self.request.program, Trials(self._runner)
        by_default = self.request.search and any(isinstance(part.move, IntegerMove) for part in program.parts)
        if not (by_default or self.request.evidence) or not run.converged:
            return run
        problems = missed_labelling(run, self._now.crowd.state[: program.space.dim, 0], trials)
        if not (calls := trials.ledger.evaluations):
            return run
        return run.with_facts(replace(run.facts, evaluations=run.evaluations + calls, problems=tuple(problems)))

    def _with_tails_probed(self, run: Run) -> Run:
        assert self._runner and self._now
        run.tuning = self._now.tunings.parts.get((0, 0), {})
        trials = Trials(self._runner)
        layout, point = self._runner.model.space.layout, self._now.crowd.state[: self._runner.model.space.dim, 0]
        if layout:
            run = run.with_tails_probed(layout.columns(point), partial(_log_density_of_columns, trials, layout))
        else:
            run = run.with_tails_probed(point, trials.log_density)
        calls = trials.ledger.evaluations
        return run.with_facts(replace(run.facts, evaluations=run.evaluations + calls)) if calls else run


def _evaluated_again(now: Checkpoint, runner: Runner) -> Checkpoint:
    """With the changed function's values on every rung, or a walker could be held by a value that is too high."""
    space, width, state = runner.model.space, runner.model.width, now.crowd.state.copy()
    for rung in range(len(now.tunings.betas)):
        points, values = np.split(state[rung * width : (rung + 1) * width], [space.dim])
        values[:] = Trials(runner).evaluate(points.T).T
        require_finite(space, points.T, values[0])
    return replace(now, crowd=replace(now.crowd, state=state))


@np.errstate(all="ignore")
def _record(layout: Layout, states: np.ndarray, out: np.ndarray) -> None:
    """Write ``(draws, rows, walkers)`` states as the user's columns, and take the Jacobian out of the log-density.

    The hidden columns go after the log-density and the blobs.
    """
    dim, count, (draws, _, walkers) = len(layout.forms()), len(layout.column_names), states.shape
    x = states[:, :dim].transpose(0, 2, 1).reshape(-1, dim)
    columns = layout.columns(x).reshape(draws, walkers, count + layout.hidden).transpose(0, 2, 1)
    end = out.shape[1] - layout.hidden
    out[:, :count], out[:, count:end], out[:, end:] = columns[:, :count], states[:, dim:], columns[:, count:]
    out[:, count] -= (layout.log_jacobian(x) + np.zeros(len(x))).reshape(draws, walkers)


@np.errstate(all="ignore")
def _log_density_of_columns(trials: Trials, layout: Layout, columns: np.ndarray) -> np.ndarray:
    x = layout.state(columns)
    return np.nan_to_num(trials.log_density(x) - layout.log_jacobian(x), nan=-np.inf, neginf=-np.inf)
