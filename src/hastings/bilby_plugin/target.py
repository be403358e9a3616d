"""bilby's likelihood and priors, as a model with named parameters.

Every prior of bilby's can ``rescale`` a quantile to a value: joint, conditional and discrete ones too. So the walkers
move in those quantiles, or in their normal scores where a prior has no limits, which keeps a straight ridge straight.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from bilby.core.likelihood import _safe_likelihood_call
from bilby.core.prior import ConditionalPriorDict, PriorDict
from scipy import special, stats

from hastings import params
from hastings.errors import InputError

IMPOSSIBLE = -1e300
"""Likelihoods written for bilby return the lowest float in place of -inf."""
LAST_QUANTILE = 1e-13
"""Nearer to 0 or 1 than this, a quantile keeps too few digits to tell values apart."""
ALLOWED_DRAWS, CHUNK, MOST_DRAWS = 40_000, 50_000, 20_000_000
"""From the priors, to measure the share that the constraints allow to within 0.5%."""


class Target:
    """Called with the walkers' point, it gives the log-likelihood twice: as the log-density, and as a blob."""

    def __init__(
        self, likelihood: Any, priors: Any, keys: list[str], fixed: Mapping[str, Any], use_ratio: bool
    ) -> None:
        self.likelihood, self.keys, self.fixed, self.use_ratio = likelihood, list(keys), dict(fixed), use_ratio
        if type(priors) is PriorDict:  # which would rescale a conditional prior without its conditions
            priors = ConditionalPriorDict(dict(priors), conversion_function=priors.conversion_function)
        self.priors = priors
        self.unlimited = np.array([priors[key].minimum == -np.inf or priors[key].maximum == np.inf for key in keys])
        self.constraints = {key: (priors[key].minimum, priors[key].maximum) for key in priors.constraint_keys}
        """Held here, so that a resumed run sees if they change."""

    @property
    def init(self) -> dict[str, Any]:
        limited = {key: stats.uniform() for key in self.keys}
        periodic = {key: params.Periodic(0, 1) for key in self.keys if self.priors[key].boundary == "periodic"}
        return limited | periodic | {key: stats.norm() for key in np.array(self.keys)[self.unlimited].tolist()}

    def __call__(self, point: Mapping[str, float]) -> tuple[float, float]:
        values = self.values(np.array([point[key] for key in self.keys]))
        parameters = self.fixed | dict(zip(self.keys, values, strict=True))
        if not np.isfinite(values).all() or (
            self.constraints and not self.priors.evaluate_constraints(dict(parameters))
        ):
            return -math.inf, -math.inf
        value = _safe_likelihood_call(self.likelihood, parameters, self.use_ratio)
        return (-math.inf, -math.inf) if value < IMPOSSIBLE else (value, value)

    def values(self, point: np.ndarray) -> np.ndarray:
        """Of the parameters, at one point of the walkers."""
        return np.hstack(self.priors.rescale(self.keys, np.where(self.unlimited, special.ndtr(point), point)))

    def out_of_reach(self, points: np.ndarray) -> list[str]:
        """The parameters whose draws lie too far into a prior's tail for its quantiles."""
        far = self.unlimited & (special.ndtr(-np.abs(points).max(axis=0)) < LAST_QUANTILE)
        return np.array(self.keys)[far].tolist()

    def log_allowed(self) -> tuple[float, float]:
        """The log of the share of the priors that the constraints allow, and its error."""
        allowed = drawn = 0
        while self.constraints and allowed < ALLOWED_DRAWS and drawn < MOST_DRAWS:
            draws = self.priors.sample_subset([*self.keys, *self.fixed], CHUNK)
            allowed += int(np.count_nonzero(self.priors.evaluate_constraints(draws)))
            drawn += CHUNK
        if drawn and not allowed:
            raise InputError(f"The constraints allow none of {drawn:,} draws from the priors. Narrow the priors.")
        return (math.log(allowed / drawn), math.sqrt(1 / allowed - 1 / drawn)) if drawn else (0.0, 0.0)
