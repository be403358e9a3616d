"""Proposals taken from SciPy distributions, so that the draw and its density cannot disagree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.python import ErrorLog, Function, Pointwise, StreamGenerator
from hastings.engine.block import ABORTED, OK, Block, Kernel, copy_row, fill_row
from hastings.engine.calls import ENTRY, call, call_live
from hastings.engine.plan import Update
from hastings.engine.streams import fill_uniform
from hastings.errors import InputError
from hastings.model.kinds import Values
from hastings.proposals.base import Proposal, Site
from hastings.proposals.named import seeing_point

PAGE = 2**16
"""About how many numbers ``Independent`` draws from SciPy at a time."""


@Kernel
def _propose(block: Block) -> int:
    # The function is given each walker's number, the step, the rung and a uniform. It returns the block and a ratio.
    size, work = len(block.on), block.work
    copy_row(block.ids, work[0], block.n)
    fill_row(work[1], block.step, block.n)
    fill_row(work[2], block.params[0], block.n)
    fill_uniform(block.streams, work[3], block.n)
    if not call(block, 0, block.x, work, work[4:]):
        return ABORTED
    for i in range(size):
        copy_row(work[4 + i], block.y[block.on[i]], block.n)
    copy_row(work[4 + size], block.ratio, block.n)
    return OK


@Kernel
def _add_way_back(block: Block) -> int:
    back = block.work[:1]
    if call_live(block, block.calls + 8 * ENTRY, block.x[: block.dim], block.y[: block.dim], back) < 0:
        return ABORTED
    for w in range(block.n):
        block.ratio[w] += back[0, w]
    return OK


def is_discrete(law: Any) -> bool:
    """For SciPy's frozen distributions and its newer random variables, which have both a pdf and a pmf."""
    kinds = {kind.__name__ for kind in type(getattr(law, "dist", law)).__mro__}
    return "DiscreteDistribution" in kinds or (hasattr(law, "logpmf") and not hasattr(law, "logpdf"))


def log_density_of(law: Any, values: Any) -> np.ndarray:
    return np.asarray(law.logpmf(values) if is_discrete(law) else law.logpdf(values), float)


def _quantile_function(law: Any) -> Callable[..., Any] | None:
    """None for a multivariate law."""
    return getattr(law, "ppf", None) or getattr(law, "icdf", None)


def _check(law: Any, what: str) -> None:
    if not (hasattr(law, "rvs") or hasattr(law, "sample")) or not (hasattr(law, "logpdf") or hasattr(law, "logpmf")):
        raise InputError(f"{what} must be a SciPy distribution such as scipy.stats.norm(0, 2), not {law!r}.")


