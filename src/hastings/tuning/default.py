"""Warm-up for the default move: search for modes, then walk and refit in turn until the fit stops gaining."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.backends.runner import Crowd
from hastings.backends.trials import Trials
from hastings.engine.plan import Plan
from hastings.errors import TooLargeError
from hastings.moves.program import Program, Tuning
from hastings.proposals import fitted
from hastings.proposals.fitted import GLIDE, JUMP, WALK
from hastings.tuning import windows
from hastings.tuning.component import Component, ellipse, factor_of, triangle
from hastings.tuning.fitting import refit
from hastings.tuning.search import MOST_MODES, Found, find_modes

FEWEST_WALKERS = 32
"""The fit needs a crowd. If the user wants fewer walkers, the rest leave when warm-up ends."""
MOST_DIMENSIONS = 1000
MOST_WINDOWS = 80
MOST_POINTS = 8192
"""How many draws one fit reads, in few dimensions."""

_KINDS = np.array([JUMP, GLIDE, GLIDE, GLIDE, WALK, WALK, WALK, WALK])
_SIZES = np.array([1.0, 0.7, 0.35, 0.15, 1.0, 0.3, 0.08, 0.015])
_FIRST_SHARES = np.array([0.4, 0.1, 0.1, 0.05, 0.15, 0.1, 0.05, 0.05])


@dataclass(frozen=True, eq=False)
class Fit:
    components: tuple[Component, ...]
    weights: np.ndarray
    shares: np.ndarray
    """Of each kind of step on the menu."""
    width: float = 1.0
    """How much wider than the fit the target is. It is 1 except on a hot rung."""

    @property
    def sizes(self) -> np.ndarray:
        return _SIZES * np.where(_KINDS == WALK, self.width * 2.38 / math.sqrt(self.components[0].dim), 1.0)

    def pack(self) -> np.ndarray:
        widened = [replace(each, scale2=each.scale2 * self.width**2) for each in self.components]
        packed = [each.pack(weight) for each, weight in zip(widened, self.weights, strict=True)]
        return fitted.pack(np.column_stack([self.shares, _KINDS, self.sizes]), packed)

    def assign(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's likeliest component, and its z there."""
        owner = np.zeros(len(x), int)
        if len(self.components) > 1:
            owner = (np.log(self.weights) + np.column_stack([c.log_density(x) for c in self.components])).argmax(axis=1)
        z = np.empty_like(x)
        for k in np.unique(owner):
            z[owner == k] = self.components[k].forward(x[owner == k])[0]
        return owner, z

    def with_tally(self, tally: np.ndarray) -> "Fit":
        """Favour the steps that move furthest, and keep a share of jumps and of walks whatever they achieve."""
        by_component = tally.reshape(len(self.components), len(_KINDS), 2)
        proposed, accepted = by_component.sum(axis=0).T
        visits = by_component[..., 0].sum(axis=1)
        weights = np.maximum(visits / visits.sum(), 0.1 / len(visits))
        lengths2 = np.where(_KINDS == WALK, (self.sizes / self.width) ** 2, 2 - 2 * np.sqrt(1 - _SIZES**2))
        progress = (accepted + 1e-3) / (proposed + 4) * lengths2.clip(None, 1 + (_KINDS == JUMP))
        shares = (progress / progress.max()) ** 3
        safety = 0.04 if accepted[0] > 0.5 * proposed[0] and self.width == 1 else 0.15
        walks = np.where(_KINDS == WALK, progress / progress[_KINDS == WALK].sum() + 0.08, 0.0)
        shares = shares / shares.sum() + 0.004 + safety * walks / walks.sum() + (_KINDS == JUMP) * 0.15
        return replace(self, weights=weights / weights.sum(), shares=shares / shares.sum())


@dataclass(frozen=True, eq=False)
class Tuned:
    fit: Fit
    crowd: Crowd
    modes: np.ndarray
    problems: tuple[str, ...]


