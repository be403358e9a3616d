"""The ready targets of the page. Each starts far out, so that its burn-in shows."""

import math
from typing import Any

import numpy as np

from hastings import targets
from hastings.explorer.subject import Subject
from hastings.formula import parse
from hastings.moves import Gibbs

CORRELATION = 0.95


def _line(label: str, target: Any, init: float, window: Any, width: float, bounds: Any = None) -> Subject:
    log_density = parse(target, log=False).log_density if isinstance(target, str) else target
    return Subject(label, log_density, float(init), np.array([window], float), width, bounds=bounds, names=("x",))


def _ladder(label: str, target: targets.Target, count: int, name: str) -> Subject:
    window, sites = np.array([[-0.5, count - 0.5]]), np.arange(float(count))
    return Subject(label, target, count - 1, window, names=(name,), sites=sites)


def _plane(label: str, formula: str, init: Any, window: Any, width: float, conditional: Any = None) -> Subject:
    gibbs = (Gibbs(conditional(1), on=0), Gibbs(conditional(0), on=1)) if conditional else ()
    log_density = parse(formula, log=True).log_density
    return Subject(label, log_density, init, np.array(window, float), width, names=("x", "y"), gibbs=gibbs)


def _correlated(other: int) -> Any:
    return lambda rng, x: rng.normal(CORRELATION * x[other], math.sqrt(1 - CORRELATION**2))


def _two_arms(other: int) -> Any:
    """Gelman and Meng's (1991) law has two modes, although each conditional is normal."""
    return lambda rng, x: rng.normal(4 / (1 + x[other] ** 2), 1 / math.sqrt(1 + x[other] ** 2))


GALLERY = {
    "two-peaks": _line("Two peaks", "0.6*exp(-(x + 2)**2/1.2) + exp(-(x - 2)**2/0.7)", 4.6, (-5.5, 5.5), 3.0),
    "gaussian": _line("Gaussian N(0, 1)", targets.Gaussian(), 4.5, (-5, 5), 2.38),
    "gumbel": _line("Gumbel", targets.Gumbel(), 9, (-3, 10), 3.2),
    "cauchy": _line("Cauchy", targets.Cauchy(), 13, (-15, 15), 5.0),
    "gamma": _line("Gamma(3, 1)", "x**2 * exp(-x)", 12, (0, 14), 4.0, (0, math.inf)),
    "uniform": _line("Uniform on (0, 1)", "1", 0.9, (0, 1), 0.5, (0, 1)),
    "double-well": _line(
        "Boltzmann, double well", targets.Boltzmann(lambda x: (x * x - 1) ** 2, 0.3), 1.8, (-2, 2), 1.6
    ),
    "planck": _ladder("Planck mode, hν/kT = 0.5", targets.PlanckMode(0.5), 20, "n"),
    "weights": _ladder("Weights on seven states", targets.Weights([2, 5, 3, 1, 4, 6, 1]), 7, "state"),
    "correlated": _plane(
        f"Gaussian, ρ = {CORRELATION}",
        f"-(x**2 - {2 * CORRELATION}*x*y + y**2) / {2 * (1 - CORRELATION**2)}",
        [-3.0, 3.0],
        [(-4, 4), (-4, 4)],
        1.0,
        _correlated,
    ),
    "two-arms": _plane(
        "Two arms", "4*x + 4*y - (x**2*y**2 + x**2 + y**2)/2", [6.0, 6.0], [(-1.5, 8)] * 2, 1.5, _two_arms
    ),
    "banana": _plane("Banana", "-x**2/4 - 2*(y - x**2/2)**2", [0.0, 7.0], [(-5, 5), (-2.5, 9)], 1.5),
    "ring": _plane("Ring", "-(sqrt(x**2 + y**2) - 3)**2 / 0.2", [0.1, 0.1], [(-5, 5)] * 2, 2.0),
}
