"""The moves that are made of other moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.moves.base import ElementaryMove, Move
from hastings.moves.default import Default
from hastings.moves.metropolis import Gibbs, Metropolis, Step
from hastings.proposals import Proposal

DEFAULT = Default()
DEEPEST = 100


@dataclass(frozen=True, eq=False, init=False)
class Cycle(Move):
    """One step makes each move in turn."""

    moves: tuple[Move, ...]

    def __init__(self, *moves: Move | Proposal) -> None:
        object.__setattr__(self, "moves", _as_moves(moves, "Cycle"))

    @property
    def children(self) -> tuple[Move, ...]:
        return self.moves


@dataclass(frozen=True, eq=False, init=False)
class Mixture(Move):
    """One step makes one move, which each walker picks with probability in proportion to ``weights``."""

    moves: tuple[Move, ...]
    weights: tuple[Any, ...]

    def __init__(self, *moves: Move | Proposal, weights: Any = None) -> None:
        object.__setattr__(self, "moves", _as_moves(moves, "Mixture"))
        try:
            given = (1,) * len(self.moves) if weights is None else tuple(weights)
            values = np.array(given, float)
        except (TypeError, ValueError):
            raise InputError(f"Mixture's weights must be a list of numbers, not {weights!r}.") from None
        if values.shape != (len(self.moves),):
            raise InputError(f"Mixture has {len(self.moves)} moves but {len(given)} weights.")
        if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
            raise InputError(f"Mixture's weights must be finite, not negative and not all 0, but are {weights!r}.")
        object.__setattr__(self, "weights", given)

    @property
    def children(self) -> tuple[Move, ...]:
        """A move of weight 0 never runs, so it is left out."""
        return tuple(move for move, weight in zip(self.moves, self.weights, strict=True) if weight > 0)


@dataclass(frozen=True, eq=False)
class Tempering(Move):
    """Make ``move`` on replicas of each walker that sample π^β, and then swap neighbours.

    The ladder of β is built in warm-up, unless ``betas`` gives it, falling from 1. Only β = 1 is recorded.
    """

    move: Any = None
    betas: Any = None

    def __post_init__(self) -> None:
        if self.move is not None:
            object.__setattr__(self, "move", as_move(self.move))
            _refuse_untempered(self.move)
        if self.betas is not None:
            betas = np.array(self.betas, float)
            if betas.ndim != 1 or len(betas) < 2 or betas[0] != 1 or not (np.diff(betas) < 0).all() or betas[-1] <= 0:
                raise InputError(f"Tempering's betas must fall from 1 and stay above 0, but are {self.betas!r}.")

    @property
    def children(self) -> tuple[Move, ...]:
        return (self.move or DEFAULT,)


def as_move(move: Any) -> Move:
    """A bare proposal is a Metropolis move on every coordinate."""
    if isinstance(move, ElementaryMove | Cycle | Mixture | Tempering):
        return move
    if isinstance(move, Move):
        raise InputError(
            f"{move.name} is a subclass of Move, which says nothing of how to step. Subclass moves.Adaptive, or give "
            "your functions to proposals.Custom, moves.Gibbs or moves.Step."
        )
    if isinstance(move, Proposal):
        return Metropolis(move)
    hint = f" Call it: {move.__name__}(...)." if isinstance(move, type) and issubclass(move, Move | Proposal) else ""
    raise InputError(f"A move must come from hastings.moves or hastings.proposals, but this is {move!r}.{hint}")


def _as_moves(moves: tuple[Any, ...], owner: str) -> tuple[Move, ...]:
    if len(moves) == 1 and isinstance(moves[0], list | tuple):
        moves = tuple(moves[0])
    if not moves:
        raise InputError(f"{owner} needs at least one move.")
    return tuple(as_move(move) for move in moves)


def _refuse_untempered(move: Move | None) -> None:
    if isinstance(move, Gibbs | Step):
        raise InputError(
            f"Tempering cannot hold a {type(move).__name__} move, which knows no temperature. "
            "Put it beside the Tempering in a Cycle, or use a Metropolis move."
        )
    for inner in getattr(move, "moves", ()):
        _refuse_untempered(inner)


def descend(move: Move, above: tuple[Move, ...] = ()) -> Iterator[tuple[Move, tuple[Move, ...]]]:
    """Every move of a composition, with those that enclose it."""
    if len(above) > DEEPEST:
        raise InputError(f"The move is nested more than {DEEPEST} deep. Put its parts side by side in one Cycle.")
    yield move, above
    for inner in move.children:
        yield from descend(inner, (*above, move))


def describe(move: Move) -> str:
    inner = [describe(child) for child in move.children[:7]]
    return move.name + (f"({', '.join(inner[:6])}{', ...' * (len(inner) > 6)})" if inner else "")
