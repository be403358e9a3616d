"""One component of the fitted proposal: an invertible map from the state x to z, and a spherical density on z.

The coordinates are taken in a fitted order, and each passes through three stages.

1. Transform: s is x itself, or one of the model's transforms of it (``model/transforms.py``).
2. Regress: e = (s - shift) / spread - mean. The shift is linear in the earlier s. The mean and the log spread may have
   a few nonlinear terms, which straighten a banana and open a funnel. A term is a product of features of earlier
   coordinates: e itself, or a hinge (√(1 + e²) ± e)/2, which acts on one side only. The mean is in units of the spread,
   so deep in a funnel's neck only the linear shift is left, as in a hierarchical model. A fit may take its features
   from the standardised s in place of e, which suits one curve that builds on another. Features are clipped
   beyond the draws that were fitted, so that the terms stay tame.
3. Reshape: u = e + skew √(1 + e²) + offset, and z = gain u / (1 + tail u²)^¼, which makes exponential tails normal.

The map is triangular (a Knothe-Rosenblatt map), so its Jacobian is a product and its inverse is as cheap.
"""

import math
from typing import Any

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import copy_row, fill_row
from hastings.engine.pointers import address_of, at
from hastings.jit import cached, helper, inline
from hastings.model.transforms import invert_row, transform_row

# A component is: log weight; (df, scale², log constant) of the t and of its companion; the companion's weight;
# then a row for each coordinate, the linear coefficients by rows, and the terms.
LOG_WEIGHT, LAWS, HEADER = 0, 1, 8
COORDINATE, KIND, A, B, CENTRE, SHIFT, LOG_SPREAD, SKEW, TAIL, GAIN, OFFSET, UNIT, CLIP = range(13)
FIRST_TERM, LAST_TERM = 13, 14
ROW, TERM = 15, 5  # a term is (whether it is of the spread, three factors, coefficient); feature ``3 dim`` is 1
SPARE_ROWS = 4
OVERFLOWED = -1e300
"""Stands for log q where the map overflows, in place of -inf or NaN."""
_TILE = 72
"""Points that Python maps at a time. It keeps the rows in the cache, and is no power of two."""


def scratch_rows(dim: int) -> int:
    """s, three features of each coordinate, a row of ones, and one coordinate's shift, log spread and mean."""
    return 4 * dim + 4


@helper
def _regress(component: np.ndarray, i: int, scratch: np.ndarray, dim: int, n: int) -> None:
    """Put coordinate i's shift, log spread and mean at the end of ``scratch``, after s and the features."""
    row, linear = component[HEADER + ROW * i :], component[HEADER + ROW * dim + i * dim :]
    shift, log_spread, mean = scratch[4 * dim + 1], scratch[4 * dim + 2], scratch[4 * dim + 3]
    fill_row(shift, row[SHIFT], n)
    if row[LAST_TERM] > row[FIRST_TERM]:
        fill_row(log_spread, row[LOG_SPREAD], n)
        fill_row(mean, 0.0, n)
    for j in range(0, i - 3, 4):
        a, b, c, d = linear[j], linear[j + 1], linear[j + 2], linear[j + 3]
        first, second, third, fourth = scratch[j], scratch[j + 1], scratch[j + 2], scratch[j + 3]
        for w in range(n):
            shift[w] += vmath.fma(a, first[w], b * second[w]) + vmath.fma(c, third[w], d * fourth[w])
    for j in range(i - i % 4, i):
        a, first = linear[j], scratch[j]
        for w in range(n):
            shift[w] = vmath.fma(a, first[w], shift[w])
    for t in range(int(row[FIRST_TERM]), int(row[LAST_TERM])):
        term = component[HEADER + (ROW + dim) * dim + TERM * t :]
        first, second, third = scratch[dim + int(term[1])], scratch[dim + int(term[2])], scratch[dim + int(term[3])]
        target, a = (log_spread if term[0] else mean), term[4]
        for w in range(n):
            target[w] = vmath.fma(a * first[w], second[w] * third[w], target[w])


@inline
def _hinges(e: Any, clip: float) -> tuple[Any, Any, Any]:
    clipped = np.minimum(np.maximum(e, -clip), clip)
    root = np.sqrt(1.0 + clipped * clipped)
    return clipped, 0.5 * (root + clipped), 0.5 * (root - clipped)


@inline
def _reshape(e: Any, skew: Any, tail: Any, gain: Any, offset: Any) -> tuple[Any, Any]:
    """z, and dz/de."""
    root = np.sqrt(1.0 + e * e)
    u = e + skew * root + offset
    inverse = 1.0 / (1.0 + tail * u * u)
    factor = gain * np.sqrt(np.sqrt(inverse))
    return factor * u, factor * (1.0 + skew * e / root) * (0.5 + 0.5 * inverse)


features, reshape = _hinges.py_func, _reshape.py_func
"""For whole arrays."""


@helper
def _features(component: np.ndarray, i: int, e: np.ndarray, scratch: np.ndarray, dim: int, n: int) -> None:
    if component[HEADER + ROW * (dim - 1) + LAST_TERM] > component[HEADER + ROW * i + LAST_TERM]:
        plain, up, down = scratch[dim + 3 * i], scratch[dim + 3 * i + 1], scratch[dim + 3 * i + 2]
        unit, clip = component[HEADER + ROW * i + UNIT], component[HEADER + ROW * i + CLIP]
        source, factor = (scratch[i], 1.0 / unit) if unit else (e, 1.0)
        for w in range(n):
            plain[w], up[w], down[w] = _hinges(factor * source[w], clip)


