"""Panels on one quantity's draws: traces, marginal, ranks and autocorrelation.

Each panel draws a bounded number of points, so that a million draws cost little more than a thousand.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from hastings.plots.lettering import text
from hastings.plots.style import EXACT, GRID, MUTED, SAMPLED, SERIES, dress

TRACE_POINTS, MOST_BARS, MOST_RANKED = 400, 60, 32


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    """As it is to be drawn."""
    values: np.ndarray
    """``(draws, walkers)``, finite."""
    autocorrelation: np.ndarray
    discrete: bool = False
    labels: tuple[Any, ...] = ()
    heavy_tailed: bool = False
    law: Mapping[str, Any] | None = None
    """The exact ``density`` at each ``x``, or the probabilities of a discrete law."""
    truth: float | None = None
    quoted: str = ""
    """Its median and 68% interval."""
    finite: bool = True
    """Whether its draws were so to begin with."""

    @cached_property
    def ascending(self) -> np.ndarray:
        return np.sort(self.values, axis=None)

    @cached_property
    def states(self) -> np.ndarray | None:
        """Its values, if it is discrete and has few enough for a bar each."""
        states = np.arange(float(len(self.labels))) if self.labels else None
        if states is None and self.discrete:
            states = np.unique(self.ascending)
        return states if states is not None and len(states) <= MOST_BARS else None

    def edges(self, bins: int) -> np.ndarray:
        """About this many equal bins over the bulk. Those of a lattice each hold the same number of sites."""
        cut = int((0.025 if self.heavy_tailed else 0 if self.discrete else 0.0002) * len(self.ascending))
        low, high = self.ascending[cut], self.ascending[-1 - cut]
        if self.discrete and low < high:
            unit = np.diff(np.unique(self.ascending)).min()
            width = unit * np.ceil(((high - low) / unit + 1) / bins - 1e-6)
            return low - unit / 2 + width * np.arange(np.ceil((high - low + unit) / width - 1e-6) + 1)
        margin = 0 if high - low > 1e-12 * abs(high) else max(abs(high) * 1e-3, 0.5 * (high == 0))
        return np.linspace(low - margin, high + margin, bins + 1)

    def walkers(self, count: int) -> np.ndarray:
        """So many walkers, spread by their means from lowest to highest, so that one astray is among them."""
        order = np.argsort(self.values.mean(axis=0), kind="stable")
        return order[np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)]


def trace(axes: Axes, quantity: Quantity) -> None:
    """Three walkers, over the range of all of them."""
    values = quantity.values
    starts = np.unique(np.linspace(0, len(values) - 1, TRACE_POINTS).astype(int))
    low, high = np.minimum.reduceat(values, starts).min(axis=1), np.maximum.reduceat(values, starts).max(axis=1)
    axes.fill_between(starts, low, high, color=GRID, linewidth=0)
    style = "steps-post" if quantity.discrete else "default"
    for walker, colour in zip(quantity.walkers(3), SERIES, strict=False):
        axes.plot(starts, values[starts, walker], color=colour, linewidth=0.7, alpha=0.85, drawstyle=style)
    axes.set_xlim(0, max(len(values) - 1, 1))
    if quantity.heavy_tailed:  # one wild draw would flatten all the rest
        first, last = quantity.edges(1)[[0, -1]]
        axes.set_ylim(max(2 * first - last, low.min()), min(2 * last - first, high.max()))
    if quantity.truth is not None:
        axes.axhline(quantity.truth, color=EXACT, linewidth=1.2)
    _ticks(axes.xaxis, 4, integer=True)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _value_ticks(axes.yaxis, quantity)
    dress(axes, quantity.name, "draw")


def marginal(axes: Axes, quantity: Quantity) -> None:
    """The histogram, and the exact law where there is one."""
    ascending, states, law = quantity.ascending, quantity.states, quantity.law
    unit = np.diff(np.unique(ascending) if states is None else states).min(initial=np.inf) if quantity.discrete else 1
    unit = unit if np.isfinite(unit) else 1
    if states is not None:
        shares = (np.searchsorted(ascending, states, "right") - np.searchsorted(ascending, states)) / len(ascending)
        axes.bar(states, shares, 0.75 * unit, color=SAMPLED, alpha=0.75, label="sampled")
        ends = states[0] - 0.7 * unit, states[-1] + 0.7 * unit
    else:
        edges = quantity.edges(int(np.clip(2 * len(ascending) ** (1 / 3), 10, MOST_BARS)))
        heights = np.diff(np.searchsorted(ascending, edges)) / len(ascending) / np.diff(edges) * unit
        axes.stairs(heights, edges, fill=True, color=SAMPLED, alpha=0.75, linewidth=0, label="sampled")
        ends = edges[0], edges[-1]
    if law:
        style = "o" if states is not None else "-"
        axes.plot(law["x"], law["density"], style, color=EXACT, linewidth=1.4, markersize=3.5, label="exact")
        axes.margins(y=0.25)
        axes.legend(frameon=False, fontsize=8, loc="upper right", ncols=2, handlelength=1, columnspacing=1, borderpad=0)
    if quantity.truth is not None:
        axes.axvline(quantity.truth, color=EXACT, linewidth=1.2)
        margin = 0.03 * (ends[1] - ends[0])
        ends = min(ends[0], quantity.truth - margin), max(ends[1], quantity.truth + margin)
    axes.set(xlim=ends, ylim=(0, None))
    _value_ticks(axes.xaxis, quantity)
    _ticks(axes.yaxis, 3)
    axes.ticklabel_format(axis="y", scilimits=(-2, 4))
    dress(axes, quantity.name, "", "probability" if quantity.discrete else "density")


def ranks(axes: Axes, quantity: Quantity) -> None:
    """Each walker's share of draws below a rank, less the share of all. Walkers that agree stay near zero."""
    ascending, chosen = quantity.ascending, [*quantity.walkers(MOST_RANKED), *quantity.walkers(3)]
    levels = np.unique(ascending[np.linspace(0, len(ascending) - 1, 51).astype(int)])
    pooled = np.append(0, np.searchsorted(ascending, levels, "right") / len(ascending))
    own = [np.append(0, np.searchsorted(np.sort(quantity.values[:, w]), levels, "right")) for w in chosen]
    excess = np.array(own) / len(quantity.values) - pooled
    lines, marked = [np.column_stack([pooled, row]) for row in excess], len(quantity.walkers(3))
    axes.add_collection(LineCollection(lines[:-marked], colors="#c5ccd4", linewidths=0.6))
    axes.add_collection(LineCollection(lines[-marked:], colors=SERIES[:marked], linewidths=1.1))
    reach = max(0.1, 1.1 * np.abs(excess).max())
    axes.set(xlim=(0, 1), ylim=(-reach, reach))
    axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    _ticks(axes.yaxis, 4, symmetric=True)
    dress(axes, quantity.name, "rank", "walker's excess")


