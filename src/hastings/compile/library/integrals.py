"""SciPy's integration of samples, of functions and of differential equations."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from hastings.compile.library.rules import known, leave_to_python, rewrite, unsupported

_MOST_PIECES = 500


def _trapezoids(y: Any, x: Any, dx: Any, axis: int) -> Any:
    y = np.moveaxis(np.asarray(y), axis, -1)
    width = dx if x is None else np.diff(np.asarray(x) if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return width * (y[..., 1:] + y[..., :-1]) / 2


@rewrite("numpy", "trapezoid trapz")
@rewrite("scipy.integrate")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return np.sum(_trapezoids(y, x, dx, axis), -1)


@rewrite("scipy.integrate")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    sums = np.cumsum(_trapezoids(y, x, dx, axis), -1)
    if initial is not None:
        sums = np.concatenate((np.zeros((*sums.shape[:-1], 1)), sums), -1)
    return np.moveaxis(sums, -1, axis)


@rewrite("scipy.integrate")
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Any:
    """The rule is linear in y, so SciPy gives its weights."""
    from scipy.integrate import simpson

    y = np.moveaxis(np.asarray(y), axis, -1)
    if not known(x) or np.ndim(x) > 1 or y.shape[-1] > 2000:
        unsupported("simpson on more than 2000 points, or on points that depend on the parameters")
    return y @ simpson(np.eye(y.shape[-1]), x=x) * (dx if x is None else 1)


@rewrite("scipy.integrate")
def quad(func: Any, a: Any, b: Any, args: Any = (), *, epsabs: Any = 0, epsrel: Any = 0, limit: int = 0) -> Any:
    """Gauss-Legendre on 21 points, halving each piece until 10 points agree with it to 1e-10 of the whole."""
    (fine_nodes, fine_weights), (coarse_nodes, coarse_weights) = map(np.polynomial.legendre.leggauss, (21, 10))
    endless, origin = np.isinf(a) | np.isinf(b), a if np.isfinite(a) else b if np.isfinite(b) else 0.0
    waiting, values = np.zeros((_MOST_PIECES + 1, 2)), np.zeros(31)
    waiting[0] = np.where(np.isinf([a, b]), np.sign([a, b]), 0) if endless else np.array([a, b], float)
    count, total, error, scale = 1, 0.0, 0.0, 0.0
    for _ in range(_MOST_PIECES):
        low, high = waiting[count - 1]
        middle, half = (high + low) / 2, (high - low) / 2
        for k, node in enumerate(np.concatenate((fine_nodes, coarse_nodes))):
            t = middle + half * node
            x, stretch = (origin + t / (1 - t * t), (1 + t * t) / (1 - t * t) ** 2) if endless else (t, 1.0)
            values[k] = half * stretch * float(func(float(x), *(args if isinstance(args, tuple) else (args,))))
        fine = float(values[:21] @ fine_weights)
        gap, scale = abs(fine - float(values[21:] @ coarse_weights)), max(scale, float(abs(values[:21]) @ fine_weights))
        if gap > 1e-10 * scale:
            waiting[count] = middle, high
            waiting[count - 1, 1], count = middle, count + 1
            continue
        total, error, count = total + fine, error + gap, count - 1
        if not count:
            return float(total), float(error)
    return leave_to_python()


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
    (t, end), y, times = map(float, t_span), np.array(y0, float), np.asarray(t_eval)
    if not (t <= times[0] and times[-1] <= end and t < end and np.all(np.diff(times) > 0) and np.isfinite(y).all()):
        leave_to_python()

    def slope(t: float, y: Any) -> Any:
        return np.reshape(np.asarray(fun(t, y, *(args or ())), float), y.shape)

    stages, path = np.zeros((7, len(y))), np.zeros((len(y), len(times)))
    stages[0] = slope(t, y)
    step, done, rejected = _first_step(slope, t, y, stages[0], end - t, atol + abs(y) * rtol), 0, False
    weights, fractions = np.vstack((np.c_[RK45.A, np.zeros(6)], RK45.B)), np.append(RK45.C, 1)
    while t < end:
        if not step >= 10 * np.spacing(abs(t)):
            leave_to_python()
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
    return SimpleNamespace(t=times, y=path, success=True, status=0)
