"""From an energy and its parameters to a log-density and a move that the engine can run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.model.kinds import read_start
from hastings.model.space import Space
from hastings.model.starts import read_named
from hastings.moves import Cycle, Gibbs, Metropolis, Move, Step, Tempering
from hastings.moves.compositions import as_move, descend
from hastings.moves.permutations.move import PermutationMove
from hastings.params.layout import Layout, Vector
from hastings.params.variables import Integers, Variable
from hastings.proposals import Flip, Gaussian, Lattice, Student, Swap
from hastings.proposals.flip import MOST_VALUES

MOST_SINGLE = 64
"""Reals that each get a step of their own. A rugged energy is often rugged along its axes."""
STRIDE, OPEN_SPAN = 4, 1000
"""An integer steps by 1, 4, 16 and so on, up to its span, or this where it has no limits."""
LOG_REACH = 18.0
"""From the start, of a coordinate that is the log of a share or a gap. With no Jacobian, all beyond is a plateau."""


@dataclass(frozen=True, eq=False)
class Support(Layout):
    """Its priors and Jacobians say where a state may be, and add nothing."""

    def log_weight(self, x: np.ndarray, point: Any) -> Any:
        return np.where(np.abs(Layout.log_weight(self, x, point)) < np.inf, 0.0, -np.inf)


def negated(energy: Callable[..., Any]) -> Callable[..., Any]:
    def minus_energy(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        value = energy(x, *args, **kwargs)
        return value if value is None else -1.0 * value

    return minus_energy


def without_priors(space: Space, start: np.ndarray) -> Space:
    if not (layout := space.layout) or isinstance(layout, Vector):
        return space
    reach = np.full(space.dim, np.inf)
    for each in (each for each in layout.free if each.transformed):
        is_plain = each.form == "ordered" and np.isinf([each.low, each.high]).all()  # so its first is no logarithm
        reach[layout.places[each.name]][int(is_plain) :] = LOG_REACH
    low, high = np.maximum(space.low, start - reach), np.minimum(space.high, start + reach)
    return replace(space, low=low, high=high, layout=Support(layout.variables, layout.priors))


def checked_move(move: Any) -> Move:
    for inner, _ in descend(move := as_move(move)):
        if isinstance(inner, Gibbs | Step | Tempering):
            why = "has temperatures of its own" if isinstance(inner, Tempering) else "knows no temperature"
            raise InputError(f"anneal cannot use a {type(inner).__name__} move, which {why}. Use Metropolis moves.")
    return move


def default_move(init: Any, bounds: Any, seed: int) -> Move:
    """Local steps alone, since a move that fits itself to one temperature is of no use at the next."""
    if isinstance(init, Mapping):
        space, start = read_named(init, bounds, None, seed)
        variables = space.layout.free if space.layout else []
    else:
        space, start, _ = read_start(init, bounds, None, ())
        variables = [Variable(name) for name in space.names]
    if sets := [each.name for each in variables if each.hidden]:
        raise InputError(f"anneal cannot take {sets[0]!r}, whose size is unknown. Use sample, and read run.best.")
    spans = space.high - space.low
    if space.region is not None:
        spans = np.where(np.isfinite(spans), spans, np.ptp(space.region, axis=0))
    parts: list[Move] = [PermutationMove(each.name) for each in variables if each.form == "permutation"]
    for each in (each for each in variables if each.form == "integer"):
        parts += _integer_moves(each, spans[list(space.read_block(each.name))])
    if reals := [each for each in variables if not isinstance(each, Integers)]:
        parts += _real_moves(space, reals, np.where(np.isfinite(spans), spans / 4, np.maximum(np.abs(start[0]), 1)))
    return Cycle(*parts) if len(parts) > 1 else parts[0]


def _integer_moves(variable: Variable, spans: np.ndarray) -> list[Move]:
    """A swap lets one item take another's place, as in a full knapsack."""
    span = np.nan_to_num(spans, nan=OPEN_SPAN, posinf=OPEN_SPAN).max()
    strides = [STRIDE**power for power in range(math.ceil(math.log(max(span, 1), STRIDE)))]
    flips = [Flip()] if np.ptp(variable.bounds) < MOST_VALUES else []
    proposals = [*flips, *map(Lattice, strides or [1] * (not flips)), *[Swap()] * (variable.size > 1)]
    return [Metropolis(proposal, variable.name) for proposal in proposals]


def _real_moves(space: Space, reals: list[Variable], scales: np.ndarray) -> list[Move]:
    """One step of all together, which learns their correlations, and a Cauchy step of each."""
    names = [each.name for each in reals]
    on = list(space.read_block(names))
    single = [name for each in reals for name in ([each.name] if each.transformed else each.column_names)]
    steps = [Metropolis(Student(scales[space.read_block(name)[0]], df=1), name) for name in single[:MOST_SINGLE]]
    return [Metropolis(Gaussian(scales[on] / math.sqrt(len(on))), names), *steps]
