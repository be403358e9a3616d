"""The look that all figures share. It is set on each figure, so a user's own Matplotlib settings are left alone."""

from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hastings.plots.lettering import lend_fonts

INK, MUTED, GRID = "#1f2933", "#616e7c", "#e4e7eb"
SAMPLED, EXACT = "#2f6fb0", "#d1495b"
SERIES = (SAMPLED, "#e08a1e", "#2a9d78", "#8a5fbf", EXACT, MUTED)


class _Figure(Figure):
    """Made without pyplot, so it needs no display, is safe on any thread and is freed like any other object."""

    def draw(self, renderer: Any) -> None:
        lend_fonts(self)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def figure(width: float, height: float, layout: Any = "constrained") -> Figure:
    """An empty figure of this size in inches. A notebook shows it, and ``savefig`` writes it."""
    result = _Figure(figsize=(width, height), dpi=110, facecolor="white", layout=layout)
    FigureCanvasAgg(result)
    return result


def dress(axes: Axes, title: str = "", xlabel: str = "", ylabel: str = "") -> Axes:
    """Quiet spines and ticks, and a title on the left. Pass users' words through ``lettering.text`` first."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#9aa5b1")
    axes.tick_params(color="#9aa5b1", labelcolor=MUTED, labelsize=8, length=3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(color=MUTED, size=8)
    axes.set_title(title, loc="left", color=INK, size=10)
    axes.set_xlabel(xlabel, color=INK, size=9)
    axes.set_ylabel(ylabel, color=INK, size=9)
    return axes
