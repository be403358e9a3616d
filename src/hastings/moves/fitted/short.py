"""The short warm-up of ``start_from``: carry the fit over, check that the search still holds, and settle."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.adaptation.remarks import Remarks
from hastings.adaptation.searching import Searcher
from hastings.covariance import triangle
from hastings.diagnostics.strata import Stratum
from hastings.engine.crowd import Crowd
from hastings.moves.fitted.bulk import Bulk, fit_bulk, held_out, walk_window
from hastings.moves.fitted.carry import Carried, TooChanged, carry, distances, most_shift, read_fit
from hastings.moves.fitted.fit import Fit, independence_rate
from hastings.moves.fitted.tails import fit_tails, probe_tails, tail_remarks, time_stays
from hastings.search.landmarks import MOST_LESSER, Landmarks, choose_landmarks, what_changed
from hastings.search.modes import Found
from hastings.search.optimiser import Peak

_ROUND, _MOST_ROUNDS, _FRESH_DRAWS = 3, 16, 4
"""In rounds of so many steps, the crowd walks until its average walker has accepted so many independence proposals."""
_AS_GOOD = 0.75
"""Of the earlier run's acceptance. A fit that keeps less is fitted again."""
_SAME_TAILS, _BRIEF_STAY = 1.5, 128
"""The tails are probed again if log π/q rose by this much anywhere, or a stay may last so many steps."""
_UNCHANGED = 0.01
"""In sd and log units: a change that is only rounding."""
_MOST_DRIFT = 2
"""In a chain of refits, the search is made again once they have moved so many times as far as one may."""
_PROBE_STEPS = 24
"""Of the window that a probe of the tails sets out from."""
_CHEAP_CYCLES, _CHEAP_SEARCH = 1e6, 0.1
"""A compiled function that is quicker than this is also searched afresh, with this share of the effort."""


@dataclass(frozen=True, eq=False)
class Inheritance:
    points: np.ndarray
    """The earlier draws, ``(n, dim)``."""
    log_densities: np.ndarray
    walkers: np.ndarray
    """Whose draw each is."""
    ess: float
    tuning: Tuning
    acceptance: float
    strata: list[Stratum] | None
    """None if its tails were not probed."""


def bequest(found: Found, crowd: Crowd, effort: float) -> Tuning:
    """What a later run needs of this one's search, to be kept among the fit's tuning."""
    top = _top(crowd.state[found.surface.space.dim], found.surface.space.dim)
    return {"landmarks": choose_landmarks(found, top).packed(), "searched": np.array([effort, 0.0])}


def short_warm_up(pilot: PilotRun, earlier: Inheritance) -> tuple[Tuning, Remarks]:
    """It places the pilot's walkers itself. Raises ``TooChanged``."""
    tuning, effort, dim = earlier.tuning, pilot.searcher.effort, earlier.points.shape[1]
    landmarks, (searched, drift) = Landmarks.unpacked(tuning["landmarks"]), tuning["searched"]
    if tuning["domain"][3 * dim]:
        raise TooChanged("the earlier target had symmetries, which a change may break")
    if effort > searched:
        raise TooChanged("the earlier run searched less far")
    old, x = read_fit(tuning), earlier.points
    excess = old.log_weights(np.column_stack([x, earlier.log_densities]))
    if not old.nonlinear:  # the run has more draws than its warm-up had; but terms owe much to the probe's
        old = old.with_draws(x, held_out(earlier.walkers), earlier.ess, pilot.trials.model.space, with_terms=False)[0]
    carried = carry(old, x, earlier.log_densities, excess, pilot.trials.evaluate, pilot.rng)
    if effort and landmarks.lesser > MOST_LESSER and carried.shift + carried.thinning > _UNCHANGED:
        raise TooChanged("the density has many peaks, and a change in the data may raise any")
    if effort and (drift := drift + carried.shift) > _MOST_DRIFT * most_shift(dim):
        raise TooChanged("the small changes since the last search have added up")
    bulk, acceptance = _settle(pilot, carried)
    stretch = np.nan_to_num(distances(carried.fit, landmarks.points) / distances(old, landmarks.points), nan=1.0)
    if effort:
        _require_same_modes(pilot, bulk, landmarks, x, stretch)
    fit, remarks = _mended(pilot, bulk, earlier, carried.thinning, acceptance < _AS_GOOD * earlier.acceptance)
    if remarks.problems:
        raise TooChanged("the earlier fit no longer suits the target")

    checked = f"Its search was checked at {len(stretch):,} far points" if effort else "There was no search for modes"
    note = f"Warm-up was short, from an earlier run whose posterior lay {carried.shift:.1f} sd away. {checked}."
    landmarks = replace(landmarks, depths=landmarks.depths * stretch**2)
    kept = {"landmarks": landmarks.packed(), "searched": np.array([searched if effort else 0.0, drift])}
    return {**fit.tuning(), **kept}, remarks + Remarks(notes=(note,))


