"""The process behind ``sample``: a crowd of walkers, from their starts through warm-up to their draws."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.backends.compiling import Disagreement, build_machine, compare, warn_slow
from hastings.backends.density import Described, require_finite
from hastings.backends.machine import Ledger, Machine
from hastings.backends.runner import Backend, Crowd, Runner
from hastings.backends.trials import SEEN, Trials
from hastings.engine.plan import Plan
from hastings.engine.streams import seed_streams
from hastings.moves.parts import DEFAULT
from hastings.moves.program import Program, Tuning
from hastings.proposals import Custom
from hastings.results.facts import Facts
from hastings.sampling import account
from hastings.sampling.process import Tick
from hastings.sampling.reach import unreachable
from hastings.tuning.default import FEWEST_WALKERS
from hastings.tuning.warm_up import Warm, warm_up

if TYPE_CHECKING:
    from hastings.auditing.guard import Guard
    from hastings.sampling.identity import Evidence

CHECKED_POINTS = 4


@dataclass(frozen=True, eq=False)
class Request:
    """A call of ``sample``, checked."""

    program: Program
    described: Described
    walkers: int
    warmup: int | None
    thin: int
    seed: int
    backend: Callable[[Machine], Backend]
    evidence: "Evidence | None"
    """None for a run that is not saved."""
    audit: bool
    extras: dict[str, Any]

    @property
    def functions(self) -> tuple[Any, ...]:
        return (self.described.density, *(function for each in self.program.functions for function in each))


class CrowdProcess:
    def __init__(self, request: Request, in_python: set[int]) -> None:
        """``in_python`` numbers the functions that are not to be compiled."""
        self.request, self.in_python = request, in_python
        self.walkers, self.columns = request.walkers, request.program.space.dim + request.described.density.rows[2]
        self._evidence, self._compiling = request.evidence, not in_python
        self._journal: dict[str, np.ndarray] | None = {} if request.evidence else None
        self._runner: Runner | None = None
        self._warm: Warm | None = None
        self._warmup = 0
        self._notes: tuple[str, ...] = ()
        self._tally = np.zeros((0, 2), np.int64)
        self._spent = Ledger(request.described.calls)
        self._ledger, self._checked = Ledger(), 0

    def identity(self) -> dict[str, Any]:
        return account.identity(self.request) | {"compile": self._compiling}

    def warm_up(self, tick: Tick) -> None:
        while True:
            if not self._runner:
                tick("compiling", 0, None)
                self._start_runner()
            if self._warm:
                return
            try:
                self._tune(tick)
            except Disagreement as found:
                warn_slow(str(found))
                self.in_python.add(found.which)
                self._journal = {} if self._evidence else None
                self.close()

    def _start_runner(self) -> Runner:
        machine = build_machine(self.request.program.space, self.request.functions, self.in_python)
        self.in_python.update(which for which, compiled in enumerate(machine.model.compiled) if not compiled)
        self._runner = Runner(machine, self.request.backend(machine))
        return self._runner

    def close(self) -> None:
        if self._runner:
            self._runner.backend.close()
            self._runner = None

    def _tune(self, tick: Tick) -> None:
        assert self._runner
        request, program = self.request, self.request.program
        guard = self._guard(self._runner, tick)
        trials = guard or Trials(self._runner, tick, self._journal)
        streams_seed, tuning_seed = np.random.SeedSequence(request.seed).spawn(2)
        fits = any(part.move is DEFAULT for part in program.parts)
        walkers = max(self.walkers, FEWEST_WALKERS) if fits else self.walkers
        compare(self._runner.machine, program.start[:1], near_mass=False)

        # Each walker gets its own call, since a noisy function must not be merged.
        start = program.start[np.arange(walkers) % len(program.start)]
        values = trials.evaluate(start, forgiving=False)
        require_finite(program.space, start, values[:, 0])
        crowd = Crowd(np.vstack([start.T, values.T]), seed_streams(streams_seed, walkers))
        problems = unreachable(trials, program, request.described.states)
        stages = crowd, request.warmup, np.random.default_rng(tuning_seed)
        warm, self._notes = guard.warm_up(*stages) if guard else (warm_up(trials, program, *stages), ())
        self._compare(warm.crowd.state[None])

        state, streams = warm.crowd.state[:, : self.walkers], warm.crowd.streams[:, : self.walkers]
        self._spent += trials.ledger
        self._warmup, self._journal = warm.crowd.step, None
        self._warm = replace(warm, crowd=Crowd(state, streams, warm.crowd.step), problems=(*warm.problems, *problems))
        self._tally = np.zeros((self._plan.tally_starts[-1], 2), np.int64)

    def _guard(self, runner: Runner, tick: Tick) -> "Guard | None":
        """What audits the parts of the move that the user wrote."""
        program = self.request.program
        if not self.request.audit or not any(isinstance(part.proposal, Custom) for part in program.parts):
            return None
        from hastings.auditing.guard import Guard

        return Guard(runner, tick, self._journal, program)

    @cached_property
    def _plan(self) -> Plan:
        assert self._warm
        return self.request.program.plan(self._warm.tuning)

    def _compare(self, draws: np.ndarray) -> None:
        """Check the compiled functions at a few of the ``(draws, rows, walkers)``, and beyond them.

        Where compiled code wrongly gave -inf no walker would go, so the draws alone could not show it.
        """
        assert self._runner
        dim = self.request.program.space.dim
        states = draws[:: -(-len(draws) // 64), : dim + 1, :64].transpose(0, 2, 1).reshape(-1, dim + 1)
        x = states[np.argsort(states[:, dim])[np.linspace(0, len(states) - 1, CHECKED_POINTS).astype(int)], :dim]
        if not self.request.program.space.listed.any():
            extremes = states[[states[:, :dim].sum(axis=1).argmin(), states[:, :dim].sum(axis=1).argmax()], :dim]
            with np.errstate(all="ignore"):
                x = np.vstack([x, 2 * extremes - x[-1]])
        compare(self._runner.machine, np.unique(x, axis=0), near_mass=True)

    def advance(self, out: np.ndarray, tick: Tick) -> int:
        assert self._runner and self._warm
        crowd, thin = self._warm.crowd, self.request.thin
        done = crowd.step - self._warmup
        steps = min(self._runner.steps_for(self._plan, self.walkers), len(out) * thin - done % thin)
        witnessed = self._evidence.steps_wanted(crowd, 0 not in self.in_python) if self._evidence else 0
        steps = min(steps, witnessed or steps)
        filled = (done % thin + steps) // thin
        crowd, tally, ledger = self._runner.advance(self._plan, crowd, steps, out[:filled], done, thin, False)
        if filled == len(out) and done + steps >= 4 * self._checked:
            self._compare(out)
            self._checked = done + steps
        if self._evidence and witnessed:
            self._evidence = self._evidence.with_steps(self._warm.crowd, crowd)
        self._warm = replace(self._warm, crowd=crowd)
        self._tally, self._ledger = self._tally + tally, self._ledger + ledger
        return filled

    def state(self) -> dict[str, np.ndarray]:
        plain: dict[str, Any] = {"in_python": sorted(self.in_python)}
        arrays = {f"journal-{key}": array for key, array in (self._journal or {}).items()}
        if warm := self._warm:
            plain |= {"step": warm.crowd.step, "warmup": self._warmup, "checked": self._checked}
            plain |= {"betas": warm.tuning.betas, "problems": warm.problems, "notes": self._notes}
            plain |= {"spent": dataclasses.astuple(self._spent), "ledger": dataclasses.astuple(self._ledger)}
            arrays = {f"scale-{k}-{rung}": scale for (k, rung), scale in warm.tuning.scales.items()}
            arrays |= {
                "state": warm.crowd.state,
                "streams": warm.crowd.streams,
                "tally": self._tally,
                "modes": warm.modes,
            }
        return arrays | {"crowd": np.array(json.dumps(plain))} | (self._evidence.state() if self._evidence else {})

    def restore(self, state: dict[str, np.ndarray]) -> None:
        assert self._evidence
        self._read(state)
        seen, plan = (state["state"], self._plan) if self._warm else (state.get(f"journal-{SEEN}"), None)
        self._evidence = self._evidence.confirm(state, self._start_runner(), seen, plan)

    def _read(self, state: dict[str, np.ndarray]) -> None:
        plain = json.loads(str(state["crowd"]))
        self.in_python = set(plain["in_python"])
        if "step" not in plain:
            self._journal = {key[len("journal-") :]: state[key] for key in state if key.startswith("journal-")}
            return
        parts = {key: key.split("-") for key in state if key.startswith("scale-")}
        tuning = Tuning({(int(k), int(r)): state[key] for key, (_, k, r) in parts.items()}, tuple(plain["betas"]))
        crowd = Crowd(state["state"], state["streams"], plain["step"])
        self._warm, self._tally = Warm(crowd, tuning, state["modes"], tuple(plain["problems"])), state["tally"]
        self._warmup, self._checked, self._journal = plain["warmup"], plain["checked"], None
        self._notes = tuple(plain["notes"])
        self._spent, self._ledger = Ledger(*plain["spent"]), Ledger(*plain["ledger"])

    def facts(self) -> Facts:
        facts = account.before_draws(self.request, 0 not in self.in_python, self._spent, self._ledger)
        if not self._warm:
            return facts
        facts = replace(facts, warmup=self._warmup, notes=(*facts.notes, *self._notes))
        return account.with_tally(facts, self.request, self._warm, self._plan, self._tally)
