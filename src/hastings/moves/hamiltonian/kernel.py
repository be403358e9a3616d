"""The Hamiltonian proposal: a fresh momentum, and a trajectory at the longest of a few steps that does not fail.

If a trajectory fails, it is run again with a step that is ``REFINEMENT`` times as short. The way back must choose the
same step, so a refined trajectory is proposed only if every longer step fails from its end too (as in Bou-Rabee,
Carpenter, Kleppe and Liu, 2025, for a whole trajectory at once). The map is then its own inverse and keeps volume, and

    log Hastings term = kinetic energy at the start - that at the end + log |du/dx| at the start - that at the end.

The target is not in it. The engine calls the log-density at the end, so the chain is exact whatever the gradient is.
"""

import math
from typing import Any

import numpy as np

from hastings.engine.block import ABORTED, OK, Block, Kernel, fill_row
from hastings.engine.pointers import address_of
from hastings.engine.streams import fill_normal, fill_uniform
from hastings.jit import helper, inline
from hastings.model.transforms import invert_row, transform_row
from hastings.moves.hamiltonian import rows
from hastings.moves.hamiltonian.lanes import LANES
from hastings.moves.hamiltonian.layout import Group, Tables, group_at, tables_of
from hastings.moves.hamiltonian.trajectory import SMOOTH, integrate

REFINEMENT, LEVELS = 4, 6
"""So the shortest step is a thousandth of the usual one."""
MOST_REFINED, FEW_STEPS, MANY_STEPS = 16, 1024, 2**15
"""A refined trajectory lasts as long, until it has so many times the steps, within these limits."""
STEP_JITTER = 0.25
"""Each walker's step is shorter by up to this share, so that no place is always just beyond the stable limit."""
GOLDEN = (math.sqrt(5) - 1) / 2
LOOSE_ALLOWANCE = 2.0
"""The error in energy that early warm-up forgives, beside its slack."""

# The statistics. A cornered trajectory met two walls in a row. The last is one for each side of each suspect.
SMOOTH_RUN, ROUGH_RUN, REFINED, WALLED, CORNERED, DIVERGED = range(6)

# Rows of ``block.work``, after those of the first position, the noise, and the last position and momentum.
_SPARE, _JITTER, _LOG_SLOPE, _STAGE = range(4)
_WAITING, _ARRIVED, _DONE = range(3)


def own_rows(size: int) -> int:
    return 4 * size + 4


@inline
def duration(step: Any, length: float, shortest: float) -> Any:
    """Of the trajectories in this step of the chain. It is the same for every walker, and evenly spread over steps."""
    return length * (shortest + (1.0 - shortest) * (((step % 2**24 + 1) * GOLDEN) % 1.0))


@Kernel
def propose(block: Block) -> int:
    tables, n, size = tables_of(block), block.n, len(block.on)
    start, end, own = block.work[:size], block.work[2 * size :], block.work[4 * size :]
    fill_normal(block.streams, block.work[size:], size, n)
    fill_uniform(block.streams, own[_JITTER], n)
    for j, slot in enumerate(tables.slots):
        transform_row(slot.kind, slot.a, slot.b, 0.0, block.x[slot.coordinate], start[j], block.ratio, n)

    stage = own[_STAGE]
    fill_row(stage, _WAITING, n)
    for level in range(LEVELS):
        if not _run(block, tables, _WAITING, level):
            return ABORTED
        for coarser in range(0 if tables.settings[0].slack else level):
            if not _run(block, tables, _ARRIVED, coarser):
                return ABORTED
        for w in range(n):
            stage[w] = _DONE if stage[w] == _ARRIVED else stage[w]

    fill_row(own[_LOG_SLOPE], 0.0, n)
    for j, slot in enumerate(tables.slots):
        invert_row(slot.kind, slot.a, slot.b, 0.0, end[j], block.y[slot.coordinate], n)
        if slot.kind:
            transform_row(slot.kind, slot.a, slot.b, 0.0, block.y[slot.coordinate], own[_SPARE], own[_LOG_SLOPE], n)
    for w in range(n):
        block.ratio[w] -= own[_LOG_SLOPE, w]
        block.live[w] &= stage[w] == _DONE
    return OK


