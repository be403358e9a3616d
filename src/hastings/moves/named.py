"""What named parameters ask of a move: its default where some are integers, and where an angle may be cut."""

from dataclasses import replace

import numpy as np

from hastings.model.space import Space
from hastings.moves.base import ElementaryMove, Move
from hastings.moves.compositions import DEFAULT, Cycle, descend
from hastings.moves.integers.move import IntegerMove
from hastings.moves.jumps.move import ReversibleJump
from hastings.moves.permutations.move import PermutationMove
from hastings.params.variables import Integers, wrap


def default_move(space: Space) -> Move:
    if space.layout and space.layout.sets:
        return ReversibleJump()
    free = space.layout.free if space.layout else []
    reals = [each.name for each in free if not isinstance(each, Integers)]
    if len(reals) == len(free):
        return DEFAULT
    parts: list[Move] = [IntegerMove()] if any(each.form == "integer" for each in free) else []
    parts += [PermutationMove(each.name) for each in free if each.form == "permutation"]
    parts += [replace(DEFAULT, on=reals)] if reals else []
    return Cycle(*parts) if len(parts) > 1 else parts[0]


def movable_cuts(move: Move, space: Space) -> np.ndarray:
    """The coordinates of angles, but for those that some part of the move needs between their own limits."""
    if not space.layout:
        return np.zeros(space.dim, bool)
    movable = space.layout.forms() == "periodic"
    for part, _ in descend(move):
        if isinstance(part, ElementaryMove) and not part.in_any_coordinates:
            movable[list(space.read_block(part.on))] = False
    return movable


def cut_opposite(move: Move, space: Space, points: np.ndarray) -> tuple[Space, np.ndarray]:
    """Cut each angle whose start was given half a turn from there."""
    if not (moved := movable_cuts(move, space) & (points == points[0]).all(axis=0)).any():
        return space, points
    low = space.low.copy()
    low[moved] = points[0, moved] - (space.high - space.low)[moved] / 2
    return with_cuts(space, low, points)


def with_cuts(space: Space, low: np.ndarray, points: np.ndarray) -> tuple[Space, np.ndarray]:
    """The space with the angles' lower bounds as in ``low``, and the same points in it."""
    assert space.layout
    moved, points, high = low != space.low, points.copy(), space.high.copy()
    period = high[moved] - space.low[moved]
    points[:, moved], high[moved] = wrap(points[:, moved], low[moved], period), low[moved] + period
    return replace(space, low=low, high=high, layout=space.layout.with_cuts(low)), points
