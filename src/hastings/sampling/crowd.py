"""The process behind ``sample``: a crowd of walkers, from their starts through warm-up to their draws."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings.adaptation.trials import SEEN, Trials
from hastings.engine.plan import Plan
from hastings.execution.jobs import Ledger
from hastings.execution.runner import Runner
from hastings.model.compiling import Disagreement, build_model, compare_near, warn_slow
from hastings.results.facts import Facts
from hastings.results.run import Run
from hastings.sampling import account
from hastings.sampling.checkpoint import Checkpoint
from hastings.sampling.process import Tick
from hastings.sampling.request import Request
from hastings.sampling.warming import warm_crowd

CHECK_GROWTH = 4
"""The compiled functions are compared with Python again once the run is so many times as long."""


class CrowdProcess:
    def __init__(self, request: Request, in_python: set[int]) -> None:
        """``in_python`` numbers the functions that are not to be compiled."""
        self.request, self.in_python = request, in_python
        self.walkers, self.columns = request.walkers, request.program.space.dim + request.described.density.rows[2]
        self._signature, self._compiling = request.signature, not in_python
        self._journal: dict[str, np.ndarray] = {}
        self._runner: Runner | None = None
        self._now: Checkpoint | None = None

    def identity(self) -> dict[str, Any]:
        return self.request.identity() | {"compile": self._compiling}

    def warm_up(self, tick: Tick) -> None:
        while not (self._runner and self._now):
            if not self._runner:
                tick("compiling", 0, None)
                self._start_runner()
                continue
            try:
                warm, cost = warm_crowd(self.request, self._runner, tick, self._journal if self._signature else None)
            except Disagreement as found:
                warn_slow(str(found))
                self.in_python.add(found.which)
                self.close()
            else:
                cost += Ledger(self.request.described.calls)
                tally = self.request.program.plan(warm.tunings).empty_tally()
                self._now = Checkpoint(warm.crowd, warm.tunings, warm.remarks, warm.crowd.step, cost, tally)
            self._journal = {}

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

    def advance(self, out: np.ndarray, tick: Tick) -> int:
        assert self._runner and self._now
        now, thin = self._now, self.request.thin
        done, checked = now.crowd.step - now.warmup, now.checked
        steps = min(self._runner.steps_for(self._plan, self.walkers), len(out) * thin - done % thin)
        witnessed = self._signature.steps_wanted(now.crowd, 0 not in self.in_python) if self._signature else 0
        steps = min(steps, witnessed or steps)
        filled = (done % thin + steps) // thin
        crowd, tally, cost = self._runner.advance(self._plan, now.crowd, steps, out[:filled], done, thin, False)
        if filled == len(out) and done + steps >= CHECK_GROWTH * checked:
            compare_near(self._runner.model, out)
            checked = done + steps
        if self._signature and witnessed:
            self._signature = self._signature.with_steps(now.crowd, crowd)
        self._now = replace(now, crowd=crowd, tally=now.tally + tally, cost=now.cost + cost, checked=checked)
        return filled

    def state(self) -> dict[str, np.ndarray]:
        arrays = self._now.arrays() if self._now else {f"journal-{key}": each for key, each in self._journal.items()}
        arrays["in_python"] = np.array(sorted(self.in_python), np.int64)
        return arrays | (self._signature.state() if self._signature else {})

    def restore(self, state: dict[str, np.ndarray]) -> None:
        assert self._signature
        self.in_python, self._now = set(state["in_python"].tolist()), Checkpoint.read(state)
        self._journal = {key.removeprefix("journal-"): state[key] for key in state if key.startswith("journal-")}
        seen, plan = (self._now.crowd.state, self._plan) if self._now else (self._journal.get(SEEN), None)
        self._signature = self._signature.confirm(state, self._start_runner(), seen, plan)

    def facts(self) -> Facts:
        compiled = 0 not in self.in_python
        if not self._now:
            return account.before_draws(self.request, compiled, Ledger(self.request.described.calls), Ledger())
        facts = account.before_draws(self.request, compiled, self._now.warmup_cost, self._now.cost)
        return account.with_draws(facts, self.request.program, self._now, self._plan)

    def concluded(self, run: Run) -> Run:
        assert self._runner and self._now
        trials = Trials(self._runner)
        run = run.with_tails_probed(self._now.crowd.state[: len(run.facts.parameters), 0], trials.log_density)
        calls = trials.ledger.evaluations
        return run.with_facts(replace(run.facts, evaluations=run.evaluations + calls)) if calls else run
