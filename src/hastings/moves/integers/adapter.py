"""Tunes the integer move: it profiles the integers and walks in turn, and then keeps an archive of the windows."""

from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import Adapter, PilotRun, Tuning, Window
from hastings.model.space import Space
from hastings.model.transforms import identity
from hastings.moves.integers.kernel import HEAD, INTEGER_ROW, REAL_ROW
from hastings.moves.integers.ties import Profile, Slices, profile, refined, table
from hastings.search.atlas import NEGLIGIBLE

KNOTS = {True: 32, False: 8}
"""Of each sort for one integer, by whether the log-density is compiled. One with fewer values has them all."""
FURTHER_KNOTS = {True: 256, False: 48}
"""For all integers together, where a tie bends."""
MOST_CLIMBED = {True: 20_000, False: 1_000}
"""Knots times reals. Past this, the integers that come later get no table."""
SCAN_CYCLES, FEWEST_SCANNED, MOST_NUMBERS = 3e8, 256, 2**22
"""For a scan of the integers' whole ranges: about a tenth of a second, in a batch of at most 32 MB."""
OPEN_REACH = 1000
"""An integer with no limit and no prior is searched at least so far from its value."""
MOST_ROUNDS, GAIN = 8, 2.0
"""The rounds end with one whose heaviest peak is no more than this above the last's, in log units."""
ROUND_STEPS, ARCHIVED = 64, 128


def free_integers(space: Space) -> np.ndarray:
    """The coordinates of those that can change by themselves, which the places of a permutation cannot."""
    assert space.layout
    return np.flatnonzero(space.layout.forms() == "integer")


