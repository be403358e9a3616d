"""Transition matrices from files."""

import re
import zipfile
import zlib
from collections.abc import Iterable
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hastings.errors import HastingsError, InputError
from hastings.markov.limits import require_memory
from hastings.markov.matrices import as_square
from hastings.markov.rounding import fit_rows
from hastings.markov.tables import ZEROS, PrintedMatrix, plain_number, read_table


def read_matrix(path: str | PathLike[str], columns: bool, rescale: bool) -> tuple[Any, Any]:
    """A matrix whose rows sum to 1, and its states if the file names them."""
    path = Path(path)
    try:
        matrix, states, printed = _load(path, rescale)
        matrix = as_square(matrix)
        named = states is not None and len(states) == matrix.shape[0]

        def name(place: int) -> str:
            return repr(np.asarray(states)[place].tolist()) if named else f"{place} (counting from 0)"

        return fit_rows(matrix.T if columns else matrix, name, printed, columns, rescale, stacklevel=4), states
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except HastingsError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8, or as .npy, .npz or .mtx.") from None
    except (OSError, ValueError, OverflowError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _load(path: Path, rescale: bool) -> tuple[Any, Any, Iterable[str] | None]:
    """The matrix, its states, and its entries as they were printed, if they were."""
    name = path.name.lower()
    if name.endswith(".npy"):
        return np.lib.format.open_memmap(path, mode="r"), None, None
    if name.endswith(".npz"):
        return *_load_archive(path), None
    if name.endswith((".mtx", ".mtx.gz", ".mm")):
        from scipy import io

        rows, columns, entries = io.mminfo(path)[:3]
        require_memory(100 * (rows + entries), f"A {rows:,} by {columns:,} matrix with {entries:,} entries", "")
        matrix = io.mmread(path, spmatrix=False)
        return matrix, None, map(str, matrix.data if sparse.issparse(matrix) else matrix.flat)
    require_memory(60 * path.stat().st_size, f"Reading {path}", "Save the matrix as .npy or .npz.")
    table = read_table(path.read_text(encoding="utf-8-sig"))
    cells = {cell for row in table.rows for cell in row.cells}
    if rescale:
        _refuse_thousands(cells)
    return _numbers(table, cells), table.labels, cells


def _load_archive(path: Path) -> tuple[Any, Any]:
    with zipfile.ZipFile(path) as archive:
        require_memory(sum(item.file_size for item in archive.infolist()), f"Unpacking {path}", "")
    with np.load(path) as arrays:
        states = next((arrays[key] for key in ("states", "labels") if key in arrays), None)
        if "format" in arrays and "data" in arrays:
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            return matrix, states
        found = [key for key in arrays if key not in ("states", "labels") and np.ndim(arrays[key]) == 2]
        named = found if len(found) == 1 else [key for key in found if key in ("P", "matrix")]
        if len(named) != 1:
            raise InputError(f"It holds the arrays {list(arrays)}. Name the transition matrix 'P' or 'matrix'.")
        return arrays[named[0]], states


def _refuse_thousands(cells: set[str]) -> None:
    marked = sorted(cell for cell in cells if re.search("[.,]", cell))
    grouped = [cell for cell in marked if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
    if grouped and (len(grouped) == len(marked) or any("." in a for a in marked) and any("," in a for a in marked)):
        raise InputError(f"{grouped[0]!r} could be a count in thousands or a decimal. Write counts with no separator.")


def _numbers(table: PrintedMatrix, cells: set[str]) -> np.ndarray:
    """Fractions if the file has some and no rounded decimals; or else floats."""
    plain = {cell: "0" if cell in ZEROS else plain_number(cell) for cell in cells} if "/" in "".join(cells) else {}
    if plain and all(re.fullmatch(r"\d{1,300}/\d{1,300}|\d*\.?\d{1,3}", text) for text in plain.values()):
        exact = np.array([[Fraction(plain[cell]) for cell in row.cells] for row in table.rows], object)
        if "." not in "".join(plain.values()) or any((exact.sum(axis=axis) == 1).all() for axis in (0, 1)):
            return exact
    return np.array([[number or 0.0 for number in row.numbers] for row in table.rows])
