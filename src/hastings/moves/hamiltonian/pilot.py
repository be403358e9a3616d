"""The move's warm-up: reach the mass, then walk windows of doubling length, with a new metric and length after each."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import PilotRun, Remarks
from hastings.engine.crowd import Crowd
from hastings.moves.hamiltonian import descent
from hastings.moves.hamiltonian.dynamics import SHORTEST, Dynamics, Geometry
from hastings.moves.hamiltonian.kernel import duration
from hastings.moves.hamiltonian.metric import Metric
from hastings.moves.hamiltonian.pace import Travel, forgets_energy, step_factor
from hastings.moves.hamiltonian.survey import FITTED_WALKERS, Survey
from hastings.search.rays import list_names

SLACK = 0.3
"""On the way to the mass, so much of the energy that a trajectory sheds may be error."""
EARLY_STEPS, EARLY_WINDOW, MOST_EARLY_WINDOWS = 12, 4, 40
SPREADING = 2.5
"""A scale that grows by this factor in an early window was far too short, as a climb along a wall may leave it."""
FIRST_WINDOW, SETTLING_WINDOW, LONGEST_WINDOW = 12, 24, 192
THOROUGH_WINDOW, CHEAP_WORK, MANY_STEPS = 96, 2e8, 200
"""A short window may miss a funnel's neck, or fit the metric poorly. So warm-up goes on to one this long if it has
taken fewer than so many cycles, or if trajectories take over so many steps."""
ROUNDS = 4
"""In a window. The step is tuned after each."""
WINDOW_NUMBERS, FEWEST_DRAWS = 2**22, 6
"""A window's draws take at most 32 MB, unless that would be too few."""
MOST_WINDOWS, MOST_WORK, FEWEST_WINDOWS = 20, 6e10, 6
"""Warm-up gives up after so many windows or, once it has had the fewest, so many cycles: about 20 seconds."""
MOST_IN_VAIN = 2
"""It also gives up after so many of the longest windows, if the walkers have arrived and yet do not mix in them."""
TRIED_SHORTEST, TRIED_LONGER = 0.1, 1.4
"""A window tries lengths from this share of its longest, which is so many times the best one so far."""
FUNNEL_STEPS = 32
"""The fewest steps of the longest trajectory in a funnel, whose neck is entered too seldom to set the length."""
MOST_LAST_WINDOWS, STEADY_STEP = 4, 1.15
"""With the last metric, the step is tuned until it shrinks by less than this factor."""
STEADY = 1.5
"""The metric and the length have settled once a window changes their effect by less than this factor."""


