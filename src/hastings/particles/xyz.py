"""XYZ files, plain and extended (https://github.com/libAtoms/extxyz)."""

import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hastings.errors import InputError
from hastings.particles.configuration import Configuration

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ed][-+]?\d+)?", re.IGNORECASE)
# A quote in the middle of a word, as in "Anna's run", opens nothing.
_ITEM = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\{[^{}]*\}|\[(?:[^][]|\[[^][]*\])*\])"""
_PAIR = re.compile(rf"({_ITEM}|[^\s=]+)(?:\s*=\s*({_ITEM}|\S+))?")
_KINDS = ("species", "z", "element", "type", "types", "atom_type", "atom_types")  # columns that tell particles apart
_BITS = str.maketrans("10", "TF")
Line = tuple[int, str]


def read_xyz(path: str | os.PathLike, *, box: ArrayLike | None = None, density: float | None = None) -> Configuration:
    """The last frame of a file of one species.

    The box is ``box`` if that is given, else the second line's ``Lattice="..."`` or ``cell: a b c``, else the cube of
    that ``density``. Two sides, or ``pbc="T T F"``, make it a plane.
    """
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            comment, *atoms = _last_frame(enumerate(file, 1))
        positions = _positions(comment, atoms)
        return _in_box(positions, _box(comment, len(positions), density) if box is None else np.array(box, float))
    except (OSError, UnicodeDecodeError, InputError) as error:
        cause = "It is not UTF-8 text: save it as that." if isinstance(error, UnicodeDecodeError) else error
        raise InputError(f"Cannot read {os.fspath(path)!r} as XYZ. {cause}") from error


def write_xyz(path: str | os.PathLike, *configurations: Configuration) -> None:
    """Extended XYZ, a frame for each configuration. The species is ``X``, the symbol of no element."""
    with Path(path).open("w", encoding="utf-8") as file:
        for configuration in configurations:
            missing = 3 - configuration.dimensions
            vectors = " ".join(map(repr, np.diag([*configuration.box, 1.0][:3]).ravel().tolist()))
            periodic = "T T F" if missing else "T T T"
            file.write(f'{configuration.n}\nLattice="{vectors}" Properties=species:S:1:pos:R:3 pbc="{periodic}"\n')
            points = np.pad(configuration.positions, [(0, 0), (0, missing)]).tolist()
            file.writelines(f"X {x!r} {y!r} {z!r}\n" for x, y, z in points)


def _last_frame(lines: Iterator[Line]) -> list[Line]:
    frame: list[Line] = []
    for number, text in lines:
        if not text.strip():
            continue
        if not re.fullmatch(r"0*[1-9][0-9]{0,14}", text.strip()):
            hint = f" Is the count on line {frame[0][0] - 1} too small?" if frame else ""
            raise InputError(f"Line {number} should be the number of particles, and is {_quote(text)}.{hint}")
        frame = list(itertools.islice(lines, int(text) + 1))
        if len(frame) <= int(text):
            found = max(len(frame) - 1, 0)
            raise InputError(f"Line {number} promises {int(text):,} particles, and {found:,} follow the comment line.")
    if not frame:
        raise InputError("It is empty.")
    return frame


def _positions(comment: Line, atoms: list[Line]) -> np.ndarray:
    columns = _columns(comment)
    first, kinds = columns["pos"], {name: columns[name] for name in _KINDS if name in columns}
    positions = np.empty((len(atoms), 3))
    seen: dict[str, str] = {}
    for row, (number, text) in enumerate(atoms):
        words = text.split()
        if len(words) <= max([first + 2, *kinds.values()]):
            raise InputError(f"Line {number} should hold a species and x, y and z, and is {_quote(text)}.")
        positions[row] = [_number(number, word) for word in words[first : first + 3]]
        for name, column in kinds.items():
            if seen.setdefault(name, kind := words[column].capitalize()) != kind:
                raise InputError(
                    f"Line {number} brings a second species, {kind!r} after {seen[name]!r} in the column {name!r}: "
                    "a run has only one."
                )
    return positions


def _columns(comment: Line) -> dict[str, int]:
    """The first column of each property."""
    text = _value(comment, "properties") or "species:S:1:pos:R:3"
    if not re.fullmatch(r"([^:]+:[SRIL]:\d{1,6}:)+", text + ":") or ":pos:r:3:" not in f":{text.lower()}:":
        raise InputError(f"Line {comment[0]} has Properties={_quote(text)}: it needs the form species:S:1:pos:R:3.")
    parts = text.lower().split(":")
    return dict(zip(parts[::3], itertools.accumulate(map(int, parts[2::3]), initial=0), strict=False))


def _box(comment: Line, n: int, density: float | None) -> np.ndarray:
    number, text = comment
    flags = "".join(word[0] for word in _words(_value(comment, "pbc") or "T")).upper().translate(_BITS)
    flags *= 3 if len(flags) == 1 else 1
    if flags not in ("TTT", "TTF") and (flags != "FFF" or density is None):
        raise InputError(f"Line {number} says that the box is not periodic: give one, as read_xyz(path, box=...).")
    dimensions = 2 if flags == "TTF" else 3
    cell = re.search(r"\bcell:(.*)", _PAIR.sub(lambda pair: "" if pair[2] else pair[0], text), re.IGNORECASE)
    words = _words(_value(comment, "lattice") or (cell[1] if cell else ""))
    if not words:
        if density is None:
            raise InputError(f'Line {number} has no Lattice="..." or "cell: a b c": give a box or a density.')
        return np.full(dimensions, (n / density) ** (1 / dimensions))
    values = np.array([_number(number, word) for word in words])
    if len(values) == 9 and np.abs(np.delete(values, [0, 4, 8])).max() <= 1e-9 * values.max():
        return values[::4][:dimensions]
    if len(values) == 3 or (len(values) == 6 and (values[3:] == 90).all()):
        return values[:dimensions]
    raise InputError(f"Line {number} has the cell {_quote(' '.join(words))}: give three sides at right angles.")


def _in_box(positions: np.ndarray, box: np.ndarray) -> Configuration:
    if box.shape != (2,):
        return Configuration(positions, box)
    if np.ptp(positions[:, 2]):
        raise InputError("The box is a plane, and the particles differ in z: give a box with three sides.")
    return Configuration(positions[:, :2], box)


def _value(comment: Line, key: str) -> str:
    """The text of ``key=value``, which may be in quotes or brackets. As in ASE, the last of a repeated key counts."""
    pairs = {name.strip("\"'").lower(): value for name, value in _PAIR.findall(comment[1]) if value}
    return pairs.get(key, "").strip("\"'{}")


def _words(text: str) -> list[str]:
    """Commas part the items of a list, but ``4,5 4,5 4,5`` stays three words: those may be decimal marks."""
    spaced, parted = text.split(), re.sub(r"[][,]", " ", text).split()
    return spaced if len(spaced) in (3, 6, 9) and len(spaced) < len(parted) != 9 else parted


def _number(line: int, word: str) -> float:
    value = float(word.lower().replace("d", "e")) if _NUMBER.fullmatch(word) else math.nan
    if not math.isfinite(value):
        raise InputError(f"Line {line} has {_quote(word)} where a finite number such as -1.5e-3 should be.")
    return value


def _quote(text: str) -> str:
    return repr(text.strip()[:80])
