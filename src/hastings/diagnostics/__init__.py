"""Judge draws from any sampler. Arrays are ``(walkers, draws)`` as in ArviZ, or one chain of ``(draws,)``."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hastings.diagnostics.estimates import Estimate, estimate
from hastings.diagnostics.ranks import workspace
from hastings.diagnostics.verdict import judge
from hastings.errors import ConvergenceWarning, InputError

__all__ = ["Diagnosis", "Estimate", "diagnose", "ess_bulk", "ess_tail", "mcse_mean", "rhat"]


@dataclass(frozen=True)
class Diagnosis:
    estimates: dict[str, Estimate]
    problems: list[str]

    @property
    def converged(self) -> bool:
        return not self.problems


def diagnose(draws: ArrayLike, names: Sequence[str] | None = None) -> Diagnosis:
    """The verdict and the estimates that a run would give. ``draws`` may also be ``(walkers, draws, dim)``."""
    array = np.atleast_2d(np.asarray(draws))
    if array.ndim > 3 or array.dtype.kind not in "biuf" or 0 in (array.shape[0], *array.shape[2:]):
        raise InputError(
            f"The draws are {array.dtype} of shape {array.shape}: give numbers as (walkers, draws) or with a last axis."
        )
    default = ["x"] if array.ndim == 2 else [f"x[{j}]" for j in range(array.shape[2])]
    names = default if names is None else list(names)
    if len(set(names)) != len(names) or len(names) != len(default):
        raise InputError(f"The draws have {len(default)} quantities: give as many different names, not {names}.")
    kind = "real" if array.dtype.kind == "f" else "integer"
    columns = dict(zip(names, np.atleast_3d(array).T, strict=True))
    verdict = judge(((name, kind, values) for name, values in columns.items()), len(columns))
    room = workspace(columns[names[0]].size)
    estimates = {
        name: estimate(np.require(values, float, ["C", "W"]), kind, verdict.examinations[name], room)
        for name, values in columns.items()
    }
    return Diagnosis(estimates, verdict.problems)


def rhat(draws: ArrayLike) -> float:
    """Rank-normalised split R-hat: the larger of the bulk and the folded one."""
    return _figure(draws, "r_hat")


def ess_bulk(draws: ArrayLike) -> float:
    """The effective sample size of the normal scores of the ranks."""
    return _figure(draws, "ess_bulk")


def ess_tail(draws: ArrayLike) -> float:
    """The smaller effective sample size of the 5% and the 95% quantile."""
    return _figure(draws, "ess_tail")


def mcse_mean(draws: ArrayLike) -> float:
    """The Monte Carlo standard error of the mean."""
    return _figure(draws, "mcse_mean")


def _figure(draws: ArrayLike, name: str) -> float:
    if np.ndim(draws) > 2:
        raise InputError(f"The draws have shape {np.shape(draws)}: give one quantity, or use diagnose() for several.")
    found = diagnose(draws).estimates["x"]
    if np.isnan(found[name]):
        warnings.warn(f"{name} is NaN ({found.note}).", ConvergenceWarning, stacklevel=3)
    return float(found[name])
