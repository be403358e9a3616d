"""SciPy's integration of samples and of differential equations."""

from typing import Any

import numpy as np

from hastings.compile.library.budget import leave_long_work_to_python, reject, spend
from hastings.compile.library.rules import known, require, rewrite, unsupported


def _trapezoids(y: Any, x: Any, dx: Any, axis: int) -> Any:
    y = np.moveaxis(np.asarray(y), axis, -1)
    width = dx if x is None else np.diff(np.asarray(x) if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    require(np.ndim(dx) == 0 and np.ndim(x) in (0, 1, y.ndim), "trapezoids of these shapes")
    return width * (y[..., 1:] + y[..., :-1]) / 2.0


@rewrite("numpy", "trapezoid trapz")
@rewrite("scipy.integrate")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return np.sum(_trapezoids(y, x, dx, axis), -1)


@rewrite("scipy.integrate")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    sums = np.cumsum(_trapezoids(y, x, dx, axis), -1)
    require(np.shape(y)[axis] > 0 and (initial is None or initial == 0), "this cumulative_trapezoid")
    if initial is not None:
        sums = np.concatenate((np.zeros((*sums.shape[:-1], 1), sums.dtype), sums), -1)
    return np.moveaxis(sums, -1, axis)


@rewrite("scipy.integrate")
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Any:
    """The rule is linear in y, so SciPy gives its weights."""
    from scipy.integrate import simpson

    y = np.moveaxis(np.asarray(y), axis, -1)
    if not known(x) or np.ndim(x) > 1 or y.shape[-1] > 2000:
        unsupported("simpson on more than 2000 points, or on points that depend on the parameters")
    require(y.dtype.kind == "f" or y.dtype == np.int64, "simpson of narrow integers")
    require(not np.any(np.isinf(y)), "simpson of an infinity")  # some weights are sums of terms of both signs
    return y @ simpson(np.eye(y.shape[-1]), x=x) * (dx if x is None else 1)


class _Solution:
    success, status = True, 0

    def __init__(self, t: Any, y: Any) -> None:
        self.t, self.y = t, y


def _size(values: Any) -> Any:
    return np.sqrt(np.mean(values**2))


def _first_step(slope: Any, t: float, y: Any, f: Any, span: float, scale: Any) -> float:
    """Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, section II.4."""
    size, speed = _size(y / scale), _size(f / scale)
    trial = min(1e-6 if size < 1e-5 or speed < 1e-5 else 0.01 * size / speed, span)
    change = max(speed, _size((slope(t + trial, y + trial * f) - f) / scale) / trial)
    return min(100 * trial, max(1e-6, trial * 1e-3) if change <= 1e-15 else (0.01 / change) ** 0.2, span)


@rewrite("scipy.integrate")
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: str = "RK45",
    t_eval: Any = None,
    *,
    args: Any = None,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    max_step: float = np.inf,
) -> Any:
    """Dormand and Prince's pair, with SciPy's tableau and its choice of steps, so that the values are its own."""
    from scipy.integrate import RK45

    if method != "RK45" or t_eval is None:
        unsupported("solve_ivp without t_eval, or with a method other than RK45,")
    (t, end), y, times = [float(each) for each in t_span], np.array(y0, float), np.array(t_eval)
    require(y.ndim == times.ndim == 1 and len(y) > 0 and len(times) > 0, "solve_ivp of these shapes")
    require(t <= times[0] and times[-1] <= end and t < end and np.all(times[1:] > times[:-1]), "this order of times")
    require(np.isfinite(y).all() and max_step > 0 and np.all(np.greater_equal(atol, 0)), "this start or tolerance")
    rtol, atol = np.maximum(rtol, 100 * np.finfo(float).eps), np.asarray(atol)

    def slope(t: float, y: Any) -> Any:
        return np.broadcast_to(np.asarray(fun(t, y, *(() if args is None else args)), float), y.shape)

    stages, path = np.zeros((7, len(y))), np.zeros((len(y), len(times)))
    stages[0] = slope(t, y)
    step, done, rejected = _first_step(slope, t, y, stages[0], end - t, atol + abs(y) * rtol), 0, False
    weights, fractions = np.vstack((np.c_[RK45.A, np.zeros(6)], RK45.B)), np.append(RK45.C, 1)
    while t < end:
        spend()
        if not step >= 10 * np.spacing(abs(t)):
            reject() if np.isnan(step) else leave_long_work_to_python()  # with NaN, SciPy's loop never ends
        then = min(t + min(step, max_step), end)
        step, new = then - t, y.copy()
        for k in np.arange(1, 7):
            new = y + (weights[k, :k] @ stages[:k]) * step
            stages[k] = slope(t + fractions[k] * step, new.copy())
        error = _size(RK45.E @ stages * step / (atol + np.maximum(abs(y), abs(new)) * rtol))
        if not error < 1:
            step, rejected = step * max(0.2, 0.9 * error**-0.2), True
            continue
        while done < len(times) and times[done] <= then:
            path[:, done] = y + step * (RK45.P @ np.cumprod(np.full(4, (times[done] - t) / step)) @ stages)
            done += 1
        stages[0], t, y = stages[6], then, new
        step, rejected = step * min(1 if rejected else 10, 0.9 * error**-0.2), False
    return _Solution(times, path)
