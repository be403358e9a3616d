"""The fitted move's pilot run: search for modes, then walk and refit in turn until the fit stops gaining."""

from dataclasses import replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import PilotRun
from hastings.adaptation.trials import Trials
from hastings.covariance import triangle
from hastings.model.space import Space
from hastings.model.transforms import of_tails
from hastings.moves.fitted.component import Component, ellipse, factor_of
from hastings.moves.fitted.fit import Fit, independence_rate
from hastings.search.modes import MOST_MODES, Found, find_modes
from hastings.search.optimiser import Peak

GOOD_RATE = 0.5
"""If fewer independence proposals than this are accepted, it is worth looking for nonlinear terms."""
THIN = 2.5
"""A fit is too thin where log π/q exceeds its median by this."""
MOST_WINDOWS = 80
MOST_POINTS = 8192
"""How many draws one fit reads, in few dimensions."""


def search_and_fit(pilot: PilotRun, init: np.ndarray) -> tuple[Fit, tuple[str, ...]]:
    """The fit and any problems. The walkers take exactly ``pilot.steps``, and with none they stay at their starts."""
    starts = np.unique(init, axis=0)
    fit, problems, found = _from_starts(pilot, init, starts[pilot.rng.permutation(len(starts))[:32]])
    if pilot.steps is None and not problems and not fit.nonlinear:
        # A walker above every known peak has found a spike that the search missed.
        x = pilot.points
        heights = pilot.crowd.state[x.shape[1]] - found.transforms.apply(x)[1].sum(axis=1)
        if heights.max() > max(peak.height for peak in found.peaks) + 3:
            fit, problems, _ = _from_starts(pilot, init, np.vstack([x[heights.argmax()], fit.modes]))
    return fit, problems


def _from_starts(pilot: PilotRun, init: np.ndarray, starts: np.ndarray) -> tuple[Fit, tuple[str, ...], Found]:
    trials = pilot.trials
    trials.stage = "searching for modes"
    found = find_modes(trials.log_density, trials.model.space, starts, pilot.rng)
    fit, problems = first_fit(found), []
    if pilot.steps != 0:
        trials.stage = "warming up"
        pilot.crowd = replace(pilot.crowd, state=_place(trials, found, fit.weights, pilot.crowd.state, pilot.rng))
        fit, problem = _refine(pilot, fit, np.abs(init[0]) + 1)
        problems += [problem] if problem else []
    if not found.complete and len(np.unique(fit.modes, axis=0)) > MOST_MODES // 2:  # not just one ring or ridge
        problems.append(_TOO_MANY_MODES)
    return fit, tuple(problems), found


def first_fit(found: Found) -> Fit:
    """The ellipse at each peak."""
    masses = np.exp([peak.log_mass - found.peaks[0].log_mass for peak in found.peaks])
    weights = masses / masses.sum() + 0.3 / len(masses)
    modes = found.transforms.invert(np.array([peak.place for peak in found.peaks]))
    return Fit(tuple(_first_component(found, peak) for peak in found.peaks), weights / weights.sum(), modes)


def held_out(walker: np.ndarray) -> np.ndarray:
    """Whether each of these walkers judges a fit, instead of training it."""
    return walker % 4 == 1


def stalled_gain(dim: int) -> float:
    """A refit that gains less log-density than this on each draw is no better."""
    return 0.04 + 0.005 * dim


def _first_component(found: Found, peak: Peak) -> Component:
    lengths = np.where(found.heavy, np.linalg.norm(peak.frame, axis=1), 1.0)
    transforms = of_tails(peak.place, lengths).where(found.heavy, found.transforms)
    component = ellipse(transforms, np.where(found.heavy, 0.0, peak.place), triangle(peak.frame / lengths[:, None]))
    return replace(component, df=7.0 + len(lengths), heavy=found.heavy)


_TOO_MANY_MODES = (
    f"The search found more than {MOST_MODES} modes that matter, which is more than the default move can keep. "
    "Narrow the bounds, remove a symmetry, or use move=moves.Tempering(proposals.Gaussian())."
)