@helper
def _run(block: Block, tables: Tables, stage: int, level: int) -> bool:
    """Trajectories at one level: forwards for the waiting walkers, or back for those that have arrived."""
    settings, size, picked, count = tables.settings[0], len(block.on), block.picked, 0
    own, forwards = block.work[4 * size :], stage == _WAITING
    for w in range(block.n):
        picked[count] = w
        count += own[_STAGE, w] == stage
    time = duration(block.step, settings.length, settings.shortest)
    steps, finer = max(math.ceil(time / settings.step), 2), REFINEMENT**level
    step, steps = (
        time / (steps * finer),
        min(steps * finer, max(steps * MOST_REFINED, FEW_STEPS), max(steps, MANY_STEPS)),
    )
    source, sign = (block.work, 1.0) if forwards else (block.work[2 * size :], -1.0)

    for low in range(0, count, settings.width):
        n = min(settings.width, count - low)
        width = -(-n // LANES) * LANES
        group, walkers = (
            group_at(address_of(own[_STAGE + 1 :]), width, block.dim, size, settings),
            picked[low : low + n],
        )
        for w in range(width):
            walker = walkers[min(w, n - 1)]
            group.lanes[rows.WALKER, w] = walker
            group.lanes[rows.STEP, w] = step * (1.0 - STEP_JITTER * own[_JITTER, walker]) if w < n else 0.0
        for j in range(block.dim if size < block.dim else 0):
            _gather(block.x[j], group.position[j], walkers, 1.0)
        for j, slot in enumerate(tables.slots):
            _gather(source[j], group.position[slot.home], walkers, 1.0)
            _gather(source[size + j], group.momentum[j], walkers, sign)
        if not integrate(block, tables, group, n, steps, forwards, forwards and level == LEVELS - 1):
            return False
        for w, walker in enumerate(walkers):
            block.gradients[0] += int(group.lanes[rows.CALLS, w])
            if not forwards and group.lanes[rows.ALIVE, w]:  # the way back would have taken this longer step
                own[_STAGE, walker], block.live[walker] = _DONE, 0
        if forwards:
            _arrive(block, tables, group, walkers, level)
    return True


@inline
def _gather(source: np.ndarray, target: np.ndarray, walkers: np.ndarray, sign: float) -> None:
    """Spare lanes repeat the last walker."""
    for w in range(len(target)):
        target[w] = sign * source[np.uint64(walkers[min(w, len(walkers) - 1)])]


@helper
def _arrive(block: Block, tables: Tables, group: Group, walkers: np.ndarray, level: int) -> None:
    size, lanes, slack = len(block.on), group.lanes, tables.settings[0].slack
    for j, slot in enumerate(tables.slots):
        position, momentum = group.position[slot.home], group.momentum[j]
        last_position, last_momentum = block.work[2 * size + j], block.work[3 * size + j]
        for w in range(len(walkers)):
            walker = np.uint64(walkers[w])
            last_position[walker], last_momentum[walker] = position[w], momentum[w]
    for w, walker in enumerate(walkers):
        block.statistic[walker] = _statistic(lanes[:, w], level, block.statistic[walker])
        if not lanes[rows.ALIVE, w]:
            continue
        block.work[4 * size + _STAGE, walker] = _ARRIVED
        block.ratio[walker] += lanes[rows.FIRST_KINETIC, w] - lanes[rows.AT_END, w]
        if slack:
            block.ratio[walker] += LOOSE_ALLOWANCE + slack * (
                lanes[rows.MOST_KINETIC, w] - lanes[rows.LEAST_KINETIC, w]
            )


@inline
def _statistic(lane: np.ndarray, level: int, before: int) -> int:
    """``before`` is that of the level before. A failure at the last level is a divergence, unless a wall is in it."""
    if level == LEVELS - 1 and not lane[rows.ALIVE] and not lane[rows.WALLS]:
        return DIVERGED + int(lane[rows.PLACE])
    if level and before in (WALLED, CORNERED):
        return before
    if lane[rows.WALLS]:
        return CORNERED if lane[rows.WALLS_IN_A_ROW] > 1 and not level else WALLED
    return REFINED if level else ROUGH_RUN if lane[rows.ROUGHNESS] > SMOOTH else SMOOTH_RUN
