"""What a summary says of one quantity: its moments and quantiles, with their Monte Carlo errors."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hastings.diagnostics.autocorrelation import mixing, split
from hastings.diagnostics.examine import QUANTILES, Examination, r_hat, tail_ess
from hastings.diagnostics.sums import PLAIN, SQUARE, moments


@dataclass(frozen=True)
class Estimate:
    """Read a figure as ``estimate.mean`` or ``estimate["mean"]``. One that has no meaning is NaN; ``note`` says why."""

    mean: float = math.nan
    sd: float = math.nan
    q5: float = math.nan
    q16: float = math.nan
    q25: float = math.nan
    median: float = math.nan
    q75: float = math.nan
    q84: float = math.nan
    q95: float = math.nan
    mcse_mean: float = math.nan
    mcse_sd: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    r_hat: float = math.nan
    heavy_tailed: bool = False
    frequencies: dict[Any, float] | None = None
    """For a discrete quantity, the share of the draws in each state."""
    note: str = ""

    def keys(self) -> list[str]:
        return [field.name for field in fields(self)]

    def __contains__(self, key: str) -> bool:
        return key in vars(self)

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


def estimate(values: np.ndarray, kind: str, found: Examination, room: np.ndarray) -> Estimate:
    """``values`` is ``(draws, walkers)``, ``found`` is its examination, and ``room`` a ``workspace``."""
    figures: dict[str, Any] = {"ess_bulk": found.ess_bulk}
    halves = None if math.isnan(found.ess_bulk) else split(values)
    if halves is not None:
        low, *_, high = found.quantiles
        figures["ess_tail"] = tail_ess(halves, low, high) if math.isnan(found.ess_tail) else found.ess_tail
        figures["r_hat"] = r_hat(halves, found.rhat_bulk, found.split_median, room)
    else:
        figures["note"] = f"no ESS or R-hat: {_REASONS[found.problems[0].kind]}"
        if not values.size or not np.isfinite(values).all():
            return Estimate(**figures)
    if kind != "real":
        states, counts = np.unique(values, return_counts=True)
        states = states if kind == "lattice" else states.astype(np.int64)
        figures["frequencies"] = dict(zip(states.tolist(), (counts / values.size).tolist(), strict=True))
    if kind != "label":
        quantiles = found.quantiles or np.quantile(values, QUANTILES).tolist()
        figures |= dict(zip(("q5", "q25", "median", "q75", "q95"), quantiles, strict=True))
        figures["q16"], figures["q84"] = np.quantile(values, [0.16, 0.84]).tolist()
        figures |= _moments(values, halves, quantiles[2], np.abs(values).max() if halves is None else found.largest)
    if not found.tail.has_sd:
        lost = ("sd", "mcse_sd", "mcse_mean") if found.tail.has_mean else ("mean", "sd", "mcse_sd", "mcse_mean")
        power = 1 + 1 / found.tail.index
        which = "the sd is" if found.tail.has_mean else "the mean and sd are"
        note = f"{which} meaningless, as the density falls only like |x|^-{power:.1f}; use the quantiles"
        figures |= dict.fromkeys(lost, math.nan) | {"heavy_tailed": True, "note": note}
    return Estimate(**figures)


_REASONS = {
    "few": "there are too few draws",
    "not finite": "some draws are not finite",
    "constant": "the draws are constant",
    "rare": "the draws are all but constant",
}


def _moments(values: np.ndarray, halves: np.ndarray | None, median: float, largest: float) -> dict[str, float]:
    """With ``halves``, their Monte Carlo errors too."""
    scale = 2.0 ** -max(math.frexp(largest)[1] - 1, -1022)  # so that fourth powers stay in range
    offset, square = map(float, moments(values, scale * median, scale))
    # The median is within one sd of the mean, so little cancels.
    mean, variance = scale * median + offset, max(square - offset**2, 0.0)
    sd = math.sqrt(variance * values.size / (values.size - 1)) if values.size > 1 else math.nan
    figures = {"mean": mean, "sd": sd}
    if halves is not None:
        squares = mixing(halves, SQUARE, mean, scale)
        varies = squares.variance > 1e-20 * variance**2
        figures["mcse_mean"] = sd / math.sqrt(mixing(halves, PLAIN, mean, scale).ess)
        figures["mcse_sd"] = math.sqrt(squares.variance / squares.ess / variance) / 2 if varies else 0
    return {name: figure / scale for name, figure in figures.items()}
