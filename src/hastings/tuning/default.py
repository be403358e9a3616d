"""Warm-up for the default move: search for modes, then walk and refit in turn until the fit stops gaining."""

from dataclasses import dataclass, replace

import numpy as np

from hastings.backends.runner import Crowd
from hastings.backends.trials import Trials
from hastings.engine.plan import Plan
from hastings.errors import TooLargeError
from hastings.moves.program import Program, Tuning
from hastings.tuning import windows
from hastings.tuning.climbing import Peak
from hastings.tuning.component import Component, ellipse, factor_of, triangle
from hastings.tuning.mixture import Fit, jump_rate
from hastings.tuning.search import MOST_MODES, Found, find_modes
from hastings.tuning.warps import of_tails

FEWEST_WALKERS = 32
"""The fit needs a crowd. If the user wants fewer walkers, the rest leave when warm-up ends."""
MOST_DIMENSIONS = 1000
GOOD_RATE = 0.5
"""If fewer jumps than this are accepted, it is worth looking for terms that bend the fit."""
THIN = 2.5
"""A fit is too thin where log π/q exceeds its median by this."""
MOST_WINDOWS = 80
MOST_POINTS = 8192
"""How many draws one fit reads, in few dimensions."""


@dataclass(frozen=True, eq=False)
class Tuned:
    fit: Fit
    crowd: Crowd
    problems: tuple[str, ...]


def tune_default(
    trials: Trials, program: Program, part: int, crowd: Crowd, steps: int | None, rng: np.random.Generator
) -> Tuned:
    """With ``steps`` given, the walkers take exactly that many. With none at all, they also stay at their starts."""
    dim = program.space.dim
    if dim > MOST_DIMENSIONS:
        raise TooLargeError(
            f"The default move fits a full covariance, in at most {MOST_DIMENSIONS} dimensions, but init has {dim}. "
            "Give a move, such as proposals.Langevin(gradient) or a Cycle over blocks."
        )
    starts = np.unique(program.start, axis=0)
    starts = starts[rng.permutation(len(starts))[:32]]
    tuned, found = _search_and_fit(trials, program, part, starts, crowd, steps, rng)
    if steps is None and not tuned.problems and not tuned.fit.bent:
        # A walker above every known peak has found a spike that the search missed.
        x, values = tuned.crowd.state[:dim].T, tuned.crowd.state[dim]
        heights = values - found.warps.apply(x)[1].sum(axis=1)
        if heights.max() > max(peak.height for peak in found.peaks) + 3:
            starts = np.vstack([x[heights.argmax()], tuned.fit.modes])
            tuned = _search_and_fit(trials, program, part, starts, tuned.crowd, steps, rng)[0]
    return tuned


def _search_and_fit(
    trials: Trials,
    program: Program,
    part: int,
    starts: np.ndarray,
    crowd: Crowd,
    steps: int | None,
    rng: np.random.Generator,
) -> tuple[Tuned, Found]:
    trials.stage = "searching for modes"
    found = find_modes(trials, starts, rng)
    masses = np.exp([peak.log_mass - found.peaks[0].log_mass for peak in found.peaks])
    weights = masses / masses.sum() + 0.3 / len(masses)
    components = [_first_component(found, peak) for peak in found.peaks]
    modes = found.warps.invert(np.array([peak.place for peak in found.peaks]))
    fit, problems = Fit(tuple(components), weights / weights.sum(), modes), []
    if steps != 0:
        trials.stage = "warming up"
        crowd = replace(crowd, state=_place(trials, found, fit.weights, crowd.state, rng))
        fit, crowd, problem = _refine(trials, program, part, fit, crowd, steps, rng)
        problems += [problem] if problem else []
    if not found.complete and len(np.unique(fit.modes, axis=0)) > MOST_MODES // 2:  # not just one ring or ridge
        problems.append(_TOO_MANY_MODES)
    return Tuned(fit, crowd, tuple(problems)), found


def _first_component(found: Found, peak: Peak) -> Component:
    lengths = np.where(found.heavy, np.linalg.norm(peak.frame, axis=1), 1.0)
    warps = of_tails(peak.place, lengths).where(found.heavy, found.warps)
    component = ellipse(warps, np.where(found.heavy, 0.0, peak.place), triangle(peak.frame / lengths[:, None]))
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
        x = found.warps.invert(places)
        values = trials.evaluate(x.reshape(-1, dim)).reshape(2, len(waiting), -1)
        fitness = np.nan_to_num(values[..., 0] - found.warps.apply(x)[1].sum(axis=-1), nan=-np.inf, neginf=-np.inf)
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