def _draw(law: Any, rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """``(count, size)``. A univariate law gives each coordinate an independent draw."""
    try:
        if _quantile_function(law) is None:
            return np.reshape(law.rvs(size=count, random_state=rng), (count, size)).astype(float)
        if hasattr(law, "rvs"):
            return law.rvs(size=(count, size), random_state=rng).astype(float)
        return law.icdf(rng.random((count, size))).astype(float)
    except ValueError as error:
        raise InputError(f"The proposal's distribution cannot draw {size} coordinates: {error}") from error


def _joint(law: Any, points: np.ndarray) -> np.ndarray:
    return log_density_of(law, points).reshape(len(points), -1).sum(axis=1)


class _Pages:
    """Independent's candidates, drawn a page of steps at a time, from the seed, rung, step and walker alone."""

    role = "Independent's distribution"

    def __init__(self, law: Any, site: Site) -> None:
        self.law, self.on, self.seed, self.walkers = law, list(site.on), site.seed, site.walkers
        self.rows = (site.space.dim, 4, site.size + 1)
        self.steps = max(PAGE // (self.walkers * site.size), 1)
        self.pages: dict[int, tuple[int, np.ndarray]] = {}
        self.known: dict[int, np.ndarray] = {}

    def _candidates(self, rung: int, step: int) -> np.ndarray:
        """``(size + 1, walkers)``: each walker's candidate and its log q."""
        number, page = self.pages.get(rung, (-1, None))
        if page is None or number != step // self.steps:
            rng = np.random.default_rng([self.seed, rung, step // self.steps])
            drawn = _draw(self.law, rng, self.steps * self.walkers, len(self.on))
            page = np.column_stack([drawn, _joint(self.law, drawn)]).reshape(self.steps, self.walkers, -1)
            self.pages[rung] = (step // self.steps, page)
        return page[step % self.steps].T

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        walkers, step, rung = second[0].astype(int), int(second[1, 0]), int(second[2, 0])
        x, candidate = first[self.on], self._candidates(rung, step)[:, walkers]
        # A walker's last state or last candidate is usually its next state, so their log q are kept.
        if rung not in self.known:
            self.known.setdefault(rung, np.full((2, len(out), self.walkers), np.nan))
        old, offered = self.known[rung][:, :, walkers]
        here: Any = np.where((x == offered[:-1]).all(axis=0), offered, old)
        if (unknown := (x != here[:-1]).any(axis=0)).any():
            here[:-1], here[-1, unknown] = x, _joint(self.law, x.T[unknown])
        self.known[rung][:, :, walkers] = here, candidate
        out[:-1], out[-1] = candidate[:-1], here[-1] - candidate[-1]


@dataclass(frozen=True, eq=False)
class Independent(Proposal):
    """y ~ ``dist`` whatever x is. The Hastings term is q(x)/q(y). Its tails should be as heavy as the target's."""

    dist: Any

    def __post_init__(self) -> None:
        _check(self.dist, "Independent's dist")

    def values(self, site: Site) -> list[Values]:
        return [Values("integer" if is_discrete(self.dist) else "real")] * site.size

    def functions(self, site: Site) -> tuple[Function, ...]:
        _draw(self.dist, np.random.default_rng(0), 2, site.size)
        return (_Pages(self.dist, site),)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_propose, np.array([site.rung], float), work_rows=site.size + 5)


class _Laws:
    """Conditional's candidates and -log q(y|x) or, going ``back``, log q(x|y)."""

    role = "Conditional's function"

    def __init__(self, make: Pointwise, site: Site, back: bool) -> None:
        dim = site.space.dim
        self.make, self.on, self.back = make, list(site.on), back
        self.rows = (dim, dim, 1) if back else (dim, 4, site.size + 1)
        self.broadcasts = site.space.scalar and self._broadcasts(site)

    def _all_at_once(self, x: np.ndarray) -> Any:
        call = self.make.call
        return call.function(x.astype(int if call.inputs[0].integer else float), *call.args, **call.kwargs)

    def _broadcasts(self, site: Site) -> bool:
        """Freezing a SciPy law takes far longer than using it, so make one for all walkers where that is the same."""
        x = _draw(self.make.raw(site.start[0]), np.random.default_rng(0), 8, 1)
        x = np.unique(np.append(x[site.space.contains(x)], site.start[0]))
        try:
            singly = [_quantile_function(self.make.raw(point[None]))(0.3) for point in x]  # type: ignore[misc]
            return len(x) > 1 and np.allclose(_quantile_function(self._all_at_once(x))(0.3), singly, 1e-12, 0)  # type: ignore[misc]
        except Exception:  # a function written for one state may fail in any way on an array
            return False

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        if self.broadcasts and self.back:
            out[0] = log_density_of(self._all_at_once(second[0]), first[0])
        elif self.broadcasts:
            law = self._all_at_once(first[0])
            out[0] = _quantile_function(law)(second[3])  # type: ignore[misc]
            out[1] = -log_density_of(law, out[0])
        elif self.back:
            for w in range(out.shape[1]):
                out[0, w] = _joint(self.make.raw(second[:, w]), first[self.on, w][None])[0]
        else:
            generator = StreamGenerator()
            for w in range(out.shape[1]):
                law = self.make.raw(first[:, w])
                with generator.on(streams[:, w]) as rng:
                    drawn = _draw(law, rng, 1, len(self.on))
                out[:-1, w], out[-1, w] = drawn[0], -_joint(law, drawn)[0]


@dataclass(frozen=True, eq=False)
class Conditional(Proposal):
    """y ~ ``dist(x)``, where ``dist`` returns a SciPy distribution. It runs in Python."""

    dist: Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.dist):
            raise InputError(f"Conditional needs a function from x to a SciPy distribution, not {self.dist!r}.")

    def values(self, site: Site) -> list[Values]:
        return [Values("integer" if is_discrete(self._at_start(site)[1]) else "real")] * site.size

    def _at_start(self, site: Site) -> tuple[Pointwise, Any]:
        call, layout = site.call(self.dist, (site.space.port,), 1), site.space.layout
        call = replace(call, function=seeing_point(self.dist, layout)) if layout else call
        make = Pointwise(call, _Laws.role, site.space.show)
        law = make.raw(site.start[0])
        _check(law, "What Conditional's function returns")
        return make, law

    def functions(self, site: Site) -> tuple[Function, ...]:
        make, law = self._at_start(site)
        _draw(law, np.random.default_rng(0), 1, site.size)
        return _Laws(make, site, back=False), _Laws(make, site, back=True)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_propose, np.array([site.rung], float), work_rows=site.size + 5, correct=_add_way_back)
