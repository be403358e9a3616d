"""The fitted move's kernel. Its proposal is built on a mixture q = Σ w_k q_k that warm-up fitted to the target.

Each component maps the state to coordinates z in which the target is near to spherical (see ``transport.py``), and
there is a Student's t with a wider companion. A walker picks the component k with probability w_k q_k(x) / q(x), and
then one kind of step from a menu:

- an independence proposal draws y from q, whatever x is;
- a t-preconditioned Crank-Nicolson step is z' = √(1 - ρ²) z + ρ √s ξ, with the t's latent variance s drawn given z
  (Grumitt, Karamanis and Seljak, 2024);
- a random walk is z' = z + h ξ, which needs no good fit;
- a single-site step is a long random walk of one z, most often an early one. The later coordinates follow as the fit
  predicts, so it finds tails that the fit has not yet seen, such as a funnel's neck;
- a transfer keeps z, and picks a component afresh by its weight. It goes between modes of like shape, however poorly
  each is fitted.

The first two are reversible for q, so their Hastings term is q(x)/q(y). That of the others has the factor
f_k(z')/f_k(z) besides, where f_k is the component's density in z.

A target with symmetries is fitted in a fundamental domain. The walker's image there takes the step, which is refused if
it leaves the domain, and the candidate is an image of the result, picked at random. Every image is as likely on the way
back, so the Hastings term is unchanged, and the move is exact even where the symmetry is not.
"""

import math
from collections.abc import Mapping

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel, copy_row, fill_row
from hastings.engine.plan import Update
from hastings.engine.streams import fill_normal, fill_uniform, normal, uniform
from hastings.jit import helper, inline
from hastings.moves.fitted.transport import (
    LAWS,
    LOG_WEIGHT,
    OVERFLOWED,
    SPARE_ROWS,
    log_density,
    pull_back,
    scratch_rows,
)
from hastings.search.groups import fold, unfold

INDEPENDENCE, CRANK_NICOLSON, RANDOM_WALK, SINGLE_SITE, TRANSFER = range(5)
KIND_NAMES = ("independence", "Crank-Nicolson", "random walk", "single site", "transfer")
_SINGLE_ROWS = 9


def fitted_update(tuning: Mapping[str, np.ndarray], dim: int) -> Update:
    """The menu has (probability, kind, size) for each item. There is a statistic for each item of each component.

    The parameters are two counts, the menu, where each component and the domain start, those themselves, and the floor.
    """
    menu, components = tuning["menu"], [tuning[f"component {k}"] for k in range(len(tuning["modes"]))]
    starts = 3 + menu.size + len(components) + np.cumsum([0, *map(len, components)])
    floor = np.ravel(tuning.get("floor", -np.inf))
    params = np.concatenate([[len(components), len(menu)], menu.ravel(), starts, *components, tuning["domain"], floor])
    return Update(
        _propose,
        params,
        _SINGLE_ROWS + 2 * (dim + SPARE_ROWS) + scratch_rows(dim),
        correct=_keep_above_floor if "floor" in tuning else None,
        statistics=tuple(KIND_NAMES[int(kind)] for kind in menu[:, 1]) * len(components),
    )


@inline
def _component(params: np.ndarray, k: int) -> np.ndarray:
    return params[int(params[2 + 3 * int(params[1]) + k]) :]


@helper
def _take_rows(source: np.ndarray, target: np.ndarray, rows: int, chosen: np.ndarray, k: int, n: int) -> None:
    for j in range(rows):
        new, old = source[j], target[j]
        for w in range(n):
            a, b = new[w], old[w]
            old[w] = a if chosen[w] == k else b


@helper
def _mixture(
    params: np.ndarray, x: np.ndarray, on: np.ndarray, work: np.ndarray, streams: np.ndarray, pick: bool, n: int
) -> None:
    """Put log q(x) in ``work[0]``, and the chosen component's rows from ``log_density`` after the single rows.

    ``work[1]`` holds each walker's component. With ``pick``, choose it here, in one pass as a reservoir does.
    """
    total, chosen, u, share = work[0], work[1], work[2], work[3]
    dim = len(on)
    rows = dim + SPARE_ROWS
    kept, trial, scratch = work[_SINGLE_ROWS:], work[_SINGLE_ROWS + rows :], work[_SINGLE_ROWS + 2 * rows :]
    if pick:
        fill_row(chosen, 0.0, n)
    for k in range(int(params[0])):
        log_density(_component(params, k), x, on, trial if k else kept, scratch, n)
        if k == 0:
            copy_row(kept[dim], total, n)
            continue
        value = trial[dim]
        for w in range(n):
            top, low = max(total[w], value[w]), min(total[w], value[w])
            total[w] = top + vmath.log_positive(1.0 + vmath.exp(low - top))
            share[w] = vmath.exp(value[w] - total[w])
        if pick:
            fill_uniform(streams, u, n)
            for w in range(n):
                chosen[w] = k if u[w] < share[w] else chosen[w]
        _take_rows(trial, kept, rows, chosen, k, n)


