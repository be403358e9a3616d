"""Fits the bulk of the target: the crowd walks and is refitted in turn, until the fit stops gaining."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.model.space import Space
from hastings.moves.fitted.component import factor_of
from hastings.moves.fitted.fit import GOOD_RATE, Fit, independence_rate
from hastings.moves.fitted.start import first_fit, place_walkers
from hastings.search.modes import Found
from hastings.search.rays import list_names

MOST_POINTS = 8192
"""How many draws one fit reads, in few dimensions."""
_POINTS_EACH = 60
"""And for each coordinate, in many."""
_CALLS_EACH, _COUNTED_DIMENSIONS, _FEWEST_STEPS = 15_000, 50, 400
"""The budget. A fit that is still poor after so many calls for each coordinate is better left to another kernel."""
_MOST_WINDOWS = 80
_FAIR_RATE, _FAIR_GAIN = 0.35, 0.5
"""Calls of a Python function are dear, so for one a fit will do that has this rate, and gains less than this."""
_PATIENCE, _HOPELESS_RATE = 3, 0.02
"""An ellipse that may not bend gets so many poor windows, or just one refit if its rate is below this."""
_SPIKE = 3.0
"""In log units: more than a climb's top can be short of its peak."""
_RESOLUTION = 1e-10
"""A ridge that is this much thinner than it is long has been stopped by rounding."""


@dataclass(frozen=True, eq=False)
class Bulk:
    fit: Fit
    draws: np.ndarray
    """Of the last window, ``(draws, rows, walkers)``."""
    state: np.ndarray
    """The crowd's, at its end."""
    ess: float
    rate: float
    """At which that window accepted independence proposals."""
    problems: tuple[str, ...] = ()


def held_out(walker: np.ndarray) -> np.ndarray:
    """Whether each of these walkers judges a fit, instead of training it."""
    return walker % 4 == 1


def stalled_gain(dim: int) -> float:
    """A refit that gains less log-density than this on each draw is no better."""
    return 0.04 + 0.005 * dim


