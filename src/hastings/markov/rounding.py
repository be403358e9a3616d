"""Rows that miss 1: rescaled where rounding explains it or the user asks, and else refused."""

import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from hastings.errors import InputError
from hastings.markov.matrices import ROW_TOLERANCE, row_tolerance
from hastings.markov.tables import plain_number

MOST_SHORTFALL = 0.05  # in a long row of few digits, rounding could otherwise explain anything
MOST_PRINTED = 100_000  # so many entries show how all of a larger matrix was rounded


def misses_one(matrix: Any) -> bool:
    """Whether the sum of some row is a number, and is further from 1 than arithmetic in its type explains."""
    if matrix.dtype == object:
        return bool((matrix.sum(axis=1) != 1).any())
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(np.abs(matrix.sum(axis=1, dtype=float) - 1).max() > row_tolerance(matrix.dtype))


def fit_rows(
    matrix: Any,
    state: Callable[[int], str],
    printed: Iterable[str] | None,
    columns: bool,
    rescale: bool,
    stacklevel: int,
) -> Any:
    """The result of ``as_square``, with rows that sum to 1. ``state`` gives a state's name for a message.

    ``printed`` are the entries as a file has them. Without them, each is taken as Python would print it.
    """
    kind, other = ("Column", "rows") if columns else ("Row", "columns")

    def name(place: int) -> str:
        return f"{kind} {state(place)}"

    exact = matrix.dtype == object
    floats = sparse.csr_array(matrix.astype(float))
    rows, values = floats.tocoo().coords[0], floats.data
    for entry in np.flatnonzero(~(np.isfinite(values) & (values > -1e-14)))[:1]:
        raise InputError(f"{name(rows[entry])} holds {values[entry]:g}, but a probability is a number from 0 to 1.")
    sums = floats.sum(axis=1)
    if not misses_one(matrix):
        return matrix
    if rescale and sums.min() <= 0:
        raise InputError(f"{name(int(sums.argmin()))} is all zeros. For an absorbing state, put 1 on the diagonal.")
    if not rescale:
        whole = 100 if abs(np.median(sums) - 100) < 10 or abs(np.median(floats.sum(axis=0)) - 100) < 10 else 1
        digits = None if exact else _digits(_as_printed(values) if printed is None else printed, whole)
        slack = row_tolerance(np.dtype(np.float32) if _were_single(values) and not exact else matrix.dtype)
        bad = _beyond_rounding(floats / whole, digits, sparse.issparse(matrix), slack)
        if bad.any():
            turned = not _beyond_rounding(floats.T.tocsr() / whole, digits, sparse.issparse(matrix), slack).any()
            option = "leave out columns=True (--columns)" if columns else "pass columns=True (--columns)"
            row = int(bad.argmax())
            raise InputError(
                f"{name(row)} sums to {matrix[row].sum() if exact and printed is None else format(sums[row], '.12g')}, "
                f"not {whole}. "
                + (
                    f"The {other} sum to {whole}: if those are the 'from' states, {option}."
                    if turned
                    else "Rounding cannot explain that. For counts or weights, pass rescale=True (--rescale)."
                )
            )
        if whole == 100:
            warnings.warn(
                f"The {kind.lower()}s sum to 100, so the entries were read as percentages.", stacklevel=stacklevel
            )
        if (off := np.abs(sums / whole - 1) > ROW_TOLERANCE).any():
            worst = int(np.abs(sums - whole).argmax())
            warnings.warn(
                f"{name(worst)} sums to {sums[worst]:.12g}, which fits the printed digits. "
                f"Rescaled {off.sum():,} of the {len(sums):,} {kind.lower()}s to sum to 1.",
                stacklevel=stacklevel,
            )
    return (
        sparse.diags_array(1 / sums) @ floats
        if sparse.issparse(matrix)
        else matrix / (matrix.sum(axis=1) if exact else sums)[:, None]
    )


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // MOST_PRINTED]


def _as_printed(values: np.ndarray) -> list[str]:
    return [repr(value).removesuffix(".0") for value in _sample(values).tolist()]


def _were_single(values: np.ndarray) -> bool:
    """Whether these were once float32: widened, as by ``tolist``, or printed in their shortest form."""
    with np.errstate(over="ignore"):
        single = (values := _sample(values)).astype(np.float32)
    return bool((single == values).all() or (single.astype(str).astype(float) == values).all())


def _digits(printed: Iterable[str], whole: int) -> tuple[int, int] | None:
    """The most decimal places and significant digits in any entry. Fewer than two are not taken for rounding."""
    places, significant, any_printed = 2, 2, False
    for cell in printed:
        if found := re.fullmatch(r"\+?(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,4}))?(%?)", plain_number(cell)):
            before, after, exponent, percent = found.groups()
            places = max(places, len(after) - int(exponent or 0) + 2 * bool(percent or whole == 100))
            significant, any_printed = max(significant, len((before + after).lstrip("0"))), True
    return (places, significant) if any_printed else None


def _beyond_rounding(
    matrix: sparse.csr_array, digits: tuple[int, int] | None, zeros_exact: bool, least: float
) -> np.ndarray:
    """Which rows miss 1 by over half a unit in the last printed place of each entry, and by ``least`` beyond."""
    slack = np.zeros(matrix.shape[0])
    if digits:
        finest = 10.0 ** -digits[0]
        leading = np.floor(np.log10(matrix.data.clip(1e-300, 0.9)))
        units = np.maximum(10 ** (leading + 1 - digits[1]), finest)
        zeros = 0 if zeros_exact else matrix.shape[1] - np.diff(matrix.indptr)
        slack = (np.bincount(matrix.tocoo().coords[0], units, len(slack)) + zeros * finest) / 2
    return np.abs(matrix.sum(axis=1) - 1) > slack.clip(max=MOST_SHORTFALL) + least
