"""NumPy's idioms give NumPy's values. ``x`` has six run-time numbers, and the rest is data."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.sparse
from compile.blocks import assert_agrees

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(7, 6))
GRID = np.linspace(-1, 1, 6)
TALL, WIDE, SQUARE = RNG.normal(size=(40, 6)), RNG.normal(size=(6, 40)), RNG.normal(size=(6, 6))
COV = SQUARE @ SQUARE.T + np.eye(6)
SCOPE = {
    **{"np": np, "pd": pd, "la": scipy.linalg, "integrate": scipy.integrate, "interpolate": scipy.interpolate},
    **{"t": GRID, "T": TALL, "W": WIDE, "S": SQUARE, "C": COV, "k": np.array([3, 0, -1, 2, 2, 5], np.int32)},
    "gaps": pd.Series([1.0, np.nan, 3.0, -4.0, 5.0, np.nan]),
    "itertools": itertools,
    "sparse": scipy.sparse.csr_array(TALL * (TALL > 0.5)),
    "frame": pd.DataFrame(TALL),
}

# Each line is compiled as one function.
EXPRESSIONS = """
x + t, x - 1, 2 * x, x / k, x // 0.3, x % 0.3, -x, +x, abs(x), k // (k - 2 + (x > 9)), k % (k - 2 + (x > 9))
x**2, x**-3, x**0, x**0.5, x**2.0, x**1.7, x**k, x**t, 2**x, x[0] ** x[1], (k + (x > 0)) ** 2, np.power(x, k * 1.0)
x > t, x <= 0, x == x, (x > 0) & (t < 0), (x > 0) | (t < 0), ~(x > 0), (x > 0) + (t > 0), (x > 0) * 3, (x > 0) ^ (t > 0)
np.exp(x), np.log(x), np.log1p(x), np.expm1(x), np.sqrt(x), np.sin(x), np.cos(x), np.logaddexp(x, t), np.square(x)
np.tanh(x), np.arctan2(x, t), np.log10(x), np.hypot(x, 1), np.heaviside(x, 0.5), np.cbrt(x), np.fmax(x, t), np.sinc(x)
np.floor(x), np.ceil(x), np.rint(x), np.sign(x), np.round(x, 1), np.maximum(x, t), np.minimum(x, 0), np.deg2rad(x)
np.isnan(np.log(x)), np.isfinite(x / k), np.isinf(x / k), np.isneginf(x / k), np.nan_to_num(np.log(x) / k)
np.clip(x, -0.5, t + 1), x.clip(min=0), np.where(x > 0, x, 0), np.where(t > 2, 1, x), np.select([x > 1, x > 0], [x, t])
np.isclose(x, t, atol=1), np.allclose(x, t), np.array_equal(x, x), np.logical_and(x, t > 0), np.logical_not(x > 0)
x.sum(), x[0].sum(), np.sum(x[0]), x.prod(), x.max(), np.min(x), (x > 0).sum(), np.any(x > 1), np.all([x[0] > 0, True])
x.mean(), x.std(), np.var(x, ddof=1), np.average(x, weights=t + 2), np.nansum(np.log(x)), np.count_nonzero(x > 0)
(T * x).sum(axis=0), (T * x).max(1), np.mean(T * x, axis=-1, keepdims=True), (T * x).std(0), np.sum(T * x, (0, 1))
np.argmax(x), (T * x).argmin(axis=1), np.cumsum(x), np.cumprod(S * x, axis=1), np.maximum.accumulate(x), np.ptp(x)
np.logaddexp.reduce(x), np.add.reduce(S * x), np.subtract.outer(x, t), np.outer(x, t), np.max(np.log(x)), np.diff(x)
x[1], x[-1], x[1:], x[::-1], x[::2], x[4:1:-2], x[9:], x[:, None] * t, x[..., 0], x[[0, 2]], x[k], x[t > 0], x[-9:2]
x[x > 0].sum(), t[x > 0] @ x[x > 0], t[np.argmax(x)], t[(x > 0) * 2], x[: np.argmax(x)].sum(), len(x[x > 0])
(S * x)[k, k], (S * x)[:, k], (S * x)[1, k], (S * x)[k[:, None], k], (S * x)[S > 0], (S * x)[None, 1:3, 2]
(S[:, None] * T[:4] * x)[k, :, k], (S[:, None] * T[:4] * x)[1, :, k], (S * x)[np.triu_indices(6, 1)], np.take(x, k)
x.reshape(2, 3).T, x.reshape(-1, 2).T.ravel(), x.reshape((3, 2)).flatten(), np.squeeze(x[None]), np.expand_dims(x, 1)
np.concatenate([x, t, [1]]), np.append(x, 1), np.r_[x, 2.0], np.hstack((x[0], x)), np.vstack([x, t]), np.c_[x, t]
np.stack([x, t], axis=1), np.column_stack([x, t]), np.array([[x[0], 1], [2, x[1]]]), np.split(x, [2])[1], np.tile(x, 2)
np.roll(x, 2), np.roll(S * x, -1, axis=1), np.flip(x), np.repeat(x, 2), np.atleast_1d(x[0]), np.atleast_2d(x)
np.diag(x), np.diag(x, 1), np.diag(S * x), np.trace(S * x), np.tril(S * x), np.triu(S * x, 1), np.meshgrid(x, t)
np.full(3, x[0]), np.zeros_like(x), np.ones_like(x) * x.size, np.full_like(t, x[0]), x.astype(int), np.float64(x[0])
np.linspace(x[0], x[1], 5), np.arange(np.argmax(x)).sum(), x.tolist(), x[:1].item(), x.shape, x.ndim, np.isscalar(x)
x @ t, T @ x, x @ W, (T * x).T @ T, W @ (T * x), (W.T * x).T @ (T @ x), k @ x, T.astype(int) @ x, T.dot(x), x.dot(2)
np.dot(x, t), np.inner(x, S), np.vdot(x, x), np.stack([S, C]) @ x, (S * x) @ np.stack([S, C])
np.einsum("i,ij,j", x, S, x), np.einsum("ij,j->i", T, x), np.einsum("ii", S * x), np.einsum("...j,j->...", T, x)
np.polyval(x, t), np.polyval([1, 2, 3], x), np.polynomial.polynomial.polyval(t, x), np.tensordot(T, x, 1)
np.polynomial.chebyshev.chebval(t, x), np.polynomial.legendre.legval(t, x)
np.interp(x, t, t**2), np.interp(t * 2, t + x[0], x, left=7), np.searchsorted(t, x), np.trapezoid(x, t), np.gradient(x)
np.convolve(x, t[:3]), np.convolve(t[:4], x, "same"), np.convolve(x, t[:2], "valid"), np.bincount(k % 6, x)
np.sort(x), np.median(W[0] * x[0]), np.argsort(k * x[0], kind="stable"), np.sort(np.log(x)), np.median(S * x, axis=0)
np.delete(x, 1), np.delete(x, np.argmax(x)), np.insert(x, 0, 1), np.fromiter((v for v in x), float), np.logspace(*x[:2])
np.nanmax(np.log(x)), np.correlate(x, t[:3]), np.poly1d(x)(t), np.poly1d([1, 2])(x), np.polynomial.Polynomial(x)(t)
np.sum(x, where=t > 0), np.divide(x, k, out=np.zeros(6), where=k > 0), x.max(initial=1), np.linalg.multi_dot([S, C, x])
np.percentile(x, 30), np.piecewise(x, [x > 0], [np.sqrt, 2]), np.isin(k, x.astype(int)), np.flatnonzero(x > -9)
np.linalg.cholesky(C + np.diag(x**2)), np.linalg.norm(x), np.linalg.norm(S * x, axis=1), np.linalg.norm(x, 1)
np.linalg.solve(C, x), np.linalg.solve(S + np.diag(x), t), np.linalg.inv(S + x[0]), np.linalg.det(S + np.diag(x))
np.linalg.slogdet(S + np.diag(x)), np.linalg.slogdet(C * x[0]).logabsdet, np.linalg.eigvalsh(C * x[0])
la.cholesky(C * np.exp(x[0])), la.cho_solve(la.cho_factor(C + np.diag(x**2), lower=True), S), la.cho_solve((S, 0), x)
la.solve_triangular(C * x[0], t), la.solve_triangular(C, x, lower=True, trans="T"), la.solve(C * x[0] ** 2, t)
la.solve_triangular(C * x[0], S, unit_diagonal=True), la.solve(C + np.diag(x**2), t, assume_a="pos"), la.det(C * x[0])
integrate.trapezoid(x, t), integrate.simpson(x, x=t), integrate.cumulative_trapezoid(x, t, initial=0)
interpolate.CubicSpline(t, np.exp(t))(x), interpolate.PchipInterpolator(t, t**3)(x[0])
interpolate.interp1d(t, t**2, bounds_error=False)(x), interpolate.interp1d(t, t**3, 3, fill_value="extrapolate")(x)
interpolate.UnivariateSpline(t, t**2, s=0)(x), interpolate.interp1d(-t, x, bounds_error=False)(x[:2]), np.vander(x, 3)
sparse @ x, [a * b for a, b in itertools.product(x[:2], t)], list(itertools.pairwise(x)), np.linalg.norm(S * x, 1)
np.sum(gaps * x), (gaps - x[0]).mean(), np.log(gaps * x[0]).sum(), (gaps * x).std(), np.sum((gaps * x).values)
(frame[0] * x[0])[3], np.sum((frame[1] - frame @ x) ** 2), frame.values @ x, (gaps * x)[x > 0].sum(), (gaps * x).max()
T.astype(np.float32) * x[0], T[::2, 1] * x[0], T.T[1] * x[1], np.asarray([1, 2]) * x[0], [1, 2] * x[:2], (t > 0) * x
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_expression(expression):
    assert_agrees(eval(f"lambda x: [{expression}]", SCOPE), POINTS, rtol=1e-10)


