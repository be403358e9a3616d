"""Puts a failed test of a Gibbs or Step move into words."""

from dataclasses import dataclass, replace

import numpy as np

from hastings.auditing.causes import bias, regions, span
from hastings.auditing.evidence import Evidence
from hastings.auditing.report import Finding
from hastings.auditing.subject import AuditSubject
from hastings.model.space import Space
from hastings.moves import Gibbs


@dataclass(frozen=True, eq=False)
class Moves:
    """States that the move changed, before and after."""

    anchor: np.ndarray | None
    free: np.ndarray
    x: np.ndarray
    y: np.ndarray
    fall: np.ndarray
    """Of the log-density."""
    trusted: bool
    """Whether x is close to a sample of the target. Under a gross fault it may be far out in a tail."""


def explain_step(subject: AuditSubject, evidence: Evidence, moves: Moves) -> Finding:
    space, x, y, j = subject.bench.space, moves.x, moves.y, (evidence.coordinates or moves.free)[0]
    if isinstance(subject.part.move, Gibbs):
        cause, advice = "wrong conditional", "Derive it again from the log-density, and check rate against scale."
    else:
        cause, advice = "wrong accept rule", "Check its ratio, its Hastings term, and that a rejection keeps the state."
    if len(moves.fall) < 2:
        where = ""
    elif not moves.trusted:
        where = f"It goes to where {span(space, j, y[j])}, and the log-density falls by {moves.fall.mean():.3g}."
    elif (k := _partner(moves, j)) is None:
        where = _excess(space, j, x[j], y[j])
    else:
        before, after = (np.corrcoef(each[j], each[k])[0, 1] for each in (x, y))
        where = (
            f"In draws of the target that it moved, the correlation of {space.names[j]} and {space.names[k]} went "
            f"from {before:.3f} to {after:.3f}."
        )
        evidence = replace(evidence, coordinates=tuple(dict.fromkeys((j, k, *evidence.coordinates))))
        cause, advice = "wrong dependence", "Check that each update sees the latest values of the other coordinates."
    if moves.anchor is not None and space.dim <= 12:
        rest = [f"{space.names[i]} = {moves.anchor[i, 0]:.4g}" for i in range(space.dim) if i not in moves.free]
        where += f" The rest was held at {', '.join(rest)}."
    return bias(subject, evidence, "it does not leave the target invariant", where, cause, advice)


def _partner(moves: Moves, j: int) -> int | None:
    """The coordinate whose product with j has changed, if that is clearer than any change in j alone."""
    middle, spread = moves.x.mean(axis=1, keepdims=True), moves.x.std(axis=1, keepdims=True) + 1e-300
    x, y = (np.tanh((each - middle) / (2 * spread)) for each in (moves.x, moves.y))
    changes = np.vstack([y * y[j] - x * x[j], y[j] - x[j]])
    scores = np.abs(changes.sum(axis=1)) / np.sqrt((changes**2).sum(axis=1) + 1e-300)
    k = int(scores.argmax())
    return k if k != j and k in moves.free and scores[k] > max(2 * scores[j], 2 * scores[-1], 4) else None


def _excess(space: Space, j: int, x: np.ndarray, y: np.ndarray) -> str:
    region, count = regions(both := np.append(x, y))
    left, came = (np.bincount(each, minlength=count) for each in np.split(region, 2))
    worst = ((came - left) / np.sqrt(came + left + 1)).argmax()
    return (
        f"Of {len(x):,} draws of the target that it moved, {left[worst]:,} began and {came[worst]:,} ended where "
        f"{span(space, j, both[region == worst])}."
    )