def _place(
    trials: Trials, found: Found, weights: np.ndarray, state: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Put walkers in every mode, at the better half of some draws from its ellipse."""
    dim, walkers = trials.model.space.dim, state.shape[1]
    homes = np.searchsorted(np.cumsum(weights), (np.arange(walkers) + 0.5) / walkers)
    homes[-len(weights) :] = np.arange(len(weights))
    state, waiting = state.copy(), np.arange(walkers)
    for shrink in (1.0, 0.5, 0.1, 1e-3, 0.0):
        noise = shrink * rng.normal(size=(2, len(waiting), dim))
        places = np.empty_like(noise)
        for k, peak in enumerate(found.peaks):
            places[:, homes[waiting] == k] = peak.place + noise[:, homes[waiting] == k] @ peak.frame.T
        x = found.transforms.invert(places)
        values = trials.evaluate(x.reshape(-1, dim)).reshape(2, len(waiting), -1)
        fitness = np.nan_to_num(values[..., 0] - found.transforms.apply(x)[1].sum(axis=-1), nan=-np.inf, neginf=-np.inf)
        best = (
            (fitness + (noise**2).sum(axis=-1) / 2 + rng.gumbel(size=fitness.shape)).argmax(axis=0),
            np.arange(len(waiting)),
        )
        heights = np.array([peak.height for peak in found.peaks])[homes[waiting]]
        good = fitness[best] > heights - 20 - 2 * dim
        state[:, waiting[good]] = np.hstack([x[best], values[best]])[good].T
        if not len(waiting := waiting[~good]):
            break
    return state


def _refine(pilot: PilotRun, fit: Fit, start_size: np.ndarray) -> tuple[Fit, str | None]:
    """Windows double in length, except while the crowd is still spreading and each refit gains much."""
    model, walkers = pilot.trials.model, pilot.crowd.walkers
    space, dim = model.space, model.space.dim
    last = pilot.crowd.step + (pilot.steps or max(60_000 * min(dim, 50) // walkers, 400))
    wanted, steps, usual = min(300 + 50 * dim, 3000), max((1024 + 32 * dim) // walkers, 16), None
    most_draws, with_terms, stalls = max(max(MOST_POINTS, 60 * dim) // walkers, 4), False, 0

    for _ in range(MOST_WINDOWS):
        window, tally = pilot.walk(
            fit.tuning(), min(steps, last - pilot.crowd.step), most_draws * (1 + 11 * with_terms)
        )
        window = window[:, : dim + 1, :MOST_POINTS]
        brief = window[:: -(-len(window) // most_draws), :dim]
        x = windows.points(brief)
        usual = np.maximum(start_size, windows.spread(x)) if usual is None else usual
        if problem := windows.runaway(space, x, usual):
            return fit, problem
        z = fit.standardise(x)
        signs = np.column_stack([z, np.log((z * z).sum(axis=1))]).reshape(len(brief), -1, dim + 1)
        effective = float(np.quantile(windows.effective_draws(signs.transpose(0, 2, 1)), 0.3))
        states = windows.points(window)
        excess = states[:, -1] - np.logaddexp.reduce(fit.log_densities(states[:, :-1]), axis=0)
        excess -= np.median(excess)
        x, judges = _training_draws(fit, window, excess, len(x), pilot.rng)
        fit, rate, nonlinear = fit.with_tally(tally), independence_rate(tally), fit.nonlinear
        if pilot.crowd.step == last:
            break
        fit, gain = fit.with_draws(x, judges, effective, space, with_terms)
        # Calls of a Python function are dear, so a fair fit will do for one.
        stalled = gain < stalled_gain(dim) or (not model.compiled[0] and rate > 0.35 and gain < 0.5)
        enough = effective > wanted * (1 if rate < GOOD_RATE else 0.5) and (with_terms or rate > GOOD_RATE)
        stalls = stalls + 1 if stalled and enough else 0
        # Beyond where the fit is too thin, as in a funnel's neck, lies mass that no walker has reached yet.
        if stalls > (2 if with_terms and np.mean(excess > THIN) > (0.002 if nonlinear else 0.01) else 0):
            break
        if gain < 0.5 + 0.1 * dim:
            with_terms = with_terms or rate < GOOD_RATE
            steps *= 2
    if pilot.steps and pilot.crowd.step < last:
        pilot.walk(fit.tuning(), last - pilot.crowd.step, 1)
    return fit, _unresolved(fit, space)


def _training_draws(
    fit: Fit, window: np.ndarray, excess: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The draws to fit, and which of them to hold out. ``excess`` is log π/q at each, less its median.

    A window with draws to spare gives more of those where walkers stick because the fit is too thin, and of those far
    out along its first coordinates, where its terms would otherwise have to extrapolate.
    """
    x, judges = windows.points(window[:, :-1]), np.tile(held_out(np.arange(window.shape[2])), len(window))
    if len(x) == count:
        return x, judges
    fresh = np.diff(window[:, -1], axis=0, prepend=np.nan).ravel() != 0
    favour = np.where(fresh, (excess - 0.5).clip(0, 2.5), 0.0)
    if fit.nonlinear:
        favour = np.maximum(favour, (0.4 * (fit.standardise(x)[:, :3] ** 2).max(axis=1) - 0.8).clip(0, 3) * fresh)
    chosen = np.sort(np.argpartition(-favour - rng.gumbel(size=len(x)), count)[:count])
    return x[chosen], judges[chosen]


def _unresolved(fit: Fit, space: Space) -> str | None:
    """A ridge that the data do not pin down grows until rounding stops it, and may then look settled."""
    component = fit.components[int(fit.weights.argmax())]
    lengths = np.linalg.norm(factor_of(component), axis=1)
    if not (thin := np.exp(component.log_spread) < 1e-10 * lengths).any():
        return None
    i = int(thin.argmax())
    involved = np.zeros(component.dim, bool)
    involved[component.order] = (np.abs(component.linear[i]) * lengths > 1e-3 * lengths[i]) | (
        np.arange(len(thin)) == i
    )
    return windows.describe_runaway(space, involved)
