"""A curve with its credible bands, and the data that it should explain."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from hastings.plots.lettering import text
from hastings.plots.style import INK, SAMPLED, dress, figure

SHARES = (0.025, 0.16, 0.5, 0.84, 0.975)
CROWDED = 300
"""More points than this are drawn small and pale, so that the bands show through."""


class Points(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    error: Any = None


def band(name: str, x: np.ndarray, quantiles: np.ndarray, data: Points | None) -> Figure:
    """``quantiles`` has a row for each of ``SHARES``."""
    result, order = figure(7.2, 3.9), np.argsort(x, kind="stable")
    axes, x, (lowest, low, median, high, highest) = result.add_subplot(), x[order], quantiles[:, order]
    axes.plot(x, median, color="#12365c", linewidth=1.3, label="median", zorder=3)
    axes.fill_between(x, low, high, color=SAMPLED, alpha=0.45, linewidth=0, label="68%", zorder=2.6)
    axes.fill_between(x, lowest, highest, color=SAMPLED, alpha=0.2, linewidth=0, label="95%", zorder=2.5)
    if data:
        size, alpha, layer = (1.5, 0.3, 2) if len(data.x) > CROWDED else (3.2, 0.85, 4)
        style: dict[str, Any] = {"color": INK, "markersize": size, "elinewidth": 0.7, "alpha": alpha, "zorder": layer}
        axes.errorbar(data.x, data.y, data.error, fmt="o", label="data", **style)
    axes.margins(x=0.01)
    axes.legend(frameon=False, fontsize=8, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0.1)
    dress(axes, text(name, 40))
    return result
