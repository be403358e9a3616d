"""Signs that a reference law has left the states that a move was written for, so that a failure there proves nothing.

A move may keep a constraint that the target never states, since the chain never breaks it.
"""

import itertools

import numpy as np

from hastings.auditing.blocks import dependent
from hastings.auditing.pairs import ProposedPairs
from hastings.auditing.references import distinct
from hastings.auditing.report import Untestable
from hastings.auditing.slots import PROBED, ignored
from hastings.auditing.strata import Stratified
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import Terrain

MOST_CURVED = 24
"""The most coordinates among which a quadratic constraint is sought. Bonds and the like join neighbours."""
FEWEST_STATES = 200
"""Different ones, to show that coordinates keep an order."""
FEWEST_ONE_WAY = 30
"""Steps from one stratum to another, with none back, to show that there is no way back."""
NEAR = 1e-4
"""A target that is flat over this share of the size of a value may be ignoring it."""

_UNSTATED = "which the log-density does not demand. State it with -inf, or give a parameter of that kind"


def doubt_copula(terrain: Terrain, subject: AuditSubject) -> None:
    """Raise ``Untestable`` if the states keep to something that a copula does not."""
    moved = terrain.moved(subject)
    real = np.array([j for j in moved if not terrain.kinds[j].discrete and not terrain.loose[j]], int)
    states = distinct(terrain.cloud)
    if _curved(states[real]):
        raise Untestable(
            "its states keep to a curved surface, as bonds of fixed length do, and no reference follows it"
        )
    telling = states.shape[1] > FEWEST_STATES and not dependent(states[real[:MOST_CURVED]]).any()
    for j, k in itertools.pairwise(real if telling else ()):
        if len(np.unique(states[j] < states[k])) == 1:
            x = terrain.some(PROBED)
            y = x.copy()
            y[[j, k]] = x[[k, j]]
            if terrain.bench.alike(x, y):
                names = terrain.bench.space.names
                raise Untestable(f"it keeps {names[j]} and {names[k]} in order, {_UNSTATED}")
    mixed = any(terrain.kinds[j].discrete for j in moved)
    if mixed and len(real) and ignored(terrain.bench, terrain.some(PROBED), real, NEAR).any():
        raise Untestable(
            "it changes an integer, and the log-density is flat in some real coordinates, which may be slots that are "
            "not in use. If they are, set them to 0 in the move, and the audit can decide"
        )


def doubt_strata(terrain: Terrain, reference: Stratified, kept: list[ProposedPairs]) -> None:
    """Raise ``Untestable`` if the walk or these pairs show that the strata were misread."""
    x, y = np.hstack([pairs.before.x for pairs in kept]), np.hstack([pairs.after.x for pairs in kept])
    slots, states = reference.slots, reference.locate(distinct(terrain.cloud))
    states = states[states.log_mu > -np.inf]
    for number in np.argsort(-np.bincount(states.offsets))[:4]:
        rows = states.x[slots.real[reference.used[:, number]]][:, states.offsets == number]
        rows = _well_spread(rows, 2 * len(rows) + 8)
        if dependent(rows).any() or _curved(rows):
            raise Untestable("its dimension varies, and the slots in use keep to a constraint, such as a sum of 1")
    fresh = slots.fresh(x, y)
    if len(np.unique(fresh)) < 0.99 * len(fresh):
        raise Untestable("its dimension varies, and it gives some real coordinates the same values again and again")
    if reference.joined_by(x, y):
        raise Untestable("it moves values between slots in a way that the walk did not show")
    if len(np.unique(reference.sizes)) < len(reference.sizes) and _one_way(reference, kept):
        raise Untestable(
            "it takes some steps with no way back, such as filling the first free slot. That is right if the order of "
            "the components means nothing, but they have flags or integers of their own, which no reference follows"
        )


def _well_spread(rows: np.ndarray, fewest: int) -> np.ndarray:
    """Rows with few different values would seem to depend on each other."""
    return rows[[len(np.unique(row)) > fewest for row in rows]]


def _curved(rows: np.ndarray) -> bool:
    rows = rows[:MOST_CURVED]
    rows = _well_spread(rows, len(rows) * (len(rows) + 3) // 2 + 8)
    if len(rows) < 2:
        return False
    rows = rows[~dependent(rows)]
    rows = rows - np.median(rows, axis=1, keepdims=True)
    j, k = np.triu_indices(len(rows))
    return bool(dependent(np.vstack([rows, rows[j] * rows[k]])[:, :2048]).any())


def _one_way(reference: Stratified, kept: list[ProposedPairs]) -> bool:
    count = len(reference.sizes)
    steps = np.hstack([pairs.before.offsets * count + pairs.after.offsets for pairs in kept])
    flows = np.bincount(steps, minlength=count * count).reshape(count, count)
    return bool(flows[flows.T == 0].sum() > max(FEWEST_ONE_WAY, 0.02 * len(steps)) and flows[flows.T == 0].max() >= 8)
