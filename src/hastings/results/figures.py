"""What the plots need of a run, one quantity at a time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from hastings.diagnostics.autocorrelation import autocovariance
from hastings.diagnostics.examine import HUGE
from hastings.errors import InputError
from hastings.plots import run as plots
from hastings.plots.draws import PANELS, Quantity
from hastings.results.draws import Draws
from hastings.results.summary import Summary

KINDS = (*PANELS, "corner")
MOST_SHOWN, MOST_NAMED = 30, 100


def plot(run: Draws, summary: Summary, kind: str | None, names: str | Sequence[str] | None) -> Figure:
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no plot of kind {kind!r}: choose from {', '.join(KINDS)}, or pass it as names=.")
    if not run.record.shape[0]:
        raise InputError("The run has no draws to plot yet: let it finish its warm-up.")
    chosen, caption = shown(summary) if names is None else ([names] if isinstance(names, str) else list(names), "")
    chosen = [column for name in chosen for column in run.columns_of(name)]
    if not 0 < len(chosen) <= MOST_NAMED:
        raise InputError(f"A figure holds 1 to {MOST_NAMED} quantities, not {len(chosen)}: give other names.")
    kinds = [kind] if kind else KINDS if len(chosen) > 1 else list(PANELS)
    return plots.plot((quantity(run, summary, name) for name in chosen), len(chosen), kinds, caption)


def shown(summary: Summary) -> tuple[list[str], str]:
    """The quantities to draw when none is named, and a caption if that is not all of them."""
    if len(summary) <= MOST_SHOWN:
        return list(summary), ""
    return list(summary.worst(MOST_SHOWN)), f"The {MOST_SHOWN} of {len(summary):,} with a problem or the smallest ESS."


def quantity(run: Draws, summary: Summary, name: str) -> Quantity:
    values = np.array(run.on_line(name), float, order="C")
    parameter = run.quantity(name)
    if not (finite := np.isfinite(values)).all():
        values[~finite] = np.median(values[finite]) if finite.any() else 0
    np.clip(values, -HUGE, HUGE, out=values)  # a runaway would overflow an axis
    estimate = summary[name]
    # Outliers would drown the autocorrelation, and a few hundred thousand draws are enough to draw it.
    some = values[:, : max(1, 300_000 // len(values))]
    some = np.clip(some, estimate.q5, estimate.q95) if estimate.heavy_tailed else some
    deviations = (some - some.mean()) / (np.ptp(some) or np.inf)
    covariances = autocovariance(deviations[None])
    return Quantity(
        name=name if finite.all() else f"{name} (not finite)",
        values=values,
        autocorrelation=covariances / covariances[0] if covariances[0] else np.ones(len(values)),
        discrete=parameter.kind != "real",
        labels=parameter.labels,
        heavy_tailed=estimate.heavy_tailed,
        law=run.facts.extras.get("law") if name in run.names else None,
    )
