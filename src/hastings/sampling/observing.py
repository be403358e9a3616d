"""Fills the columns of the observed quantities, from the states that the walkers kept.

It runs in this process wherever the walkers step, and calls a function only for a state that is new.
"""

import time
from typing import Any

import numpy as np

from hastings.compile.call import NotCompiled
from hastings.model.agreement import Disagreement, differ, size
from hastings.model.compiling import warn_slow
from hastings.model.observables import Kind, Observable, distinct_steps, widened
from hastings.results.facts import Observed
from hastings.store.files import Differs

SPAN = 0.1
"""Seconds of observing, after which the loop should be able to commit and to show progress."""
FIRST_DRAWS = 4
"""For each walker, before anything is known of the cost."""
CHECKED_POINTS, SAVED_POINTS = 32, 8


class Observer:
    """In ``in_python``, the observed functions have the numbers -1, -2, ..."""

    def __init__(self, observables: tuple[Observable, ...]) -> None:
        self._running = list(observables)
        self._kinds: list[Kind] = [each.kind for each in observables]
        ends = np.cumsum([0, *(each.size for each in observables)]).tolist()
        self._rows, self.width = list(map(slice, ends, ends[1:])), ends[-1]
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        """Each walker's last kept state, ``(dim, walkers)``, and the values there, ``(width, walkers)``."""
        self._witness: dict[str, np.ndarray] = {}
        """A few of those, by which a resumed run knows the functions again."""
        self.most_draws = FIRST_DRAWS if observables else 2**62
        """For each walker, that the next call of ``fill`` should be given."""

    def compile(self, in_python: set[int], states: np.ndarray) -> None:
        """All that agree with Python at ``(dim, walkers)``. Beside a log-density in Python there is little to gain."""
        for k, each in enumerate(self._running):
            if not (each.random or {0, -1 - k} & in_python):
                try:
                    (compiled := each.compiled()).require_agreement(states.T[:CHECKED_POINTS])
                    self._running[k] = compiled
                except NotCompiled as reason:
                    warn_slow(each.function.role, reason)
                    in_python.add(-1 - k)

    def check(self, states: np.ndarray) -> None:
        """Raise ``Disagreement`` if compiled code differs from Python, at some of ``(draws, dim, walkers)``."""
        total = len(states) * states.shape[2]
        draws, walkers = np.divmod(np.linspace(0, total - 1, min(total, CHECKED_POINTS)).astype(int), states.shape[2])
        for k, each in enumerate(self._running):
            try:
                each.require_agreement(states[draws, :, walkers])
            except Disagreement as found:
                found.which = -1 - k
                raise

    def fill(self, states: np.ndarray, out: np.ndarray) -> None:
        """From ``(draws, dim, walkers)`` states, write the last ``width`` columns of ``out``."""
        if not self.width or not len(states):
            return
        began, out = time.perf_counter(), out[:, -self.width :]
        before, known = self._last or (None, out[0])
        moved, latest = distinct_steps(states, before)
        points = states.transpose(0, 2, 1)
        latest = np.where(latest < 0, np.arange(-points.shape[1], 0), latest)  # the known values go at the end
        new = points[moved]
        for k, (each, rows) in enumerate(zip(self._running, self._rows, strict=True)):
            if each.random:
                values = each(points.reshape(-1, points.shape[2])).reshape(*moved.shape, -1)
            else:
                values = np.concatenate([each(new), known[rows].T])[latest]
            out[:, rows], self._kinds[k] = values.transpose(0, 2, 1), widened(self._kinds[k], values)
        self._last = at, last = states[-1].copy(), out[-1].copy()
        self._witness = {"observed-at": at[:, :SAVED_POINTS], "observed": last[:, :SAVED_POINTS]}
        affordable = int(len(states) * SPAN / max(time.perf_counter() - began, 1e-6))
        self.most_draws = max(min(affordable, 32 * self.most_draws), 1)

    def facts(self, columns: int) -> tuple[Observed, ...]:
        """For a record with so many columns in all."""
        found = zip(self._running, self._kinds, self._rows, strict=True)
        return tuple(Observed(each.name, each.shape, kind, columns - self.width + at.start) for each, kind, at in found)

    def identity(self) -> dict[str, Any]:
        return {"observe": [[each.name, *each.shape] for each in self._running]}

    def state(self) -> dict[str, np.ndarray]:
        return self._witness and self._witness | {"observed-kinds": np.array(self._kinds)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Raise ``Differs`` unless the functions give what they gave. Nobody can vouch for a column of two meanings."""
        if "observed" not in state:
            return
        points = state["observed-at"].T
        for each, rows in zip(self._running, self._rows, strict=True):
            saved = state["observed"][rows].T
            now = saved if each.random else each(points)
            for w, j in np.argwhere(differ(now, saved, 1e-6 * size(saved) + 1e-9 * size(saved).max()))[:1]:
                where = each.function.show(points[w])
                raise Differs(f"{each.column_names[j]} at {where} was {saved[w, j]} and is now {now[w, j]}")
        self._witness = {key: state[key] for key in ("observed-at", "observed")}
        self._kinds = state["observed-kinds"].tolist()
