"""The default move: the fitted move where a fit is good, the Hamiltonian move where it is not, and both where the one
must go between the modes that the other explores. Warm-up chooses from counts alone, and the tuning records the choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Tuning
from hastings.adaptation.remarks import Remarks
from hastings.adaptation.windows import effective_draws
from hastings.compile.python import Function
from hastings.diagnostics.strata import USUAL_ESS
from hastings.engine.plan import Update
from hastings.moves.base import ElementaryMove
from hastings.moves.fitted.adapter import FitAdapter
from hastings.moves.fitted.bulk import Bulk, fit_bulk, fit_modes, training_set, walk_window
from hastings.moves.fitted.fit import Fit
from hastings.moves.fitted.move import Fitted
from hastings.moves.fitted.start import HEAVY, first_fit
from hastings.moves.fitted.tails import Tails, fit_tails, probe_tails, tail_remarks, time_stays
from hastings.moves.hamiltonian import descent
from hastings.moves.hamiltonian.adapter import HamiltonianAdapter
from hastings.moves.hamiltonian.chart import Chart
from hastings.moves.hamiltonian.move import Hamiltonian
from hastings.proposals.base import Site
from hastings.search.glance import MOST_SEARCHED, MOST_UNGLANCED
from hastings.search.modes import Found
from hastings.search.rays import list_names

MOST_BENT = 16
"""With more, a gradient is a quicker cure for a poor ellipse than the fit's nonlinear terms are."""
POOR_RATE = 0.25
"""A fit whose independence proposals are accepted less often than this gives way to the gradient."""
SLUGGISH_TIME, TIMED_STEPS = 8, 64
"""Trajectories with a longer autocorrelation time, over so many steps, seldom get to the ends of a curved ridge. The
fit may then bend after all."""
FIRST_REFITS = 2
"""Of slightly thin tails, before the gradient is tried. Most that refits can mend at all take no more."""
SAFE_ESS = 10_000
"""Tails that would hold back a run of this ESS get the gradient's help."""
MOST_REPEATS = 64
"""Beside a trajectory, the fitted move steps until it has done as much work, or this often."""
MOST_JUMPING = 12
"""Coordinates of a large model that have further peaks along their axes, and get a fitted move of their own."""
MOST_HINTS = 4
"""To climb from at first. The search then finds the rest for itself."""
OUTWEIGHING = 3.0
"""In log units: by so much the walkers' mass must exceed a peak's, since both are only Laplace's estimates."""
AMID = 3.0
"""A peak is amid the walkers if it is within so many of their sd in every coordinate."""
JOINT_STEPS = 48
"""Of both moves together, for each of two refits of the modes."""


@dataclass(frozen=True, eq=False)
class Default(ElementaryMove):
    on: Any = None

    @property
    def name(self) -> str:
        return "default"

    @property
    def title(self) -> str:
        return "the default move"

    def functions(self, site: Site) -> tuple[Function, ...]:
        return (site.gradient,) if site.gradient and site.gradient.wanted else ()

    def adapter(self, site: Site) -> Adapter:
        return _Choosing(site)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        return [update for _, _, update in _chosen(site, functions, tuning)]

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        remarks = Remarks()
        for move, its_site, update in _chosen(site, (), tuning):
            remarks, tally = (
                remarks + move.remarks(its_site, tuning, tally[: update.tally_rows]),
                tally[update.tally_rows :],
            )
        return remarks


def _chosen(
    site: Site, functions: tuple[Function, ...], tuning: Tuning
) -> Iterator[tuple[ElementaryMove, Site, Update]]:
    """The two moves' tunings have no name in common, so one may hold both."""
    if "menu" in tuning:
        block = replace(site, on=tuple(tuning["block"].astype(int).tolist())) if "block" in tuning else site
        (update,) = Fitted().operations(block, (), tuning)
        yield Fitted(), block, replace(update, name="Fitted", on=block.on, repeats=int(tuning.get("repeats", 1)))
    if "settings" in tuning:
        (update,) = Hamiltonian().operations(site, functions, tuning)
        yield Hamiltonian(), site, replace(update, name="Hamiltonian")


