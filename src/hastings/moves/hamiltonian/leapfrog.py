"""The pieces of a leapfrog step, each for the lanes of a group from ``w`` on.

With u the transformed position and P the momentum, the energy is

    H = -β log π(x(u)) - log |dx/du| + ½ (S P)ᵀ C (S P) - Σ log S + ½ |P of the drivers|²

C is the identity plus a low rank, and S is diagonal: each follower's local scale, which depends on the drivers alone.
So the flow of each of the three parts is a shear that can be written down, and any symmetric sequence of them is
reversible and keeps volume, whatever it is given for the gradient. Zhang and Sutton (2014) split H in this way.
"""

import math

import numpy as np

from hastings.jit import helper, inline
from hastings.model.transforms import ABOVE, BETWEEN, IDENTITY
from hastings.moves.hamiltonian import rows
from hastings.moves.hamiltonian.lanes import (
    Lanes,
    absolute,
    exp,
    fma,
    larger,
    load,
    log,
    smaller,
    spread,
    sqrt,
    store,
    where,
)
from hastings.moves.hamiltonian.layout import RANKS_AT_ONCE, Group, Tables

LARGEST_LOG_MASS = 60.0
"""Of a follower, either way. The product of ``MASSES_AT_ONCE`` such masses is still a float."""
MASSES_AT_ONCE = 8
LARGEST_EXPONENT = 708.0


@inline
def _exp_within(x: Lanes, limit: float) -> Lanes:
    return exp(larger(smaller(x, spread(limit)), spread(-limit)))


@helper
def find_scales(tables: Tables, group: Group, w: int) -> None:
    """The followers' scales where the drivers now are."""
    position, local, followers = group.position, group.local, tables.followers
    product, log_mass = spread(1.0), spread(0.0)
    for j, follower in enumerate(followers):
        first = load(position, tables.slots[follower.first].home, w)
        second = load(position, tables.slots[follower.second].home, w)
        one = fma(first, follower.one_first, fma(second, follower.one_second, follower.one))
        other = fma(first, follower.other_first, fma(second, follower.other_second, follower.other))
        term = _exp_within(one, LARGEST_LOG_MASS)
        mass = term + _exp_within(other, LARGEST_LOG_MASS)
        inverse = 1.0 / mass
        store(local, 2 * j, w, sqrt(inverse))
        store(local, 2 * j + 1, w, term * inverse)
        product = product * mass
        if j % MASSES_AT_ONCE == MASSES_AT_ONCE - 1:
            product, log_mass = spread(1.0), log_mass + log(product)
    store(group.lanes, rows.LOG_MASS, w, log_mass + log(product))


@helper
def _project(directions: np.ndarray, vector: np.ndarray, along: np.ndarray, w: int) -> None:
    for k in range(0, len(along), RANKS_AT_ONCE):
        a = b = c = d = spread(0.0)
        for j in range(len(directions)):
            value, row = load(vector, j, w), directions[j, k:]
            a, b, c, d = fma(value, row[0], a), fma(value, row[1], b), fma(value, row[2], c), fma(value, row[3], d)
        store(along, k, w, a)
        store(along, k + 1, w, b)
        store(along, k + 2, w, c)
        store(along, k + 3, w, d)


