"""The compiled loop: one trial displacement for each particle in turn, accepted on the change in energy.

The turn does not depend on the configuration, and each trial leaves the Boltzmann law invariant, so a sweep does too.
Every potential is a block function of distance, reached by its address, so this file is compiled once for all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hastings.engine.accept import accepts
from hastings.engine.streams import uniform
from hastings.engine.vmath import fma
from hastings.jit import cached, inline
from hastings.particles.cells import EMPTY, Cells, Point, fill, gather, label, move, point_of, separation
from hastings.particles.lanes import add, call_block

ENERGY, VIRIAL, ACCEPTED, TURNOVER = range(4)
"""The running sums. The turnover is the size of all that was added to the energy, which bounds its rounding error."""

SHRINK = 2.0**-31
"""The virial -r u'(r) is a difference over this relative change in r: small, as only rounding errors average out."""


class Field(NamedTuple):
    """A pair potential as the loop sees it."""

    address: int
    data: int
    cutoff: float
    offset: float
    reach: float
    """No pair that is further apart adds to the energy or the virial."""
    jumps: np.ndarray
    """A row for each discontinuity: its distance, the signed width of its window, and its weight."""


class Pairs(NamedTuple):
    """Room for the pairs of one trial."""

    distance: np.ndarray
    clipped: np.ndarray
    """The distance, held inside the cutoff: beyond it the user's function need not be defined."""
    energy: np.ndarray
    virial: np.ndarray


def make_pairs(n: int) -> Pairs:
    return Pairs(*np.zeros((4, 2 * n)))


@inline
def _measure(cells: Cells, field: Field, pairs: Pairs, source: int, target: int, count: int, shift: Point) -> None:
    inside = field.cutoff * (1 - 2.0**-52)
    for k in range(count):
        x, y, z = separation(cells, np.uint64(source + k), shift)
        r = math.sqrt(fma(x, x, fma(y, y, z * z)))
        pairs.distance[np.uint64(target + k)] = r
        pairs.clipped[np.uint64(target + k)] = r if r < inside else inside


@inline
def _energy(field: Field, pairs: Pairs, start: int, stop: int) -> float:
    total = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        value = pairs.energy[k] - field.offset
        total = add(total, value if pairs.distance[k] < field.cutoff else 0.0)
    return total


@inline
def _virial(field: Field, pairs: Pairs, old: int, count: int) -> float:
    """The virial of the pairs from ``old`` to ``count``, less that of the pairs before them."""
    distance, virial = pairs.distance, pairs.virial
    for k in range(count):
        pairs.clipped[k] *= 1 - SHRINK
    if call_block(field.address, field.data, pairs.clipped, virial, count):
        return np.nan
    for k in range(count):
        slope = (virial[k] - pairs.energy[k]) / SHRINK
        virial[k] = slope if distance[k] < field.cutoff else 0.0
    for jump in range(len(field.jumps)):
        at = field.jumps[jump, 0]
        for k in range(count):
            virial[k] = 0.0 if abs(distance[k] - at) < 2 * SHRINK * at else virial[k]
    for jump in range(len(field.jumps)):
        at, inverse, weight = field.jumps[jump, 0], 1 / field.jumps[jump, 1], field.jumps[jump, 2]
        for k in range(count):
            t = (distance[k] - at) * inverse
            virial[k] += weight * (9 + t * (30 * t - 36)) if (t >= 0) & (t < 1) else 0.0
    total = 0.0
    for k in range(count):
        total = add(total, -virial[k] if k < old else virial[k])
    return total