@dataclass(frozen=True, eq=False)
class _Choosing(Adapter):
    site: Site

    explores = True

    def start(self, pilot: PilotRun) -> Adapter:
        site = self.site
        if site.size > MOST_UNGLANCED and pilot.gradient:
            return _start_large(pilot, site) if site.whole else HamiltonianAdapter(site).start(pilot)
        if pilot.steps == 0 or not site.whole or site.size > MOST_UNGLANCED:
            return FitAdapter(site).start(pilot)
        return _start_from_peaks(pilot, site, pilot.searcher.find_modes(site.start))


@dataclass(frozen=True, eq=False)
class _Both(Adapter):
    """On a hot rung, the Hamiltonian move goes on alone, since the ladder is then the way between modes."""

    fit: Fit
    hamiltonian: HamiltonianAdapter
    more: Tuning
    remarks: Remarks = Remarks()

    explores = frozen = True

    def tuning(self) -> Tuning:
        return {**self.fit.tuning(), **self.hamiltonian.tuning(), **self.more}

    def heated(self, factor: float) -> Adapter:
        return self.hamiltonian.heated(factor)


def _start_from_peaks(pilot: PilotRun, site: Site, found: Found, tuned: HamiltonianAdapter | None = None) -> Adapter:
    """Fit. The gradient is compiled only once the fit has proved poor or thin.

    ``tuned`` suits the present crowd but is slow, so even a poor fit is kept beside it.
    """
    steps, first, at_start = pilot.steps, pilot.crowd.step, pilot.crowd.state
    if found.improper:
        return FitAdapter(site, first_fit(found), remarks=pilot.searcher.remarks(found))

    heavy = bool((found.tail_index < HEAVY).any())  # trajectories are slow to go out along such a tail

    def may_bend() -> bool:
        return site.size <= MOST_BENT or tuned is not None or heavy or not pilot.gradient

    pilot.steps = steps and max(steps // 3, 1)  # the rest is for whichever move is chosen
    found, bulk = fit_modes(pilot, found, site.start[0], may_bend)
    pilot.steps = steps and first + steps - pilot.crowd.step
    remarks = pilot.searcher.remarks(found)
    poor = bulk.rate < POOR_RATE and not found.problems and pilot.steps != 0
    alone = poor and not tuned and not bulk.fit.multimodal
    if alone and (hamiltonian := _tune_in_one_mode(pilot, site, found, bulk, at_start)):
        if not may_bend() and not bulk.problems and _is_sluggish(pilot, hamiltonian):
            return _start_from_peaks(pilot, site, found, hamiltonian)
        return replace(hamiltonian, remarks=remarks + hamiltonian.remarks + Remarks(modes=bulk.fit.only_mode()))
    if poor and not bulk.problems and pilot.gradient:
        if tuned:
            pilot.crowd = replace(pilot.crowd, state=at_start)
        hamiltonian = tuned or HamiltonianAdapter(site, cold=False).start(pilot)
        both = _with_modes_refitted(pilot, _Both(bulk.fit, hamiltonian, {}), bulk)
        return replace(both, remarks=remarks + hamiltonian.remarks)
    if pilot.steps and not bulk.problems:
        bulk = fit_bulk(pilot, bulk.fit, site.start[0], may_bend)
    if (remarks := remarks + Remarks(bulk.problems)).problems:
        return FitAdapter(site, bulk.fit, frozen=True, remarks=remarks)
    return _mend_tails(pilot, site, probe_tails(pilot, bulk), remarks)


def _tune_in_one_mode(
    pilot: PilotRun, site: Site, found: Found, bulk: Bulk, at_start: np.ndarray
) -> HamiltonianAdapter | None:
    """A climb that never ended may have led the walkers down the neck of a funnel, from where the way back is very
    slow, and which looks like a ridge without end. So trajectories then set out from the start, and are kept if they
    come upon more mass. None if there is no gradient, or if the fit's problems stand."""
    if not found.peaks[0].summit and pilot.steps is None and pilot.gradient:
        at_peak, pilot.crowd = pilot.crowd.state, replace(pilot.crowd, state=at_start)
        hamiltonian = HamiltonianAdapter(site, cold=True).start(pilot)
        if _outweighs(pilot, hamiltonian, found):
            return hamiltonian
        pilot.crowd = replace(pilot.crowd, state=at_peak)
    return HamiltonianAdapter(site, cold=True).start(pilot) if not bulk.problems and pilot.gradient else None


def _is_sluggish(pilot: PilotRun, hamiltonian: HamiltonianAdapter) -> bool:
    if pilot.steps is not None or hamiltonian.remarks.problems:
        return False
    draws = pilot.walk(hamiltonian.tuning(), TIMED_STEPS, TIMED_STEPS)[0][:, : hamiltonian.site.size + 1]
    return bool(effective_draws(draws).min() * SLUGGISH_TIME < TIMED_STEPS * pilot.crowd.walkers)


def _outweighs(pilot: PilotRun, hamiltonian: HamiltonianAdapter, found: Found) -> bool:
    return not hamiltonian.remarks.problems and hamiltonian.log_mass(pilot) > found.peaks[0].log_mass + OUTWEIGHING


def _found_nothing_new(pilot: PilotRun, hamiltonian: HamiltonianAdapter, found: Found) -> bool:
    """Whether the search's one mode is that of the walkers, or is far lighter."""
    if found.problems or found.domain.group.order > 1 or len({peak.mode for peak in found.peaks}) > 1:
        return False
    walkers, peaks = found.surface.places(pilot.points), np.array([peak.place for peak in found.peaks])
    amid = np.abs(peaks - walkers.mean(axis=0)) < AMID * walkers.std(axis=0)
    return bool(amid.all()) or _outweighs(pilot, hamiltonian, found)


def _mend_tails(pilot: PilotRun, site: Site, tails: Tails, remarks: Remarks) -> Adapter:
    """By a few refits; failing that, by trajectories beside the fitted move; failing that too, by many refits."""
    if pilot.steps is None:
        refits_are_quicker = site.size <= MOST_BENT and not tails.are_slow(USUAL_ESS)
        tails = fit_tails(pilot, tails, FIRST_REFITS * refits_are_quicker)
        if tails.are_slow(SAFE_ESS) and pilot.gradient:
            hamiltonian = HamiltonianAdapter(site, cold=False).start(pilot)
            both = _Both(tails.bulk.fit, hamiltonian, {"repeats": _repeats(pilot, site, hamiltonian)})
            helped = time_stays(pilot, tails, both.tuning())
            if not helped.steps_needed() and not hamiltonian.remarks.problems:
                return replace(both, remarks=remarks + hamiltonian.remarks + tail_remarks(pilot, helped, helped=True))
            pilot.crowd = replace(pilot.crowd, state=tails.bulk.state)
        if tails.are_slow(SAFE_ESS):
            tails = fit_tails(pilot, tails)
            remarks += Remarks(notes=(pilot.gradient.note,) if pilot.gradient.note else ())
    tails = time_stays(pilot, tails)
    return FitAdapter(site, tails.bulk.fit, frozen=True, remarks=remarks + tail_remarks(pilot, tails))


def _repeats(pilot: PilotRun, site: Site, hamiltonian: HamiltonianAdapter) -> np.ndarray:
    """A fitted step costs a call and about three triangular products."""
    (update,) = Hamiltonian().operations(site, (), hamiltonian.tuning())
    model, trajectory = pilot.trials.model, hamiltonian.dynamics.step_work * update.gradients
    steps = trajectory / (model.cycles + 100 * site.size + site.size**2 / 2) if model.compiled[0] else update.gradients
    return np.clip(np.rint(steps), 1, MOST_REPEATS)


def _with_modes_refitted(pilot: PilotRun, both: _Both, bulk: Bulk) -> _Both:
    """Trajectories give the draws that the fit could not get for itself."""
    both = replace(both, more={"repeats": _repeats(pilot, both.hamiltonian.site, both.hamiltonian)})
    for _ in range(2 * (pilot.steps is None)):
        bulk = walk_window(pilot, both.fit, JOINT_STEPS, both.tuning())
        x, judges = training_set(bulk.fit, bulk.draws)
        both = replace(both, fit=bulk.fit.with_draws(x, judges, bulk.ess, pilot.trials.model.space, False)[0])
    return both


def _start_large(pilot: PilotRun, site: Site) -> Adapter:
    """Trajectories find the mass. If a glance then shows more modes, or they mix slowly, search in full and fit. In
    a model too large for that, give the axes that have further peaks a fitted move of their own."""
    hamiltonian = HamiltonianAdapter(site).start(pilot)
    if pilot.steps == 0:
        return hamiltonian
    seen, remarks = pilot.searcher.glance(
        pilot.points, pilot.plan(hamiltonian.tuning()), partial(_ascend, pilot, hamiltonian.dynamics.geometry.chart)
    )
    if seen.calls_for_search or (hamiltonian.slow and site.size <= MOST_SEARCHED and not remarks.problems):
        found = pilot.searcher.find_modes(np.vstack([pilot.points[:2], seen.hints[:MOST_HINTS]]))
        if not _found_nothing_new(pilot, hamiltonian, found):
            return _start_from_peaks(pilot, site, found)
        if hamiltonian.slow:
            return _start_from_peaks(pilot, site, found, hamiltonian)
        return replace(hamiltonian, remarks=pilot.searcher.remarks(found) + hamiltonian.remarks)
    if len(seen.far_hints):
        hamiltonian = _with_walkers_at(pilot, hamiltonian, seen.far_hints)
    remarks, axes = remarks + hamiltonian.remarks, seen.peaked
    if len(axes) > MOST_JUMPING:
        problem = (
            f"The density has further peaks along {list_names(site.space, np.isin(site.on, axes))}, and the default "
            f"move jumps in at most {MOST_JUMPING} coordinates of so large a model. Keep one peak of each with bounds, "
            "or give a Cycle of moves.Hamiltonian() and a moves.Fitted(on=...) for each."
        )
        remarks += Remarks((problem,))
    if not axes or remarks.problems:
        return replace(hamiltonian, remarks=remarks)
    found = pilot.searcher.find_modes(pilot.points[:1], axes)
    more = {"block": np.array(axes), "repeats": np.array(len(axes))}
    both = _Both(first_fit(found).with_transfers(), hamiltonian, more, remarks + Remarks(found.problems))
    if pilot.steps is None:
        pilot.walk(both.tuning(), JOINT_STEPS, 1)
    return both


def _with_walkers_at(pilot: PilotRun, hamiltonian: HamiltonianAdapter, points: np.ndarray) -> HamiltonianAdapter:
    """Warm up again with a quarter of the crowd there. They join the rest, or are moved there if they have next to no
    mass. If they do neither, the verdict sees that the walkers disagree."""
    starts, count = pilot.points, max(pilot.crowd.walkers // 4, 1)
    starts[-count:] = points[np.arange(count) % len(points)]
    pilot.crowd = replace(pilot.crowd, state=pilot.trials.crowd_at(starts, pilot.crowd.streams).state)
    return replace(hamiltonian, cold=True).start(pilot)


def _ascend(pilot: PilotRun, chart: Chart, points: np.ndarray) -> np.ndarray:
    """Up the gradient from ``(n, dim)`` points, as far as the height at which the walkers are.

    It climbs in units of their spread, with each step kept short, since a far slope says little of what lies ahead.
    """
    crowd = chart.positions(pilot.points.T)
    unit = crowd.std(axis=1, keepdims=True) + 1e-150

    def objective(scaled: np.ndarray, _: object = None) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = chart.differentiate(pilot.trials, chart.states(unit * scaled, points.T))
        return values, unit * gradients

    goal, starts = float(np.median(objective(crowd / unit)[0])), chart.positions(points.T) / unit
    ends = descent.climb(objective, starts, np.arange(len(points)), np.ones(len(unit)), np.arange(len(unit)), goal)[0]
    return chart.states(unit * ends, points.T).T
