"""A part of a move as the audit calls it, on ``(dim, n)`` states and with the audit's own random numbers."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Tunings
from hastings.auditing.quantities import Observed
from hastings.compile.python import ErrorLog, Pointwise
from hastings.engine.plan import FORCED, Plan, Update
from hastings.execution.jobs import Advance
from hastings.model.compiling import build_model
from hastings.model.model import Model
from hastings.model.space import Space
from hastings.moves.program import BoundMove, Program
from hastings.proposals import Custom

BREAKS = (ArithmeticError, ValueError, LookupError, AssertionError)
"""What a sound function may raise outside the support."""
CALLS_IN_PYTHON = 256
"""How many are made between two ticks."""
MOST_AT_ONCE = 2**13


@dataclass(frozen=True, eq=False)
class Bench:
    """What the parts share. ``trials`` counts the audit's calls of the log-density, and no others."""

    trials: Trials
    program: Program
    rng: np.random.Generator
    effort: float
    tick: Callable[[int], None]
    """Called with the number of pairs just made."""
    observed: Observed

    @property
    def space(self) -> Space:
        return self.program.space

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self.trials.log_density(x.T)

    def probe(self, x: np.ndarray) -> np.ndarray:
        """The log-density at a few points that the chain may never go to, where any error means -inf."""
        try:
            return self.log_density(x)
        except OSError:  # from saving the run
            raise
        except Exception:
            if x.shape[1] <= 1:
                return np.full(x.shape[1], -np.inf)
        return np.concatenate([self.probe(half) for half in np.array_split(x, 2, axis=1)])

    def alike(self, x: np.ndarray, y: np.ndarray) -> bool:
        """Whether the log-density is the same at each x and its y, but for rounding."""
        return np.allclose(self.probe(x), self.probe(y), rtol=1e-12, atol=1e-9)

    def budget(self, counts: dict[bool, int], compiled: bool, size: int, asks: bool) -> float:
        """Pairs for a block of ``size``, at an effort of 1. Compiled code is cheap only while its data are small."""
        site = self.program.site
        data = sum(value.size for value in (*site.args, *site.kwargs.values()) if isinstance(value, np.ndarray))
        cheap = compiled and (self.trials.model.compiled[0] or not asks)
        count = max(
            counts[cheap] / size**0.65 / max(self.space.dim / size / 8, 1) ** 0.5 / max(asks * data / 500, 1),
            counts[False],
        )
        return count / max(self.space.dim / 50, 1) ** 0.75

    def streams(self, n: int) -> np.ndarray:
        return self.rng.bit_generator.random_raw((4, n))


class _Flat:
    role = "A flat density"

    def __init__(self, dim: int) -> None:
        self.rows = (dim, 0, 1)

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        out[:] = 0.0