def edits_through_views(x):
    a = np.zeros((2, 6))
    row = a[1]
    row += x
    a[0, ::2] = x[:3]
    a[a < 0] *= -2
    a[:, 1:] = a[:, :-1]
    np.add.at(row, [0, 0, 1], x[0])
    return a


def edits_after_use(x):
    before = x * 2
    alias = x
    x -= 3
    np.multiply(x, x[::-1], out=alias)
    square = np.eye(6)
    np.fill_diagonal(square, x)
    return before, x, square


def swaps_buffers(x):
    old, new = x.copy(), np.empty(6)
    for _ in range(25):
        new[:] = 0.5 * (np.roll(old, 1) + old)
        old, new = new, old
    return old, new


def carries_arrays(x):
    a, b, total = x, x[::-1] * 0.5, 0
    for step in range(30):
        a, b = b[::-1] * 0.9, a + 0.1 * b
        total += step * a
    return a, b, total


def grows_an_array(x):
    values = x[:1]
    while values[-1] < 5:
        values = np.append(values, values[-1] + 0.7)
    return len(values), values.sum()


def uses_large_arrays(x):
    grid = np.exp(np.linspace(0, 1, 50_000) * x[0])
    return np.sum((grid - grid.mean()) ** 2)


@pytest.mark.parametrize(
    "function", [edits_through_views, edits_after_use, swaps_buffers, carries_arrays, grows_an_array, uses_large_arrays]
)
def test_arrays_behave_as_memory(function):
    assert_agrees(function, POINTS)