@dataclass(eq=False)
class _Pilot:
    run: PilotRun
    dynamics: Dynamics
    last_step: float
    rescued: int = 0
    slow: bool = False
    """Whether even the longest windows were too short for the walkers to forget where they had been."""

    @property
    def left(self) -> float:
        return self.last_step - self.run.crowd.step

    @property
    def states(self) -> np.ndarray:
        return self.run.crowd.state[: self.run.trials.model.space.dim]

    def place(self, states: np.ndarray) -> None:
        crowd = self.run.crowd
        self.run.crowd = replace(crowd, state=self.run.trials.crowd_at(states.T, crowd.streams).state)

    def walk(self, steps: int, rounds: int, trying: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The states from the present one on, ``(dim, 1 + steps, walkers)``, their log-densities, and the durations."""
        steps = int(min(steps, self.left))
        states, durations = [self.run.crowd.state[None, : len(self.states) + 1]], []
        for k, count in enumerate(np.diff(np.linspace(0, steps, min(rounds, steps) + 1).astype(int)).tolist()):
            now = self.dynamics
            tried = replace(now, length=TRIED_LONGER * now.length, shortest=TRIED_SHORTEST) if trying else now
            durations.append(duration.py_func(self.run.crowd.step + np.arange(count), tried.longest, tried.shortest))
            draws, tally = self.run.walk(tried.tuning(), count, count)
            states.append(draws[:, : len(self.states) + 1])
            step = now.step * step_factor(tally, bool(now.slack)) ** (1 if now.slack else 1 / math.sqrt(1 + k))
            self.dynamics = replace(now, step=step, length=EARLY_STEPS * step) if now.slack else now.with_step(step)
        paths = np.concatenate([each.transpose(1, 0, 2) for each in states], axis=1)
        return paths[:-1], paths[-1], np.concatenate(durations)

    def survey(self, states: np.ndarray) -> Survey:
        return Survey.of(self.run.trials, self.dynamics, states)

    def rescue(self, stuck: np.ndarray) -> None:
        """Put the walkers that are stuck far below the mass beside some that are in it."""
        if stuck.any():
            crowd, sources = self.run.crowd, np.arange(len(stuck))
            sources[stuck] = self.run.rng.choice(np.flatnonzero(~stuck), stuck.sum())
            self.run.crowd, self.rescued = replace(crowd, state=crowd.state[:, sources]), self.rescued + stuck.sum()


def tune(run: PilotRun, dynamics: Dynamics, cold: bool) -> tuple[Dynamics, Remarks, bool]:
    """A ``cold`` crowd may be anywhere. Any other is spread over the mass, and every step leaves it so.

    The last result is whether trajectories mix slowly.
    """
    pilot = _Pilot(run, dynamics, math.inf if run.steps is None else run.crowd.step + run.steps)
    if not pilot.left:
        return dynamics, Remarks(), False
    usual = np.abs(pilot.states).max(axis=1) + 1
    if cold:
        _leave_start(pilot)
        _approach(pilot)
    else:
        pilot.dynamics = pilot.survey(pilot.states[:, :, None]).refit(dynamics)
    problem = _settle(pilot, cold, usual)
    while not problem and 0 < pilot.left < math.inf:
        pilot.walk(_most_draws(run.crowd), ROUNDS, trying=False)
    note = "In warm-up, walkers that lay far below the others' density and mass were moved beside them"
    notes = (f"{note} ({pilot.rescued} in all). The target may have minor modes.",) if pilot.rescued else ()
    return pilot.dynamics, Remarks(problems=(problem,) if problem else (), notes=notes), pilot.slow


def _most_draws(crowd: Crowd) -> int:
    return min(max(WINDOW_NUMBERS // crowd.state.size, FEWEST_DRAWS), LONGEST_WINDOW)


def _leave_start(pilot: _Pilot) -> None:
    run, chart, states = pilot.run, pilot.dynamics.geometry.chart, pilot.states

    def objective(positions: np.ndarray, walkers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return chart.differentiate(run.trials, chart.states(positions, states[:, walkers]))

    if not pilot.dynamics.gradient_work:
        return
    positions, widths = chart.positions(states), pilot.dynamics.metric.scales
    moving = np.arange(states.shape[1])
    if not np.ptp(positions, axis=1).any():
        positions, moving = descent.scatter(objective, positions, widths, run.rng), moving[moving % descent.STAYING > 0]
    positions[:, moving], scales = descent.climb(objective, positions[:, moving], moving, widths, chart.mapped)
    moved = chart.states(positions, states)
    pilot.place(np.where(np.isfinite(run.log_density(moved.T)), moved, states))
    pilot.dynamics = replace(pilot.dynamics, geometry=Geometry(chart, Metric.diagonal(scales)))


def _approach(pilot: _Pilot) -> None:
    """Short trajectories that need not keep their energy, until the log-density and the scales stop rising."""
    now, dim = pilot.dynamics, len(pilot.states)
    step = now.step / now.geometry.chart.site.size**0.25
    pilot.dynamics, calm = replace(now, slack=SLACK, step=step, length=EARLY_STEPS * step), 0
    for _ in range(MOST_EARLY_WINDOWS if now.gradient_work else 0):
        if pilot.left < 3 * EARLY_WINDOW or calm == 2 or pilot.left < pilot.run.crowd.step:
            break
        before, scales = pilot.run.crowd.state[dim], pilot.dynamics.metric.scales
        survey = pilot.survey(pilot.walk(EARLY_WINDOW, EARLY_WINDOW, trying=False)[0])
        pilot.dynamics = survey.refit(pilot.dynamics)
        pilot.dynamics = replace(pilot.dynamics, length=EARLY_STEPS * pilot.dynamics.step)
        level = abs(np.median(pilot.run.crowd.state[dim] - before)) < 1 + math.sqrt(dim) / 2
        calm = (calm + 1) * (level and (pilot.dynamics.metric.scales < SPREADING * scales).all())
    pilot.dynamics = replace(
        pilot.dynamics, slack=0.0, length=max(now.length, pilot.dynamics.length / 2), shortest=SHORTEST
    )


def _settle(pilot: _Pilot, cold: bool, usual: np.ndarray) -> str | None:
    """Returns the problem, if the walkers run away."""
    run, steps, before = pilot.run, FIRST_WINDOW, pilot.run.trials.ledger.evaluations
    most, work, in_vain = _most_draws(run.crowd), 0.0, 0
    for count in range(1, MOST_WINDOWS + 1):
        if pilot.left < 2 * ROUNDS:
            break
        longest = TRIED_LONGER * pilot.dynamics.longest / pilot.dynamics.step * pilot.dynamics.step_work
        affordable = max((MOST_WORK - work) / (longest * run.crowd.walkers), FIRST_WINDOW)
        states, heights, durations = pilot.walk(
            int(min(steps, most, affordable, pilot.left - ROUNDS)), ROUNDS, trying=True
        )
        space, x = run.trials.model.space, states[:, -1].T
        if problem := windows.runaway(space, x, usual) or windows.lost_in_neck(space, x, heights[-1], run.log_density):
            return problem
        old, survey = pilot.dynamics, pilot.survey(states)
        work = (run.trials.ledger.evaluations - before) * old.step_work
        stuck = survey.stragglers() & cold
        pilot.rescue(stuck)
        travel = Travel.of(survey.paths[:, :, ~stuck][:, :, :FITTED_WALKERS])
        length = travel.best_length(durations, old)
        new = pilot.dynamics = survey.refit(replace(old, length=length).with_step(old.step), stuck)
        if (ridge := new.metric.unresolved).any():
            pilot.dynamics = old
            return _describe_ridge(list_names(new.geometry.chart.space, ridge))
        steady = length < STEADY * old.length or old.longest < old.length
        steady &= new.step < STEADY * old.step and not survey.drifting and not stuck.any()
        forgetful = travel.forgetful and forgets_energy(heights[:, ~stuck])
        worth_more = work < CHEAP_WORK or (new.longest > MANY_STEPS * new.step and work < MOST_WORK / 2)
        if steady and forgetful and steps >= (THOROUGH_WINDOW if worth_more else SETTLING_WINDOW):
            break
        in_vain += not forgetful and len(durations) == LONGEST_WINDOW and not survey.drifting
        if in_vain == MOST_IN_VAIN or (count >= FEWEST_WINDOWS and work > MOST_WORK):
            pilot.slow = not forgetful
            break
        steps *= 2 if steady or count % 2 == 0 else 1
    if (now := pilot.dynamics).metric.scaling:
        pilot.dynamics = replace(now, length=max(now.length, FUNNEL_STEPS * now.step))
    for _ in range(MOST_LAST_WINDOWS):
        if not pilot.left:
            break
        step = pilot.dynamics.step
        pilot.walk(min(max(steps // 4, 2 * ROUNDS), most), 2, trying=False)
        if pilot.dynamics.step > step / STEADY_STEP:
            break
    return None


def _describe_ridge(names: str) -> str:
    return (
        f"{names} run away along a ridge that is millions of times as long as it is wide: the data fix only a "
        "combination of them. Give them a proper prior that is less vague, or fix one of them."
    )
