"""Whether the call that resumes a saved run has the same model as the call that started it.

No test of values can show that two functions agree everywhere, so the code and all that it holds must be equal, unless
the user vouches for a change. Values are compared too, for the data that a function reads from elsewhere.
"""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Remarks
from hastings.adaptation.trials import Trials
from hastings.execution.fingerprint import CODE, GIVEN, Marks, differing, fingerprint
from hastings.execution.runner import Runner
from hastings.execution.sharing import beyond_rounding
from hastings.store.files import Differs

VARIES = ("varies", "")
CHECKED_POINTS = {True: 32, False: 3}
"""By whether anything is known to have changed."""
QUICK, SELDOM = 0.02, 50
"""A model that takes more seconds than this to look through is left alone for so many times as long."""
WAY_OUT = "If that leaves the target as it was, as when a bug that raised is mended, give trust_changes=True"


class Signature:
    """What is saved of a model in order to know it again. Make it before the first call of any function."""

    def __init__(self, model: Mapping[str, Any], trust_changes: bool) -> None:
        self._model, self._trusting = model, trust_changes
        self._marks, self._next_look, self._last_cost = fingerprint(model).marks, 0.0, 0.0
        self.remarks = Remarks()
        """Of every change that the run was ever resumed across."""

    def _look_again(self) -> None:
        """What the function's own calls change, such as a counter or a cache, is not part of the model."""
        if (began := time.monotonic()) >= self._next_look:
            worked = time.thread_time()
            before, after = self._marks, fingerprint(self._model).marks
            self._marks = _collapsed(before | {n: VARIES for n in before | after if before.get(n) != after.get(n)})
            cost = time.thread_time() - worked
            seconds, self._last_cost = min(cost, self._last_cost), cost  # one slow look may be the garbage collector
            self._next_look = began + SELDOM * seconds * (seconds > QUICK)

    def state(self) -> dict[str, np.ndarray]:
        self._look_again()
        plain = {"marks": self._marks, "problems": self.remarks.problems, "notes": self.remarks.notes}
        return {"signature": np.array(json.dumps(plain, sort_keys=True).encode())}

    def confirm(self, state: dict[str, np.ndarray], runner: Runner, seen: np.ndarray | None, kept: bool) -> bool:
        """Raise ``Differs``, or say whether the saved values still hold.

        ``seen`` is saved states, ``(rows, walkers)``, and ``kept`` says whether warm-up is over.
        """
        saved = json.loads(state["signature"].item())
        self.remarks = Remarks(tuple(saved["problems"]), tuple(saved["notes"]))
        if seen is None:  # nothing has been worked out yet, so nothing can be mixed
            return True
        self._look_again()
        old = {name: (kind, digest) for name, (kind, digest) in saved["marks"].items()}
        varying = {name: mark for name, mark in (*old.items(), *self._marks.items()) if mark == VARIES}
        old, self._marks = _collapsed(old | varying), _collapsed(self._marks | varying)
        change = _change(old, self._marks)
        if change and not self._trusting:
            raise Differs(f"{change}. {WAY_OUT}")
        difference = _difference(runner, seen, bool(change))
        if difference and not self._trusting:
            raise Differs(f"{difference}, so the function or its data differ")
        if change or difference:
            note = f"The run was resumed with trust_changes=True, although {change or difference}."
            self.remarks += Remarks(notes=(note,))
        if difference and kept:
            self.remarks += Remarks((f"The draws are of two models: on resuming, {difference}. Start a new run.",))
        return not difference


def _collapsed(marks: Marks) -> Marks:
    """Without what lies inside a value that varies."""
    varying = {name for name, mark in marks.items() if mark == VARIES}

    def is_inside(name: str) -> bool:
        return any(name[: found.start()] in varying for found in re.finditer(r"[\[.:]", name))

    return {name: mark for name, mark in marks.items() if not is_inside(name)} if varying else marks


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _change(old: Marks, new: Marks) -> str:
    """What differs, in words. The tunings are those of the saved move, so its settings cannot be vouched for."""
    if settings := [name for name in differing(old, new, (GIVEN,)) if name.startswith("move") and ":" not in name]:
        raise Differs(f"the move's settings differ, in {_listed(settings)}")
    if data := differing(old, new, (GIVEN,)):
        return f"the data changed, in {_listed(data)}"
    if any(kind.startswith("code") and kind != CODE for kind, _ in old.values()):
        return "the version of Python changed, which hides any change in the function's code"
    names = [name for name in new | old if old.get(name) != new.get(name)]
    return f"{_listed([name for name in names if name in old and name in new] or names)} changed" if names else ""


def _difference(runner: Runner, seen: np.ndarray, changed: bool) -> str:
    """A saved value that the function no longer gives. Blobs count only after a change, since one may be a time."""
    model, trials = runner.model, Trials(runner)
    dim = model.space.dim
    states = seen[: model.width if changed else dim + 1].T
    states = states[np.unique(states[:, dim], return_index=True)[1]]
    states = states[np.linspace(0, len(states) - 1, min(len(states), CHECKED_POINTS[changed])).astype(int)]
    points, saved = states[:, :dim], states[:, dim:]
    values = trials.evaluate(points)[:, : saved.shape[1]]
    wrong = np.array([beyond_rounding(*columns) for columns in zip(saved.T, values.T, strict=True)]).T
    if wrong.any():
        again = np.stack([values, *(trials.evaluate(points)[:, : saved.shape[1]] for _ in range(2))])
        noisy = ((again != values) & ~np.isnan(values)).any(axis=(0, 1))
        wrong &= ~noisy
        if noisy[0]:  # a chain holds on to its luckiest values, so only a gross difference tells
            wrong[:, 0] = (np.abs(again[..., 0] - saved[:, 0]) > 50 + 30 * np.ptp(again[..., 0], axis=0).max()).all()
    if not wrong.any():
        return ""
    column, k = np.argwhere(wrong.T)[0]
    return (
        f"the {'blob' if column else 'log-density'} at {model.space.show(points[k])} was "
        f"{float(saved[k, column])!r} and is now {float(values[k, column])!r}"
    )