@helper
def log_density(
    component: np.ndarray, x: np.ndarray, on: np.ndarray, out: np.ndarray, scratch: np.ndarray, n: int
) -> None:
    """Fill ``out`` with z and four more rows: log w q(x), z's log-density, |z|², and the companion's share."""
    dim = len(on)
    log_q, spherical, radius2, wide = out[dim], out[dim + 1], out[dim + 2], out[dim + 3]
    shift, log_spread, mean = scratch[4 * dim + 1], scratch[4 * dim + 2], scratch[4 * dim + 3]
    fill_row(scratch[4 * dim], 1.0, n)
    fill_row(radius2, 0.0, n)
    fill_row(log_q, 0.0, n)
    constant = component[LOG_WEIGHT]
    for i in range(dim):
        row, s, z = component[HEADER + ROW * i :], scratch[i], out[i]
        transform_row(row[KIND], row[A], row[B], row[CENTRE], x[on[int(row[COORDINATE])]], s, log_q, n)
        _regress(component, i, scratch, dim, n)
        if row[LAST_TERM] > row[FIRST_TERM]:
            for w in range(n):
                z[w] = (s[w] - shift[w]) * vmath.exp(-log_spread[w]) - mean[w]
                log_q[w] -= log_spread[w]
        else:
            inverse = math.exp(-row[LOG_SPREAD])
            constant -= row[LOG_SPREAD]
            for w in range(n):
                z[w] = (s[w] - shift[w]) * inverse
        _features(component, i, z, scratch, dim, n)
        skew, tail, gain, offset = row[SKEW], row[TAIL], row[GAIN], row[OFFSET]
        if skew != 0.0 or tail != 0.0:
            for w in range(n):
                z[w], slope = _reshape(z[w], skew, tail, gain, offset)
                log_q[w] += vmath.log_positive(slope)
        for w in range(n):
            radius2[w] = vmath.fma(z[w], z[w], radius2[w])

    df, scale2, log_constant, wide_df, wide_scale2, wide_constant = component[LAWS : LAWS + 6]
    for w in range(n):
        spherical[w] = log_constant - 0.5 * (df + dim) * vmath.log(1.0 + radius2[w] * (1.0 / (df * scale2)))
    for w in range(n):
        wide[w] = wide_constant - 0.5 * (wide_df + dim) * vmath.log(1.0 + radius2[w] * (1.0 / (wide_df * wide_scale2)))
    for w in range(n):
        main, companion = spherical[w], wide[w]
        odds = vmath.exp(-abs(main - companion))
        spherical[w] = max(main, companion) + vmath.log(1.0 + odds)
        wide[w] = (odds if main > companion else 1.0) / (1.0 + odds)
    for w in range(n):
        value = log_q[w] + spherical[w] + constant
        log_q[w] = value if value > OVERFLOWED else OVERFLOWED


@helper
def pull_back(component: np.ndarray, z: np.ndarray, x: np.ndarray, on: np.ndarray, scratch: np.ndarray, n: int) -> None:
    """Fill the rows ``on`` of x with the point that maps to z."""
    dim = len(on)
    shift, log_spread, mean = scratch[4 * dim + 1], scratch[4 * dim + 2], scratch[4 * dim + 3]
    fill_row(scratch[4 * dim], 1.0, n)
    for i in range(dim):
        row, s = component[HEADER + ROW * i :], scratch[i]
        _regress(component, i, scratch, dim, n)
        copy_row(z[i], s, n)
        skew, tail, gain, offset = row[SKEW], row[TAIL], row[GAIN], row[OFFSET]
        if skew != 0.0 or tail != 0.0:
            slack = 1.0 - skew * skew
            for w in range(n):
                v = s[w] * (1.0 / gain)
                half = 0.5 * tail * v * v
                t = v * math.sqrt(half + math.sqrt(1.0 + half * half)) - offset
                s[w] = (t - skew * math.sqrt(t * t + slack)) * (1.0 / slack)
        if not row[UNIT]:
            _features(component, i, s, scratch, dim, n)
        if row[LAST_TERM] > row[FIRST_TERM]:
            for w in range(n):
                s[w] = vmath.fma(s[w] + mean[w], vmath.exp(log_spread[w]), shift[w])
        else:
            spread = math.exp(row[LOG_SPREAD])
            for w in range(n):
                s[w] = vmath.fma(s[w], spread, shift[w])
        if row[UNIT]:
            _features(component, i, s, scratch, dim, n)
        invert_row(row[KIND], row[A], row[B], row[CENTRE], s, x[on[int(row[COORDINATE])]], n)


def push_forward(component: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For Python: z and log w q(x) at ``(n, dim)`` points."""
    n, dim = x.shape
    result, work = np.empty((dim + 1, n)), np.zeros((2 * dim + SPARE_ROWS + scratch_rows(dim), _TILE))
    _push_forward(component, np.ascontiguousarray(x, float), np.arange(dim), result, work)
    return result[:dim].T, result[dim]


@cached
def _push_forward(component: np.ndarray, x: np.ndarray, on: np.ndarray, result: np.ndarray, work: np.ndarray) -> None:
    dim, rows = len(on), at(address_of(work), work.shape, np.float64)
    packed = at(address_of(component), len(component), np.float64)
    tile, out, scratch = rows[:dim], rows[dim:], rows[2 * dim + SPARE_ROWS :]
    for low in range(0, len(x), _TILE):
        n = min(_TILE, len(x) - low)
        for w in range(n):
            for j in range(dim):
                tile[j, w] = x[low + w, j]
        log_density(packed, tile, on, out, scratch, n)
        for j in range(dim + 1):
            copy_row(out[j], result[j, low:], n)
