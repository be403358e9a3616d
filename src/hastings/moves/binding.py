"""From the arguments that ``sample`` and ``audit`` share to a checked program."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.model.density import own_density
from hastings.model.gradient import read_gradient
from hastings.model.kinds import read_start
from hastings.model.limits import require_walkers
from hastings.model.named_gradient import in_coordinates
from hastings.model.starts import first_finite, read_named
from hastings.moves.base import Move
from hastings.moves.compositions import DEFAULT, Tempering, as_move, descend
from hastings.moves.metropolis import Metropolis
from hastings.moves.named import cut_opposite, default_move
from hastings.moves.program import Program, bind
from hastings.proposals import Lattice, Table
from hastings.proposals.base import Site
from hastings.targets import Target

DEFAULT_WALKERS = 32


def bind_call(
    log_density: Any,
    init: Any,
    args: Any,
    kwargs: Mapping[str, Any] | None,
    bounds: Any,
    names: Any,
    move: Any,
    walkers: int | None,
    seed: int,
    gradient: Any = None,
    vectorized: bool = False,
) -> Program:
    if not callable(log_density) or isinstance(log_density, type):
        raise InputError(f"log_density must be a function of x, not {log_density!r}.")
    # As in SciPy, one argument needs no tuple. As in emcee, a list holds several.
    args, kwargs = (
        () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,),
        dict(kwargs or {}),
    )
    candidates = None
    if isinstance(init, Mapping):
        space, start = read_named(init, bounds, names, seed)
        move, each = _or_default(move, default_move(space)), False
        space, start = cut_opposite(move, space, start)
        if len(start) > 1:
            candidates = first_finite(space, start, own_density(log_density, args, kwargs, vectorized, space))
            start = candidates.points[:1]
    else:
        move = _choose_move(log_density, move)
        space, start, each = read_start(init, bounds, names, _labels(move))
    if each and len(start) > 1 and walkers not in (None, len(start)):
        raise InputError(f"init has a point for each of {len(start)} walkers, but walkers is {walkers}.")
    walkers = walkers or (len(start) if each else DEFAULT_WALKERS)
    require_walkers(walkers, space.dim)
    gradient = read_gradient(gradient, log_density, args, kwargs, vectorized, space)
    gradient = in_coordinates(gradient, space) if space.layout else gradient
    return bind(
        move,
        Site(
            space, tuple(range(space.dim)), start, args, kwargs, seed, walkers, candidates=candidates, gradient=gradient
        ),
    )


def _labels(move: Move) -> tuple[Any, ...]:
    """The states of its first table whose states are not numbers."""
    proposals = (inner.proposal for inner, _ in descend(move) if isinstance(inner, Metropolis))
    return next((table.labels for table in proposals if isinstance(table, Table) and not table.numeric), ())


def _choose_move(log_density: Any, move: Any) -> Move:
    """A ready target on the integers cannot take the default move, which is for real states."""
    if not (isinstance(log_density, Target) and log_density.discrete):
        return DEFAULT if move is None else as_move(move)
    return _or_default(move, Metropolis(Lattice() if log_density.states is None else _ring(log_density.states)))


def _or_default(move: Any, default: Move) -> Move:
    if isinstance(move, Tempering) and move.move is None:
        return Tempering(default, move.betas)
    return default if move is None else as_move(move)


def _ring(states: int) -> Table:
    """Steps of 0 and of every power of two around a ring, so that a state of little weight walls nothing off."""
    from scipy import sparse

    powers = 2 ** np.arange(states.bit_length())
    targets = (np.arange(states)[:, None] + np.concatenate([[0], powers, -powers])) % states
    rows = np.repeat(np.arange(states), targets.shape[1])
    return Table(sparse.coo_array((np.full(targets.size, 1 / targets.shape[1]), (rows, targets.ravel()))))
