"""A Markov chain in four panels: its matrix, its flows, its eigenvalues and its approach to equilibrium."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Circle, FancyArrowPatch

from hastings.plots.lettering import text
from hastings.plots.style import EXACT, GRID, INK, MUTED, SAMPLED, SERIES, dress, figure

SHADES = LinearSegmentedColormap.from_list("shades", ["white", SAMPLED, "#12304f"])
MOST_NUMBERED = 8
MOST_ARROWED = 4
FLOOR = 1e-6


def chain_figure(
    matrix: np.ndarray,
    flows: np.ndarray,
    labels: Sequence[str],
    eigenvalues: np.ndarray,
    times: np.ndarray,
    distances: Mapping[str, np.ndarray],
    states: int,
) -> Figure:
    """With more ``states`` than ``labels``, each cell of the two matrices is a block of states."""
    result = figure(9.5, 8, ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.1))
    (top_left, top_right), (bottom_left, bottom_right) = result.subplots(2, 2)
    blocks = ", in blocks" if states > len(labels) else ""
    _cells(top_left, matrix, labels, f"Transition matrix{blocks}")
    if len(labels) <= MOST_ARROWED:
        _arrows(top_right, flows, labels)
    else:
        _cells(top_right, flows, labels, f"Stationary flows π(x) P(x, y){blocks}")
    _eigenvalues(bottom_left, eigenvalues, states)
    _distances(bottom_right, times, distances)
    return result


def _cells(axes: Axes, values: np.ndarray, labels: Sequence[str], title: str) -> None:
    dress(axes, title, "to", "from")
    size = len(labels)
    # Among many states the rejections on the diagonal would outshine every step.
    top = (values * (1 - np.eye(size) * (size > MOST_NUMBERED))).max() or values.max()
    image = axes.imshow(values, cmap=SHADES, vmin=0, vmax=top, interpolation="nearest")
    ticks = np.arange(size) if size <= 12 else np.linspace(0, size - 1, 5).round().astype(int)
    names = [text(labels[tick], 14) for tick in ticks.tolist()]
    slanted = max(map(len, names)) * len(names) > 40
    axes.set_xticks(ticks, names, rotation=40 * slanted, ha="right" if slanted else "center", rotation_mode="anchor")
    axes.set_yticks(ticks, names)
    if size > MOST_NUMBERED:
        bar = axes.figure.colorbar(image, ax=axes, shrink=0.7, extend="max" if values.max() > top else "neither")
        bar.ax.tick_params(labelcolor=MUTED, labelsize=8, length=0)
        bar.ax.spines[:].set_visible(False)
        return
    for (row, column), value in np.ndenumerate(values):
        if value:
            colour = "white" if value > 0.4 * top else INK
            number = f"{value:.3g}" if size <= 5 else f"{value:.2g}"
            axes.text(column, row, number, ha="center", va="center", color=colour, size=9 if size <= 5 else 6.5)


def _arrows(axes: Axes, flows: np.ndarray, labels: Sequence[str]) -> None:
    """An arrow each way on every edge. Those with no equal partner are red."""
    size = len(labels)
    places = np.exp(1j * (np.pi / 2 - 2 * np.pi * np.arange(size) / size + np.pi / 2 * (size == 2)))
    moving = flows * (1 - np.eye(size))
    unequal = ~np.isclose(moving, moving.T, rtol=1e-9, atol=0)
    moving = np.where(unequal, moving, np.maximum(moving, moving.T))  # so that equal flows round alike
    dress(axes, "Stationary flows π(x) P(x, y)" + (", red where unbalanced" if unequal.any() else ""))
    for x, y in zip(*np.nonzero(moving), strict=True):
        start, end = places[x], places[y]
        colour, width = EXACT if unequal[x, y] else SAMPLED, 0.6 + 2.4 * moving[x, y] / moving.max()
        arrow = FancyArrowPatch(
            (start.real, start.imag), (end.real, end.imag), connectionstyle="arc3,rad=0.14", arrowstyle="-|>",
            mutation_scale=11, shrinkA=17, shrinkB=17, color=colour, linewidth=width,
        )  # fmt: skip
        axes.add_patch(arrow)
        spot = start + (end - start) * (0.36 - 0.065j)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(spot.real, spot.imag, f"{moving[x, y]:.3g}", ha="center", va="center", color=colour, size=8, bbox=box)
    for place, label, share in zip(places, labels, flows.sum(axis=1), strict=True):
        axes.add_patch(Circle((place.real, place.imag), 0.18, facecolor=GRID, edgecolor="none"))
        axes.text(place.real, place.imag, f"{share:.2g}", ha="center", va="center", color=INK, size=8)
        height = place.imag + (0.29 if place.imag > -0.01 else -0.29)
        axes.text(place.real * 1.08, height, text(label, 16), ha="center", va="center", color=INK, size=9)
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45), aspect="equal")
    axes.set_axis_off()


def _eigenvalues(axes: Axes, eigenvalues: np.ndarray, states: int) -> None:
    title = "Eigenvalues" if len(eigenvalues) == states else "The two largest eigenvalues (real parts)"
    dress(axes, title, "real part", "imaginary part")
    axes.add_patch(Circle((0, 0), 1, fill=False, edgecolor="#9aa5b1", linewidth=0.8))
    axes.axhline(0, color=GRID, linewidth=0.8, zorder=0)
    axes.axvline(0, color=GRID, linewidth=0.8, zorder=0)
    axes.scatter(eigenvalues.real, eigenvalues.imag, s=30 if len(eigenvalues) < 50 else 6, color=SAMPLED, zorder=3)
    axes.set(xlim=(-1.12, 1.12), ylim=(-1.12, 1.12), aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])


def _distances(axes: Axes, times: np.ndarray, distances: Mapping[str, np.ndarray]) -> None:
    dress(axes, "Distance from the stationary law", "step", "total variation")
    worst = np.max(list(distances.values()), axis=0)
    shown = slice(max(np.count_nonzero(worst > 1e-4) + 1, 6))
    marker = "o" if times[shown][-1] <= 12 else ""
    for (label, distance), colour, dash in zip(distances.items(), SERIES, ("-", "--", "-.", ":"), strict=False):
        curve = distance[shown].clip(min=FLOOR / 100)
        axes.plot(times[shown], curve, color=colour, ls=dash, marker=marker, markersize=3.5, label=text(label, 24))
    axes.axhline(0.25, color=MUTED, linewidth=0.8, linestyle=":", label="mixed: 1/4")
    axes.set(yscale="log", ylim=(max(worst[shown][-1] / 10, FLOOR), 1.5))
    axes.locator_params(axis="x", integer=True, nbins=6)
    axes.tick_params(which="minor", left=False, labelleft=False)
    axes.legend(frameon=False, fontsize=8, labelcolor=INK)