@helper
def _fill_gamma(streams: np.ndarray, shape: np.ndarray, noise: np.ndarray, out: np.ndarray, n: int) -> None:
    """Marsaglia and Tsang (2000). The first try is vectorised, and seldom fails. A shape below 1 is boosted."""
    fill_uniform(streams, out, n)
    for w in range(n):
        out[w] = _try_gamma(shape[w], noise[w], out[w])
    for w in range(n):
        if shape[w] < 1.0:
            out[w] = 0.0
            while out[w] == 0.0:
                out[w] = _try_gamma(shape[w] + 1.0, normal(streams, w), uniform(streams, w))
            out[w] *= (1.0 - uniform(streams, w)) ** (1.0 / shape[w])
        while out[w] == 0.0:
            out[w] = _try_gamma(shape[w], normal(streams, w), uniform(streams, w))


@inline
def _try_gamma(shape: float, noise: float, u: float) -> float:
    d = shape - 1.0 / 3.0
    root = 1.0 + noise / math.sqrt(9.0 * d)
    v = root * root * root
    return d * v if vmath.log_positive(u) < 0.5 * noise * noise + d * (1.0 - v + vmath.log(v)) else 0.0


@Kernel
def _propose(block: Block) -> int:
    params, work, streams, u, on, n = block.params, block.work, block.streams, block.u, block.on, block.n
    dim = len(on)
    components, items, rows = int(params[0]), int(params[1]), dim + SPARE_ROWS
    total, chosen, kinds, size, shape, rate, gamma = work[0], work[1], work[4], work[5], work[6], work[7], work[8]
    z, noise, scratch = work[_SINGLE_ROWS:], work[_SINGLE_ROWS + rows :], work[_SINGLE_ROWS + 2 * rows :]
    spherical, radius2, wide = z[dim + 1], z[dim + 2], z[dim + 3]
    ratio, tallied = block.ratio, block.statistic
    domain, x = _component(params, components), block.x
    symmetric = domain[3 * dim] > 0
    if symmetric:
        x = block.packed[dim:]
        for j in range(dim):
            copy_row(block.x[j], x[j], n)
        for w in range(n):
            fold(domain, x, block.packed, dim, w)
    _mixture(params, x, on, work, streams, True, n)

    fill_uniform(streams, u, n)
    edge = 0.0
    for item in range(items):
        kind, length = params[3 + 3 * item], params[4 + 3 * item]
        for w in range(n):
            if u[w] >= edge:
                kinds[w], size[w], gamma[w] = kind, length, item
        edge += params[2 + 3 * item]
    for w in range(n):
        tallied[w] = np.int32(chosen[w] * items + gamma[w])
        ratio[w] = total[w] - (spherical[w] if kinds[w] >= RANDOM_WALK else 0.0)

    if components > 1:
        fill_uniform(streams, u, n)
        edge = 0.0
        for k in range(components):
            for w in range(n):
                chosen[w] = k if ((kinds[w] == INDEPENDENCE) | (kinds[w] == TRANSFER)) & (u[w] >= edge) else chosen[w]
            edge += math.exp(_component(params, k)[LOG_WEIGHT])

    # The latent variance is inverse gamma: from its prior for an independence proposal, and otherwise given z.
    fill_uniform(streams, u, n)
    for k in range(components):
        df, scale2, _, wide_df, wide_scale2, _, wide_weight = _component(params, k)[LAWS : LAWS + 7]
        for w in range(n):
            afresh = kinds[w] == INDEPENDENCE
            widely = u[w] < (wide_weight if afresh else wide[w])
            if chosen[w] == k:
                shape[w] = 0.5 * ((wide_df if widely else df) + (0.0 if afresh else dim))
                rate[w] = 0.5 * ((wide_df * wide_scale2 if widely else df * scale2) + (0.0 if afresh else radius2[w]))
    fill_normal(streams, noise, dim + 1, n)
    _fill_gamma(streams, shape, noise[dim], gamma, n)
    keep, spread = shape, rate
    for w in range(n):
        walks = kinds[w] >= RANDOM_WALK
        spread[w] = size[w] * (1.0 if walks else math.sqrt(rate[w] / gamma[w]))
        keep[w] = 1.0 if walks else math.sqrt(1.0 - size[w] * size[w])
    fill_uniform(streams, u, n)
    for w in range(n):
        u[w] = np.floor(dim * u[w] * u[w] * u[w]) if kinds[w] == SINGLE_SITE else -1.0
    for j in range(dim):
        old, step = z[j], noise[j]
        for w in range(n):
            old[w] = vmath.fma(keep[w], old[w], spread[w] * step[w] if (u[w] < 0.0) | (u[w] == j) else 0.0)

    for k in range(components):
        pull_back(_component(params, k), z, block.packed if k else block.y, on, scratch, n)
        if k:
            for j in on:
                _take_rows(block.packed[j:], block.y[j:], 1, chosen, k, n)
    _mixture(params, block.y, on, work, streams, False, n)
    for w in range(n):
        ratio[w] += (spherical[w] if kinds[w] >= RANDOM_WALK else 0.0) - total[w]
    if symmetric:
        for w in range(n):
            block.live[w] = not fold(domain, block.y, block.packed, dim, w)
            unfold(domain, block.y, block.packed, streams, dim, w)
    for w in range(n):
        block.live[w] &= total[w] > OVERFLOWED  # or the Hastings term would carry it, whatever its density
    return OK


@Kernel
def _keep_above_floor(block: Block) -> int:
    """For the probe in warm-up: refuse a candidate at which log π/q is below the last parameter."""
    candidate, log_q, floor = block.y[block.dim], block.work[0], block.params[-1]
    for w in range(block.n):
        block.live[w] &= candidate[w] - log_q[w] >= floor
    return OK