def _refine(
    trials: Trials, program: Program, part: int, fit: Fit, crowd: Crowd, allowed: int | None, rng: np.random.Generator
) -> tuple[Fit, Crowd, str | None]:
    """Windows double in length, except while the crowd is still spreading and each refit gains much."""
    space, dim, walkers = program.space, program.space.dim, crowd.walkers
    last = crowd.step + (allowed or max(60_000 * min(dim, 50) // walkers, 400))
    wanted, steps, usual = min(300 + 50 * dim, 3000), max((1024 + 32 * dim) // walkers, 16), None
    most_draws, ambitious, stalls = max(max(MOST_POINTS, 60 * dim) // walkers, 4), False, 0

    def plan() -> Plan:
        return Plan((program.operation(part, Tuning({(part, 0): fit.pack()})),))

    for _ in range(MOST_WINDOWS):
        crowd, window, tally = trials.walk(
            plan(), crowd, min(steps, last - crowd.step), most_draws * (1 + 11 * ambitious)
        )
        window = window[:, : dim + 1, :MOST_POINTS]
        brief = window[:: -(-len(window) // most_draws), :dim]
        x = windows.points(brief)
        usual = np.maximum(np.abs(program.start[0]) + 1, windows.spread(x)) if usual is None else usual
        if problem := windows.runaway(space, x, usual):
            return fit, crowd, problem
        z = fit.standardise(x)
        signs = np.column_stack([z, np.log((z * z).sum(axis=1))]).reshape(len(brief), -1, dim + 1)
        effective = float(np.quantile(windows.effective_draws(signs.transpose(0, 2, 1)), 0.3))
        states = windows.points(window)
        excess = states[:, -1] - np.logaddexp.reduce(fit.log_densities(states[:, :-1]), axis=0)
        excess -= np.median(excess)
        x, held_out = _lessons(fit, window, excess, len(x), rng)
        fit, jumps, bent = fit.with_tally(tally), jump_rate(tally), fit.bent
        if crowd.step == last:
            break
        fit, gain = fit.with_draws(x, held_out, effective, space, ambitious)
        # Calls of a Python function are dear, so a fair fit will do for one.
        stalled = gain < 0.04 + 0.005 * dim or (not trials.model.compiled[0] and jumps > 0.35 and gain < 0.5)
        enough = effective > wanted * (1 if jumps < GOOD_RATE else 0.5) and (ambitious or jumps > GOOD_RATE)
        stalls = stalls + 1 if stalled and enough else 0
        # Beyond where the fit is too thin, as in a funnel's neck, lies mass that no walker has reached yet.
        if stalls > (2 if ambitious and np.mean(excess > THIN) > (0.002 if bent else 0.01) else 0):
            break
        if gain < 0.5 + 0.1 * dim:
            ambitious = ambitious or jumps < GOOD_RATE
            steps *= 2
    if allowed and crowd.step < last:
        crowd = trials.walk(plan(), crowd, last - crowd.step, 1)[0]
    return fit, crowd, _unresolved(fit, program)


def _lessons(
    fit: Fit, window: np.ndarray, excess: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The draws to fit, and which of them to hold out. ``excess`` is log π/q at each, less its median.

    A window with draws to spare gives more of those where walkers stick because the fit is too thin, and of those far
    out along its first coordinates, where its terms would otherwise have to extrapolate.
    """
    x, held_out = windows.points(window[:, :-1]), np.tile(np.arange(window.shape[2]) % 4 == 1, len(window))
    if len(x) == count:
        return x, held_out
    fresh = np.diff(window[:, -1], axis=0, prepend=np.nan).ravel() != 0
    favour = np.where(fresh, (excess - 0.5).clip(0, 2.5), 0.0)
    if fit.bent:
        favour = np.maximum(favour, (0.4 * (fit.standardise(x)[:, :3] ** 2).max(axis=1) - 0.8).clip(0, 3) * fresh)
    chosen = np.sort(np.argpartition(-favour - rng.gumbel(size=len(x)), count)[:count])
    return x[chosen], held_out[chosen]


def _unresolved(fit: Fit, program: Program) -> str | None:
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
    return windows.describe_runaway(program.space, involved)
