"""A user's function of one point, applied to every draw."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hastings.compile.call import Call, NotCompiled, Port
from hastings.compile.python import Pointwise
from hastings.errors import InputError
from hastings.model.named import on_columns
from hastings.model.observables import Observable, as_kind, by_label, distinct_steps, observable, widened
from hastings.results.draws import Draws
from hastings.results.repeats import Repeated, require_memory

WORTH_COMPILING = 100_000  # fewer calls than this take less time in Python than a compile does
PROBES = 100
BLOCK = 20_000  # points that are gathered at once


def derive(name: str, fn: Callable[[Any], Any], run: Draws) -> np.ndarray | Repeated:
    """``(walkers, draws, *shape)``: floats, or integers or booleans where the function gives nothing else."""
    if not callable(fn):
        raise InputError(f"A derived quantity needs a function of one point, not {fn!r}.")
    points = run.points()
    draws, _, walkers = points.shape
    if not draws:
        return np.empty((walkers, 0))

    def at(places: np.ndarray) -> np.ndarray:
        return points[places // walkers, :, places % walkers]

    quantity = _as_observable(name, fn, run, points[0, :, 0])
    places = np.arange(draws * walkers)
    index = places.reshape(draws, walkers)
    if quantity.size > 1 or len(places) >= WORTH_COMPILING:
        quantity = quantity.tried_at(at(_spread(places)))
        if not quantity.random:  # or else each draw needs its own call
            moved, index = distinct_steps(points)
            places = np.flatnonzero(moved)
            if quantity.size > 1 and all(each.kind != "real" for each in run.facts.parameters):  # its states recur
                _, first, again = np.unique(at(places), return_index=True, return_inverse=True, axis=0)
                places, index = places[first], again.ravel()[index]
    require_memory(8 * len(places) * quantity.size, f"{name!r}, of shape {quantity.shape} at {len(places):,} states,")
    values = _evaluate(quantity, at, places)
    values = as_kind(values, widened(quantity.kind, values))
    return values[index, 0].T if quantity.size == 1 else Repeated(values.reshape(-1, *quantity.shape), index.T)


def _as_observable(name: str, fn: Callable[[Any], Any], run: Draws, point: np.ndarray) -> Observable:
    facts, layout = run.facts, run.layout
    port = Port(len(point), facts.scalar, all(parameter.kind in ("integer", "label") for parameter in facts.parameters))
    port = replace(port, integer=port.integer and len(point) == len(facts.parameters))
    if labels := facts.parameters[0].labels:
        fn = by_label(fn, labels)
    call = Call(on_columns(fn, layout) if layout else fn, (port,))
    show = layout.show if layout else lambda x: f"x = {np.asarray(port.present(x)).tolist()}"
    return observable(name, Pointwise(call, f"The derived quantity {name!r}", show), point)


def _spread(places: np.ndarray) -> np.ndarray:
    return places[np.linspace(0, len(places) - 1, min(len(places), PROBES)).astype(int)]


def _evaluate(quantity: Observable, at: Callable[[np.ndarray], np.ndarray], places: np.ndarray) -> np.ndarray:
    values = np.empty((len(places), quantity.size))
    count = max(BLOCK // quantity.size, 32)

    def fill(function: Observable) -> np.ndarray:
        for start in range(0, len(places), count):
            values[start : start + count] = function(at(places[start : start + count]))
        return values

    if len(places) >= WORTH_COMPILING and not quantity.random:
        with contextlib.suppress(NotCompiled), np.errstate(all="ignore"):
            totals = fill(compiled := quantity.compiled()).sum(axis=1)
            ends = places[[totals.argmin(), totals.argmax(), np.isfinite(totals).argmin()]]
            compiled.require_agreement(at(np.append(_spread(places), ends)))
            return values
    return fill(quantity)
