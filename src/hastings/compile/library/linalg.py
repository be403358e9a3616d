"""Products of arrays and dense linear algebra. Small matrices have loops of our own, and large ones go to LAPACK."""

import functools
import math
from typing import Any

import numpy as np

from hastings.compile.library import series
from hastings.compile.library.calls import call
from hastings.compile.library.rules import known, primitive, require, rewrite, unsupported
from hastings.compile.symbolic import arrays, dtypes, foreign, objects, reductions, scalars
from hastings.compile.symbolic.arrays import Array, Index, simplest
from hastings.compile.symbolic.objects import as_array, is_known
from hastings.compile.symbolic.trace import code, throw_if

_UNROLLED = 32  # so short a sum is written out, and the loop round it vectorises instead
_LARGE = 200


@primitive()
def _is_large(*lengths: Any) -> bool:
    """LAPACK has no derivative."""
    return not code().partials and all(isinstance(length, int) and length > _LARGE for length in lengths)


@primitive()
def _by_lapack(function: Any, shape: Index, *operands: Any) -> Any:
    result = foreign.call_numba(function, tuple(call(np.asarray, each, float) for each in operands), {}, may_edit=True)
    return result.view(shape, lambda index: index) if shape else result


def _laid_out(value: Any, by_columns: bool) -> Array:
    """A known matrix, stored so that the innermost loop runs along its memory."""
    if is_known(value) and np.ndim(value := call(np.asarray, value)) == 2 and by_columns:
        return arrays.transpose(as_array(np.ascontiguousarray(value.T)), (1, 0))
    return as_array(value)


@primitive("numpy", "matmul")
def matmul(left: Any, right: Any) -> Any:
    labels = series.product_labels(left, right)
    left, right = call(np.asarray, left), call(np.asarray, right)
    dtype = np.result_type(dtypes.dtype_of(left), dtypes.dtype_of(right))
    shapes = as_array(left).shape, as_array(right).shape
    throw_if(not all(shapes), ValueError)
    length = arrays.same_length(shapes[0][-1], shapes[1][-2:][0])
    rows, columns = shapes[0][-2:-1], shapes[1][1:][-1:]
    batch = arrays.broadcast_shapes(shapes[0][:-2], shapes[1][:-2])
    kind = scalars.widest(as_array(left).kind, as_array(right).kind, "i")
    if rows and columns and not batch and kind == "f" and _is_large(*rows, length, *columns):
        return dtypes.narrowed(_by_lapack(np.dot, rows + columns, left, right), dtype)
    unroll = bool(rows or columns) and isinstance(length, int) and length <= _UNROLLED
    a, b = _laid_out(left, unroll and not columns), _laid_out(right, not unroll)
    is_across = reductions.is_better_across((length,), (*batch, *rows, *columns), kind)
    if columns and not unroll and not is_known(right) and not is_across:
        b = call(np.swapaxes, arrays.copy(call(np.swapaxes, b, -1, -2)), -1, -2)
    a.store.repeated |= bool(columns)
    b.store.repeated |= bool(rows)
    first, second = arrays.broadcast_to(a, (*batch, *rows, length)), arrays.broadcast_to(b, (*batch, length, *columns))

    def factors(index: Index, k: Any) -> tuple[Any, Any]:
        outer, row, column = index[: len(batch)], index[len(batch) :][: len(rows)], index[len(batch) + len(rows) :]
        return first.read((*outer, *row, k)), second.read((*outer, k, *column))

    def element(index: Index) -> Any:
        return reductions.inner(length, kind, functools.partial(factors, index), unroll)

    shape = (*batch, *rows, *columns)
    if is_across:
        result = reductions.across("add", (length,), shape, lambda index, k: scalars.multiply(*factors(index, k[0])))
    else:
        result = simplest(reductions.products(length, shape, kind, element, [a, b]))
    return series.labelled(dtypes.narrowed(result, dtype), labels)


@primitive("pandas", "DataFrame.dot")
def _pandas_dot(left: Any, right: Any) -> Any:
    return matmul(left, right)


@rewrite("numpy")
def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.asarray(a) * np.asarray(b)
    return np.asarray(a) @ np.asarray(b) if np.ndim(b) <= 2 else np.tensordot(a, b, (-1, -2))


@rewrite("numpy.linalg")
def multi_dot(matrices: Any) -> Any:
    product = functools.reduce(np.dot, matrices)
    require(np.all(np.isfinite(product)), "a product that is not finite")  # NumPy may multiply in another order
    return product


rewrite("numpy", "vdot")(lambda a, b: np.ravel(a) @ np.ravel(b))
rewrite("numpy", "inner")(lambda a, b: np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(b) > 1 else b))


