"""Whether the call that resumes a saved run has the same model as the call that started it.

Arrays, arguments and the move's settings must be equal. A function's code and the other values that it holds may change
harmlessly, as when a bug that raised is mended. They are judged by what the function does: it must give the saved
values at the saved walkers, and lead them through the same first steps.
"""

import json
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.execution.fingerprint import CODE, GIVEN, Marks, differing, fingerprint
from hastings.execution.runner import Runner
from hastings.store.files import Differs

VARIES = ("varies", "")
REPLAYED_CALLS = {True: 4096, False: 256}
"""By whether the log-density is compiled."""
CHECKED_POINTS = {True: 32, False: 3}
"""By whether anything is known to have changed."""


@dataclass(frozen=True, eq=False)
class Signature:
    """What is saved of a model in order to know it again."""

    marks: np.ndarray
    first: Crowd | None = None
    later: Crowd | None = None
    """The crowd at the end of warm-up, and a few steps on."""

    def steps_wanted(self, crowd: Crowd, compiled: bool) -> int:
        """How many more the signature should cover."""
        return max(-(-REPLAYED_CALLS[compiled] // crowd.walkers) - (crowd.step - (self.first or crowd).step), 0)

    def with_steps(self, before: Crowd, after: Crowd) -> "Signature":
        return replace(self, first=self.first or before, later=after)

    def state(self) -> dict[str, np.ndarray]:
        arrays = {"marks": self.marks}
        for name, crowd in (("first", self.first), ("later", self.later)):
            if crowd:
                arrays |= {f"{name}-{key}": np.asarray(value) for key, value in vars(crowd).items()}
        return arrays

    def confirm(
        self, state: dict[str, np.ndarray], runner: Runner, seen: np.ndarray | None, plan: Plan | None
    ) -> "Signature":
        """Raise ``Differs``, or return the signature to go on with. ``seen`` is saved states, ``(rows, walkers)``."""
        if seen is None:  # nothing has been worked out yet, so nothing can be mixed
            return self
        changed = _changes(_read_marks(state["marks"]), _read_marks(self.marks))
        cause = f"{_listed(changed)} changed, and " if changed else ""
        _require_values(runner, seen, cause)
        first, later = _read_crowd(state, "first"), _read_crowd(state, "later")
        if changed and plan and first and later:
            _require_steps(runner, plan, first, later, cause)
        if changed:
            warnings.warn(
                f"Since the run was saved, {_listed(changed)} changed. The functions still give the saved values where "
                "they were checked, so the run goes on. If the model differs elsewhere, start again with another path.",
                stacklevel=7,
            )
        return replace(self, first=first, later=later)


def watch(model: Mapping[str, Any]) -> Callable[[], Signature]:
    """Look at the model now, and again after a call. What a call changes, such as a counter, is not data."""
    before = fingerprint(model).marks

    def signature() -> Signature:
        after = fingerprint(model).marks
        marks = before | {name: VARIES for name in before | after if before.get(name) != after.get(name)}
        return Signature(np.array(json.dumps(marks).encode()))

    return signature


def _read_marks(saved: np.ndarray) -> Marks:
    return {name: (kind, digest) for name, (kind, digest) in json.loads(saved.item()).items()}


def _read_crowd(state: dict[str, np.ndarray], name: str) -> Crowd | None:
    if f"{name}-step" not in state:
        return None
    return Crowd(state[f"{name}-state"], state[f"{name}-streams"], int(state[f"{name}-step"]))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _changes(old: Marks, new: Marks) -> list[str]:
    """What differs but may be harmless."""
    varying = [name for marks in (old, new) for name, mark in marks.items() if mark == VARIES]
    inside = re.compile("|".join(re.escape(name) + r"($|[\[.:])" for name in varying) or "$")
    old, new = ({name: mark for name, mark in marks.items() if not inside.match(name)} for marks in (old, new))
    if names := differing(old, new, (GIVEN,)):
        what = "the move's settings" if all(name.startswith("move") for name in names) else "the data"
        raise Differs(f"{what} differ, in {_listed(names)}")
    # Another version of Python compiles the same source to other code.
    foreign = {name for name, (kind, _) in old.items() if kind.startswith("code") and kind != CODE}
    names = [name for name in old | new if old.get(name) != new.get(name) and name not in foreign]
    return [name for name in names if name in old and name in new] or names


def _require_values(runner: Runner, seen: np.ndarray, cause: str) -> None:
    """Blobs count only after a change, since one may be a time or a worker's number."""
    model, trials = runner.model, Trials(runner)
    dim = model.space.dim
    states = seen[: model.width if cause else dim + 1].T
    states = states[np.unique(states[:, dim], return_index=True)[1]]
    states = states[np.linspace(0, len(states) - 1, min(len(states), CHECKED_POINTS[bool(cause)])).astype(int)]
    points, saved = states[:, :dim], states[:, dim:]
    values = trials.evaluate(points)[:, : saved.shape[1]]
    with np.errstate(all="ignore"):
        single = all(np.array_equal(each[:, 0], each[:, 0].astype(np.float32)) for each in (saved, values))
        tolerance = 1e-5 * (np.abs(saved) + 1) if single else 1e-9 * (np.abs(saved) + 100)
        if not (wrong := ~(np.abs(values - saved) <= tolerance) & (values != saved) & ~np.isnan(saved)).any():
            return
        again = np.stack([values, *(trials.evaluate(points)[:, : saved.shape[1]] for _ in range(2))])
        noisy = ((again != values) & ~np.isnan(values)).any(axis=(0, 1))
        if noisy[0] and cause:
            raise Differs(f"{cause}the log-density is noisy, so there is no telling whether the model is the same")
        wrong &= ~noisy
        if noisy[0]:  # a chain holds on to its luckiest values, so only a gross difference tells
            wrong[:, 0] = (np.abs(again[..., 0] - saved[:, 0]) > 50 + 30 * np.ptp(again[..., 0], axis=0).max()).all()
    if wrong.any():
        column, k = np.argwhere(wrong.T)[0]
        raise Differs(
            f"{cause}the {'blob' if column else 'log-density'} at {model.space.show(points[k])} was "
            f"{float(saved[k, column])!r} and is now {float(values[k, column])!r}, so the function or its data differ"
        )


def _require_steps(runner: Runner, plan: Plan, first: Crowd, later: Crowd, cause: str) -> None:
    """The saved walkers say nothing of the points that were rejected, such as those beyond a limit that has moved."""
    steps, dim = later.step - first.step, runner.model.space.dim
    nothing = np.empty((0, runner.model.width, first.walkers))
    again = runner.advance(plan, first, steps, nothing, 0, steps + 1, False)[0]
    if not np.allclose(again.state[:dim], later.state[:dim], 1e-9, 0):
        raise Differs(f"{cause}the walkers no longer take the steps that were saved, so the model or the move differs")
