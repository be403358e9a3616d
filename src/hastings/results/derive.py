"""A user's function of one point, applied to every draw."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, NotCompiled, Port
from hastings.errors import DensityError
from hastings.model.named import on_columns
from hastings.params.layout import Layout
from hastings.results.facts import Facts
from hastings.results.record import Record

WORTH_COMPILING = 100_000  # fewer draws than this take less time in Python than a compile does
PROBES = 100
BLOCK = 20_000


def derive(fn: Callable[[Any], Any], record: Record, facts: Facts, layout: Layout | None) -> np.ndarray:
    """``(draws, walkers)``: floats, or integers or booleans where the function gives nothing else."""
    points = record.columns(0, len(facts.parameters))
    draws, dim, walkers = points.shape
    port = Port(dim, facts.scalar, all(parameter.kind in ("integer", "label") for parameter in facts.parameters))
    kinds: set[type] = set()
    if labels := facts.parameters[0].labels:
        fn = _by_label(fn, labels)
    if layout:
        fn = on_columns(fn, layout)

    def evaluate(places: np.ndarray) -> np.ndarray:
        values = np.empty(len(places))
        for start in range(0, len(places), BLOCK):
            steps, who = np.divmod(places[start : start + BLOCK], walkers)
            values[start : start + BLOCK] = [_call(fn, port.present(point), kinds) for point in points[steps, :, who]]
        return values

    if draws * walkers < WORTH_COMPILING:
        values = evaluate(np.arange(draws * walkers))
    else:
        values = _many(Call(fn, (port,)), points, evaluate)
    values = values.reshape(draws, walkers)
    for family, dtype in ((bool | np.bool_, bool), (numbers.Integral | np.bool_, np.int64)):
        if all(issubclass(kind, family) for kind in kinds) and (np.abs(values) < 2**53).all():
            whole = values.astype(dtype)
            if (whole == values).all():
                return whole
    return values


def _by_label(fn: Callable[[Any], Any], labels: tuple[Any, ...]) -> Callable[[Any], Any]:
    return lambda index: fn(labels[index])


def _many(call: Call, points: np.ndarray, evaluate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    draws, _, walkers = points.shape
    probes = np.linspace(0, draws * walkers - 1, PROBES).astype(int)
    expected = evaluate(probes)
    if not np.array_equal(expected, evaluate(probes), equal_nan=True):  # a random function: each draw needs its call
        return evaluate(np.arange(draws * walkers))
    values = _compiled(call, points)
    if values is not None:
        ends = np.array([values.argmin(), values.argmax(), np.isfinite(values).argmin()])
        found, wanted = values[[*probes, *ends]], np.concatenate([expected, evaluate(ends)])
        if np.allclose(found, wanted, rtol=1e-9, atol=1e-12 * np.median(np.abs(np.nan_to_num(wanted))), equal_nan=True):
            return values
    moved = np.ones((draws, walkers), bool)
    moved[1:] = (points[1:] != points[:-1]).any(axis=1)
    values = np.empty((draws, walkers))
    values[moved] = evaluate(np.flatnonzero(moved))
    last_move = np.maximum.accumulate(moved * np.arange(draws)[:, None])
    return np.take_along_axis(values, last_move, axis=0)


def _compiled(call: Call, points: np.ndarray) -> np.ndarray | None:
    """None where the function does not compile or raises, since Python then gives the value or the traceback."""
    from hastings.compile.native import compile_call

    try:
        native = compile_call(call)
    except NotCompiled:
        return None
    function = BLOCK_FUNCTION(native.address)
    draws, _, walkers = points.shape
    values, rows = np.empty((draws, walkers)), max(1, BLOCK // walkers)
    for start in range(0, draws, rows):
        block, out = points[start : start + rows].transpose(1, 0, 2).copy(), values[start : start + rows]
        if function(block.ctypes.data, None, out.ctypes.data, None, out.size, out.size, native.data):
            return None
    return values.reshape(-1)


def _call(fn: Callable[[Any], Any], point: Any, kinds: set[type]) -> Any:
    value = fn(point)
    if type(value) not in kinds:
        if isinstance(value, np.generic) or np.size(value) == 1 and hasattr(value, "__array__"):
            value = np.asarray(value).flat[0]
        if not isinstance(value, numbers.Real | np.bool_):
            raise DensityError(
                f"A derived quantity is one number, but the function gave {value!r} at {point}: "
                "call derive once for each number."
            )
        kinds.add(type(value))
    return value
