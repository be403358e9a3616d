"""Cell lists: finding the particles near a point at a cost that does not grow with their number.

A coordinate is a 32-bit fraction of the box's side. Overflow then wraps the box, the difference of two coordinates
is their nearest image, and a displacement is undone exactly by its opposite. A plane is a box with every z zero.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from hastings.jit import helper, inline
from hastings.particles.lanes import LANES, keep_near

TURN = 2**32
EMPTY = -1
_CELL_COST = 2.0  # the work of visiting a cell, in blocks read
_MARGIN = 1.0001  # covers the rounding of the single-precision filter

Point = tuple[int, int, int]


class Cells(NamedTuple):
    """Each cell is a run of blocks of eight slots, filled from its start, with room to spare."""

    shape: Point
    unit: tuple[float, float, float]
    """The length of one step of each coordinate."""
    spare: int
    starts: np.ndarray
    counts: np.ndarray
    blocks: np.ndarray
    """``(blocks, 4, LANES)``: x, y, z and the particle's index, or ``EMPTY``."""
    slots: np.ndarray
    queue: np.ndarray
    near: np.ndarray
    """``(3, room)``: the separations that ``gather`` found."""


def make_cells(n: int, box: np.ndarray, reach: float) -> Cells:
    """Empty cells, of the size that makes a search within ``reach`` cheapest."""

    def cost(shape: np.ndarray) -> float:
        visited = np.minimum(shape, 1 + 2 * reach * shape / box).prod()
        return visited * (_CELL_COST + n / shape.prod() / LANES)

    spacing = (box.prod() / n) ** (1 / len(box))
    shapes = (np.maximum(box // (spacing * 1.5 * 1.05**k), 1) for k in range(50))
    shape = [*map(int, min(itertools.chain(shapes, [np.ones(len(box))]), key=cost)), 1]
    unit = [*map(float, box / TURN), 0.0]
    cells = math.prod(shape)
    spare = LANES + n // cells // 2
    blocks = (n + cells * (spare + LANES)) // LANES
    return Cells(
        (shape[0], shape[1], shape[2]),
        (unit[0], unit[1], unit[2]),
        spare,
        np.zeros(cells + 1, np.int64),
        np.zeros(cells, np.int64),
        _aligned(blocks * 4 * LANES).reshape(blocks, 4, LANES),
        np.zeros(n, np.int64),
        np.zeros(blocks + LANES, np.int32),
        np.zeros((3, 2 * n + LANES), np.int32),
    )


def _aligned(size: int) -> np.ndarray:
    """Integers that start on a cache line, so that a block takes two lines and not three."""
    room = np.zeros(size + 16, np.int32)
    return room[-room.ctypes.data % 64 // 4 :][:size]


@inline
def point_of(positions: np.ndarray, i: int) -> Point:
    return int(positions[i, 0]), int(positions[i, 1]), int(positions[i, 2])


@inline
def _cell_of(shape: Point, point: Point) -> int:
    x, y, z = point[0] % TURN, point[1] % TURN, point[2] % TURN
    return ((x * shape[0] >> 32) * shape[1] + (y * shape[1] >> 32)) * shape[2] + (z * shape[2] >> 32)


@inline
def _write(cells: Cells, slot: int, i: int, point: Point) -> None:
    for axis in range(3):
        cells.blocks[slot // LANES, axis, slot % LANES] = point[axis]
    cells.blocks[slot // LANES, 3, slot % LANES] = i
    cells.slots[i] = slot


@inline
def _append(cells: Cells, cell: int, i: int, point: Point) -> None:
    _write(cells, cells.starts[cell] * LANES + cells.counts[cell], i, point)
    cells.counts[cell] += 1


@inline
def label(cells: Cells, slot: int, i: int) -> None:
    """Say which particle a slot holds. ``EMPTY`` hides it from ``gather``."""
    cells.blocks[slot // LANES, 3, slot % LANES] = i


@helper
def fill(cells: Cells, positions: np.ndarray) -> None:
    """Sort the particles into the cells afresh, so that the order of later sums depends on the positions alone."""
    counts, starts = cells.counts, cells.starts
    for cell in range(len(counts)):
        counts[cell] = 0
    for i in range(len(positions)):
        counts[_cell_of(cells.shape, point_of(positions, i))] += 1
    for cell in range(len(counts)):
        starts[cell + 1] = starts[cell] + (counts[cell] + cells.spare + LANES - 1) // LANES
        counts[cell] = 0
    for slot in range(starts[-1] * LANES):
        label(cells, slot, EMPTY)
    for i in range(len(positions)):
        _append(cells, _cell_of(cells.shape, point_of(positions, i)), i, point_of(positions, i))


@inline
def move(cells: Cells, positions: np.ndarray, i: int, point: Point) -> None:
    left, entered = _cell_of(cells.shape, point_of(positions, i)), _cell_of(cells.shape, point)
    for axis in range(3):
        positions[i, axis] = point[axis]
    if entered == left:
        _write(cells, cells.slots[i], i, point)
    elif cells.counts[entered] == (cells.starts[entered + 1] - cells.starts[entered]) * LANES:
        fill(cells, positions)
    else:
        cells.counts[left] -= 1
        last = cells.starts[left] * LANES + cells.counts[left]
        if last != cells.slots[i]:
            other = cells.blocks[last // LANES, 3, last % LANES]
            _write(cells, cells.slots[i], other, point_of(positions, other))
        label(cells, last, EMPTY)
        _append(cells, entered, i, point)


@inline
def _span(coordinate: int, radius: float, unit: float, cells: int) -> tuple[int, int]:
    """Along one axis, the first cell within ``radius`` and how many there are."""
    steps = int(min(radius / unit, TURN)) + 1
    low = (coordinate - steps) % TURN
    first = low * cells >> 32
    return first, min(((low + 2 * steps) * cells >> 32) - first + 1, cells)


@inline
def gather(cells: Cells, centre: Point, radius: float, above: int, count: int) -> int:
    """Append to ``cells.near[:, count:]`` the separations from ``centre`` of the particles after number ``above``.

    All within ``radius`` are found, and perhaps a few just beyond it. Returns the new count.
    """
    (nx, ny, nz), unit, queue = cells.shape, cells.unit, cells.queue
    x0, xs = _span(centre[0], radius, unit[0], nx)
    y0, ys = _span(centre[1], radius, unit[1], ny)
    z0, zs = _span(centre[2], radius, unit[2], nz)
    # Listing the blocks first leaves one long loop, in place of many short ones whose ends are mispredicted.
    queued = np.uint64(0)
    for x in range(x0, x0 + xs):
        for y in range(y0, y0 + ys):
            column = ((x - nx if x >= nx else x) * ny + (y - ny if y >= ny else y)) * nz
            for z in range(z0, z0 + zs):
                cell = np.uint64(column + (z - nz if z >= nz else z))
                block, left = cells.starts[cell], (cells.counts[cell] + LANES - 1) // LANES
                while True:
                    for lane in range(LANES):
                        queue[queued + np.uint64(lane)] = block + lane
                    queued += np.uint64(min(left, LANES))
                    block, left = block + LANES, left - LANES
                    if left <= 0:
                        break
    shrink = 1 / (radius * _MARGIN)
    scale = (unit[0] * shrink, unit[1] * shrink, unit[2] * shrink)
    for k in range(queued):
        count = keep_near(cells.blocks, queue[k], centre, scale, above, cells.near, count)
    return count


@inline
def separation(cells: Cells, k: int, shift: Point) -> tuple[float, float, float]:
    """The vector to neighbour ``k`` of the last search, from its centre plus ``shift``."""
    near, unit = cells.near, cells.unit
    return (
        np.int32(near[0, k] - shift[0]) * unit[0],
        np.int32(near[1, k] - shift[1]) * unit[1],
        np.int32(near[2, k] - shift[2]) * unit[2],
    )
