"""What values each coordinate takes, declared or not: a list, a lattice, or an interval that may have atoms."""

import numpy as np

from hastings.auditing.marginals import Kind
from hastings.auditing.subject import AuditSubject, Bench, Pilot
from hastings.model.space import Space

MOST_LISTED = 32
"""A coordinate on a lattice that shows more values than this is taken to fill it."""
FEWEST_HITS = 6
"""Of a pilot's few hundred candidates, on one value, to make it an atom."""

_NO_ATOMS = np.empty(0)
_REAL = Kind(_NO_ATOMS)


def find_kinds(
    bench: Bench,
    subjects: list[AuditSubject],
    cloud: np.ndarray,
    windows: list[np.ndarray],
    pilots: dict[int, Pilot],
    real: np.ndarray,
) -> tuple[Kind, ...]:
    """``real`` marks the coordinates that are known to be."""
    space, kinds = bench.space, []
    for j in range(space.dim):
        if real[j]:
            kinds.append(_REAL)
            continue
        proposed = [_arrivals(space, j, pilot.x[j], pilot.drawn[j]) for pilot in pilots.values() if j in pilot.drawn]
        walked = [_arrivals(space, j, window[:-1, j], window[1:, j]) for window in windows]
        kinds.append(_kind(space, j, cloud[j], np.concatenate(proposed + walked), proposed))

    guessed = [j for j, kind in enumerate(kinds) if kind.discrete and not space.discrete[j]]
    for subject in subjects:
        # A map such as 1/x may visit few values, but its Jacobian is that of a real coordinate.
        if (mine := [j for j in guessed if j in pilots[subject.k].drawn]) and subject.written:
            x = pilots[subject.k].x[:, :32]
            slopes = subject.slopes(x, mine, 1e-7 * np.median(np.abs(x[mine])) or 1e-7)
            for j in mine:
                kinds[j] = _REAL if stretches(slopes[j]) else kinds[j]

    continuous = np.array([not kind.discrete for kind in kinds])
    for subject in (subject for subject in subjects if subject.written):
        pilot = pilots[subject.k]
        if suspects := [j for j in pilot.drawn if continuous[j] and len(_repeated(space, j, pilot))]:
            # An atom is a value that steps keep arriving at, even from states that are all slightly different.
            x = pilot.x * (1 + 1e-12 * bench.rng.normal(size=pilot.x.shape) * continuous[:, None])
            pilot = Pilot.of(subject, x[:, space.contains(x.T)])
        for j in suspects:
            kinds[j] = Kind(np.union1d(kinds[j].atoms, _repeated(space, j, pilot)))
    return tuple(kinds)


def stretches(slopes: np.ndarray) -> bool:
    """Whether some step changes lengths, rather than keeping them, forgetting them or jumping."""
    sizes = np.abs(slopes)
    return bool(((sizes > 1e-3) & (np.abs(sizes - 1) > 1e-3) & (sizes < 1e4)).any())


def _arrivals(space: Space, j: int, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return after[(after != before) & (after > space.limits[0, j]) & (after < space.limits[1, j])]


def _repeated(space: Space, j: int, pilot: Pilot) -> np.ndarray:
    values, counts = np.unique(_arrivals(space, j, pilot.x[j], pilot.drawn[j]), return_counts=True)
    return values[counts >= FEWEST_HITS]


def _kind(space: Space, j: int, seen: np.ndarray, arrivals: np.ndarray, proposed: list[np.ndarray]) -> Kind:
    """Only values that a step arrives at count, since a start need not be a state: spins may start at 0."""
    values, counts = np.unique(arrivals, return_counts=True)
    if len(values) < 2:
        values = np.union1d(values, seen)
        if space.dim == 1 and space.integer[j]:  # a chain that is stuck shows nothing of its neighbours
            values = np.union1d(values, np.append(values + 1, values[values > 0] - 1))
    if space.dim == 1 and space.integer[j] and space.high[j] - space.low[j] < MOST_LISTED and 1 in np.diff(values):
        values = np.arange(np.ceil(space.low[j]), np.floor(space.high[j]) + 1)
    if not space.listed[j] and (lattice := _lattice(values)):
        return lattice
    if space.discrete[j] or (values == np.rint(values)).all() and np.abs(values).max() < 2**53:
        return Kind(values, True)
    for candidates in proposed:
        new, times = np.unique(candidates, return_counts=True)
        if ((times == 1) & ~np.isin(new, seen)).sum() >= max(8, len(new) / 5):
            return _REAL
    return Kind(values, True) if len(values) <= MOST_LISTED or counts[counts > 1].sum() > 0.8 * len(arrivals) else _REAL


def _lattice(values: np.ndarray) -> Kind | None:
    """Sorted values that are evenly spaced, and are either many or blurred by rounding."""
    gaps = np.diff(values)
    if (values == np.rint(values)).all() and np.abs(values).max() < 2**53:
        unit = float(np.gcd.reduce(gaps.astype(np.int64)))
        return Kind(_NO_ATOMS, False, unit, float(values[0])) if len(values) > MOST_LISTED else None
    clear = gaps[gaps > 1e-12 * np.ptp(values)]
    if not len(clear) or len(clear) == len(gaps) <= MOST_LISTED or np.ptp(values) > 1e5 * clear.min():
        return None
    unit = np.ptp(values) / np.rint(np.ptp(values) / clear.min())
    sites = (values - values[0]) / unit
    return (
        Kind(_NO_ATOMS, False, float(unit), float(values[0])) if np.abs(sites - np.rint(sites)).max() < 1e-7 else None
    )
