"""What the robot walks on: a target with its start and the window that shows it."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.formula import parse
from hastings.model.space import Space, read_bounds
from hastings.moves import Cycle, Gibbs, Metropolis
from hastings.moves.binding import bind_call
from hastings.proposals import Gaussian, Lattice, Swap
from hastings.sampling.sample import sample

MOST_SITES = 400


@dataclass(frozen=True, eq=False)
class Subject:
    label: str
    log_density: Callable[..., Any]
    init: Any
    window: Any = ()
    """The low and high end of the picture, for each coordinate."""
    width: float = 1.0
    """A step that does well, in ``units``."""
    units: Any = 1.0
    bounds: Any = None
    names: Any = None
    args: Any = ()
    kwargs: Mapping[str, Any] | None = None
    vectorized: bool = False
    move: Any = None
    """The model file's own."""
    gibbs: tuple[Gibbs, ...] = ()
    sites: np.ndarray | None = None
    """The states of a discrete target of one coordinate."""
    from_file: bool = False
    compiled: bool = True
    draws: np.ndarray | None = field(default=None, repr=False)
    """``(draws, dim)`` from the run that found the window."""
    note: str = ""
    formula: str = ""
    """A ready target's density up to a constant, as the page shows it."""

    def bind(self, move: Any, seed: int = 0, walkers: int | None = None) -> Any:
        """The page places its own ``walkers``, so of a start for each of a model's walkers only the first is used."""
        init = self.init[0] if walkers and np.ndim(self.init) > (0 if self.space.scalar else 1) else self.init
        call = self.log_density, init, self.args, self.kwargs, self.bounds, self.names
        return bind_call(*call, move, walkers, seed, vectorized=self.vectorized)

    @functools.cached_property
    def space(self) -> Space:
        return self.bind(self.move).space

    @property
    def separable(self) -> bool:
        """Whether there are several coordinates, and each can take a step by itself."""
        space = self.space
        tied = any(v.transformed or v.form == "permutation" for v in space.layout.free) if space.layout else False
        return space.dim > 1 and not tied and not (space.discrete & ~space.integer).any()

    @property
    def discrete(self) -> bool:
        return bool(self.space.discrete.any())


def from_model(label: str, observe: Any = None, **model: Any) -> Subject:
    """``model`` holds the arguments of ``sample`` that a model file defines. What it observes is not drawn."""
    subject = Subject(label, from_file=True, **model)
    variables = subject.space.layout.free if subject.space.layout else ()
    if sets := [each.name for each in variables if each.form == "many"]:
        raise InputError(f"{sets[0]} is a set of unknown size, so it has no fixed axes that the explorer could draw.")
    found = _surveyed(subject, progress=None)
    if found.discrete and found.move is None and variables:
        # The default move for declared integers needs a warm-up, which the robot does not have.
        steps = {"integer": Lattice, "permutation": Swap}
        return replace(found, move=Cycle(*(Metropolis(steps.get(v.form, Gaussian)(), on=v.name) for v in variables)))
    return found


@functools.lru_cache(maxsize=32)
def from_formula(text: str, log: bool, bounds: tuple[tuple[float, float], ...]) -> Subject:
    formula = parse(text, log=log)
    return within(Subject("Your formula", formula.log_density, None, names=formula.names), bounds)


@functools.lru_cache(maxsize=32)
def within(subject: Subject, bounds: tuple[tuple[float, float], ...]) -> Subject:
    """The subject between other bounds, a pair for each variable, started far out so that its burn-in shows."""
    start = _find_start(subject.log_density, *read_bounds(bounds, subject.names))
    found = _surveyed(replace(subject, init=start, bounds=bounds, gibbs=()), progress=False)
    assert found.draws is not None
    far = found.draws[np.argsort(found.draws[:, 0])[int(0.995 * len(found.draws))]]
    return replace(found, init=far if len(far) > 1 else far[0])


def _find_start(log_density: Callable[..., Any], low: np.ndarray, high: np.ndarray) -> Any:
    """The best of some points at every scale, counted from zero and from each bound."""
    rng, shape = np.random.default_rng(0), (400, len(low))
    scattered = rng.normal(size=shape) * 10 ** rng.uniform(-3, 4, (shape[0], 1))
    with np.errstate(all="ignore"):
        points = np.vstack(
            [scattered, low + abs(scattered), high - abs(scattered), low + (high - low) * rng.random(shape)]
        )
        points = points[((points > low) & (points < high)).all(axis=1)]
        points = points if len(low) > 1 else points[:, 0]
        values = np.array([log_density(point) for point in points], float)
    if not (finite := np.isfinite(values)).any():
        raise InputError("No point was found where the density is positive and finite. Check the formula and bounds.")
    return points[finite][values[finite].argmax()]


def _surveyed(subject: Subject, progress: bool | None) -> Subject:
    """A short run finds where the mass lies, and how wide it is."""
    space = subject.space
    run = sample(
        subject.log_density,
        subject.init,
        subject.args,
        kwargs=subject.kwargs,
        bounds=subject.bounds,
        names=subject.names,
        move=subject.move if subject.discrete else None,
        vectorized=subject.vectorized,
        ess=400 if subject.discrete else 3000,
        draws=5000,
        seed=0,
        progress=progress,
    )
    draws = np.column_stack([run.column(name).ravel() for name in run.names])
    draws = space.layout.state(draws) if space.layout else draws
    low, first, third, high = np.quantile(draws, [0.001, 0.25, 0.75, 0.999], axis=0)
    spread = np.where(third > first, third - first, np.maximum(high - low, 1.0))
    low, high = np.maximum(low, first - 10 * spread), np.minimum(high, third + 10 * spread)
    margin = np.maximum(0.15 * (high - low), 0.3 * spread)
    window = np.column_stack([np.maximum(low - margin, space.low), np.minimum(high + margin, space.high)])
    if not (np.abs(window) < 1e100).all() or not (window[:, 1] - window[:, 0] > 1e-9 * np.abs(window[:, 0])).all():
        raise InputError("The density's mass has no place that can be drawn. Is its integral finite? Try bounds.")
    sd, alone = spread / 1.349, space.dim == 1
    return replace(
        subject,
        window=window,
        width=float(2.4 * sd[0] if alone else 1.7 / math.sqrt(space.dim)),
        units=1.0 if alone else sd,
        sites=_sites(space, draws[:, 0]) if alone and subject.discrete else None,
        compiled=run.compiled,
        draws=draws,
        note="" if run.converged else f"The short run that framed this picture did not converge: {run.problems[0]}",
    )


def _sites(space: Space, draws: np.ndarray) -> np.ndarray | None:
    if space.labels:
        sites = np.arange(float(len(space.labels)))
    elif space.integer[0] and not space.listed[0] and np.ptp(draws) < MOST_SITES:
        sites = np.arange(draws.min(), draws.max() + 1)
    else:
        sites = np.unique(draws)
    return sites if len(sites) <= MOST_SITES else None
