"""One trajectory for each walker of a group, watched for the point where the integrator breaks down.

A trajectory begins and ends with half a drift, so it needs no gradient at either end, and nothing is carried from one
step of the chain to the next. Everything that the watch decides by is the same for a trajectory and its reverse.
"""

import numpy as np

from hastings.engine.block import Block
from hastings.engine.pointers import address_of, at, invoke
from hastings.jit import helper
from hastings.moves.hamiltonian import rows
from hastings.moves.hamiltonian.lanes import LANES, absolute, larger, load, smaller, store, where
from hastings.moves.hamiltonian.layout import Group, Tables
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
        for row in (rows.LEAST_ENERGY, rows.LEAST_KINETIC):
            lanes[row, w] = np.inf
        for row in (rows.MOST_ENERGY, rows.MOST_KINETIC):
            lanes[row, w] = -np.inf
        for row in (rows.ROUGHNESS, rows.WALLS_IN_A_ROW, rows.WALLS, rows.FAILED, rows.CALLS, rows.PLACE):
            lanes[row, w] = 0.0
        lanes[rows.POTENTIAL, w] = lanes[rows.LAST_KINETIC, w] = lanes[rows.LAST_RISE, w] = np.nan
        lanes[rows.ALIVE, w] = lanes[rows.INSIDE, w] = w < n
    address, data, _ = at(block.calls, 3, np.int64)
    for w in range(0, width if fresh else 0, LANES):
        colour(tables, group, w)

    for step in range(steps + 1):
        if locate:
            _locate(tables, group, n)
        for w in range(0, width, LANES):
            drift(tables, group, w, step == 0, step == steps)
            if step == 0:
                store(lanes, rows.FIRST_KINETIC, w, load(lanes, rows.AT_START, w))
            _watch(lanes, w, tables.settings[0].slack)
        if not _retire(block, tables, group, n) or step == steps:
            break
        for w in range(0, width, LANES):
            untransform(tables, group, w, block.dim)
        if tables.settings[0].blind:
            group.gradient[:] = 0.0
        else:
            arrays = address_of(group.position), address_of(lanes[rows.INSIDE]), address_of(group.gradient)
            if invoke(address, (*arrays, 0, width, n, data)) < 0:
                return False
            for w in range(0, width, LANES):
                store(lanes, rows.CALLS, w, load(lanes, rows.CALLS, w) + load(lanes, rows.INSIDE, w))
        for w in range(0, width, LANES):
            kick(tables, group, w)
    return True


@helper
def _watch(lanes: np.ndarray, w: int, slack: float) -> None:
    """Mark the lanes that have failed: by an error in the energy that the step explains, or by a wall on both sides."""
    alive, kinetic, last = load(lanes, rows.ALIVE, w), load(lanes, rows.KINETIC, w), load(lanes, rows.LAST_KINETIC, w)
    energy, rise = load(lanes, rows.POTENTIAL, w) + 0.5 * (kinetic + last), kinetic - last
    least, most = smaller(load(lanes, rows.LEAST_ENERGY, w), energy), larger(load(lanes, rows.MOST_ENERGY, w), energy)
    slowest, fastest = (
        smaller(load(lanes, rows.LEAST_KINETIC, w), kinetic),
        larger(load(lanes, rows.MOST_KINETIC, w), kinetic),
    )
    roughness = larger(load(lanes, rows.ROUGHNESS, w), absolute(rise - load(lanes, rows.LAST_RISE, w)))
    wall = alive * (1.0 - load(lanes, rows.INSIDE, w))
    in_a_row = (1.0 - alive + wall) * (load(lanes, rows.WALLS_IN_A_ROW, w) + wall)
    erred = (TOLERANCE + slack * (fastest - slowest) < most - least) * (roughness > SMOOTH)
    store(lanes, rows.FAILED, w, where(absolute(kinetic) < np.inf, erred + (in_a_row > 1.0), 1.0))
    store(lanes, rows.LAST_KINETIC, w, kinetic)
    store(lanes, rows.LAST_RISE, w, rise)
    store(lanes, rows.LEAST_ENERGY, w, least)
    store(lanes, rows.MOST_ENERGY, w, most)
    store(lanes, rows.LEAST_KINETIC, w, slowest)
    store(lanes, rows.MOST_KINETIC, w, fastest)
    store(lanes, rows.ROUGHNESS, w, roughness)
    store(lanes, rows.WALLS_IN_A_ROW, w, in_a_row)
    store(lanes, rows.WALLS, w, load(lanes, rows.WALLS, w) + wall)


@helper
def _retire(block: Block, tables: Tables, group: Group, n: int) -> int:
    """Put the lanes that have just failed at rest where the function is known to be finite. Count the others."""
    lanes, alive = group.lanes, 0
    for w in range(n):
        if lanes[rows.ALIVE, w] and lanes[rows.FAILED, w]:
            lanes[rows.ALIVE, w] = lanes[rows.STEP, w] = 0.0
            walker = int(lanes[rows.WALKER, w])
            for j, slot in enumerate(tables.slots):
                group.position[slot.home, w], group.momentum[j, w] = block.work[j, walker], 0.0
        alive += lanes[rows.ALIVE, w] > 0
    return alive


@helper
def _locate(tables: Tables, group: Group, n: int) -> None:
    """Which suspect is the farthest from its centre, counted twice, and one more if it is above it."""
    for w in range(n):
        farthest = 0.0
        for k, suspect in enumerate(tables.suspects):
            distance = (group.position[tables.slots[suspect.slot].home, w] - suspect.centre) / suspect.spread
            if group.lanes[rows.ALIVE, w] and abs(distance) > farthest:
                farthest, group.lanes[rows.PLACE, w] = abs(distance), 2 * k + (distance > 0)