def autocorrelation(axes: Axes, quantity: Quantity) -> None:
    correlations = quantity.autocorrelation
    faded = np.flatnonzero(np.abs(correlations) < 0.05)
    last = min(max(10, 3 * faded[0]) if len(faded) else len(correlations) // 2, len(correlations) - 1)
    lags = np.unique(np.linspace(0, last, TRACE_POINTS).astype(int))
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.fill_between(lags, correlations[lags], color=SAMPLED, alpha=0.15, linewidth=0)
    axes.plot(lags, correlations[lags], color=SAMPLED, linewidth=1.3, marker="o" if last <= 30 else "", markersize=2.5)
    axes.set(xlim=(0, max(last, 1)), ylim=(min(-0.1, correlations[lags].min() - 0.05), 1.05))
    _ticks(axes.xaxis, 4, integer=True)
    _ticks(axes.yaxis, 3)
    dress(axes, quantity.name, "lag", "autocorrelation")


PANELS: dict[str, Callable[[Axes, Quantity], None]] = {
    "trace": trace,
    "marginal": marginal,
    "ranks": ranks,
    "autocorrelation": autocorrelation,
}


def _ticks(axis: Any, count: int, **options: bool) -> None:
    axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10], **options))


def _value_ticks(axis: Any, quantity: Quantity) -> None:
    if quantity.labels:
        every = -(-len(quantity.labels) // 5)
        axis.set_ticks(range(0, len(quantity.labels), every), [text(label, 8) for label in quantity.labels[::every]])
    else:
        _ticks(axis, 5, integer=quantity.states is not None and not (quantity.states % 1).any())
        axis.get_major_formatter().set_powerlimits((-3, 5))
