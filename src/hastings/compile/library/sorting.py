"""NumPy's sorts, quantiles and searches of a sorted table."""

from typing import Any

import numpy as np

from hastings.compile.library.rules import known, require, rewrite


def stable_order(a: Any) -> Any:
    """Shell's sort, with Knuth's gaps. Ties keep their order, and NaN comes last."""
    order, gap = np.arange(len(a)), 1
    while gap < len(a) // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, len(a)):
            moving, j = order[i], i
            while j >= gap and _before(a[moving], a[order[j - gap]], moving < order[j - gap]):
                order[j], j = order[j - gap], j - gap
            order[j] = moving
        gap //= 3
    return order


def _before(a: Any, b: Any, earlier: Any) -> Any:
    return (a < b) | ((a == b) & earlier) | (np.isnan(b) & (earlier | ~np.isnan(a)))


def _along(function: Any, a: Any, axis: Any) -> Any:
    a = np.ravel(a) if axis is None else np.moveaxis(a, axis, -1)
    if a.ndim == 1:
        return function(a)
    return np.moveaxis(np.array([_along(function, row, -1) for row in a]), -1, axis)


def _order_without_ties(a: Any) -> Any:
    """The order in which NumPy's default sort leaves ties depends on the processor."""
    order = stable_order(a)
    ranked = a[order]
    require(not np.any((ranked[1:] == ranked[:-1]) | np.isnan(ranked[:-1])), "argsort of ties, unless kind='stable',")
    return order


@rewrite("numpy")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along(stable_order if stable or kind in ("stable", "mergesort") else _order_without_ties, a, axis)


@rewrite("numpy")
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along(lambda row: row[stable_order(row)], a, axis)


@rewrite("numpy")
def median(a: Any, axis: Any = None) -> Any:
    ranked = sort(a, None) if axis is None else np.moveaxis(sort(a, axis), axis, 0)
    middle = np.mean(ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1], 0)
    return np.where(np.isnan(ranked[-1]), np.nan, middle)


@rewrite("numpy")
def quantile(a: Any, q: Any) -> Any:
    if not np.all(np.greater_equal(q, 0) & np.less_equal(q, 1)):
        raise ValueError
    ranked = sort(a, None)
    require(np.asarray(q).dtype.kind == "f" or ranked.dtype.kind == "f", "a quantile of integers, at an integer,")
    if np.asarray(q).dtype.kind != "f":
        return np.where(np.isnan(ranked[-1]), np.nan, ranked[np.asarray(q, int) * (len(ranked) - 1)])
    place = np.multiply(q, len(ranked) - 1)
    below = np.floor(place).astype(int)
    low, high, share = ranked[below], ranked[np.minimum(below + 1, len(ranked) - 1)], place - below
    value = np.where(share >= 0.5, high - (high - low) * (1 - share), low + (high - low) * share)
    return np.where(np.isnan(ranked[-1]), np.nan, value)


def _numbers(a: Any) -> Any:
    a = np.ravel(a)
    return a[~np.isnan(a)]


rewrite("numpy", "percentile")(lambda a, q: quantile(a, np.divide(q, 100)))
rewrite("numpy", "nanmedian")(lambda a: median(_numbers(a)))
rewrite("numpy", "nanquantile")(lambda a, q: quantile(_numbers(a), q))
rewrite("numpy", "nanpercentile")(lambda a, q: quantile(_numbers(a), np.divide(q, 100)))


def _bisect(a: Any, value: Any, right: bool, has_nan: bool) -> int:
    """The range halves whatever the comparison gives, so the branch is a select. NaN sorts last."""
    low, size = 0, len(a)
    while size > 0:
        half = size // 2
        entry = a[low + half]
        beyond = (value < entry) if right else (value <= entry)
        if has_nan:
            beyond = beyond | (np.isnan(entry) & ~(right & np.isnan(value)))
        low, size = low if beyond else low + size - half, half
    return low


def places(a: Any, v: Any, right: bool, has_nan: bool = False) -> Any:
    """``np.searchsorted``, of a table that is sure to be in order."""
    found = np.zeros(np.size(v), int)
    for k, value in enumerate(np.ravel(v)):
        found[k] = _bisect(a, value, right, has_nan)
    return found.reshape(np.shape(v))


@rewrite("numpy")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a = np.asarray(a)
    require(a.ndim == 1 and side in ("left", "right"), "this searchsorted")
    require(np.all((a[:-1] <= a[1:]) | np.isnan(a[1:])), "a search of a table that is not in order")
    return places(a, v, side == "right", not known(a) or bool(np.isnan(a).any()))


@rewrite("numpy")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return searchsorted(bins, x, "left" if right else "right")


@rewrite("numpy")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x, float), np.asarray(xp, float), np.asarray(fp, float)
    require(xp.ndim == fp.ndim == 1 and len(xp) == len(fp) > 1, "np.interp on a table of this shape")
    require(np.all(xp[:-1] <= xp[1:]), "np.interp on a table whose xp does not increase")
    k = np.clip(places(xp, x, True) - 1, 0, len(xp) - 2)
    slope = (np.diff(fp) / np.diff(xp))[k]
    inside = slope * (x - xp[k]) + fp[k]
    if not (known(xp, fp) and np.isfinite(np.diff(xp) + np.diff(fp)).all()):
        # Beside an infinity, NumPy tries from the other end, and then gives the value that both ends share.
        other = slope * (x - xp[1:][k]) + fp[1:][k]
        other = np.where(np.isnan(other) & (fp[k] == fp[1:][k]) & ~np.isnan(x), fp[k], other)
        inside = np.where(np.isnan(inside), other, inside)
    inside = np.where(x == xp[-1], fp[-1], np.where(x == xp[k], fp[k], inside))
    below = np.where(x < xp[0], fp[0] if left is None else float(left), inside)
    return np.where(x > xp[-1], fp[-1] if right is None else float(right), below)