def test_vectorised_functions_hold_to_the_ends_of_their_range():
    sizes = [0, 5e-324, 1e-300, 1e-17, 1e-9, 0.49, 0.51, 1, 2, 3, 40, 709, 746, 1e300, np.inf, np.nan]
    values = np.array([*sizes, *np.negative(sizes)])

    def function(x):
        pairs = x[:, None], values
        return np.exp(x), np.log(x), np.log1p(x), np.expm1(x), np.logaddexp(*pairs), np.power(*pairs)

    assert_agrees(function, [values], rtol=1e-12, atol=1e-320)


def test_large_matrices():
    t = np.linspace(0, 10, 410)

    def function(x):
        kernel = np.exp(-abs(t[:, None] - t) * np.exp(x[0])) + np.eye(len(t))
        root = np.linalg.cholesky(kernel)
        return (root @ root.T - kernel).max(), np.diagonal(root)

    assert_agrees(function, POINTS[:2])


def test_reductions_over_a_length_that_is_known_only_at_run_time():
    def function(x):
        some = x[: int(np.sum(x > 0.5))]
        table = np.sin(some[:, None] * TALL[:, 0])
        extremes = [table.max(axis=0), table.T.min(axis=1)] if len(some) else [TALL[:, 0], TALL[:, 1]]
        products = [some @ table, table.T @ some, (table.T @ table)[3], np.prod(table, axis=0, keepdims=True)[0]]
        return np.concatenate([table.sum(axis=0), *extremes, *products])

    assert_agrees(function, np.vstack([POINTS, -np.ones(6)]))