def _mended(pilot: PilotRun, bulk: Bulk, earlier: Inheritance, thinning: float, worse: bool) -> tuple[Fit, Remarks]:
    """A stay in a thin place grows with π/q there. If none can have grown long, the earlier probe still holds."""
    if earlier.strata is not None and thinning < _SAME_TAILS and not worse:
        strata = [each._replace(stay=each.stay * math.exp(thinning)) for each in earlier.strata]
        if all(each.stay < _BRIEF_STAY for each in strata):
            return bulk.fit, Remarks(facts={"strata": list(map(list, strata))})
    if pilot.steps == 0:
        return bulk.fit, Remarks()
    if pilot.steps is None:
        fit = bulk.fit
        bulk = fit_bulk(pilot, fit, fit.modes[0], lambda: True) if worse else walk_window(pilot, fit, _PROBE_STEPS)
    tails = probe_tails(pilot, bulk)
    tails = time_stays(pilot, tails if pilot.steps else fit_tails(pilot, tails))
    return tails.bulk.fit, Remarks(bulk.problems) + tail_remarks(pilot, tails)


def _settle(pilot: PilotRun, carried: Carried) -> tuple[Bulk, float]:
    """From the earlier draws, resampled by their weights. Returns the acceptance too."""
    fit, walkers = carried.fit, pilot.crowd.walkers
    weights = np.exp(carried.log_weights - carried.log_weights.max())
    chosen = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(walkers) + 0.5) / walkers)
    pilot.crowd = replace(pilot.crowd, state=np.ascontiguousarray(carried.states[chosen].T))
    kept, tally = [pilot.crowd.state[None]], np.zeros((len(fit.components) * len(fit.shares), 2))
    for steps in [_ROUND] * _MOST_ROUNDS if pilot.steps is None else [pilot.steps] * bool(pilot.steps):
        draws, counted = pilot.walk(fit.tuning(), steps, _PROBE_STEPS)
        kept.append(draws)
        tally += counted
        if tally[:: len(fit.shares), 1].sum() >= _FRESH_DRAWS * walkers:
            break
    draws, (proposed, accepted) = np.concatenate(kept[1:] or kept), tally.sum(axis=0)
    if len(fit.components) > 1 and proposed:
        fit = replace(fit, weights=fit.with_tally(tally).weights)
    return Bulk(fit, draws, pilot.crowd.state, accepted, independence_rate(tally)), accepted / max(proposed, 1)


def _require_same_modes(pilot: PilotRun, bulk: Bulk, landmarks: Landmarks, x: np.ndarray, stretch: np.ndarray) -> None:
    searcher, dim = pilot.searcher, x.shape[1]
    homes = _homes(pilot, bulk.fit, x)
    with searcher.searching(homes[0].place):
        top = _top(windows.points(bulk.draws)[:, dim], dim)
        if reason := what_changed(searcher.surface(homes[0].place), landmarks, homes, top, stretch):
            raise TooChanged(reason)
    if pilot.trials.model.cycles < _CHEAP_CYCLES:
        starts = np.array([home.place for home in homes])
        found = Searcher(pilot.trials, searcher.effort * _CHEAP_SEARCH, pilot.rng).find_modes(starts)
        modes = len({peak.mode for peak in found.peaks}) * found.domain.group.order
        if found.problems or modes > len(np.unique(bulk.fit.modes, axis=0)):
            raise TooChanged("a brief search found more than the earlier modes")


def _homes(pilot: PilotRun, fit: Fit, x: np.ndarray) -> list[Peak]:
    """For each component, the ellipse of the earlier draws about its mode. The heaviest comes first."""
    owners, heights = fit.log_densities(x).argmax(axis=0), pilot.log_density(fit.modes)
    if not np.isfinite(heights).all():
        raise TooChanged("the density is zero where an earlier mode should now lie")
    homes = []
    for k in np.argsort(-fit.weights):
        mine = x[owners == k] if (owners == k).sum() > 2 * x.shape[1] else x
        homes.append(Peak(fit.modes[k], heights[k], triangle((mine - mine.mean(axis=0)).T / np.sqrt(len(mine)))))
    return homes


def _top(log_densities: np.ndarray, dim: int) -> float:
    """Where it would be for a normal. It is steadier than a funnel's true one."""
    return float(np.median(log_densities)) + dim / 2
