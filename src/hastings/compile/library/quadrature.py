"""``scipy.integrate.quad``: the algorithms QAGS and QAGI of Piessens and others, QUADPACK (1983).

The nodes, the order of the bisections and the tests are theirs, so this finds what SciPy finds. Where SciPy would warn
that it has not converged, Python computes the call.
"""

from typing import Any

import numpy as np

from hastings.compile.library.budget import leave_long_work_to_python
from hastings.compile.library.rules import known, require, rewrite

_EPS, _TINY, _HUGE = np.finfo(float).eps, np.finfo(float).tiny, np.finfo(float).max
_LONGEST_TABLE = 50  # of partial results, for the extrapolation


def _gauss_kronrod(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 2n + 1 nodes, Kronrod's weights, and Gauss's, which are zero at every other node."""
    legendre = np.polynomial.legendre
    # The new nodes are the roots of the polynomial of degree n + 1 that is orthogonal to P_n times any lower one.
    points, weights = legendre.leggauss(2 * n + 2)
    basis = legendre.legvander(points, n + 1)
    products = (basis[:, : n + 1].T * weights * basis[:, n]) @ basis
    stieltjes = np.append(np.linalg.solve(products[:, :-1], -products[:, -1]), 1)
    nodes, gauss = np.zeros((2, 2 * n + 1))
    nodes[::2] = legendre.legroots(stieltjes).real
    nodes[1::2], gauss[1::2] = legendre.leggauss(n)
    nodes = (nodes - nodes[::-1]) / 2
    return nodes, np.linalg.solve(legendre.legvander(nodes, 2 * n).T, 2 * np.eye(2 * n + 1)[0]), gauss


_FINITE, _INFINITE = _gauss_kronrod(10), _gauss_kronrod(7)


def _piece(f: Any, low: Any, high: Any, rule: Any) -> tuple[Any, Any, Any, Any]:
    """The integral and its error, the integral of |f|, and that of |f - its mean|."""
    nodes, kronrod, gauss = rule
    middle, half, values = (low + high) / 2, (high - low) / 2, np.zeros(len(nodes))
    for k in range(len(nodes)):
        values[k] = f(float(middle + half * nodes[k]))
    area = values @ kronrod
    size, spread = np.abs(values) @ kronrod * half, np.abs(values - area / 2) @ kronrod * half
    error = np.abs((area - values @ gauss) * half)
    if spread != 0 and error != 0:
        ratio = np.minimum(200 * error / spread, 1.0)
        error = spread * ratio * np.sqrt(ratio)
    return area * half, np.maximum(error, 50 * _EPS * size) if size > _TINY / (50 * _EPS) else error, size, spread


def _extrapolate(table: Any, length: int, recent: Any, calls: int) -> tuple[Any, Any, int]:
    """Wynn's epsilon algorithm on the table's last diagonal, in place. Gives the limit, its error and the length."""
    result, error, given, steps = table[length - 1], _HUGE, length, (length - 1) // 2
    table[length + 1], table[length - 1] = table[length - 1], _HUGE
    for step in range(steps):
        k = given - 1 - 2 * step
        e0, e1, e2, e3 = table[k - 2], table[k - 1], table[k + 2], table[k]
        agree = [np.abs(e1 - other) <= np.maximum(np.abs(e1), np.abs(other)) * _EPS for other in (e0, e2, e3)]
        if agree[0] & agree[1]:
            return e2, np.maximum(np.abs(e2 - e1) + np.abs(e1 - e0), 5 * _EPS * np.abs(e2)), length
        table[k] = e1
        if agree[0] | agree[1] | agree[2]:
            length = 2 * step + 1
            break
        change = 1 / (e1 - e3) + 1 / (e2 - e1) - 1 / (e1 - e0)
        if not np.abs(change * e1) > 1e-4:
            length = 2 * step + 1
            break
        table[k] = e1 + 1 / change
        gaps = np.abs(e2 - e1) + np.abs(table[k] - e2) + np.abs(e1 - e0)
        if gaps <= error:
            result, error = table[k], gaps
    length = _LONGEST_TABLE - 1 if length == _LONGEST_TABLE else length
    for k in range(1 - given % 2, 2 * steps + 2, 2):
        table[k] = table[k + 2]
    for k in range(length):
        table[k] = table[k + given - length]
    error = _HUGE if calls < 3 else np.sum(np.abs(result - recent))
    recent[calls % 3] = result
    return result, np.maximum(error, 5 * _EPS * np.abs(result)), length


def _adapt(f: Any, a: Any, b: Any, rule: Any, epsabs: float, epsrel: float, limit: int) -> tuple[Any, Any]:
    """Halve the piece with the largest error. Each time that is one of the smallest, extrapolate to no size at all."""
    lows, highs, areas, errors = np.zeros(limit), np.zeros(limit), np.zeros(limit), np.zeros(limit)
    table, recent, sizes, spreads = np.zeros(_LONGEST_TABLE + 2), np.zeros(3), np.zeros(2), np.zeros(2)
    lows[0], highs[0] = a, b
    count, worst, length, calls, noisy, growing, stalls = 1, 0, 2, 0, 0, 0, 0
    zero = np.float64(0)
    area, error, old_area, old_error, size, large_error, goal, best = zero, zero, zero, zero, zero, zero, zero, zero
    best_error, small, only_large, one_sign = np.float64(_HUGE), (b - a) * 0.375, False, False
    while True:
        for side in range(np.minimum(count, 2)):  # the one place where the integrand's code is written
            k = count - 1 if side else worst
            areas[k], errors[k], sizes[side], spreads[side] = _piece(f, lows[k], highs[k], rule)
        new_area = areas[worst] + (areas[count - 1] if count > 1 else 0.0)
        new_error = errors[worst] + (errors[count - 1] if count > 1 else 0.0)
        area, error = area + new_area - old_area, error + new_error - old_error
        wanted = np.maximum(epsabs, epsrel * np.abs(area))
        if error <= wanted and (count > 1 or error != spreads[0] or error == 0):
            return np.sum(areas[:count]), error
        if count == 1:
            table[0], size, one_sign = area, sizes[0], bool(np.abs(area) >= (1 - 50 * _EPS) * sizes[0])
            noisy = 5 if wanted < error <= 100 * _EPS * size else 0
        elif spreads[0] != errors[worst] and spreads[1] != errors[count - 1]:
            noisy += int(np.abs(old_area - new_area) <= 1e-5 * np.abs(new_area) and new_error >= 0.99 * old_error)
            growing += int(count > 10 and new_error > old_error)
        width = highs[worst] - lows[worst]
        too_narrow = not width > 200 * _EPS * np.abs(highs[worst]) + 1000 * _TINY
        if noisy >= 5 or growing >= 20 or count == limit or too_narrow or not np.isfinite(error):
            leave_long_work_to_python()
        worst = int(np.argmax(errors[:count]))
        if count == 2:
            table[1], large_error, goal = area, error, wanted
        elif count > 2 and length > 1:
            large_error += (new_error if width > small else 0.0) - old_error
            large = highs[:count] - lows[:count] > small
            if only_large or not large[worst]:
                only_large = bool(large_error > goal and np.any(large))
                if only_large:
                    require(count <= limit // 2 + 2 or np.sum(~large) < limit + 2 - count, "so many pieces")
                    worst = int(np.argmax(np.where(large, errors[:count], -1.0)))
                else:
                    table[length] = area
                    guess, guess_error, length = _extrapolate(table, length + 1, recent, calls)
                    calls, stalls = calls + 1, stalls + 1
                    if stalls > 5 and best_error < 1e-3 * error:
                        leave_long_work_to_python()
                    if guess_error < best_error:
                        best, best_error, stalls = guess, guess_error, 0
                        goal = np.maximum(epsabs, epsrel * np.abs(best))
                        if best_error <= goal:
                            break
                    small, large_error = small / 2, error
        old_area, old_error = areas[worst], errors[worst]
        lows[count], highs[count] = (lows[worst] + highs[worst]) / 2, highs[worst]
        highs[worst], count = lows[count], count + 1
    negligible = not one_sign and np.maximum(np.abs(best), np.abs(area)) <= 0.01 * size
    if not negligible and not (0.01 <= best / area <= 100 and error <= np.abs(area)):
        leave_long_work_to_python()  # it may diverge
    return best, best_error


@rewrite("scipy.integrate")
def quad(
    func: Any, a: Any, b: Any, args: Any = (), *, epsabs: Any = 1.49e-8, epsrel: Any = 1.49e-8, limit: int = 50
) -> tuple[float, float]:
    require(limit > 1 and (epsabs > 0 or epsrel > 50 * _EPS), "quad with such limits")
    if a == b:
        return 0.0, 0.0
    args, a, b = args if isinstance(args, tuple) else (args,), np.float64(float(a)), np.float64(float(b))
    endless = [end for end in (a, b) if known(end) and np.isinf(end)]
    require(np.isfinite(a) + 0 + np.isfinite(b) + len(endless) == 2, "an infinite limit that is not data")
    origin = 0.0 if len(endless) != 1 else float(b if known(a) and np.isinf(a) else a)

    def folded(t: float) -> float:
        """Each infinite side is mapped onto (0, 1]."""
        distance = np.float64(1 - t) / t
        return sum([float(func(float(origin + np.sign(end) * distance), *args)) for end in endless]) / np.float64(t) / t

    if endless:
        area, error = _adapt(folded, np.float64(0), np.float64(1), _INFINITE, epsabs, epsrel, limit)
    else:
        ends = np.minimum(a, b), np.maximum(a, b)
        area, error = _adapt(lambda x: float(func(x, *args)), *ends, _FINITE, epsabs, epsrel, limit)
    return float(area if a < b else -area), float(error)
