"""Looks where the fit is thin, and measures how long walkers stay there.

A fit cannot judge its own tails: where q is far below π no walker goes, so the draws show nothing. But a crowd that is
held above a floor of log π/q must stay in such places and explore them. Raising the floor to one of the crowd's own
quantiles, again and again, reaches strata of known and tiny mass (multilevel splitting: Au and Beck, 2001).

Then each stratum's walkers are let go. In balance a chain enters a region at the rate mass / stay (Kac's formula), so
the time that they take to leave says how long a run must be to give that region a fair chance.
"""

from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.diagnostics.strata import Stratum
from hastings.engine.crowd import Crowd
from hastings.moves.fitted.fit import Fit
from hastings.search.necks import Section, find_sections

_SHARES = (0.1, 0.2, 0.2, 0.2, 0.2)
"""Of each stratum's mass, that the next holds. The last has 1.6e-4 of the whole."""
_SURE_STRATA = 3
"""After so many, a ``frugal`` probe ends if the floor has all but stopped rising, since π/q then seems bounded."""
_LEVELLED, _THIN = 0.6, 1.5
"""In log units: a rise of the floor that counts as none, and a floor above the median that counts as thin."""
_ORDINARY = 0.7
"""A walker has left once its log π/q is below this quantile of the crowd's."""
_MOST_GONE = 0.9
"""Once this share of a stratum's walkers has left, the mean stay is known well enough."""
_EQUAL_HARM = 11.0
"""At this square of a z-score, missed mass shifts a variance by as many of its errors as it does a 1% tail."""
_HIGHEST_FLOOR = 20.0
"""Of a section of a neck. Beyond it the fit is simply absent."""
_KEPT_DRAWS = 16


@dataclass(frozen=True, eq=False)
class Probe:
    masses: np.ndarray
    floors: np.ndarray
    """Above the median of log π/q."""
    draws: np.ndarray
    """``(strata, draws, rows, walkers)``."""
    median: float
    ordinary: float
    """Two quantiles of the crowd's log π/q."""
    worths: np.ndarray
    """As in ``Stratum``."""

    @property
    def misses_a_neck(self) -> bool:
        return bool(((self.worths > 0) & (self.floors > _HIGHEST_FLOOR / 2)).any())

    @property
    def thin(self) -> bool:
        return bool(self.floors.max() > _THIN)


def split(pilot: PilotRun, fit: Fit, draws: np.ndarray, walkers: int, steps: int, frugal: bool) -> Probe:
    """From the crowd's ``draws``, with so many walkers and steps in each stratum."""
    floors, kept, tuning = [], [], fit.with_local_steps().tuning()
    log_weights = fit.log_weights(fit.folded(draws))
    median, ordinary = np.quantile(log_weights, [0.5, _ORDINARY])
    for share in _SHARES:
        # Evenly by rank, so that the thinnest place yet seen always gets a walker.
        ranks = np.linspace((1 - share) * (len(log_weights) - 1), len(log_weights) - 1, walkers).astype(int)
        chosen = np.argsort(log_weights, kind="stable")[ranks]
        crowd = Crowd.seeded(draws[chosen // draws.shape[2], :, chosen % draws.shape[2]].T, pilot.rng)
        floors.append(log_weights[chosen[0]])
        draws = pilot.trials.walk(pilot.plan({**tuning, "floor": floors[-1]}), crowd, steps, _KEPT_DRAWS, seen=False)[1]
        kept.append(draws := draws[len(draws) // 2 :])
        log_weights = fit.log_weights(fit.folded(draws))
        levelled = log_weights.max() < min(floors[-1] + _LEVELLED, median + _THIN)
        if frugal and levelled and len(floors) >= _SURE_STRATA:
            break
    masses = np.cumprod(_SHARES[: len(floors)])
    return Probe(masses, np.array(floors) - median, np.array(kept), median, ordinary, np.zeros(len(masses)))


def neck_sections(pilot: PilotRun, fit: Fit, draws: np.ndarray, ess: float, log_total: float) -> list[Section]:
    """Of the mode that has most of the draws."""
    states, searcher = fit.folded(draws), pilot.searcher
    modes = np.unique(fit.modes, axis=0, return_inverse=True)[1].ravel()
    owners = modes[fit.log_densities(states[:, :-1]).argmax(axis=0)]
    points = states[owners == np.bincount(owners).argmax(), :-1]
    with searcher.searching(points[0]):
        surface = searcher.surface(np.median(points, axis=0))
        return find_sections(surface, points, ess * len(points) / len(states), log_total, pilot.rng)


def with_sections(probe: Probe, fit: Fit, sections: list[Section]) -> Probe:
    """The floors cannot be raised far down the neck of a funnel, since the walkers' steps fail there. So its sections
    join the strata."""
    _, length, rows, walkers = probe.draws.shape
    for each in sections:
        folded = fit.folded(each.states.T[None])
        floor = min(np.median(fit.log_weights(folded)) - probe.median, _HIGHEST_FLOOR)
        filled = np.resize(np.pad(folded, ((0, 0), (0, rows - folded.shape[1]))), (1, length, walkers, rows))
        probe = replace(
            probe,
            masses=np.append(probe.masses, each.mass),
            floors=np.append(probe.floors, floor),
            draws=np.concatenate([probe.draws, filled.swapaxes(2, 3)]),
            worths=np.append(probe.worths, each.mass * max(each.distance**2 / _EQUAL_HARM, 1.0)),
        )
    return probe


def release(pilot: PilotRun, fit: Fit, probe: Probe, tuning: Tuning, most_steps: int) -> list[Stratum]:
    """Let the strata's walkers step by a tuning. A stay beyond ``most_steps`` is taken to be exponential."""
    strata, walkers = len(probe.masses), probe.draws.shape[-1]
    crowd, plan = Crowd.seeded(np.concatenate(probe.draws[:, -1], axis=1), pilot.rng), pilot.plan(tuning)
    home, spent, gone = np.repeat(np.arange(strata), walkers), np.zeros(strata), np.zeros(strata)
    places = probe.draws[:, -1, : fit.modes.shape[1], 0].copy()
    while crowd.walkers and crowd.step < most_steps:
        places[home] = crowd.state[: places.shape[1]].T  # of those that stay longest
        steps = max(crowd.step, 2)
        crowd, path, _ = pilot.trials.walk(plan, crowd, steps, 8, seen=False)
        out = fit.log_weights(fit.folded(path)).reshape(len(path), -1) < probe.ordinary
        left = out.any(axis=0)
        spent += np.bincount(home, np.where(left, out.argmax(axis=0) + 1, len(path)) * steps / len(path), strata)
        gone += np.bincount(home[left], minlength=strata)
        staying = ~left & (gone[home] < _MOST_GONE * walkers)
        crowd, home = Crowd(crowd.state[:, staying], crowd.streams[:, staying], crowd.step), home[staying]
    stays = spent / np.maximum(gone, 1)
    space = pilot.trials.model.space
    shown = map(space.show_roughly, places)
    return list(map(Stratum, probe.masses.tolist(), stays.tolist(), shown, probe.worths.tolist()))
