"""Integer states that stand for something with no order: a partition by its labels, or a set by a list.

A move that takes the first free label, or that adds at the end and deletes anywhere, is right for what the state stands
for and wrong for the integers. Its sign is a target that treats labels or slots alike, and a walk that does not.
"""

import numpy as np

from hastings.auditing.references import distinct
from hastings.auditing.report import Untestable
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import PILOT, Terrain

PROBED = 32
UNEVEN = 0.3
"""A difference in the share of states that use two labels or slots, beyond what chance gives two that are alike."""
PACKED = 0.5
"""The share of a list's states with all their padding at the end. Its value may also be one that a slot can hold."""
WIDEST = 3
"""Integers in one component."""


def doubt_relabelling(terrain: Terrain, subject: AuditSubject) -> None:
    """Raise ``Untestable`` on that sign. A count may come before or after the labels or the slots."""
    integers = np.flatnonzero([kind.discrete for kind in terrain.kinds])
    if len(integers) < 3 or not np.isin(terrain.moved(subject), integers).any():
        return
    x = distinct(terrain.some(4 * PILOT))
    for rows in (integers, integers[1:], integers[:-1]):
        if _are_labels(terrain, x, rows):
            raise Untestable(
                "its integers seem to be labels that it hands out in order, which is right if only the partition "
                "matters. Number the labels by their first appearance in each candidate, and the audit can decide"
            )
        if any(_are_slots(terrain, subject, x, rows, width) for width in range(1, min(WIDEST, len(rows) // 2) + 1)):
            raise Untestable(
                "its integers seem to be a list that it reorders, which is right if only the set matters. Keep the "
                "list sorted, and the audit can decide"
            )


def _alike(terrain: Terrain, x: np.ndarray, y: np.ndarray) -> bool:
    x, y = (each[:, (x != y).any(axis=0)][:, :PROBED] for each in (x, y))
    return x.shape[1] > 3 and terrain.bench.alike(x, y)


def _are_labels(terrain: Terrain, x: np.ndarray, rows: np.ndarray) -> bool:
    labels, values = x[rows], np.unique(x[rows])
    if not 3 <= len(values) <= 2 * len(rows):
        return False
    present = np.array([(labels == value).any(axis=0) for value in values])
    a, b, c = values[np.argsort(-present.mean(axis=1), kind="stable")[:3]]

    def interchangeable(first: float, second: float) -> bool:
        both = (labels == first).any(axis=0) & (labels == second).any(axis=0)
        orders = ((labels == first).argmax(axis=0) < (labels == second).argmax(axis=0))[both]
        y = x.copy()
        y[rows] = np.where(labels == first, second, np.where(labels == second, first, labels))
        return len(np.unique(orders)) > 1 and _alike(terrain, x[:, both], y[:, both])

    return np.ptp(present.mean(axis=1)) > UNEVEN and interchangeable(a, b) and interchangeable(a, c)


def _are_slots(terrain: Terrain, subject: AuditSubject, x: np.ndarray, rows: np.ndarray, width: int) -> bool:
    values, counts = np.unique(x[rows[-1]], return_counts=True)
    used, first, second = x[rows] != values[counts.argmax()], rows[:width], rows[width : 2 * width]
    both = used[: 2 * width].all(axis=0)
    in_order = len(np.unique(np.sign(x[first[0]] - x[second[0]])[both & (x[first[0]] != x[second[0]])])) < 2
    pilot = terrain.pilots[subject.k]
    reorders = ((pilot.candidates() != pilot.x)[rows].sum(axis=0) > width).any()
    y = x.copy()
    y[first], y[second] = x[second], x[first]
    uneven = used[0].mean() - used[-1].mean() > UNEVEN
    packed = (np.diff(used.astype(int), axis=0) <= 0).all(axis=0).mean() > PACKED
    return uneven and packed and reorders and not in_order and _alike(terrain, x[:, both], y[:, both])