@dataclass(frozen=True, eq=False)
class AuditSubject:
    bench: Bench
    update: Update

    @staticmethod
    def all_of(bench: Bench, plan: Plan, built_in: bool) -> "list[AuditSubject]":
        """The updates of the cold rung, with or without those that are built in."""
        subjects = (AuditSubject(bench, update) for update in plan.updates if update.replica == 0)
        return [subject for subject in subjects if built_in or not subject.part.move.built_in]

    @property
    def k(self) -> int:
        return self.update.part

    @property
    def part(self) -> BoundMove:
        return self.bench.program.parts[self.k]

    @property
    def alone(self) -> bool:
        return len(self.bench.program.parts) == 1

    @property
    def batch(self) -> int:
        """How many states stay in the cache."""
        return int(np.clip(2**17 // self.bench.space.dim, CALLS_IN_PYTHON, MOST_AT_ONCE))

    @property
    def written(self) -> bool:
        """Whether it is the user's own ``draw`` and ``log_q``, which the audit can call apart from the engine."""
        return isinstance(self.part.proposal, Custom)

    @property
    def forced(self) -> bool:
        return self.update.rule == FORCED

    @property
    def has_log_q(self) -> bool:
        return self.written and len(self.part.functions) > 1

    @property
    def returns_ratio(self) -> bool:
        return isinstance(proposal := self.part.proposal, Custom) and proposal.returns_ratio

    @property
    def has_term(self) -> bool:
        return self.has_log_q or self.returns_ratio

    @property
    def claim(self) -> str:
        if self.returns_ratio:
            return "the ratio that it returns"
        return "log_q" if self.has_log_q else "symmetric=True" if self.written else "its Hastings term"

    @property
    def compiled(self) -> bool:
        return all(self.bench.trials.model.compiled[self.part.first_call :][: len(self.part.functions)])

    def draw(self, x: np.ndarray) -> np.ndarray:
        return self.offer(x)[0]

    def offer(self, x: np.ndarray, streams: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The candidates, and the ratios that came with them or else zeros. Given ``streams`` are left as they are.

        A kernel that is not the user's own shows no Hastings term, so the engine makes a whole step on a flat target
        with it, and that is a symmetric proposal if the term is right.
        """
        n, size = x.shape[1], len(self.part.on)
        if not self.written:
            pieces = [self._step(x[:, some], self._streams(streams, some)) for some in _slices(n, MOST_AT_ONCE)]
            return np.hstack(pieces or [x]), np.zeros(n)
        drawn = self._call(0, x, x, streams)
        returned = np.where(np.abs(drawn[size]) < np.inf, drawn[size], -np.inf) if self.returns_ratio else np.zeros(n)
        if self.part.site.whole:
            return drawn[:size], returned
        y = x.copy()
        y[list(self.part.on)] = drawn[:size]
        return y, returned

    def slopes(self, x: np.ndarray, nudged: list[int], size: float) -> np.ndarray:
        """How the candidates follow a small change in some coordinates, under the same random numbers."""
        bits, near = self.bench.rng.bit_generator, x.copy()
        near[nudged] += size
        inside, state = self.bench.space.contains(near.T), bits.state
        y = self.draw(x[:, inside])
        bits.state = state
        try:
            return (self.draw(near[:, inside]) - y) / size
        except BREAKS:
            return 0 * y

    def log_term(self, x: np.ndarray, y: np.ndarray, returned: np.ndarray) -> np.ndarray:
        """log q(x|y) - log q(y|x), or -inf where the engine always rejects."""
        if not self.has_log_q:
            return np.minimum(returned, 1e100)
        on = list(self.part.on)
        back, forward = self._call(1, x[on], y)[0], self._call(1, y[on], x)[0]
        return np.where((forward > -np.inf) & (back - forward > -np.inf), np.minimum(back - forward, 1e100), -np.inf)

    def judge(self, x: np.ndarray, y: np.ndarray, returned: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which candidates the chain takes, their Hastings terms, and the rises in the log-density.

        A whole step that is reversible is a proposal whose term cancels that rise.
        """
        rise = self.bench.probe(y)
        inside, term = rise > -np.inf, np.full(len(rise), -np.inf)
        x, y = x[:, inside], y[:, inside]
        rise[inside] -= self.bench.probe(x)
        term[inside] = -rise[inside] if self.forced else self.log_term(x, y, returned[inside])
        return -self.bench.rng.exponential(size=len(rise)) < rise + term, term, rise

    def editor(self, x: np.ndarray) -> str | None:
        """Which of its functions changes an array that it is given, at some of these states."""
        draw, *log_q = (f for f in self.part.functions if isinstance(f, Pointwise))
        for point in x.T:
            result, edited = _call_watching(draw, [self.bench.rng], point)
            if edited:
                return "function" if self.forced else "draw"
            candidate = point.copy()
            candidate[list(self.part.on)] = drawn = draw.numbers(result, point)[: len(self.part.on)]
            if log_q and self.bench.space.contains(candidate):
                with contextlib.suppress(*BREAKS):
                    if _call_watching(log_q[0], [], drawn, point)[1]:
                        return "log_q"
        return None

    def _call(self, which: int, first: np.ndarray, second: np.ndarray, streams: np.ndarray | None = None) -> np.ndarray:
        bench, n = self.bench, first.shape[1]
        which += self.part.first_call
        model, pieces = bench.trials.model, []
        size = MOST_AT_ONCE if model.compiled[which] else CALLS_IN_PYTHON
        for some in _slices(n, size) or [slice(0, 0)]:
            pieces.append(model.call(which, first[:, some], second[:, some], self._streams(streams, some), ErrorLog()))
            bench.tick(0)
        return pieces[0] if len(pieces) == 1 else np.hstack(pieces)

    def _streams(self, given: np.ndarray | None, some: slice) -> np.ndarray:
        return self.bench.streams(some.stop - some.start) if given is None else np.array(given[:, some], order="C")

    @cached_property
    def _on_flat(self) -> tuple[Model, Plan]:
        part, space = self.part, self.bench.space
        functions = (_Flat(space.dim), *part.move.functions(replace(part.site, walkers=MOST_AT_ONCE)))
        model = build_model(space, functions, () if self.compiled else range(len(functions)))
        return model, Plan([replace(self.update, calls=self.update.calls - part.first_call + 1)])

    def _step(self, x: np.ndarray, streams: np.ndarray) -> np.ndarray:
        (model, plan), n = self._on_flat, x.shape[1]
        state, step = np.vstack([x, np.zeros(n)]), int(self.bench.rng.integers(2**40))
        self.bench.tick(0)
        return Advance(plan, state, streams, 0, step, 1, 0, 1, 0, True).run(model).state[:-1]


def _slices(n: int, size: int) -> list[slice]:
    return [slice(low, min(low + size, n)) for low in range(0, n, size)]


def first_subjects(bench: Bench) -> list[AuditSubject]:
    """The parts that are not built in, as they are before any tuning."""
    parts = [part.number for part in bench.program.parts if not part.move.built_in]
    return AuditSubject.all_of(bench, bench.program.plan_alone(parts, Tunings()), False) if parts else []


def _call_watching(function: Pointwise, leading: list[Any], *inputs: np.ndarray) -> tuple[Any, bool]:
    call = function.call
    given = [port.present(values) for port, values in zip(call.inputs, inputs, strict=True)]
    result = call.function(*leading, *given, *call.args, **call.kwargs)
    return result, any(np.any(np.ravel(after) != before) for after, before in zip(given, inputs, strict=True))


def batches(total: float, dim: int, hint: Callable[[], bool]) -> Iterator[list[int]]:
    """Rounds that each treble the count so far, cut into batches that stay in the cache.

    Past ``total``, it doubles up to twice more for as long as there is a ``hint`` of a fault.
    """
    most, done, total = max(MOST_AT_ONCE * 2 // (dim + 1), min(1024, 2**20 // dim)), 0, max(int(total), 64)
    while done < total or (done < 4 * total and hint()):
        size = min(2 * done or int(np.clip(total / 27, 1024, 4096)), total - done) if done < total else done
        count = -(-size // most)
        yield [-(-size // count)] * count
        done += size


@dataclass(frozen=True, eq=False)
class Pilot:
    """A few states, and the values that a part drew from them for each coordinate that it acts on."""

    x: np.ndarray
    drawn: dict[int, np.ndarray]

    @staticmethod
    def of(subject: AuditSubject, x: np.ndarray) -> "Pilot":
        return Pilot(x, dict(zip(subject.part.on, subject.draw(x)[list(subject.part.on)], strict=True)))

    def candidates(self, count: int | None = None) -> np.ndarray:
        y = self.x[:, :count].copy()
        y[list(self.drawn)] = [row[:count] for row in self.drawn.values()]
        return y