@inline
def _expand(row: np.ndarray, along: np.ndarray, value: Lanes, w: int) -> Lanes:
    odd = spread(0.0)
    for quarter in range(len(row) // RANKS_AT_ONCE):
        k = RANKS_AT_ONCE * quarter
        value = fma(load(along, k + 2, w), row[k + 2], fma(load(along, k, w), row[k], value))
        odd = fma(load(along, k + 3, w), row[k + 3], fma(load(along, k + 1, w), row[k + 1], odd))
    return value + odd


@helper
def colour(tables: Tables, group: Group, w: int) -> None:
    """Turn standard normal numbers into a draw of the momentum."""
    momentum, along, directions = group.momentum, group.along, tables.directions
    _project(directions, momentum, along, w)
    for k, variance in enumerate(tables.variances):
        store(along, k, w, load(along, k, w) * (1.0 / math.sqrt(variance) - 1.0))
    for j in range(len(directions) if len(along) else 0):
        store(momentum, j, w, _expand(directions[j], along, load(momentum, j, w), w))
    find_scales(tables, group, w)
    for j in range(len(tables.followers)):
        store(momentum, j, w, load(momentum, j, w) / load(group.local, 2 * j, w))


@inline
def _move_drivers(tables: Tables, group: Group, w: int, time: Lanes) -> Lanes:
    """Returns their kinetic energy."""
    square = spread(0.0)
    for j in range(len(tables.directions), len(tables.slots)):
        slot, momentum = tables.slots[j], load(group.momentum, j, w)
        store(group.position, slot.home, w, fma(time * slot.scale, momentum, load(group.position, slot.home, w)))
        square = fma(momentum, momentum, square)
    return 0.5 * square


@helper
def drift(tables: Tables, group: Group, w: int, first: bool, last: bool) -> None:
    """Move the position from one kick to the next, or half as far at either end of the trajectory."""
    position, momentum, scaled, local = group.position, group.momentum, group.scaled, group.local
    slots, directions, along, followers = tables.slots, tables.directions, group.along, tables.followers
    half = 0.5 * load(group.lanes, rows.STEP, w)
    time = half if first or last else half + half
    before = _move_drivers(tables, group, w, spread(0.0) if first else half)
    energy = spread(0.0)
    if len(followers):
        find_scales(tables, group, w)
        energy = load(group.lanes, rows.LOG_MASS, w)
        for j in range(len(followers)):
            store(scaled, j, w, load(momentum, j, w) * load(local, 2 * j, w))
        for j in range(len(followers), len(directions)):
            store(scaled, j, w, load(momentum, j, w))
    _project(directions, scaled, along, w)
    for k, variance in enumerate(tables.variances):
        store(along, k, w, load(along, k, w) * (variance - 1.0))

    for j, follower in enumerate(followers):
        slot, own = slots[j], load(scaled, j, w)
        velocity = _expand(directions[j], along, own, w)
        reach = time * slot.scale * load(local, 2 * j, w)
        store(position, slot.home, w, fma(reach, velocity, load(position, slot.home, w)))
        energy = fma(own, velocity, energy)
        push, share = 0.5 * time * fma(own, velocity, -1.0), load(local, 2 * j + 1, w)
        for driver, one, other in (
            (follower.first, follower.one_first, follower.other_first),
            (follower.second, follower.one_second, follower.other_second),
        ):
            slope = fma(share, one - other, other) * slots[driver].scale
            store(momentum, driver, w, fma(push, slope, load(momentum, driver, w)))
    for j in range(len(followers), len(directions)):
        slot, own = slots[j], load(scaled, j, w)
        velocity = _expand(directions[j], along, own, w)
        store(position, slot.home, w, fma(time * slot.scale, velocity, load(position, slot.home, w)))
        energy = fma(own, velocity, energy)

    after = _move_drivers(tables, group, w, spread(0.0) if last else half)
    store(group.lanes, rows.AT_START, w, 0.5 * energy + before)
    store(group.lanes, rows.AT_END, w, 0.5 * energy + after)
    store(group.lanes, rows.KINETIC, w, 0.5 * (energy + before + after))


@helper
def untransform(tables: Tables, group: Group, w: int, dim: int) -> None:
    """Find the bounded coordinates' x. One that has left its bounds gets a harmless value, and its lane is marked."""
    position, slopes = group.position, group.slopes
    inside, log_jacobian = load(group.lanes, rows.ALIVE, w), spread(0.0)
    for k, bound in enumerate(tables.bounds):
        u = load(position, dim + k, w)
        if bound.kind == IDENTITY:
            x, slope, pull = u, spread(1.0), spread(0.0)
        elif bound.kind == BETWEEN:
            odds = _exp_within(0.0 - absolute(u), LARGEST_EXPONENT)
            far = 1.0 / (1.0 + odds)
            gap = (bound.b - bound.a) * odds * far
            x, slope = where(u < 0.0, bound.a + gap, bound.b - gap), gap * far
            pull = where(u < 0.0, 1.0 - odds, odds - 1.0) * far
            log_jacobian = log_jacobian + 2.0 * log(far) - absolute(u)
        else:
            edge, sign = (bound.a, 1.0) if bound.kind == ABOVE else (bound.b, -1.0)
            slope, pull = _exp_within(sign * u, LARGEST_EXPONENT), spread(sign)
            x, log_jacobian = fma(sign, slope, edge), fma(sign, u, log_jacobian)
            inside = inside * (absolute(u) < LARGEST_EXPONENT)
        within = (bound.low < x) * (x < bound.high)
        inside = inside * within
        store(position, bound.coordinate, w, where(within, x, bound.inside))
        store(slopes, 2 * k, w, slope)
        store(slopes, 2 * k + 1, w, pull)
    store(group.lanes, rows.INSIDE, w, inside)
    store(group.lanes, rows.POTENTIAL, w, 0.0 - log_jacobian)


@helper
def kick(tables: Tables, group: Group, w: int) -> None:
    """Add the gradient to the momentum. Outside the support, turn the momentum round instead."""
    gradient, momentum, lanes, beta = group.gradient, group.momentum, group.lanes, tables.settings[0].beta
    value = load(gradient, 0, w)
    inside = load(lanes, rows.INSIDE, w) * (absolute(value) < np.inf)
    store(lanes, rows.INSIDE, w, inside)
    store(lanes, rows.POTENTIAL, w, where(inside, load(lanes, rows.POTENTIAL, w) - beta * value, np.nan))
    for k, bound in enumerate(tables.bounds):
        pull = load(group.slopes, 2 * k + 1, w) * (1.0 / beta)
        row = 1 + bound.coordinate
        store(gradient, row, w, fma(load(gradient, row, w), load(group.slopes, 2 * k, w), pull))
    time = beta * load(lanes, rows.STEP, w)
    for j, slot in enumerate(tables.slots):
        old = load(momentum, j, w)
        store(
            momentum,
            j,
            w,
            where(inside, fma(time * slot.scale, load(gradient, 1 + slot.coordinate, w), old), 0.0 - old),
        )