@rewrite("numpy")
def vecdot(a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = np.moveaxis(np.asarray(a), axis, -1), np.moveaxis(np.asarray(b), axis, -1)
    require(a.shape[-1] == b.shape[-1], "vecdot of unequal lengths")
    return np.sum(a * b, -1, np.result_type(a, b))


@primitive("numpy")
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    given = [as_array(operand) for operand in operands]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms, spare = inputs.split(","), "0123456789"
    counts = [array.ndim - len(term.replace("...", "")) for array, term in zip(given, terms, strict=True)]
    terms = [term.replace("...", spare[10 - count :]) for term, count in zip(terms, counts, strict=True)]
    output = output if arrow else "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    output = output.replace("...", spare[10 - max(counts) :])
    lengths: dict[str, Any] = {}
    for array, term in zip(given, terms, strict=True):
        throw_if(len(term) != array.ndim, ValueError)
        for letter, length in zip(term, array.shape, strict=True):
            (lengths[letter],) = arrays.broadcast_shapes((lengths.get(letter, 1),), (length,))
    summed = [letter for letter in lengths if letter not in output]
    spread = [arrays.broadcast_to(a, tuple(lengths[c] for c in term)) for a, term in zip(given, terms, strict=True)]
    for array, term in zip(given, terms, strict=True):
        array.store.repeated |= len(set(term)) < len(lengths)
    kind = scalars.widest("i", *(array.kind for array in given))

    def element(index: Index) -> Any:
        def product(inner: Index) -> Any:
            at = dict(zip([*output, *summed], index + inner, strict=True))
            return math.prod(a.read(tuple(at[c] for c in term)) for a, term in zip(spread, terms, strict=True))

        return reductions.total(tuple(lengths[letter] for letter in summed), kind, product)

    result = simplest(arrays.lazy(tuple(lengths[letter] for letter in output), kind, element, given))
    result = dtypes.narrowed(result, np.result_type(*map(dtypes.dtype_of, given)))
    if len(given) == 1 and not summed and output:  # NumPy gives a view
        objects.lock(given[0].store)
        objects.lock(result.store)
    return result


def _square(a: Any) -> Any:
    a = np.asarray(a, float)
    if a.ndim < 2 or a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError
    return a if a.ndim == 2 else unsupported("a stack of matrices")


@rewrite("numpy.linalg")
def cholesky(a: Any, *, upper: bool = False) -> Any:
    if np.ndim(a) > 2:
        return np.array([cholesky(each, upper=upper) for each in a])
    a = np.array(_square(a).T if upper else _square(a))
    if _is_large(len(a) // 2):  # this loop keeps up for longer than the others
        a = _by_lapack(np.linalg.cholesky, a.shape, np.tril(a) + np.tril(a, -1).T)
        return a.T if upper else a
    for j in range(len(a)):
        pivot = a[j, j] - a[j, :j] @ a[j, :j]
        if pivot <= 0:
            raise np.linalg.LinAlgError
        a[j, j] = root = np.sqrt(pivot)
        a[j, j + 1 :] = 0.0
        for i in range(j + 1, len(a)):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) * (1.0 / root)
    return a.T if upper else a


def _substitute(a: Any, b: Any, lower: bool, unit: bool = False) -> Any:
    """Solve a triangular system. Each entry is written once, which keeps a gradient's tape short."""
    x, n = np.array(np.transpose(b), float), len(a)
    require(x.ndim in (1, 2) and x.shape[-1] == n, "a right-hand side of this shape")
    if not unit and np.any(np.diagonal(a) == 0):
        raise np.linalg.LinAlgError
    for column in x if x.ndim == 2 else (x,):
        for step in range(n):
            i = step if lower else n - 1 - step
            start, stop = (0, i) if lower else (i + 1, n)
            rest = column[i] - a[i, start:stop] @ column[start:stop]
            column[i] = rest if unit else rest / a[i, i]
    return x.T


def _eliminate(a: Any) -> tuple[Any, Any, Any]:
    """LU by columns, with partial pivoting: both factors in one matrix, the rows' order, and its sign."""
    lu = np.array(_square(a))
    order, sign = np.arange(len(lu)), 1.0
    for j in range(len(lu)):
        column, best = lu[:, j].copy(), j
        for i in range(len(lu)):
            known_part = min(i, j)
            column[i] = column[i] - lu[i, :known_part] @ column[:known_part]
            best = i if i > j and abs(column[i]) > abs(column[best]) else best
        lu[:, j] = column
        if best != j:
            lu[j], lu[best] = lu[best].copy(), lu[j].copy()
            order[j], order[best], sign = order[best], order[j], -sign
        if column[best] != 0:
            lu[j + 1 :, j] = lu[j + 1 :, j] / column[best]
    return lu, order, sign


@rewrite("numpy.linalg")
def solve(a: Any, b: Any) -> Any:
    require(np.ndim(a) == 2 and np.ndim(b) in (1, 2), "a stack of systems")
    if known(a):
        return np.linalg.inv(np.asarray(a, float)) @ np.asarray(b)
    if _is_large(len(a)):
        return _by_lapack(np.linalg.solve, np.shape(b), a, b)
    lu, order, _ = _eliminate(a)
    if len(b) != len(lu):
        raise ValueError
    return _substitute(lu, _substitute(lu, np.asarray(b)[order], lower=True, unit=True), lower=False)


rewrite("numpy.linalg", "inv")(lambda a: solve(a, np.eye(len(a))))


@rewrite("numpy.linalg")
def det(a: Any) -> Any:
    lu, _, sign = _eliminate(a)
    return sign * np.prod(np.diagonal(lu))


_SlogdetResult = type(np.linalg.slogdet(np.eye(0)))


@rewrite("numpy.linalg")
def slogdet(a: Any) -> Any:
    if _is_large(len(a)):
        return _SlogdetResult(*_by_lapack(np.linalg.slogdet, (), a))
    lu, _, sign = _eliminate(a)
    return _SlogdetResult(sign * np.prod(np.sign(np.diagonal(lu))), np.sum(np.log(np.abs(np.diagonal(lu)))))


@rewrite("numpy.linalg")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    size = np.abs(np.asarray(x, float))
    of_matrices = size.ndim > 1 if axis is None else isinstance(axis, tuple) and len(axis) == 2
    if ord is None or (of_matrices and ord == "fro"):
        return np.sqrt(np.sum(size**2, axis, keepdims=keepdims))
    if of_matrices:
        require(size.ndim == 2 and axis is None and not keepdims and ord in _MATRIX_NORMS, "this norm of a matrix")
        lengths = np.linalg.svd(np.asarray(x, float))[1] if abs(ord) == 2 else size.sum(0 if abs(ord) == 1 else 1)
        return np.max(lengths) if ord > 0 else np.min(lengths)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(size, axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(size != 0, axis, float, keepdims=keepdims)
    return np.sum(size**ord, axis, keepdims=keepdims) ** (1 / ord)


_MATRIX_NORMS = 1, -1, 2, -2, np.inf, -np.inf


@rewrite("scipy.linalg", "norm")
def _scipy_norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Any:
    result = norm(_checked(a, check_finite), ord, axis, keepdims)
    in_range = np.all(result < 1e150) & (np.all(result > 1e-150) | np.all(np.asarray(a) == 0))
    require(in_range, "a norm whose square is out of range")  # BLAS rescales
    return result


def _checked(a: Any, check_finite: bool) -> Any:
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError
    return np.asarray(a)


@rewrite("scipy.linalg", "cholesky")
def _scipy_cholesky(a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.cholesky(_checked(a, check_finite), upper=not lower)


@rewrite("scipy.linalg")
def cho_factor(a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """The other triangle keeps the entries of the matrix."""
    factor, places = _scipy_cholesky(a, lower, check_finite=check_finite), np.arange(len(a))
    in_factor = places[:, None] >= places if lower else places[:, None] <= places
    return np.where(in_factor, factor, a), lower


@rewrite("scipy.linalg")
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = _square(_checked(a, check_finite)), _checked(b, check_finite)
    if trans not in (0, "N"):
        a, lower = a.T, not lower
    if known(a) and not unit_diagonal:
        require(b.ndim in (1, 2), "a stack of systems")
        return np.linalg.inv(np.tril(a) if lower else np.triu(a)) @ b
    return _substitute(a, b, lower, unit_diagonal)


@rewrite("scipy.linalg")
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True) -> Any:
    factor = np.asarray(c_and_lower[0]) if c_and_lower[1] else np.asarray(c_and_lower[0]).T
    require(np.all(np.diagonal(factor) != 0), "a singular factor")
    half = solve_triangular(factor, b, lower=True, check_finite=check_finite)
    return solve_triangular(factor, half, "T", lower=True, check_finite=False)


@rewrite("scipy.linalg", "solve")
def _scipy_solve(a: Any, b: Any, *, check_finite: bool = True, assume_a: Any = None) -> Any:
    a, b = _checked(a, check_finite), _checked(b, check_finite)
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, check_finite=False), b, check_finite=False)
    if assume_a not in (None, "gen", "general"):
        a = np.triu(a) + np.triu(a, 1).T if assume_a in ("sym", "symmetric") else unsupported(f"assume_a={assume_a}")
    return solve(a, b)


rewrite("scipy.linalg", "inv")(lambda a, *, check_finite=True: np.linalg.inv(_checked(a, check_finite)))
rewrite("scipy.linalg", "det")(lambda a, *, check_finite=True: np.linalg.det(_checked(a, check_finite)))
