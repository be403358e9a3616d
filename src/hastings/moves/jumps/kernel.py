"""One reversible-jump proposal for each walker, of a kind that it picks from a menu (Green, 1995).

The state of a set is a list, and its prior is p(k) times that of each of its k components. A birth inserts at any of
k + 1 places and a death removes any of k + 1 components, so those chances cancel. Nothing assumes that the function
ignores the order. Each kind of jump goes up or down with equal chance.

| Kind | Does | Hastings term of going up |
|---|---|---|
| birth | Adds a draw θ from the mixture q. A leap adds several, and "last" adds at the end | 1 / q(θ) |
| renew | Redraws the whole set, with another count | Π q(θ) / Π q(θ') |
| share | A birth that takes its value of one field out of another component's, and so keeps their sum | 1 / q(θ) |
| split | Divides one field a as u to 1 - u. The others part by δ about their weighted mean | abs(a) / p(δ) |
| replace | Redraws a component from q | q(θ) / q(θ') |
| local | Picks a cluster of q by its share at θ, and takes a Crank-Nicolson step within it | q(θ) / q(θ') |
| redraw | Redraws one number from its prior's stand-in r | r(x) / r(x') |
| step, trade | Moves one number; moves one field of two components in opposite ways | 1 |
| exchange, joint | Swaps two places of a list; moves all the reals beside the sets | 1 |

Where two components take part, the second is picked by its nearness to the first in the other fields. That chance
cancels, except between a split and its merge.

An integer is spread evenly over the numbers that round to it, so q and r serve it as they serve a real number.

On a hot rung the target is π^β r^(1-β), where r is the product of all the stand-ins and p(k). The engine supplies the
first factor, and the kernel adds the second to the Hastings term. So the hottest rung draws from about the prior.
"""

import math
from typing import NamedTuple

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel, copy_row
from hastings.engine.pointers import address_of, at
from hastings.engine.streams import normal, uniform
from hastings.jit import helper, inline
from hastings.moves.jumps.mixture import colour, log_mixture, pick_cluster, whiten
from hastings.moves.jumps.scores import log_density_of, log_normal, score_of, value_of

BIRTH, LAST, LEAP, RENEW, SHARE, SPLIT, REPLACE, LOCAL, REDRAW, STEP, TRADE, EXCHANGE, JOINT = range(13)
_KINDS = "birth last leap renew share split replace local redraw step trade exchange joint"
KIND_NAMES = tuple(_KINDS.split())

# The parameters are a head, three tables, and then the arrays that these point to. The columns of each:
HEAT, ENTRIES, GROUPS, FIELDS, JOINT_AT, HEAD = range(6)
CUMULATIVE, KIND, GROUP, FIELD, SCALE, ENTRY_ROW = range(6)
COUNT_AT, MOST, FIRST_FIELD, FIELD_COUNT, CHANCES_AT, MIXTURES_AT, GROUP_ROW = range(7)
SLOTS_AT, WHOLE, LOW, PERIOD, FILLER, NEAR, FAR, TABLE_AT, FIELD_ROW = range(9)
"""A group is a set, or a list of fixed length, whose count is at -1. A parameter beside them is a list of one.
A set's mixtures begin with where each slot's own lies, which is one place for all unless the order matters."""

_IMPOSSIBLE = -np.inf
"""The Hastings term of a kind of step that the state does not allow, such as a death in an empty set."""
_TINY = 1e-200
"""Is added to each partner's weight, so that they cannot all round to 0."""


class Walker(NamedTuple):
    """One walker's candidate, and the group that its step acts on."""

    y: np.ndarray
    group: np.ndarray
    fields: np.ndarray
    params: np.ndarray
    work: np.ndarray
    streams: np.ndarray
    w: int