def walk_window(pilot: PilotRun, fit: Fit, steps: int, tuning: Tuning | None = None) -> Bulk:
    """The fit comes back with its shares of steps tuned. A ``tuning`` may add updates after the fit's own."""
    dim, walkers = fit.modes.shape[1], pilot.crowd.walkers
    draws, tally = pilot.walk(tuning or fit.tuning(), steps, max(max(MOST_POINTS, _POINTS_EACH * dim) // walkers, 4))
    draws, tally = draws[..., :MOST_POINTS], tally[: len(fit.components) * len(fit.shares)]
    z = fit.standardise(fit.folded(draws)[:, :-1])
    watched = np.column_stack([z, np.log((z * z).sum(axis=1))]).reshape(len(draws), -1, dim + 1)
    ess = float(np.quantile(windows.effective_draws(watched.transpose(0, 2, 1)), 0.3))  # of a fairly slow coordinate
    return Bulk(fit.with_tally(tally), draws, pilot.crowd.state, ess, independence_rate(tally))


def training_set(fit: Fit, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of ``(draws, rows, walkers)``, and which of them to hold out."""
    return fit.folded(draws)[:, :-1], np.tile(held_out(np.arange(draws.shape[2])), len(draws))


def fit_modes(pilot: PilotRun, found: Found, start: np.ndarray, may_bend: Callable[[], bool]) -> tuple[Found, Bulk]:
    """Spread the crowd over the peaks, and fit. A walker that climbs above them all has found a spike that the search
    missed, so both are then done once more."""
    for may_repeat in (pilot.steps is None and bool(pilot.searcher.effort), False):
        fit = first_fit(found)
        place_walkers(pilot, found, fit.weights)
        bulk, x = fit_bulk(pilot, fit, start, may_bend), pilot.points
        heights = pilot.crowd.state[x.shape[1]] - found.surface.transforms.apply(x)[1].sum(axis=1)
        spike = heights.max() > max(peak.height for peak in found.peaks) + _SPIKE
        # In a funnel the walkers rise above the peaks as a matter of course.
        if (
            not (may_repeat and spike)
            or bulk.problems
            or bulk.fit.nonlinear
            or (bulk.rate < _FAIR_RATE and not may_bend())
        ):
            break
        found = pilot.searcher.find_modes(np.vstack([x[heights.argmax()], bulk.fit.modes]))
    return found, bulk


def fit_bulk(pilot: PilotRun, fit: Fit, start: np.ndarray, may_bend: Callable[[], bool]) -> Bulk:
    """Windows double in length, except while the crowd is still spreading and each refit gains much.

    Terms are sought only once an ellipse has proved poor. If it may not bend then, the fit is soon given up.
    """
    model, walkers = pilot.trials.model, pilot.crowd.walkers
    space, dim = model.space, model.space.dim
    budget = pilot.steps or max(_CALLS_EACH * min(dim, _COUNTED_DIMENSIONS) // walkers, _FEWEST_STEPS)
    last, usual, with_terms, poor_windows = pilot.crowd.step + budget, None, False, 0
    steps = max((1024 + 32 * dim) // walkers, 16)  # enough draws for a first covariance, and for each walker to move
    wanted_ess = min(300 + 50 * dim, 3000)  # that for a covariance good enough to accept most proposals

    for count in range(_MOST_WINDOWS):
        bulk = walk_window(pilot, fit, min(steps, last - pilot.crowd.step))
        fit, (x, judges) = bulk.fit, training_set(fit, bulk.draws)
        usual = np.maximum(np.abs(start) + 1, windows.spread(x)) if usual is None else usual
        problem = windows.runaway(space, x, usual)
        if not problem and not fit.multimodal:
            problem = windows.lost_in_neck(space, x, windows.points(bulk.draws)[:, dim], pilot.log_density)
        if problem:
            return replace(bulk, problems=(problem,))
        if pilot.crowd.step == last:
            break
        fit, gain = fit.with_draws(x, judges, bulk.ess, space, with_terms)
        good, spreading = bulk.rate > GOOD_RATE, gain > 0.5 + 0.1 * dim
        stalled = gain < stalled_gain(dim) or (not model.compiled[0] and bulk.rate > _FAIR_RATE and gain < _FAIR_GAIN)
        if stalled and bulk.ess > wanted_ess / (1 + good) and (good or with_terms):
            break
        if not spreading:
            poor_windows += not good
            with_terms, steps = with_terms or (not good and may_bend()), 2 * steps
        if (
            not with_terms
            and not good
            and (poor_windows >= _PATIENCE or (bulk.rate < _HOPELESS_RATE and count and not may_bend()))
        ):
            break
    if pilot.steps and pilot.crowd.step < last:
        bulk = walk_window(pilot, fit, last - pilot.crowd.step)
    return replace(bulk, fit=fit, problems=_unresolved(fit, space, np.abs(start) + 1))


def _unresolved(fit: Fit, space: Space, usual: np.ndarray) -> tuple[str, ...]:
    """A ridge that the data do not pin down grows until rounding stops it, and may then look settled. One that is as
    thin but of the ``usual`` length has shrunk instead."""
    component = fit.components[int(fit.weights.argmax())]
    lengths = np.linalg.norm(factor_of(component), axis=1)
    if not (thin := np.exp(component.log_spread) < _RESOLUTION * lengths).any():
        return ()
    i = int(thin.argmax())
    involved = np.zeros(component.dim, bool)
    involved[component.order] = np.abs(component.linear[i]) * lengths > 1e-3 * lengths[i]
    involved[component.order[i]] = True
    if lengths[i] > windows.DRAGGED * usual[component.order[i]]:
        return (windows.describe_runaway(space, involved),)
    return (
        f"{list_names(space, involved)} are tied together more tightly than floating point can follow, as in the neck "
        "of a funnel. Write a group as its centre plus its scale times standard normal parameters, and check that the "
        "density has a finite integral as that scale goes to 0.",
    )
