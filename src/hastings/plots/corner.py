"""The corner plot. All its cells lie in one axes, since hundreds of axes would take many seconds to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from hastings.plots.draws import Quantity
from hastings.plots.lettering import text
from hastings.plots.style import EXACT, GRID, INK, MUTED, SAMPLED

MOST_DRAWS, MOST_WITH_TICKS = 100_000, 8
PIXELS, GUTTER = 60, 4  # of one cell in the image
SHADES = LinearSegmentedColormap.from_list("shades", ["white", "#a9c6e4", SAMPLED, "#12365c"])


@dataclass(frozen=True, eq=False)
class Binned:
    """All that a corner plot keeps of a quantity: the bin of each of a spread of draws, or -1 if it has none."""

    name: str
    labels: tuple[object, ...]
    edges: np.ndarray
    bins: np.ndarray
    truth: float | None
    quoted: str


def binned(quantity: Quantity, name: str) -> Binned:
    values = quantity.values
    kept = values[:: -(-values.size // MOST_DRAWS)][:, :MOST_DRAWS].ravel()
    edges = quantity.edges(30 if len(kept) > 5000 or quantity.discrete else 15)
    bins = np.searchsorted(edges, kept, "right") - 1 - (kept == edges[-1])
    bins = np.where(bins < len(edges) - 1, bins, -1)
    return Binned(name, quantity.labels, edges, bins, quantity.truth, quantity.quoted)


def corner(axes: Axes, quantities: Sequence[Binned]) -> None:
    """Each pair's joint histogram below the diagonal, and each marginal on it."""
    count, pitch = len(quantities), PIXELS + GUTTER
    image, outlines, frames = np.zeros((count * pitch, count * pitch), np.float32), [], []
    for row, down in enumerate(quantities):
        bottom = (count - 1 - row) * pitch
        for column, across in enumerate(quantities[: row + 1]):
            left = column * pitch
            if column < row:
                image[bottom : bottom + PIXELS, left : left + PIXELS] = _joint(down, across)
            frames.append(np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * PIXELS + (left, bottom))
        heights = np.bincount(down.bins + 1, minlength=len(down.edges))[1:]
        x = np.linspace(0, PIXELS, len(down.edges)).repeat(2)
        y = np.pad(heights.repeat(2), 1) / max(heights.max(), 1) * 0.9 * PIXELS
        outlines.append(np.column_stack([x + row * pitch, y + bottom]))
    axes.imshow(image, SHADES, vmin=0, vmax=1, origin="lower", extent=(0, len(image), 0, len(image)))
    axes.add_collection(PolyCollection(outlines, facecolors=SAMPLED, alpha=0.75, linewidths=0))
    axes.add_collection(LineCollection(frames, colors=GRID, linewidths=0.7, clip_on=False))
    axes.spines[:].set_visible(False)

    _mark_truths(axes, quantities)
    axes.set(xlim=(0, len(image)), ylim=(0, len(image)))

    detailed = count <= MOST_WITH_TICKS
    for k, cell in enumerate(quantities if detailed else ()):
        place = k * pitch + 1, (count - 1 - k) * pitch + PIXELS + 1.5
        axes.text(*place, cell.quoted, color=INK, size=8, verticalalignment="bottom")
    for axis, cells in ((axes.xaxis, list(enumerate(quantities))), (axes.yaxis, list(enumerate(quantities[:0:-1])))):
        axis.remove_overlapping_locs = False
        axis.set_ticks([k * pitch + PIXELS / 2 for k, _ in cells], [cell.name for _, cell in cells])
        marks = [(k * pitch + at * PIXELS, label) for k, cell in cells if detailed for at, label in _marks(cell)]
        axis.set_ticks([at for at, _ in marks], [label for _, label in marks], minor=True)
        room = 10 + 4.6 * max(len(label) for _, label in marks) if marks else 3
        axis.set_tick_params("major", length=0, pad=room, labelcolor=INK, labelsize=9 if detailed else 8)
        axis.set_tick_params("minor", length=2.5, color=MUTED, labelcolor=MUTED, labelsize=7)
    axes.xaxis.set_tick_params("minor" if detailed else "major", labelrotation=90)
    if detailed:
        for label in axes.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")


def _mark_truths(axes: Axes, quantities: Sequence[Binned]) -> None:
    """Lines through each known value. One that lies beyond the draws gets an arrowhead at that edge instead."""
    count, pitch, lines = len(quantities), PIXELS + GUTTER, []
    for k, cell in enumerate(quantities):
        if cell.truth is None:
            continue
        share, bottom = (cell.truth - cell.edges[0]) / (cell.edges[-1] - cell.edges[0]), (count - 1 - k) * pitch
        if 0 <= share <= 1:
            x, y = k * pitch + share * PIXELS, bottom + share * PIXELS
            lines += [[(x, row * pitch), (x, row * pitch + PIXELS)] for row in range(count - k)]
            lines += [[(column * pitch, y), (column * pitch + PIXELS, y)] for column in range(k)]
        else:
            x, head = k * pitch + (PIXELS - 3 if share > 1 else 3), ">" if share > 1 else "<"
            axes.plot(x, bottom + PIXELS / 2, head, color=EXACT, markersize=6)
    if lines:
        axes.add_collection(LineCollection(lines, colors=EXACT, linewidths=1.1, label="truths"))


def _joint(down: Binned, across: Binned) -> np.ndarray:
    rows, columns = len(down.edges), len(across.edges)
    counts = np.bincount((down.bins + 1) * columns + across.bins + 1, minlength=rows * columns).reshape(rows, columns)
    counts = counts[1:, 1:][
        np.ix_(np.arange(PIXELS) * (rows - 1) // PIXELS, np.arange(PIXELS) * (columns - 1) // PIXELS)
    ]
    return (counts / max(counts.max(), 1)) ** 0.7  # so that the thin outskirts show


def _marks(cell: Binned) -> list[tuple[float, str]]:
    """A few round values, each with its place from 0 to 1."""
    low, high = cell.edges[0], cell.edges[-1]
    values = MaxNLocator(4, steps=[1, 2, 5, 10], integer=bool(cell.labels)).tick_values(low, high)
    digits = int(np.clip(np.log10(max(abs(low), abs(high)) / (high - low)), 0, 12)) + 3
    return [
        ((value - low) / (high - low), text(cell.labels[int(value)], 8) if cell.labels else f"{value:z.{digits}g}")
        for value in values
        if low < value < high and not (cell.labels and value % 1)
    ]
