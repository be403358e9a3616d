"""Users' words in figures: as plain text, in fonts that have their letters, and short enough to fit."""

import functools
import os
import textwrap
from collections.abc import Sequence

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_borrowed: set[str] = set()
"""The families that some label has needed beside the usual one."""


def text(label: object, longest: int = 32) -> str:
    """As Matplotlib will draw it letter for letter: on one line, cut if long, and never as TeX.

    A letter that no installed font has is spelt as its code point, since all such would be drawn as the same box.
    """
    letters = "".join(map(_spelt, str(label)))
    if len(letters) > longest:
        letters = letters[: longest - 1 - longest // 4] + "…" + letters[len(letters) - longest // 4 :]
    return letters.replace("$", r"\$")


def short_names(names: Sequence[str], longest: int) -> list[str]:
    """Each that does not fit, or cannot be drawn, becomes its number and the part that tells it from the others."""
    unfit = [name for name in names if len(name) > longest or "".join(map(_spelt, name)) != name]
    labels = []
    for number, name in enumerate(names, 1):
        if name not in unfit:
            labels.append(text(name, longest))
            continue
        room = longest - len(f"#{number} ……")
        shared = max((len(os.path.commonprefix([name, other])) for other in unfit if other != name), default=0)
        start = 0 if shared < room else max(min(shared - room // 2, len(name) - room), 0)
        part = "…" * (start > 0) + name[start : start + room] + "…" * (start + room < len(name))
        labels.append(f"#{number} {text(part)}" if "".join(map(_spelt, part)) == part else f"#{number}")
    return labels


def key(names: Sequence[str], longest: int) -> dict[str, str]:
    """The whole name behind each number that ``short_names`` gives."""
    pairs = enumerate(zip(names, short_names(names, longest), strict=True), 1)
    return {f"#{number}": name for number, (name, label) in pairs if label != name.replace("$", r"\$")}


def key_lines(entries: dict[str, str], width: int) -> list[str]:
    wrapped = (textwrap.wrap(f"{number}  {text(name, 4 * width)}", width) for number, name in entries.items())
    return [line for lines in wrapped for line in lines]


def lend_fonts(figure: Figure) -> None:
    """Let the figure's texts fall back on the families that have their rarer letters."""
    for each in figure.findobj(Text) if _borrowed else ():
        if not each.get_text().isascii():
            each.set_fontfamily(list(dict.fromkeys([*each.get_fontfamily(), *sorted(_borrowed)])))


def _spelt(letter: str) -> str:
    if not letter.isprintable():
        return " "
    if letter.isascii() or ord(letter) in _letters(font_manager.findfont(font_manager.FontProperties())):
        return letter
    if family := _family_with(letter):
        _borrowed.add(family)
        return letter
    return letter.encode("unicode_escape").decode()


@functools.cache
def _family_with(letter: str) -> str | None:
    upright = (each for each in font_manager.fontManager.ttflist if each.style == "normal" and each.weight == 400)
    for each in sorted(upright, key=lambda each: (each.name not in _borrowed, each.name)):
        if "lastresort" not in each.name.lower().replace(" ", "") and ord(letter) in _letters(each.fname):  # all boxes
            return each.name
    return None


@functools.lru_cache(maxsize=16)
def _letters(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # a font that was removed, or has no outlines
        return frozenset()
