"""Refuses a log-density whose calls disturb each other when threads share it.

A function that sets a model's parameters and then evaluates it gives one point's value for another's. The state may be
hidden in an extension module, and counters and caches are harmless, so it is judged only by the values it gives.
"""

import sys
import time
from collections.abc import Callable
from concurrent import futures
from types import FrameType
from typing import Any

import numpy as np

from hastings.compile.python import ErrorLog
from hastings.errors import InputError
from hastings.model.agreement import differ, size
from hastings.model.model import Model

INTERRUPTIONS = 24
"""The lines of one call at which another cuts in. Each costs a call."""
RECHECKED = 1 / 16
"""The share of the run's time that goes on repeating calls alone, if every thread is kept busy."""
REPEATS = 6
"""A function that gives one value so many times is not noisy."""
NEAR = 1000.0
"""In log units below the best point. Further down, rounding may differ from one machine to the next."""
_STATELESS = ("hastings", "numpy", "scipy")
"""No line of these libraries is worth an interruption."""


def beyond_rounding(saved: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where two evaluations differ by more than another size of batch, or another processor, would explain."""
    with np.errstate(all="ignore"):
        single = all(np.array_equal(each, each.astype(np.float32), equal_nan=True) for each in (saved, values))
    return differ(values, saved, 1e-5 * (size(saved) + 1) if single else 1e-9 * (size(saved) + 100))


class Sharing:
    """Is shown values that threads computed side by side."""

    def __init__(self, model: Model) -> None:
        self._model, self._interrupted, self._noisy = model, False, False
        self._credit = 0.0

    def check(self, points: np.ndarray, values: np.ndarray, calls_by_each: float) -> None:
        near = np.isfinite(values) & (values > np.nanmax(values, initial=-np.inf) - NEAR)
        values, first = np.unique(values[near], return_index=True)
        points, values = points[near][first][::-1], values[::-1]  # a chain holds on to a value that is too high
        if not self._interrupted and len(values) > 1 and not (points[0] == points[-1]).all():
            self._interrupted = True
            self._require(points[0], _interrupted(lambda: self._at(points[0]), lambda: self._at(points[-1])))
        self._credit += RECHECKED * calls_by_each
        for point, value in zip(points[: int(self._credit)], values, strict=False):
            self._credit -= 1
            self._require(point, value)

    def _at(self, point: np.ndarray) -> float:
        return float(self._model.call(0, point[:, None], np.empty(0), np.empty(0), ErrorLog(forgiving=True))[0, 0])

    def _require(self, point: np.ndarray, value: float) -> None:
        if self._noisy or not beyond_rounding(np.array(alone := self._at(point)), np.array(value)):
            return
        self._noisy = any(self._at(point) != alone for _ in range(REPEATS))
        if not self._noisy:
            raise InputError(
                f"The log-density cannot be shared by threads: at {self._model.space.show(point)} it gave {value} "
                f"beside another call, and {alone} alone. It keeps a state, such as a model whose parameters it sets "
                "and then evaluates. Use executor=ProcessPoolExecutor(), or Dask workers of one thread, where each has "
                "its own copy. Or make the model inside the function, or use one thread."
            )


def _interrupted(call: Callable[[], float], other: Callable[[], float]) -> float:
    """The value of ``call`` when ``other`` runs on a second thread between its lines.

    A race that threads would lose once in a thousand calls is thus lost for certain.
    """
    lines: dict[tuple[Any, int], int] = {}
    with futures.ThreadPoolExecutor(1) as first, futures.ThreadPoolExecutor(1) as second:
        began = time.perf_counter()
        first.submit(_traced, call, lines.setdefault).result()
        patience = 0.05 + 3 * (time.perf_counter() - began)
        chosen, running = set(sorted(lines, key=lines.__getitem__)[:INTERRUPTIONS]), list[futures.Future]()

        def cut_in(line: tuple[Any, int], _depth: int) -> None:
            if line in chosen and all(each.done() for each in running):  # if not, it waits for a lock that we hold
                chosen.remove(line)
                running.append(second.submit(other))
                futures.wait(running, patience)

        return first.submit(_traced, call, cut_in).result()


def _traced(call: Callable[[], float], visit: Callable[[tuple[Any, int], int], Any]) -> float:
    """Visit each line, and each return to a line, with its depth. It needs a thread that no debugger traces."""
    depth = 0

    def trace(frame: FrameType, event: str, _value: Any) -> Any:
        nonlocal depth
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in _STATELESS or package in sys.stdlib_module_names:
            return None
        depth += (event == "call") - (event == "return")
        visit((frame.f_code, -frame.f_lineno if event == "return" else frame.f_lineno), depth)
        return trace

    sys.settrace(trace)
    try:
        return call()
    finally:
        sys.settrace(None)