@inline
def _tables(params: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    menu = at(address_of(params) + 8 * HEAD, (int(params[ENTRIES]), ENTRY_ROW), np.float64)
    groups = at(address_of(menu) + 8 * menu.size, (int(params[GROUPS]), GROUP_ROW), np.float64)
    return menu, groups, at(address_of(groups) + 8 * groups.size, (int(params[FIELDS]), FIELD_ROW), np.float64)


@inline
def _fields_of(group: np.ndarray, fields: np.ndarray) -> np.ndarray:
    return fields[int(group[FIRST_FIELD]) : int(group[FIRST_FIELD] + group[FIELD_COUNT])]


@inline
def _count(group: np.ndarray, state: np.ndarray) -> int:
    return int(group[MOST] if group[COUNT_AT] < 0 else state[int(group[COUNT_AT])])


@inline
def _uniform(one: Walker) -> float:
    return uniform(one.streams, one.w)


@inline
def _pick(one: Walker, count: int) -> int:
    return int(count * _uniform(one))


@inline
def _other_than(one: Walker, slot: int, count: int) -> int:
    return (slot + 1 + _pick(one, count - 1)) % count


@inline
def _slots(one: Walker, j: int) -> np.ndarray:
    return one.y[int(one.fields[j, SLOTS_AT]) :]


@inline
def _mixture(one: Walker, slot: int) -> np.ndarray:
    mixtures = one.params[int(one.group[MIXTURES_AT]) :]
    return mixtures[int(mixtures[slot]) :]


@helper
def _open(one: Walker, slot: int) -> None:
    """Make room for a component there."""
    count = _count(one.group, one.y)
    for j in range(len(one.fields)):
        slots = _slots(one, j)
        for k in range(count, slot, -1):
            slots[k] = slots[k - 1]
    one.y[int(one.group[COUNT_AT])] = count + 1


@helper
def _close(one: Walker, slot: int) -> None:
    count = _count(one.group, one.y) - 1
    for j in range(len(one.fields)):
        slots = _slots(one, j)
        for k in range(slot, count):
            slots[k] = slots[k + 1]
        slots[count] = one.fields[j, FILLER]
    one.y[int(one.group[COUNT_AT])] = count


@helper
def _score(one: Walker, j: int, slot: int) -> tuple[float, float]:
    value = _slots(one, j)[slot] + (_uniform(one) - 0.5 if one.fields[j, WHOLE] else 0.0)
    return score_of(one.params[int(one.fields[j, TABLE_AT]) :], value)


@helper
def _set_score(one: Walker, j: int, slot: int, score: float) -> float:
    value, log_slope = value_of(one.params[int(one.fields[j, TABLE_AT]) :], score)
    _slots(one, j)[slot] = np.floor(value + 0.5) if one.fields[j, WHOLE] else value
    return log_slope


@helper
def _weigh(one: Walker, slot: int) -> float:
    """log q of a component. Its scores stay at the head of the work, and the clusters' shares after twice as many."""
    dim, log_slopes = len(one.fields), 0.0
    for j in range(dim):
        one.work[j], log_slope = _score(one, j, slot)
        log_slopes += log_slope
    return log_mixture(_mixture(one, slot), one.work[:dim], one.work[2 * dim :]) - log_slopes


@helper
def _draw(one: Walker, slot: int, size: float, nearby: bool) -> float:
    """Fill a slot, and give its log q. If ``nearby``, step by ``size``, up to 1, from the one that was just weighed."""
    dim, mixture = len(one.fields), _mixture(one, slot)
    z, standard, shares = one.work[:dim], one.work[dim : 2 * dim], one.work[2 * dim :]
    cluster = pick_cluster(mixture, dim, shares if nearby else shares[:0], one.streams, one.w)
    for j in range(dim):
        kept = math.sqrt(1 - size * size) * whiten(cluster, z, j) if nearby else 0.0
        standard[j] = kept + size * normal(one.streams, one.w)
    colour(cluster, standard, z)
    log_slopes = 0.0
    for j in range(dim):
        log_slopes += _set_score(one, j, slot, z[j])
    return log_mixture(mixture, z, shares) - log_slopes


@inline
def _gap_scale(field: np.ndarray, reach: float) -> float:
    return min(reach * field[NEAR], field[FAR])


@inline
def _heavy_tailed(one: Walker, scale: float) -> float:
    """With the density 1 / (2 scale (1 + |x| / scale)²), since a field's width differs between components."""
    u = 2 * _uniform(one) - 1
    return scale * u / (1 - abs(u))


@inline
def _log_gap_density(gap: float, scale: float) -> float:
    return vmath.log(scale / (2 * (scale + abs(gap)) ** 2))


@helper
def _neighbours(one: Walker, slot: int, ignored: int, reach: float) -> np.ndarray:
    """The chance of picking each other component as this one's partner, by how near it is in all fields but one."""
    chances, total = one.work[: _count(one.group, one.y)], 0.0
    chances[:] = 1.0
    chances[slot] = 0.0
    for j, field in enumerate(one.fields):
        if j != ignored:
            slots, scale = _slots(one, j), _gap_scale(field, reach)
            for k in range(len(chances)):
                chances[k] *= (scale / (scale + abs(slots[k] - slots[slot]))) ** 2
    for k in range(len(chances)):
        chances[k] += _TINY * (k != slot)
        total += chances[k]
    for k in range(len(chances)):
        chances[k] /= total
    return chances


@helper
def _partner(one: Walker, slot: int, ignored: int, reach: float) -> tuple[int, float]:
    """With the chance that it had."""
    chances, u, last = _neighbours(one, slot, ignored, reach), _uniform(one), 0
    for k, chance in enumerate(chances):
        u, last = u - chance, k if chance else last
        if u < 0:
            break
    return last, chances[last]


@helper
def _jump(one: Walker, kind: int, field: int, reach: float) -> float:
    count, most, up = _count(one.group, one.y), int(one.group[MOST]), _uniform(one) < 0.5
    least = 2 if kind == LEAP else 1
    number = int(least * ((most + 1) / least) ** _uniform(one)) if LEAP <= kind <= RENEW else 1
    end, fewest = count + (number if up else -number), int(kind >= SHARE)
    if min(count, end) < fewest or end > most or one.params[int(one.group[CHANCES_AT]) + end] == -np.inf:
        return _IMPOSSIBLE
    if kind == RENEW:
        return _renew(one, end)
    ratio = 0.0
    for _ in range(number):
        places = _count(one.group, one.y) + up
        slot = places - 1 if kind == LAST else _pick(one, places)
        if up:
            _open(one, slot)
        if kind == SPLIT:
            ratio += _split(one, slot, field, reach) if up else _merge(one, slot, field, reach)
        else:
            ratio += -_draw(one, slot, 1.0, False) if up else _weigh(one, slot)
        if kind == SHARE:
            slots = _slots(one, field)
            slots[_partner(one, slot, field, reach)[0]] += -slots[slot] if up else slots[slot]
        if not up:
            _close(one, slot)
    return ratio


@helper
def _renew(one: Walker, count: int) -> float:
    ratio = 0.0
    for slot in range(_count(one.group, one.y) - 1, -1, -1):
        ratio += _weigh(one, slot)
        _close(one, slot)
    for slot in range(count):
        _open(one, slot)
        ratio -= _draw(one, slot, 1.0, False)
    return ratio


@helper
def _split(one: Walker, child: int, divided: int, reach: float) -> float:
    """With no field to divide, the two part equally. Both keep the integers."""
    count, share, ratio = _count(one.group, one.y), _uniform(one) if divided >= 0 else 0.5, 0.0
    parent = _other_than(one, child, count)
    for j, field in enumerate(one.fields):
        slots = _slots(one, j)
        slots[child] = value = slots[parent]
        if j == divided:
            slots[child], slots[parent] = share * value, (1 - share) * value
            ratio += vmath.log(abs(value))
        elif not field[WHOLE]:
            gap = _heavy_tailed(one, _gap_scale(field, reach))
            slots[child], slots[parent] = value + (1 - share) * gap, value - share * gap
            ratio -= _log_gap_density(gap, _gap_scale(field, reach))
    return ratio + vmath.log((count - 1) * _neighbours(one, child, divided, reach)[parent])


@helper
def _merge(one: Walker, child: int, divided: int, reach: float) -> float:
    parent, chance = _partner(one, child, divided, reach)
    share, ratio = 0.5, -vmath.log((_count(one.group, one.y) - 1) * chance)
    if divided >= 0:
        slots = _slots(one, divided)
        slots[parent] += slots[child]
        share, ratio = slots[child] / slots[parent], ratio - vmath.log(abs(slots[parent]))
    if not 0 < share < 1:
        return _IMPOSSIBLE
    for j, field in enumerate(one.fields):
        slots = _slots(one, j)
        if j != divided:
            gap = slots[child] - slots[parent]
            slots[parent] += share * gap
            ratio += (_IMPOSSIBLE if gap else 0.0) if field[WHOLE] else _log_gap_density(gap, _gap_scale(field, reach))
    return ratio


@helper
def _shift(one: Walker, j: int, slot: int, length: float) -> None:
    field, slots = one.fields[j], _slots(one, j)
    slots[slot] += math.copysign(np.ceil(abs(length)), length) if field[WHOLE] else length
    if field[PERIOD]:
        slots[slot] -= field[PERIOD] * np.floor((slots[slot] - field[LOW]) / field[PERIOD])


@helper
def _within(one: Walker, kind: int, field: int, scale: float) -> float:
    """A step that keeps the count."""
    count = _count(one.group, one.y)
    if count < 1 + (kind >= TRADE):
        return _IMPOSSIBLE
    slot = _pick(one, count)
    if kind <= LOCAL:
        size = min(scale * vmath.exp(normal(one.streams, one.w)), 1.0) if kind == LOCAL else 1.0
        before = _weigh(one, slot)
        return before - _draw(one, slot, size, kind == LOCAL)
    if kind == REDRAW:
        (old, old_log_slope), new = _score(one, field, slot), normal(one.streams, one.w)
        return log_normal(old) - old_log_slope - log_normal(new) + _set_score(one, field, slot, new)
    if kind == EXCHANGE:
        other = _other_than(one, slot, count)
        for j in range(len(one.fields)):
            slots = _slots(one, j)
            slots[slot], slots[other] = slots[other], slots[slot]
        return 0.0
    length = _heavy_tailed(one, scale)
    _shift(one, field, slot, length)
    if kind == TRADE:
        _shift(one, field, _partner(one, slot, field, 1.0)[0], -length)
    return 0.0


@helper
def _joint(one: Walker, scale: float) -> float:
    """Its table is the number of coordinates, these, and a lower-triangular factor of their covariance."""
    table = one.params[int(one.params[JOINT_AT]) :]
    size, length = int(table[0]), scale * vmath.exp(0.5 * normal(one.streams, one.w))
    for i in range(size):
        one.work[i] = length * normal(one.streams, one.w)
        for j in range(i + 1):
            one.y[int(table[1 + i])] += table[1 + size + i * (i + 1) // 2 + j] * one.work[j]
    return 0.0


@helper
def _log_reference(params: np.ndarray, state: np.ndarray, other: np.ndarray) -> float:
    """log r of a state, without the numbers that it shares with another, if there is one."""
    _, groups, fields = _tables(params)
    total = 0.0
    for group in groups:
        count, shared = _count(group, state), _count(group, other) if len(other) else 0
        total += params[int(group[CHANCES_AT]) + count] if group[COUNT_AT] >= 0 else 0.0
        for field in _fields_of(group, fields):
            first = int(field[SLOTS_AT])
            for k in range(first, first + count):
                if k >= first + shared or state[k] != other[k]:
                    total += log_density_of(params[int(field[TABLE_AT]) :], state[k])
    return total


@Kernel
def propose(block: Block) -> int:
    params, x, y = block.params, block.x, block.y
    menu, groups, fields = _tables(params)
    work = at(address_of(block.work), block.work.size, np.float64)
    if len(block.on) == block.dim:
        for j in range(block.dim):
            copy_row(x[j], y[j], block.n)
    for w in range(block.n):
        u, k, size = uniform(block.streams, w), 0, len(menu)
        while size > 1:
            k += size // 2 * (menu[k + size // 2, CUMULATIVE] <= u)
            size -= size // 2
        kind, group, field = int(menu[k, KIND]), groups[int(menu[k, GROUP])], int(menu[k, FIELD])
        one = Walker(y[:, w], group, _fields_of(group, fields), params, work, block.streams, w)
        if kind <= SPLIT:
            ratio = _jump(one, kind, field, menu[k, SCALE])
        else:
            ratio = _joint(one, menu[k, SCALE]) if kind == JOINT else _within(one, kind, field, menu[k, SCALE])
        possible = ratio > _IMPOSSIBLE
        if possible and params[HEAT]:
            ratio += params[HEAT] * (_log_reference(params, one.y, x[:, w]) - _log_reference(params, x[:, w], one.y))
        block.ratio[w], block.live[w], block.statistic[w] = ratio, possible, k if possible else len(menu)
    return OK


@Kernel
def log_reference(block: Block) -> int:
    for w in range(block.n):
        block.ratio[w] = _log_reference(block.params, block.x[:, w], block.x[:0, w])
    return OK
