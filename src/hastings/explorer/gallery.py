"""The ready targets of the page. Each starts far out, so that its burn-in shows."""

import math
from typing import Any

import numpy as np

from hastings import targets
from hastings.explorer.subject import Subject
from hastings.formula import parse
from hastings.moves import Gibbs

CORRELATION = 0.95
WEIGHTS = [2, 5, 3, 1, 4, 6, 1]


def _line(
    label: str, formula: str, init: float, window: Any, width: float, bounds: Any = None, ready: Any = None
) -> Subject:
    """``ready`` is the library's own target for the formula, where it has one."""
    log_density, window = ready or parse(formula, log=False).log_density, np.array([window], float)
    return Subject(label, log_density, float(init), window, width, bounds=bounds, names=("x",), formula=formula)


def _ladder(label: str, formula: str, target: targets.Target, count: int, name: str) -> Subject:
    window, sites = np.array([[-0.5, count - 0.5]]), np.arange(float(count))
    return Subject(label, target, count - 1, window, names=(name,), sites=sites, formula=formula)


def _plane(label: str, exponent: str, init: Any, window: Any, width: float, conditional: Any = None) -> Subject:
    gibbs = (Gibbs(conditional(1), on=0), Gibbs(conditional(0), on=1)) if conditional else ()
    log_density, window = parse(exponent, log=True).log_density, np.array(window, float)
    return Subject(label, log_density, init, window, width, names=("x", "y"), gibbs=gibbs, formula=f"exp({exponent})")


def _correlated(other: int) -> Any:
    return lambda rng, x: rng.normal(CORRELATION * x[other], math.sqrt(1 - CORRELATION**2))


def _two_arms(other: int) -> Any:
    """Gelman and Meng's (1991) law has two modes, although each conditional is normal."""
    return lambda rng, x: rng.normal(4 / (1 + x[other] ** 2), 1 / math.sqrt(1 + x[other] ** 2))


GALLERY = {
    "two-peaks": _line("Two peaks", "0.6*exp(-(x + 2)^2/1.2) + exp(-(x - 2)^2/0.7)", 4.6, (-5.5, 5.5), 3.0),
    "gaussian": _line("Gaussian N(0, 1)", "exp(-x^2/2)", 4.5, (-5, 5), 2.38, ready=targets.Gaussian()),
    "gumbel": _line("Gumbel", "exp(-x - exp(-x))", 9, (-3, 10), 3.2, ready=targets.Gumbel()),
    "cauchy": _line("Cauchy", "1 / (1 + x^2)", 13, (-15, 15), 5.0, ready=targets.Cauchy()),
    "gamma": _line("Gamma(3, 1)", "x^2 * exp(-x)", 12, (0, 14), 4.0, (0, math.inf)),
    "uniform": _line("Uniform on (0, 1)", "1", 0.9, (0, 1), 0.5, (0, 1)),
    "double-well": _line("Boltzmann, double well", "exp(-(x^2 - 1)^2 / 0.3)", 1.8, (-2, 2), 1.6),
    "planck": _ladder("Planck mode, hν/kT = 0.5", "exp(-0.5*n)", targets.PlanckMode(0.5), 20, "n"),
    "weights": _ladder("Weights on seven states", ", ".join(map(str, WEIGHTS)), targets.Weights(WEIGHTS), 7, "state"),
    "correlated": _plane(
        f"Gaussian, ρ = {CORRELATION}",
        f"-(x^2 - {2 * CORRELATION}*x*y + y^2) / {2 * (1 - CORRELATION**2):.12g}",
        [-3.0, 3.0],
        [(-4, 4), (-4, 4)],
        1.0,
        _correlated,
    ),
    "two-arms": _plane("Two arms", "4*x + 4*y - (x^2*y^2 + x^2 + y^2)/2", [6.0, 6.0], [(-1.5, 8)] * 2, 1.5, _two_arms),
    "banana": _plane("Banana", "-x^2/4 - 2*(y - x^2/2)^2", [0.0, 7.0], [(-5, 5), (-2.5, 9)], 1.5),
    "ring": _plane("Ring", "-(sqrt(x^2 + y^2) - 3)^2 / 0.2", [0.1, 0.1], [(-5, 5)] * 2, 2.0),
}