def tune_default(
    trials: Trials, program: Program, part: int, crowd: Crowd, steps: int | None, rng: np.random.Generator
) -> Tuned:
    """With ``steps`` given, the walkers take exactly that many. With none at all, they also stay at their starts."""
    space, dim = program.space, program.space.dim
    if dim > MOST_DIMENSIONS:
        raise TooLargeError(
            f"The default move fits a full covariance, in at most {MOST_DIMENSIONS} dimensions, but init has {dim}. "
            "Give a move, such as proposals.Langevin(gradient) or a Cycle over blocks."
        )
    trials.stage = "searching for modes"
    starts = np.unique(program.start, axis=0)
    found = find_modes(trials, starts[rng.permutation(len(starts))[:32]], rng)
    masses = np.exp([peak.log_mass - found.peaks[0].log_mass for peak in found.peaks])
    weights = masses / masses.sum() + 0.3 / len(masses)
    components = [replace(ellipse(found.warps, p.place, triangle(p.frame)), df=7.0 + dim) for p in found.peaks]
    fit = Fit(tuple(components), weights / weights.sum(), _FIRST_SHARES)
    problems = [] if found.complete else [_TOO_MANY_MODES]
    if steps != 0:
        trials.stage = "warming up"
        crowd = replace(crowd, state=_place(trials, found, fit.weights, crowd.state, rng))
        fit, crowd, problem = _refine(trials, program, part, fit, crowd, steps)
        problems += [problem] if problem else []
    modes = found.warps.invert(np.array([peak.place for peak in found.peaks])).reshape(-1, space.dim)
    return Tuned(fit, crowd, modes, tuple(problems))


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
    trials: Trials, program: Program, part: int, fit: Fit, crowd: Crowd, allowed: int | None
) -> tuple[Fit, Crowd, str | None]:
    space, dim, walkers = program.space, program.space.dim, crowd.walkers
    budget = allowed or max(60_000 * min(dim, 50) // walkers, 400)
    wanted, steps, usual = min(300 + 50 * dim, 3000), max((512 + 32 * dim) // walkers, 16), None
    most_draws = max(max(MOST_POINTS, 60 * dim) // walkers, 4)
    ambitious, last = False, crowd.step + budget

    def plan() -> Plan:
        return Plan((program.operation(part, Tuning({(part, 0): fit.pack()})),))

    for _ in range(MOST_WINDOWS):
        crowd, window, tally = trials.walk(plan(), crowd, min(steps, last - crowd.step), most_draws)
        window = window[:, :dim, :MOST_POINTS]
        x = window.transpose(0, 2, 1).reshape(-1, dim)
        usual = np.maximum(np.abs(program.start[0]) + 1, windows.spread(x)) if usual is None else usual
        if problem := windows.runaway(space, x, usual):
            return fit, crowd, problem
        owner, z = fit.assign(x)
        signs = np.column_stack([z, np.log((z * z).sum(axis=1))]).reshape(len(window), -1, dim + 1)
        effective = float(np.quantile(windows.effective_draws(signs.transpose(0, 2, 1)), 0.3))
        proposed, accepted = tally[:: len(_KINDS)].sum(axis=0)
        fit = fit.with_tally(tally)
        jumps = accepted / max(proposed, 1)
        if crowd.step == last or (jumps > 0.75 and effective > 150):
            break
        fit, gain = _refit(
            fit, x, owner, np.tile(np.arange(window.shape[2]) % 4 == 1, len(window)), effective, program, ambitious
        )
        if DEBUG:
            print(
                f"steps {steps} jumps {jumps:.3f} eff {effective:.0f} gain {gain:.3f} terms {[sum(map(len, c.terms.values())) for c in fit.components]} df {fit.components[0].df} warps {fit.components[0].warps.kind} w {fit.weights.round(2)} shares {fit.shares.round(2)} calls {trials.ledger.evaluations}"
            )
        stalled = gain < 0.04 + 0.005 * dim
        if stalled and effective > wanted * (1 if jumps < 0.5 else 0.5) and (ambitious or jumps > 0.45):
            break
        if gain < 0.5 + 0.1 * dim:
            ambitious = ambitious or jumps < 0.45
            steps *= 2
    if allowed and crowd.step < last:
        crowd = trials.walk(plan(), crowd, last - crowd.step, 1)[0]
    return fit, crowd, _unresolved(fit, program)


import os

DEBUG = os.environ.get("HDEBUG")


def _refit(
    fit: Fit,
    x: np.ndarray,
    owner: np.ndarray,
    held_out: np.ndarray,
    effective: float,
    program: Program,
    ambitious: bool,
) -> tuple[Fit, float]:
    components, gain = [], 0.0
    for k, old in enumerate(fit.components):
        mine = owner == k
        new, gained = refit(old, x[mine], held_out[mine], effective * mine.mean(), program.space, ambitious)
        components.append(new)
        gain += gained * mine.mean()
    return replace(fit, components=tuple(components)), gain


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
