"""The kernel's parameters as one array, and the memory that it integrates a group of walkers in.

Each coordinate of the block has a slot: first the followers, whose scale depends on a driver, then the plain ones, and
last the drivers. A position is on the scale of its transform, and a momentum is in units of 1 / its coordinate's scale.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from hastings.engine.block import Block
from hastings.engine.pointers import address_of, at
from hastings.jit import inline
from hastings.moves.hamiltonian import rows


def _record(whole: str, real: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in whole.split()] + [(name, np.float64) for name in real.split()])


SETTINGS = _record("width blind followers drivers bounded rank suspects", "step length shortest beta slack")
SLOT = _record("coordinate home", "scale kind a b")
"""``home`` is the row that holds its position: that of its coordinate, unless it is bounded."""
BOUND = _record("coordinate kind", "a b low high inside")
FOLLOWER = _record("first second", "one one_first one_second other other_first other_second")
"""Its mass is exp(one) + exp(other), and each exponent is linear in the positions of the drivers in two slots."""
SUSPECT = _record("slot", "centre spread")
"""A coordinate that a divergence may be blamed on."""

RANKS_AT_ONCE = 4
"""The rank is padded to a multiple of this, so that sums over the coordinates stay in registers."""


class Tables(NamedTuple):
    settings: np.ndarray
    """One record."""
    slots: np.ndarray
    bounds: np.ndarray
    followers: np.ndarray
    suspects: np.ndarray
    directions: np.ndarray
    """``(slots that are not drivers, rank)``, with orthonormal columns."""
    variances: np.ndarray
    """Along each direction."""


class Group(NamedTuple):
    """The walkers that are integrated together, packed so that they stay in the cache."""

    position: np.ndarray
    """The state as the function reads it, and then the transformed position of each bounded coordinate."""
    gradient: np.ndarray
    """The function's value, and then its gradient."""
    momentum: np.ndarray
    scaled: np.ndarray
    """The momentum times the local scale."""
    local: np.ndarray
    """For each follower, its scale and the share of its mass that is in the first term."""
    slopes: np.ndarray
    """For each bounded coordinate, dx/du and the slope of the log Jacobian."""
    along: np.ndarray
    """The momentum's part along each direction."""
    lanes: np.ndarray


def pack(*tables: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ascontiguousarray(table).reshape(-1).view(np.float64) for table in tables])


def group_rows(dim: int, size: int, settings: Any) -> int:
    followers, bounded, rank = (int(settings[name]) for name in ("followers", "bounded", "rank"))
    return 2 * dim + 1 + 3 * bounded + size * (2 if followers else 1) + 2 * followers + rank + rows.COUNT


_SETTINGS, _SLOT, _BOUND, _FOLLOWER, _SUSPECT = (kind.itemsize for kind in (SETTINGS, SLOT, BOUND, FOLLOWER, SUSPECT))


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


@inline
def _records(address: int, count: int, kind: np.dtype) -> np.ndarray:
    return carray(_pointer(address_of(at(address, count, np.float64))), count, kind)


@inline
def tables_of(block: Block) -> Tables:
    start, size = address_of(block.params), len(block.on)
    settings = _records(start, 1, SETTINGS)[0]
    bounds = start + _SETTINGS + size * _SLOT
    followers = bounds + settings.bounded * _BOUND
    suspects = followers + settings.followers * _FOLLOWER
    directions, free = suspects + settings.suspects * _SUSPECT, size - settings.drivers
    return Tables(
        _records(start, 1, SETTINGS),
        _records(start + _SETTINGS, size, SLOT),
        _records(bounds, settings.bounded, BOUND),
        _records(followers, settings.followers, FOLLOWER),
        _records(suspects, settings.suspects, SUSPECT),
        at(directions, (free, settings.rank), np.float64),
        at(directions + 8 * free * settings.rank, settings.rank, np.float64),
    )


@inline
def group_at(address: int, width: int, dim: int, size: int, settings: Any) -> Group:
    gradient = address + 8 * width * (dim + settings.bounded)
    momentum = gradient + 8 * width * (1 + dim)
    scaled = momentum + (8 * width * size if settings.followers else 0)
    local = scaled + 8 * width * size
    slopes = local + 16 * width * settings.followers
    along = slopes + 16 * width * settings.bounded
    return Group(
        at(address, (dim + settings.bounded, width), np.float64),
        at(gradient, (1 + dim, width), np.float64),
        at(momentum, (size, width), np.float64),
        at(scaled, (size, width), np.float64),
        at(local, (2 * settings.followers, width), np.float64),
        at(slopes, (2 * settings.bounded, width), np.float64),
        at(along, (settings.rank, width), np.float64),
        at(along + 8 * width * settings.rank, (rows.COUNT, width), np.float64),
    )