@inline
def _neighbours(cells: Cells, field: Field, pairs: Pairs, here: Point, step: Point) -> tuple[int, int]:
    """List a particle's distances from ``here``, then from ``here + step``. Returns where each list ends."""
    unit = cells.unit
    length = math.sqrt((step[0] * unit[0]) ** 2 + (step[1] * unit[1]) ** 2 + (step[2] * unit[2]) ** 2)
    zero: Any = np.int64(0)  # a literal would have each helper compiled again
    if length < field.reach / 2:  # one search about the midpoint serves both ends
        half = (step[0] >> 1, step[1] >> 1, step[2] >> 1)
        centre, radius = (here[0] + half[0], here[1] + half[1], here[2] + half[2]), field.reach + length / 2
        old = gather(cells, centre, radius + unit[0] + unit[1] + unit[2], EMPTY, zero)
        source, new = zero, old
        before, after = (-half[0], -half[1], -half[2]), (step[0] - half[0], step[1] - half[1], step[2] - half[2])
    else:
        old = gather(cells, here, field.reach, EMPTY, zero)
        there = (here[0] + step[0], here[1] + step[1], here[2] + step[2])
        source, new = old, gather(cells, there, field.reach, EMPTY, old) - old
        before = after = (zero, zero, zero)
    _measure(cells, field, pairs, 0, 0, old, before)
    _measure(cells, field, pairs, source, old, new, after)
    return old, old + new


@inline
def _displacement(stream: np.ndarray, width: float) -> int:
    return int((2 * uniform(stream, 0) - 1) * width)


@cached
def sweep(
    cells: Cells,
    field: Field,
    pairs: Pairs,
    positions: np.ndarray,
    stream: np.ndarray,
    widths: tuple[float, float, float],
    beta: float,
    sums: np.ndarray,
    out: np.ndarray,
) -> int:
    """Make a sweep for each row of ``out``, and write the energy and the virial there.

    Returns 0, or if the potential failed, the number of ``pairs.clipped`` that it had been given.
    """
    for row in range(len(out)):
        fill(cells, positions)
        for i in range(len(positions)):
            here = point_of(positions, i)
            step = _displacement(stream, widths[0]), _displacement(stream, widths[1]), _displacement(stream, widths[2])
            label(cells, cells.slots[i], EMPTY)
            old, count = _neighbours(cells, field, pairs, here, step)
            label(cells, cells.slots[i], i)
            if count and call_block(field.address, field.data, pairs.clipped, pairs.energy, count):
                return count
            before, after = _energy(field, pairs, 0, old), _energy(field, pairs, old, count)
            if not after > -np.inf:
                return count
            if accepts(beta * (before - after), uniform(stream, 0), False):
                change = _virial(field, pairs, old, count) if count else 0.0
                if not math.isfinite(change):
                    return count
                move(cells, positions, i, (here[0] + step[0], here[1] + step[1], here[2] + step[2]))
                sums[ENERGY] += after - before
                sums[VIRIAL] += change
                sums[ACCEPTED] += 1
                sums[TURNOVER] += abs(before) + abs(after)
        out[row, ENERGY], out[row, VIRIAL] = sums[ENERGY], sums[VIRIAL]
    return 0


@cached
def recount(cells: Cells, field: Field, pairs: Pairs, positions: np.ndarray, sums: np.ndarray) -> int:
    """Set the energy and the virial from every pair. Returns as ``sweep`` does, an infinite energy being a failure."""
    fill(cells, positions)
    sums[ENERGY] = sums[VIRIAL] = sums[TURNOVER] = 0.0
    zero: Any = np.int64(0)  # a literal would have each helper compiled again
    for i in range(len(positions)):
        count = gather(cells, point_of(positions, i), field.reach, i, zero)
        if count:
            _measure(cells, field, pairs, 0, 0, count, (zero, zero, zero))
            if call_block(field.address, field.data, pairs.clipped, pairs.energy, count):
                return count
            energy = _energy(field, pairs, 0, count)
            sums[ENERGY] += energy
            sums[TURNOVER] += abs(energy)
            if not math.isfinite(energy):
                return count
            sums[VIRIAL] += _virial(field, pairs, 0, count)
            if not math.isfinite(sums[VIRIAL]):
                return count
    return 0
