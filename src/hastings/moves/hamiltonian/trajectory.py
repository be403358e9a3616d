"""One trajectory for each walker of a group, watched for the point where the integrator breaks down.

A trajectory begins and ends with half a drift, so it needs no gradient at either end, and nothing is carried from one
step of the chain to the next. Everything that the watch decides by is the same for a trajectory and its reverse.
"""

import numpy as np

from hastings.engine.block import Block
from hastings.engine.pointers import address_of, at, invoke
from hastings.jit import helper
from hastings.moves.hamiltonian.lanes import LANES, absolute, larger, load, smaller, store, where
from hastings.moves.hamiltonian.layout import (
    ALIVE,
    AT_START,
    CALLS,
    FAILED,
    FIRST_KINETIC,
    INSIDE,
    KINETIC,
    LAST_KINETIC,
    LAST_RISE,
    LEAST_ENERGY,
    LEAST_KINETIC,
    MOST_ENERGY,
    MOST_KINETIC,
    PLACE,
    POTENTIAL,
    ROUGHNESS,
    STEP,
    WALKER,
    WALLS,
    WALLS_IN_A_ROW,
    Group,
    Tables,
)
from hastings.moves.hamiltonian.leapfrog import colour, drift, kick, untransform

TOLERANCE = 10.0
"""The range of the energy at which a trajectory has failed. It is measured at the kicks, which about doubles it."""
SMOOTH = 1.0
"""Where the kinetic energy's second differences are all smaller, the step is not to blame for any error in the energy:
the cause is a jump in the density, or a gradient that is not the density's."""


@helper
def integrate(block: Block, tables: Tables, group: Group, n: int, steps: int, fresh: bool, locate: bool) -> bool:
    """False if Python raised. A ``fresh`` momentum is still standard normal. ``locate`` keeps each lane's place."""
    lanes, width = group.lanes, group.lanes.shape[1]
    for w in range(width):
        for row in (LEAST_ENERGY, LEAST_KINETIC):
            lanes[row, w] = np.inf
        for row in (MOST_ENERGY, MOST_KINETIC):
            lanes[row, w] = -np.inf
        for row in (ROUGHNESS, WALLS_IN_A_ROW, WALLS, FAILED, CALLS, PLACE):
            lanes[row, w] = 0.0
        lanes[POTENTIAL, w] = lanes[LAST_KINETIC, w] = lanes[LAST_RISE, w] = np.nan
        lanes[ALIVE, w] = lanes[INSIDE, w] = w < n
    address, data, _ = at(block.calls, 3, np.int64)
    for w in range(0, width if fresh else 0, LANES):
        colour(tables, group, w)

    for step in range(steps + 1):
        if locate:
            _locate(tables, group, n)
        for w in range(0, width, LANES):
            drift(tables, group, w, step == 0, step == steps)
            if step == 0:
                store(lanes, FIRST_KINETIC, w, load(lanes, AT_START, w))
            _watch(lanes, w, tables.settings[0].slack)
        if not _retire(block, tables, group, n) or step == steps:
            break
        for w in range(0, width, LANES):
            untransform(tables, group, w, block.dim)
        if tables.settings[0].blind:
            group.gradient[:] = 0.0
        else:
            arrays = address_of(group.position), address_of(lanes[INSIDE]), address_of(group.gradient)
            if invoke(address, (*arrays, 0, width, n, data)) < 0:
                return False
            for w in range(0, width, LANES):
                store(lanes, CALLS, w, load(lanes, CALLS, w) + load(lanes, INSIDE, w))
        for w in range(0, width, LANES):
            kick(tables, group, w)
    return True


@helper
def _watch(lanes: np.ndarray, w: int, slack: float) -> None:
    """Mark the lanes that have failed: by an error in the energy that the step explains, or by a wall on both sides."""
    alive, kinetic, last = load(lanes, ALIVE, w), load(lanes, KINETIC, w), load(lanes, LAST_KINETIC, w)
    energy, rise = load(lanes, POTENTIAL, w) + 0.5 * (kinetic + last), kinetic - last
    least, most = smaller(load(lanes, LEAST_ENERGY, w), energy), larger(load(lanes, MOST_ENERGY, w), energy)
    slowest, fastest = smaller(load(lanes, LEAST_KINETIC, w), kinetic), larger(load(lanes, MOST_KINETIC, w), kinetic)
    roughness = larger(load(lanes, ROUGHNESS, w), absolute(rise - load(lanes, LAST_RISE, w)))
    wall = alive * (1.0 - load(lanes, INSIDE, w))
    in_a_row = wall * (load(lanes, WALLS_IN_A_ROW, w) + 1.0)
    erred = (TOLERANCE + slack * (fastest - slowest) < most - least) * (roughness > SMOOTH)
    store(lanes, FAILED, w, where(absolute(kinetic) < np.inf, erred + (in_a_row > 1.0), 1.0))
    store(lanes, LAST_KINETIC, w, kinetic)
    store(lanes, LAST_RISE, w, rise)
    store(lanes, LEAST_ENERGY, w, least)
    store(lanes, MOST_ENERGY, w, most)
    store(lanes, LEAST_KINETIC, w, slowest)
    store(lanes, MOST_KINETIC, w, fastest)
    store(lanes, ROUGHNESS, w, roughness)
    store(lanes, WALLS_IN_A_ROW, w, in_a_row)
    store(lanes, WALLS, w, load(lanes, WALLS, w) + wall)


@helper
def _retire(block: Block, tables: Tables, group: Group, n: int) -> int:
    """Put the lanes that have just failed at rest where the function is known to be finite. Count the others."""
    lanes, alive = group.lanes, 0
    for w in range(n):
        if lanes[ALIVE, w] and lanes[FAILED, w]:
            lanes[ALIVE, w] = lanes[STEP, w] = 0.0
            walker = int(lanes[WALKER, w])
            for j, slot in enumerate(tables.slots):
                group.position[slot.home, w], group.momentum[j, w] = block.work[j, walker], 0.0
        alive += lanes[ALIVE, w] > 0
    return alive


@helper
def _locate(tables: Tables, group: Group, n: int) -> None:
    """Which suspect is the farthest from its centre, counted twice, and one more if it is above it."""
    for w in range(n):
        farthest = 0.0
        for k, suspect in enumerate(tables.suspects):
            distance = (group.position[tables.slots[suspect.slot].home, w] - suspect.centre) / suspect.spread
            if group.lanes[ALIVE, w] and abs(distance) > farthest:
                farthest, group.lanes[PLACE, w] = abs(distance), 2 * k + (distance > 0)
