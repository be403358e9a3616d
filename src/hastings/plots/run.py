"""Whole figures on a run. Panels are placed by hand, since a layout engine takes seconds for a hundred of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hastings.plots.corner import binned, corner
from hastings.plots.draws import PANELS, Quantity
from hastings.plots.lettering import key, key_lines, short_names
from hastings.plots.style import MUTED, figure

# In inches: one panel with its margins, then the margins left, below, right and above.
CELL = (3.1, 1.85)
LONE_CELL = (6.4, 3.4)
MARGINS = (0.68, 0.46, 0.2, 0.34)
CORNER_MARGINS = (1.25, 1.25, 0.2, 0.3)
TITLE_LETTERS, CORNER_LETTERS = 26, 16
KEY_LINE, KEY_LETTER = 0.165, 0.075
"""The height of a line of the key to long names, and the width of a letter."""


def plot(
    quantities: Iterable[Quantity], names: Sequence[str], kinds: Sequence[str], caption: str = "", small: bool = False
) -> Figure:
    """A row for each quantity, or a grid if there is one kind of panel. Then a corner plot, and a key to long names.

    A ``small`` figure is part of a page, which names the quantities itself.
    """
    count = len(names)
    panels = [PANELS[kind] for kind in kinds if kind != "corner"]
    cells = count * len(panels)
    columns = max(1, len(panels) if len(panels) > 1 else min(cells, 3 if cells in (5, 6, 9) else 4))
    if count == 1 and len(panels) == 4:
        columns = 2
    width, height = CELL if small or cells > 4 else LONE_CELL if cells == 1 else (4.2, 2.5) if count == 1 else CELL
    rows = -(-cells // columns)
    side = min(2 + 1.5 * count, 12.4) if "corner" in kinds else 0
    across = max(columns * width if cells else 0, side)
    entries = {} if small else key(names, CORNER_LETTERS if side else TITLE_LETTERS)
    lines = key_lines(entries, int((across - 0.5) / KEY_LETTER))
    foot = KEY_LINE * len(lines) + 0.2 * bool(lines)
    full = across, foot + rows * height + side + (0.35 if caption else 0)
    titles, labels = short_names(names, TITLE_LETTERS), short_names(names, CORNER_LETTERS)
    result, kept = figure(*full, layout=None), []
    for number, quantity in enumerate(quantities):
        for place, panel in enumerate(panels, number * len(panels)):
            row, column = divmod(place, columns)
            axes = _place(result, column * width, foot + side + (rows - 1 - row) * height, width, height, MARGINS)
            title = kinds[place % len(panels)] if small else titles[number]
            panel(axes, replace(quantity, name=title + " (not finite)" * (not quantity.finite)))
        if side:
            kept.append(binned(quantity, labels[number]))
    if side:
        corner(_place(result, (full[0] - side) / 2, foot, side, side, CORNER_MARGINS), kept)
    if caption:
        result.text(MARGINS[0] / full[0], 1 - 0.25 / full[1], caption, color=MUTED, size=9)
    for number, line in enumerate(lines, 1):
        result.text(0.25 / across, (foot - KEY_LINE * number) / full[1], line, color=MUTED, size=8)
    return result


def _place(page: Figure, x: float, y: float, width: float, height: float, margins: tuple[float, ...]) -> Axes:
    left, below, right, above = margins
    across, up = page.get_size_inches()
    return page.add_axes(
        ((x + left) / across, (y + below) / up, (width - left - right) / across, (height - below - above) / up)
    )
