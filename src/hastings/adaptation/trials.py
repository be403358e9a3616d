"""The work that warm-up asks for, with a journal of the answers.

Warm-up is a function of its seed and these answers. So a killed run resumes by doing its warm-up again, with the
journal answering in place of the user's function for as long as the questions are the same.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.execution.gradients import differentiate_some
from hastings.execution.jobs import Ledger
from hastings.execution.runner import Runner
from hastings.model.density import require_finite

SEEN = "seen"
"""The journal's entry for a few states and their values, by which a resumed run knows the function again."""
MOST_JOURNALLED = 2**27
"""In bytes. What comes later is worked out again by a run that resumes."""

Observer = Callable[[Plan, np.ndarray, int], None]
"""Is shown each walk: its plan, the states that were kept, and its number of steps."""


class Trials:
    def __init__(
        self,
        runner: Runner,
        tick: Callable[[str, float, float | None], None] = lambda *_: None,
        journal: dict[str, np.ndarray] | None = None,
        observer: Observer | None = None,
    ) -> None:
        """``journal`` is read and added to. None keeps no journal."""
        self.runner, self.model, self.ledger = runner, runner.model, Ledger()
        self.stage = "warming up"
        self._tick, self._journal, self._observer = tick, journal, observer
        self._journalled = sum(array.nbytes for array in (journal or {}).values())

    def evaluate(self, points: np.ndarray, forgiving: bool = True) -> np.ndarray:
        """``(n, outputs)``: the log-density and the blobs. Points out of bounds get -inf, and cost no call."""
        values = np.full((len(points), self.model.width - self.model.space.dim), -np.inf)
        inside = np.flatnonzero(self.model.space.contains(points))
        key = self._key(points)
        while len(inside):
            (answer,) = self._answer(f"{key}-{len(inside)}", self._evaluate_some, points[inside], forgiving)
            values[inside[: len(answer)]], inside = answer, inside[len(answer) :]
        return values

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """For points of any shape ``(..., dim)``, with NaN as -inf."""
        values = self.evaluate(points.reshape(-1, points.shape[-1]))[:, 0]
        return np.where(np.isnan(values), -np.inf, values).reshape(points.shape[:-1])

    def differentiate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and gradients at ``(n, dim)`` points. Where the value is -inf, the gradient means nothing."""
        answers = np.full(np.add(points.shape, (0, 1))[::-1], -np.inf)
        inside = np.flatnonzero(self.model.space.contains(points))
        key, waiting = self._key(points), points.T if len(inside) == len(points) else points.T[:, inside]
        while len(inside):
            (answer,) = self._answer(f"{key}-gradient-{len(inside)}", self._differentiate_some, waiting)
            count = answer.shape[1]
            answers[:, inside[:count] if count < len(points) else slice(None)] = answer
            inside, waiting = inside[count:], waiting[:, count:]
        return np.where(np.isfinite(answers[0]), answers[0], -np.inf), answers[1:].T

    def crowd_at(self, points: np.ndarray, streams: np.ndarray) -> Crowd:
        """A walker for each stream, at the points in turn. Each gets its own call, as a noisy function needs."""
        start = points[np.arange(streams.shape[1]) % len(points)]
        values = self.evaluate(start, forgiving=False)
        require_finite(self.model.space, start, values[:, 0])
        return Crowd(np.vstack([start.T, values.T]), streams)

    def walk(
        self, plan: Plan, crowd: Crowd, steps: int, most_draws: int, seen: bool = True
    ) -> tuple[Crowd, np.ndarray, np.ndarray]:
        """The crowd after the steps; up to ``most_draws`` of its states, ``(draws, rows, walkers)``; and the tally.

        The observer is shown it only if ``seen``. A search does not sample the target, and would mislead it.
        """
        thin = -(-steps // most_draws)
        key = self._key(crowd.state, crowd.streams, np.array([steps, thin]), *(op.params for op in plan.operations))
        first, kept, tallies = crowd.step, [], []
        while (done := crowd.step - first) < steps:
            arguments = (plan, crowd, steps - done, done, thin)
            state, streams, step, draws, tally = self._answer(f"{key}-{done}", self._walk_some, *arguments)
            crowd = Crowd(state, streams, int(step))
            kept.append(draws)
            tallies.append(tally)
        draws = np.concatenate(kept)
        if self._observer and seen:
            self._observer(plan, draws, steps)
        return crowd, draws, np.sum(tallies, axis=0)

    def scatter(self, plan: Plan, crowd: Crowd, steps: int) -> np.ndarray:
        """The last states of a crowd so large that one step of it would be long, and which goes a few at a time."""
        key = self._key(crowd.state, crowd.streams, np.array([steps]), *(op.params for op in plan.operations))
        states, done = [], 0
        while done < crowd.walkers:
            states += self._answer(f"{key}-{done}", self._scatter_some, plan, crowd, steps, done)
            done += states[-1].shape[1]
        return np.hstack(states)

    def _scatter_some(self, plan: Plan, crowd: Crowd, steps: int, done: int) -> tuple[list[np.ndarray], Ledger]:
        some = slice(done, done + self.runner.walkers_for(plan, steps))
        crowd = Crowd(crowd.state[:, some], crowd.streams[:, some])
        crowd, _, ledger = self.runner.advance(
            plan, crowd, steps, np.empty((1, *crowd.state.shape)), 0, steps, True, done
        )
        return [crowd.state], ledger

    def _evaluate_some(self, points: np.ndarray, forgiving: bool) -> tuple[list[np.ndarray], Ledger]:
        values, ledger = self.runner.evaluate_some(points, forgiving)
        self._witness(np.vstack([points[: len(values)].T, values.T]))
        return [values], ledger

    def _differentiate_some(self, points: np.ndarray) -> tuple[list[np.ndarray], Ledger]:
        answer = differentiate_some(self.runner, points)
        return [answer], Ledger(answer.shape[1], gradients=answer.shape[1])

    def _walk_some(self, plan: Plan, crowd: Crowd, left: int, done: int, thin: int) -> tuple[list[np.ndarray], Ledger]:
        steps = min(left, self.runner.steps_for(plan, crowd.walkers))
        draws = np.empty(((done % thin + steps) // thin, *crowd.state.shape))
        crowd, tally, ledger = self.runner.advance(plan, crowd, steps, draws, done, thin, forgiving=True)
        self._witness(crowd.state)
        return [crowd.state, crowd.streams, np.array(crowd.step), draws, tally], ledger

    def _witness(self, states: np.ndarray) -> None:
        """The latest distinct ones that are not far below the best, since rounding rules far from the mass."""
        if self._journal is not None:
            dim, states = self.model.space.dim, states[: self.model.width]
            states = np.hstack([states[:, np.isfinite(states[dim])], self._journal.get(SEEN, states[:, :0])])
            if states.size:
                states = states[:, states[dim] >= states[dim].max() - 1000]
                self._journal[SEEN] = states[:, np.sort(np.unique(states[dim], return_index=True)[1])[:32]]

    def _key(self, *arrays: np.ndarray) -> str:
        """Names a question. The count of calls so far tells apart equal questions to a noisy function."""
        if self._journal is None:
            return ""
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
        return f"{self.ledger.evaluations}-{digest}"

    def _answer(self, key: str, work: Callable[..., tuple[list[np.ndarray], Ledger]], *arguments: Any) -> list[Any]:
        journal = self._journal
        if journal is not None and key in journal:
            count, *fields = json.loads(str(journal[key]))
            arrays, ledger = [journal[f"{key}-{k}"] for k in range(count)], Ledger(*fields)
        else:
            arrays, ledger = work(*arguments)
            self._journalled += sum(array.nbytes for array in arrays)
            if journal is not None and self._journalled < MOST_JOURNALLED:
                journal.update({f"{key}-{k}": array for k, array in enumerate(arrays)})
                journal[key] = np.array(json.dumps([len(arrays), *dataclasses.astuple(ledger)]))
        self.ledger += ledger
        self._tick(self.stage, self.ledger.evaluations, None)
        return arrays
