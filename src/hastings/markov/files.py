"""Transition matrices from files, with rows that were rounded for print put right."""

import re
import warnings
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
from hastings.markov.matrices import ROW_TOLERANCE, as_square
from hastings.markov.tables import ZEROS, Table, plain_number, read_table

MOST_SHORTFALL = 0.05


def read_matrix(path: str | PathLike[str], columns: bool, rescale: bool) -> tuple[Any, Any]:
    """A matrix whose rows sum to 1, and its states if the file names them."""
    path = Path(path)
    try:
        matrix, states, printed = _load(path, rescale)
        matrix = as_square(matrix)
        return _fit_rows(matrix.T if columns else matrix, states, printed, columns, rescale), states
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except HastingsError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8, or as .npy, .npz or .mtx.") from None
    except (OSError, ValueError, OverflowError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _load(path: Path, rescale: bool) -> tuple[Any, Any, Iterable[str]]:
    """The matrix, its states, and its entries as they were printed."""
    name = path.name.lower()
    if name.endswith(".npy"):
        return np.lib.format.open_memmap(path, mode="r"), None, ()
    if name.endswith(".npz"):
        return *_load_archive(path), ()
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


def _numbers(table: Table, cells: set[str]) -> np.ndarray:
    """Fractions if the file has some and no rounded decimals; or else floats."""
    plain = {cell: "0" if cell in ZEROS else plain_number(cell) for cell in cells} if "/" in "".join(cells) else {}
    if plain and all(re.fullmatch(r"\d{1,300}/\d{1,300}|\d*\.?\d{1,3}", text) for text in plain.values()):
        exact = np.array([[Fraction(plain[cell]) for cell in row.cells] for row in table.rows], object)
        if "." not in "".join(plain.values()) or any((exact.sum(axis=axis) == 1).all() for axis in (0, 1)):
            return exact
    return np.array([[number or 0.0 for number in row.numbers] for row in table.rows])


def _fit_rows(matrix: Any, states: Any, printed: Iterable[str], columns: bool, rescale: bool) -> Any:
    kind, other = ("Column", "rows") if columns else ("Row", "columns")

    def name(place: int) -> str:
        named = states is not None and len(states) == matrix.shape[0]
        return f"{kind} {np.asarray(states)[place].tolist()!r}" if named else f"{kind} {place} (counting from 0)"

    exact = matrix.dtype == object
    floats = sparse.csr_array(matrix.astype(float))
    rows, values = floats.tocoo().coords[0], floats.data
    for entry in np.flatnonzero(~(np.isfinite(values) & (values > -1e-14)))[:1]:
        raise InputError(f"{name(rows[entry])} holds {values[entry]:g}, but a probability is a number from 0 to 1.")
    sums = floats.sum(axis=1)
    tolerance = 16 * np.finfo(matrix.dtype).eps if matrix.dtype in (np.float16, np.float32) else ROW_TOLERANCE
    if (matrix.sum(axis=1) == 1).all() if exact else np.abs(sums - 1).max() <= tolerance:
        return matrix
    if rescale and sums.min() <= 0:
        raise InputError(f"{name(int(sums.argmin()))} is all zeros. For an absorbing state, put 1 on the diagonal.")
    if not rescale:
        whole = 100 if abs(np.median(sums) - 100) < 10 or abs(np.median(floats.sum(axis=0)) - 100) < 10 else 1
        digits = _digits(printed, whole) if not exact else None
        bad = _beyond_rounding(floats / whole, digits, sparse.issparse(matrix))
        if bad.any():
            turned = not _beyond_rounding(floats.T.tocsr() / whole, digits, sparse.issparse(matrix)).any()
            option = "leave out columns=True (--columns)" if columns else "pass columns=True (--columns)"
            raise InputError(
                f"{name(int(bad.argmax()))} sums to {sums[bad.argmax()]:.12g}, not {whole}. "
                + (
                    f"The {other} sum to {whole}: if those are the 'from' states, {option}."
                    if turned
                    else "Rounding cannot explain that. For counts or weights, pass rescale=True (--rescale)."
                )
            )
        if whole == 100:
            warnings.warn(f"The {kind.lower()}s sum to 100, so the entries were read as percentages.", stacklevel=4)
        if (off := np.abs(sums / whole - 1) > ROW_TOLERANCE).any():
            worst = int(np.abs(sums - whole).argmax())
            warnings.warn(
                f"{name(worst)} sums to {sums[worst]:.12g}, which fits the printed digits. "
                f"Rescaled {off.sum():,} of the {len(sums):,} {kind.lower()}s to sum to 1.",
                stacklevel=4,
            )
    return (
        sparse.diags_array(1 / sums) @ floats
        if sparse.issparse(matrix)
        else matrix / (matrix.sum(axis=1) if exact else sums)[:, None]
    )


def _digits(printed: Iterable[str], whole: int) -> tuple[int, int] | None:
    """The most decimal places and significant digits in any entry. Fewer than two are not taken for rounding."""
    places, significant, any_printed = 2, 2, False
    for cell in printed:
        if found := re.fullmatch(r"\+?(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,4}))?(%?)", plain_number(cell)):
            before, after, exponent, percent = found.groups()
            places = max(places, len(after) - int(exponent or 0) + 2 * bool(percent or whole == 100))
            significant, any_printed = max(significant, len((before + after).lstrip("0"))), True
    return (places, significant) if any_printed else None


def _beyond_rounding(matrix: sparse.csr_array, digits: tuple[int, int] | None, zeros_exact: bool) -> np.ndarray:
    """Which rows miss 1 by more than half a unit in the last printed place of each entry."""
    slack = np.zeros(matrix.shape[0])
    if digits:
        finest = 10.0 ** -digits[0]
        leading = np.floor(np.log10(matrix.data.clip(1e-300, 0.9)))
        units = np.maximum(10 ** (leading + 1 - digits[1]), finest)
        zeros = 0 if zeros_exact else matrix.shape[1] - np.diff(matrix.indptr)
        slack = (np.bincount(matrix.tocoo().coords[0], units, len(slack)) + zeros * finest) / 2
    return np.abs(matrix.sum(axis=1) - 1) > slack.clip(max=MOST_SHORTFALL) + ROW_TOLERANCE