@dataclass(frozen=True, eq=False)
class IntegerAdapter(Adapter):
    space: Space
    reals: np.ndarray | None = None
    """A row for each, as the kernel reads it."""
    tables: tuple[np.ndarray, ...] = ()
    spans: np.ndarray | None = None
    modes: np.ndarray | None = None
    """The integers at each peak that matters. They stay in the archive, even if no walker is there."""
    draws: np.ndarray | None = None

    explores = jumps = True

    def tuning(self) -> Tuning:
        if self.reals is None or self.modes is None or self.draws is None:
            return {}
        integers, archive = free_integers(self.space), np.vstack([self.modes, self.draws])
        first = HEAD + INTEGER_ROW * len(integers) + self.reals.size + archive.size
        starts = first + np.cumsum([0, *map(len, self.tables[:-1])])
        rows = np.column_stack([integers, self.spans, starts])  # type: ignore[list-item]
        counts = [len(integers), len(self.reals), len(archive)]
        params = np.concatenate([counts, rows.ravel(), self.reals.ravel(), archive.ravel(), *self.tables])
        return {"params": params, "ties": np.array(min(sum(each[1] for each in self.tables), len(self.reals)))}

    def start(self, pilot: PilotRun) -> Adapter:
        space, adapter, heaviest = self.space, self, -np.inf
        slices, base, frame = _first_peak(pilot, space)
        seen, last = base[None], None if pilot.steps is None else pilot.crowd.step + pilot.steps // 2
        for _ in range(MOST_ROUNDS):
            with pilot.searcher.searching(slices.points(base)):
                found = profile(slices, base, frame, _changes(pilot, slices.points(base), seen))
                found = refined(slices, found, free_integers(space), FURTHER_KNOTS[pilot.trials.model.compiled[0]])
            adapter = adapter._with_profile(slices, found, seen)
            if heaviest == -np.inf or found.log_masses.max() > heaviest + GAIN:
                _place_walkers(pilot, slices, found)
            steps = ROUND_STEPS if last is None else min(ROUND_STEPS, last - pilot.crowd.step)
            if steps > 0:
                draws = pilot.walk(adapter.tuning(), steps, steps)[0]
                seen = windows.points(draws[steps // 2 :, : space.dim])
            if not found.log_masses.max() > heaviest + GAIN:
                break
            heaviest, frame = found.log_masses.max(), found.frame
            base = slices.places(pilot.points[pilot.crowd.state[space.dim].argmax()])
        return adapter._with_draws(seen)

    def after_window(self, window: Window) -> Adapter:
        return self._with_draws(window.draws)

    def after_search(self, points: np.ndarray) -> Adapter:
        assert self.modes is not None
        modes = np.unique(np.vstack([self.modes, points[:, free_integers(self.space)]]), axis=0)
        return replace(self, modes=modes)._with_draws(points)

    def _with_draws(self, draws: np.ndarray) -> "IntegerAdapter":
        rows = np.random.default_rng(0).permutation(len(draws))[:ARCHIVED]
        return replace(self, draws=draws[rows][:, free_integers(self.space)])

    def _with_profile(self, slices: Slices, found: Profile, seen: np.ndarray) -> "IntegerAdapter":
        integers, maps = free_integers(self.space), slices.transforms
        reals = np.column_stack([slices.reals, maps.kind, maps.a, maps.b, found.widths[0]]).reshape(-1, REAL_ROW)
        tables = tuple(table(found, j, slices.reals) for j in integers.tolist())
        spans = np.ptp(_ranges(self.space, found.places[0]), axis=0)[integers]
        modes = found.places[_mattering(found)][:, integers]
        return replace(self, reals=reals, tables=tables, spans=spans, modes=modes)._with_draws(seen)


def _first_peak(pilot: PilotRun, space: Space) -> tuple[Slices, np.ndarray, np.ndarray]:
    """The best walker with its reals at their heaviest mode: the slices, its place and its frame."""
    reals, base = np.flatnonzero(~space.integer), pilot.points[pilot.crowd.state[space.dim].argmax()]
    frame = np.zeros((space.dim, len(reals)))
    if not len(reals):
        return Slices(pilot.log_density, reals, identity(0)), base, frame
    found = pilot.searcher.find_modes(base[None], tuple(reals.tolist()))
    base[reals], frame[reals] = found.peaks[0].place, found.peaks[0].frame
    return Slices(pilot.log_density, reals, found.surface.transforms), base, frame


def _ranges(space: Space, point: np.ndarray) -> np.ndarray:
    """``(2, dim)``: the limits or, on a side that has none, as far as the prior and the point's own size suggest."""
    around = point + np.array([[-1], [1]]) * np.maximum(np.abs(point), OPEN_REACH)
    if space.region is not None:
        both = np.array([np.minimum(space.region[0], point), np.maximum(space.region[1], point)])
        around = np.where(np.isnan(both), around, both + np.array([[-1], [1]]) * (np.ptp(both, axis=0) + 1))
    limits = np.array([space.low, space.high])
    return np.where(np.isfinite(limits), limits, around.clip(-(2.0**52), 2.0**52))


def _changes(pilot: PilotRun, point: np.ndarray, seen: np.ndarray) -> list[tuple[int, float]]:
    """The knots: ever further from the point, across the range, among the draws, and at the peaks of a scan."""
    model = pilot.trials.model
    space, count, effort = model.space, KNOTS[model.compiled[0]], pilot.searcher.effort
    integers, (low, high) = free_integers(space), _ranges(space, point)
    long = int(np.sum((high - low)[integers] > count))
    scanned = min(effort * max(SCAN_CYCLES / model.cycles / max(long, 1), FEWEST_SCANNED), MOST_NUMBERS / space.dim)
    changes: list[tuple[int, float]] = []
    for j in integers.tolist():
        knots = np.linspace(low[j], high[j], count + 1)
        if high[j] - low[j] > count:
            offsets = np.geomspace(1, high[j] - low[j], count // 2)
            among = np.quantile(seen[:, j], np.linspace(0, 1, count))
            peaks = _scan(pilot, point, j, np.linspace(low[j], high[j], int(min(scanned, high[j] - low[j] + 1))))
            knots = np.concatenate([knots[::2], point[j] - offsets, point[j] + offsets, among, peaks[: count // 2]])
        knots = np.setdiff1d(np.rint(knots).clip(low[j], high[j]), point[j])
        if (len(changes) + len(knots)) * max(np.sum(~space.integer), 1) > MOST_CLIMBED[model.compiled[0]]:
            break
        changes += [(j, knot) for knot in knots.tolist()]
    return changes[: MOST_NUMBERS // space.dim]


def _scan(pilot: PilotRun, point: np.ndarray, j: int, grid: np.ndarray) -> np.ndarray:
    """The local maxima along one integer, highest first."""
    points = np.tile(point, (len(grid), 1))
    points[:, j] = np.rint(grid)
    values = np.concatenate([[-np.inf], pilot.log_density(points), [-np.inf]])
    maxima = np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    return points[maxima[np.argsort(-values[1:-1][maxima])], j]


def _mattering(found: Profile) -> np.ndarray:
    rows = np.argsort(-found.log_masses)[: ARCHIVED // 4]
    return rows[found.log_masses[rows] >= found.log_masses[rows[0]] - NEGLIGIBLE]


def _place_walkers(pilot: PilotRun, slices: Slices, found: Profile) -> None:
    """At the peaks, each as often as its mass says."""
    rows = _mattering(found)
    weights = np.exp(found.log_masses[rows] - found.log_masses[rows[0]])
    x = slices.points(found.places[pilot.rng.choice(rows, pilot.crowd.walkers, p=weights / weights.sum())])
    state = np.hstack([x, pilot.trials.evaluate(x)]).T
    pilot.crowd = replace(pilot.crowd, state=np.where(np.isfinite(state[x.shape[1]]), state, pilot.crowd.state))
