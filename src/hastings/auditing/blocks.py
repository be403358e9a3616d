"""The coordinates that a part moves, and the constraints that the chain's states show among them."""

import numpy as np

from hastings.auditing.kinds import stretches
from hastings.auditing.marginals import Kind
from hastings.auditing.references import MovedBlock, thinned
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import Terrain

MOST_TIED = 300
"""The most coordinates among which a constraint is sought."""
HYBRIDS = 256
LIKED = 2.0
"""A state whose log-density is within this of a visited one's would be visited too."""


def find_block(terrain: Terrain, subject: AuditSubject) -> MovedBlock | None:
    """None where the states keep to a constraint that a reference cannot follow.

    That is a sphere, a sum of discrete values, or discrete values that never come together.
    """
    moved, dim = terrain.moved(subject), len(terrain.cloud)
    kinds = {j: _own_kind(terrain, subject, j) for j in moved}
    everywhere = np.outer([-1, 1], np.full(dim, np.inf))
    plain = MovedBlock(moved, tuple(kinds.values()), moved[:0], np.zeros((0, len(moved))), everywhere)
    if len(moved) == 1 and (plain.kinds[0].discrete or not len(plain.kinds[0].atoms)):
        return plain
    if terrain.listable(subject) and excludes_values(terrain, moved):
        return None

    # Those that it moves come last, so that they are the ones to follow the rest.
    x, held = terrain.reached, np.append(np.setdiff1d(range(dim), moved), moved).astype(int)
    held = held[~terrain.loose[held]][-MOST_TIED:]
    follows = dependent(x[held])
    tied, rest = np.intersect1d(held[follows], moved), held[~follows]
    free = np.setdiff1d(moved, tied)
    real = [j for j in np.intersect1d(rest, free) if not kinds[j].discrete]
    curves = [(x[j] - np.median(x[j])) ** 2 for j in real] + [x[j] == atom for j in real for atom in kinds[j].atoms]
    if not len(free) or any(kinds[j].discrete for j in tied):
        return None
    if curves and dependent(np.vstack([x[rest], *curves]))[len(rest) :].any():
        return None
    if not len(tied):
        return plain

    ties = np.zeros((len(tied), dim))
    (a, a_units), (b, b_units) = _standardised(x[rest]), _standardised(x[tied])
    ties[:, rest] = np.linalg.lstsq(a.T, b.T)[0].T * b_units / a_units.T
    slopes = subject.slopes(near := terrain.some(32), tied.tolist(), 1e-6 * x[tied].std(axis=1).min())
    if stretches(slopes[tied] - ties @ slopes):  # it keeps to a ray, say, but means volumes in the whole space
        return plain
    step = 0.3 * (terrain.some(32) - near)[free]
    near[free] += step
    near[tied] += ties[:, free] @ step
    if not terrain.admits(near).all():  # the target demands the constraint to the last bit
        return None
    return MovedBlock(free, tuple(kinds[j] for j in free), tied, ties[:, free], everywhere)


def excludes_values(terrain: Terrain, moved: np.ndarray, stride: int = 0) -> bool:
    """Whether the target likes states with two values that the walk never has together, such as a bond too long.

    Some states are held out, and each gets one coordinate from another. They are compared with how they were before.
    With a ``stride``, only changes by a multiple of it count.
    """
    rng, (rest, held) = terrain.bench.rng, np.array_split(terrain.cloud, [-(-3 * terrain.cloud.shape[1] // 4)], axis=1)
    if not held.shape[1]:
        return False
    x, rest, changed = (
        held[:, rng.integers(held.shape[1], size=HYBRIDS)],
        thinned(rest, 2048),
        rng.choice(moved, HYBRIDS),
    )
    y, each = x.copy(), np.arange(HYBRIDS)
    y[changed, each] = terrain.some(HYBRIDS)[changed, each]
    counted = (y != x).any(axis=0) & ((y - x).sum(axis=0) % stride == 0 if stride else True)
    liked = each[counted & (terrain.bench.probe(y) > terrain.bench.probe(x) - LIKED)]

    def unseen(states: np.ndarray) -> int:
        alike = ((rest[:, rest[changed[w]] == states[changed[w], w]] == states[:, [w]])[moved] for w in liked)
        return sum(not together.any(axis=1).all() for together in alike)

    return unseen(y) > 2 * unseen(x) + max(len(liked) / 5, 6)


def _own_kind(terrain: Terrain, subject: AuditSubject, j: int) -> Kind:
    """A real coordinate's atom counts only for a part that steps onto it."""
    kind, pilot = terrain.kinds[j], terrain.pilots[subject.k]
    return kind if kind.discrete else Kind(np.intersect1d(kind.atoms, pilot.drawn[j][pilot.drawn[j] != pilot.x[j]]))


def _standardised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = rows - rows.mean(axis=1, keepdims=True)
    units = np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
    return rows / units, units


def dependent(rows: np.ndarray) -> np.ndarray:
    """Which rows vary, but only as an affine function of earlier ones. Too few states show nothing."""
    if len(rows) < 2 or rows.shape[1] < len(rows) + 4:
        return np.zeros(len(rows), bool)
    # One far state would hide all the others' variation, so each is shrunk, with its constant term, to a like size.
    rows = np.vstack([np.ones(rows.shape[1]), rows - np.median(rows, axis=1, keepdims=True)])
    usual, largest = np.quantile(np.abs(rows), [0.9, 1], axis=1, keepdims=True)
    rows /= np.where(usual > 1e-9 * largest, usual, largest + 1e-300)
    rows /= np.abs(rows).max(axis=0)
    return (np.abs(np.diag(np.linalg.qr(rows.T, mode="r"))) < 1e-9 * np.linalg.norm(rows, axis=1))[1:]
