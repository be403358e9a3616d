"""Scatters points about a mode inside the step loop, where millions of them cost little more than their calls.

Each walker keeps to one shell about the mode, and is offered points at random on it. With no Hastings term it comes to
rest on one of the highest. A mode that is narrow, and lies under the slope of this one, shows there as a point that is
too high for its shell. Points that another known mode explains better are not evaluated, or they would win every shell.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from hastings.covariance import invert_triangle, triangle
from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel, fill_row
from hastings.engine.plan import Update
from hastings.engine.streams import fill_normal, fill_uniform
from hastings.jit import helper
from hastings.proposals.walk import displace

if TYPE_CHECKING:
    from hastings.search.optimiser import Peak

_NEAR_SHARE, _FAR_SHARE = 0.65, 0.25
"""Of the shells: out to ``_NEAR`` typical radii, and from there to ``_FAR`` widths. The rest fill the limits evenly."""
_NEAR, _FAR = 8.0, 1e4
_MOST_RIVALS = 8
"""Each costs a triangular product for every point."""
_KEEP, _PEAKS, _WALKERS, _HEADER = range(4)
"""The parameters: these, the radii, the limits, the centre, its factor, and each peak's height, place and inverse."""


def scatter_update(peaks: list["Peak"], limits: np.ndarray, walkers: int, moved: float) -> Update:
    """About the first peak, within the ``(2, dim)`` limits. A point moves ``moved`` coordinates on average."""
    anchor, dim = peaks[0], len(peaks[0].place)
    factor = triangle(anchor.frame) if moved >= dim else anchor.conditional_widths
    inner = math.sqrt(dim) + 1
    outer = max(3 * math.sqrt(dim) * (np.abs(limits - anchor.place) / anchor.conditional_widths).max(), _NEAR * inner)
    edges = np.log([inner, _NEAR * inner, min(outer, _FAR), outer, outer])
    shares = np.cumsum([0, _NEAR_SHARE, _FAR_SHARE, 1e-9, 1 - _NEAR_SHARE - _FAR_SHARE])
    radii = np.exp(np.interp((np.arange(walkers) + 0.5) / walkers, shares, edges))
    known = [anchor, *sorted(peaks[1:], key=lambda peak: peak.height - peak.log_mass)[:_MOST_RIVALS]] * (len(peaks) > 1)
    tables = [np.r_[peak.height, peak.place, invert_triangle(triangle(peak.frame)).ravel()] for peak in known]
    header = [moved / dim, len(known), walkers]
    params = np.concatenate([header, radii, limits.ravel(), anchor.place, factor.ravel(), *tables])
    return Update(_propose, params, work_rows=2 * dim + 4)


def overhead(dim: int, peaks: int) -> float:
    """The cycles that making one point takes, roughly: its normal draws, and the products in vectors of four."""
    return 40 + 12 * dim + dim * dim / 8 * (1 + min(peaks, _MOST_RIVALS + 1) * (peaks > 1))


@Kernel
def _propose(block: Block) -> int:
    params, on, y, u, n, dim = block.params, block.on, block.y, block.u, block.n, len(block.on)
    noise, length = block.work, block.work[dim + 1]
    low = params[_HEADER + int(params[_WALKERS]) :]
    high, centre, factor = low[dim:], low[2 * dim :], low[3 * dim :]
    factor_size = dim * dim if params[_KEEP] >= 1 else dim

    fill_normal(block.streams, noise, dim, n)
    fill_row(length, 0.0, n)
    for i in range(dim):
        step = noise[i]
        if params[_KEEP] < 1:
            fill_uniform(block.streams, u, n)
            for w in range(n):
                step[w] *= u[w] < params[_KEEP]
        for w in range(n):
            length[w] = vmath.fma(step[w], step[w], length[w])
    for w in range(n):
        u[w] = params[_HEADER + int(block.ids[w])]
    for w in range(n):
        length[w] = u[w] / math.sqrt(length[w])
    for i in range(dim):
        step = noise[i]
        fill_row(y[on[i]], centre[i], n)
        for w in range(n):
            step[w] *= length[w]
    displace(y, y, on, noise, factor[:factor_size], n)

    for i in range(dim):
        new, a, b = y[on[i]], low[i], high[i]
        fill_uniform(block.streams, u, n)
        for w in range(n):
            new[w] = a + (b - a) * u[w] if (new[w] <= a) | (new[w] >= b) else new[w]

    own, other = block.work[dim + 2], block.work[dim + 3]
    for k in range(int(params[_PEAKS])):
        _predict(factor[factor_size + k * (1 + dim + dim * dim) :], y, on, block.work, other if k else own, n)
        if k:
            for w in range(n):
                block.live[w] &= other[w] < own[w]
    return OK


@helper
def _predict(peak: np.ndarray, y: np.ndarray, on: np.ndarray, work: np.ndarray, out: np.ndarray, n: int) -> None:
    """The log-density that a normal peak would give."""
    dim = len(on)
    z = work[dim]
    fill_row(out, peak[0], n)
    for i in range(dim):
        gap, new, place = work[i], y[on[i]], peak[1 + i]
        for w in range(n):
            gap[w], z[w] = new[w] - place, 0.0
        for j in range(i + 1):
            slope, earlier = peak[1 + dim + i * dim + j], work[j]
            for w in range(n):
                z[w] = vmath.fma(slope, earlier[w], z[w])
        for w in range(n):
            out[w] = vmath.fma(-0.5 * z[w], z[w], out[w])
