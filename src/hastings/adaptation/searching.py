"""Runs the search for modes on warm-up's trials, and says what it found."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hastings.adaptation.remarks import Remarks
from hastings.adaptation.trials import Trials
from hastings.compile.library.budget import FREE_TURNS
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan, Update
from hastings.errors import DensityError
from hastings.search.glance import MOST_UNGLANCED, Glance, glance
from hastings.search.groups import act
from hastings.search.modes import Found, find_modes
from hastings.search.optimiser import Peak
from hastings.search.rays import describe_improper
from hastings.search.surface import Surface

MOST_STARTS = 32
_SURVEY_STARTS = 4
"""The walkers are in the mass by then, so a few of them will do to start a search from."""
_SPARE_TURNS = 8
"""In the search, a compiled call may loop so many times as long as at the start. A longer one counts as -inf."""
_WEIGHING_POINTS = 128
_RELEASE_STEPS = 24
"""In which walkers must come home from a hint. A run is many times as long."""
NOT_SEARCHED = "There was no search for modes, so the run describes the mass near init, and may have missed the rest."


class Searcher:
    def __init__(self, trials: Trials, effort: float, rng: np.random.Generator) -> None:
        """``effort`` is the user's ``search``."""
        self._trials, self.effort, self._rng = trials, effort, rng
        self._calls, self._whole_searched = 0, False
        self.found: Found | None = None
        """By the last search."""

    def find_modes(self, starts: np.ndarray, on: tuple[int, ...] | None = None) -> Found:
        """From ``(n, dim)`` points. With ``on``, in those coordinates alone, given the others of the first point."""
        held, starts = starts[0], np.unique(starts if on is None else starts[:, list(on)], axis=0)
        starts = starts[self._rng.permutation(len(starts))[:MOST_STARTS]]
        self._whole_searched |= on is None
        with self.searching(held):
            self.found = find_modes(self.surface(held, on), starts, self.effort, self._rng, symmetric=on is None)
        return self.found

    def glance(
        self, points: np.ndarray, plan: Plan | None = None, ascend: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> tuple[Glance, Remarks]:
        """At a large model whose walkers are at these points. What ``plan`` can reach by itself is left out."""
        space = self._trials.model.space
        if not self.effort:
            nothing = Glance(0, np.zeros((2, space.dim), bool), (), points[:0], points[:0])
            return nothing, Remarks(notes=(NOT_SEARCHED,))
        self._whole_searched = True
        with self.searching(points[0]):
            seen = glance(surface := self.surface(points[0], None), points, self._rng, ascend)
        if plan:
            spread = np.maximum(surface.places(points).std(axis=0), np.finfo(float).tiny ** 0.25)
            seen = seen.less_what_joins(partial(self._release, plan), lambda x: surface.places(x) / spread)
        problems = (describe_improper(space, seen.improper),) if seen.improper.any() else ()
        search = {"calls": self._calls, "axes": seen.axes, "peaked": len(seen.peaked), "far": len(seen.far_hints)}
        return seen, Remarks(problems, facts={"search": search})

    def _release(self, plan: Plan, points: np.ndarray) -> np.ndarray:
        crowd = Crowd.seeded(np.vstack([points.T, self._trials.evaluate(points).T]), self._rng)
        paths = self._trials.walk(plan, crowd, _RELEASE_STEPS, _RELEASE_STEPS, seen=False)[1]
        return paths[:, : points.shape[1]].transpose(0, 2, 1)

    def surface(self, held: np.ndarray, on: tuple[int, ...] | None = None) -> Surface:
        model, block = self._trials.model, list(range(len(held)) if on is None else on)
        log_density = self._trials.log_density if on is None else partial(self._conditional, held, block)
        return Surface(
            log_density, partial(self._walk, held, block), model.space.block(block), held[block], model.cycles
        )

    @contextlib.contextmanager
    def searching(self, start: np.ndarray) -> Iterator[None]:
        """Count the calls, and bound the work of each: far from the mass, an equation may be too stiff to solve."""
        trials, runner = self._trials, self._trials.runner
        before, trials.stage, runner.most_turns = trials.ledger.evaluations, "searching for modes", FREE_TURNS
        try:
            while trials.model.compiled[0] and runner.most_turns < 2**40 and trials.log_density(start) == -np.inf:
                runner.most_turns *= 4
            runner.most_turns *= _SPARE_TURNS
            with np.errstate(all="ignore"):
                yield
        finally:
            self._calls += trials.ledger.evaluations - before
            trials.stage, runner.most_turns = "warming up", None

    def remarks(self, found: Found) -> Remarks:
        """For a move that goes between all of the modes, and all of their images."""
        space, images = found.surface.space, found.domain.group.order
        modes = len({peak.mode for peak in found.peaks})
        open_sides = not np.isfinite(space.high - space.low).all()
        search = {"calls": self._calls, "modes": modes, "images": images, "open": open_sides}
        notes = (NOT_SEARCHED,) * (not self.effort) + ((found.describe_symmetry(),) if images > 1 else ())
        return Remarks(found.problems, notes, facts={"search": search} if self.effort else {})

    def survey(self, points: np.ndarray, built_in: bool) -> Remarks:
        """For a move that has made no search: the modes that its walkers, now at these points, will have to reach.

        A move that is not ``built_in`` may keep to a part of the space, such as one turn of an angle. So a density
        that is improper or overflows on the whole says nothing against it.
        """
        try:
            return self._survey(points, built_in)
        except DensityError:
            if built_in:
                raise
            return Remarks()

    def _survey(self, points: np.ndarray, built_in: bool) -> Remarks:
        trials, space = self._trials, self._trials.model.space
        if self._whole_searched or space.discrete.any():
            return Remarks()
        if not self.effort:
            return Remarks(notes=(NOT_SEARCHED,))
        before, starts, remarks, improper = trials.ledger, points[:_SURVEY_STARTS], Remarks(), False
        if space.dim > MOST_UNGLANCED:
            seen, remarks = self.glance(points)
            improper, starts = (
                bool(seen.improper.any()),
                np.vstack([starts, seen.hints]) if seen.calls_for_search else starts[:0],
            )
        if len(starts):
            found = self.find_modes(starts)
            with self.searching(points[0]):
                rivals = [] if found.improper else _rivals(found, self._rng)
            improper, remarks = (
                found.improper,
                replace(self.remarks(found), notes=()) + Remarks(facts={"rivals": rivals}),
            )
        # The move never offers these points, so what the function does at them is no news.
        trials.ledger = replace(before, evaluations=trials.ledger.evaluations)
        return Remarks() if improper and not built_in else remarks

    def _conditional(self, held: np.ndarray, block: list[int], values: np.ndarray) -> np.ndarray:
        points = np.tile(held, (*values.shape[:-1], 1))
        points[..., block] = values
        return self._trials.log_density(points)

    def _walk(
        self, held: np.ndarray, block: list[int], update: Update, place: np.ndarray, walkers: int, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        trials, dim = self._trials, len(held)
        state = np.full((trials.model.width, walkers), -np.inf)
        state[:dim], state[block] = held[:, None], place[:, None]
        plan = Plan([replace(update, on=tuple(block))])
        state = trials.scatter(plan, Crowd.seeded(state, self._rng), steps)
        return state[block].T, state[dim]


def _rivals(found: Found, rng: np.random.Generator) -> list[list[dict[str, Any]]]:
    """Sets of modes that must each get their share of the draws: all that were found, and the heaviest with each of
    its images under a generator. ``results/coverage.py`` reads them."""
    surface, dim = found.surface, found.surface.space.dim
    modes = list({peak.mode: peak for peak in reversed(found.peaks)}.values())[::-1]
    log_masses = [_weigh(found, modes, peak, rng) for peak in modes] if len(modes) > 1 else [0.0]
    shares = np.exp(log_masses - np.logaddexp.reduce(log_masses))
    sets = [list(zip(map(surface.natural, modes), shares, strict=True))] * (len(modes) > 1)
    chief = surface.natural(found.peaks[0])
    for element in found.domain.group.generators:
        place, frame = act(element, chief.place, found.domain.mirror), act(element, chief.frame.T, np.zeros(dim)).T
        sets.append([(chief, 0.5), (replace(chief, place=place, frame=frame), 0.5)])
    return [
        [
            {
                "place": peak.place.tolist(),
                "whitening": peak.standardise(peak.place + np.diag(peak.widths)).tolist(),
                "widths": peak.widths.tolist(),
                "height": float(peak.height),
                "share": float(share),
                "name": surface.space.show_roughly(peak.place),
            }
            for peak, share in each
        ]
        for each in sets
    ]


def _weigh(found: Found, modes: list[Peak], peak: Peak, rng: np.random.Generator) -> float:
    """The log of a mode's mass, by importance sampling from its ellipse, where it is the one that predicts most."""
    noise = rng.normal(size=(_WEIGHING_POINTS, len(peak.place)))
    places = peak.place + noise @ peak.frame.T
    own = np.argmax([each.height - each.distance2(places) / 2 for each in modes], axis=0) == modes.index(peak)
    log_weights = np.where(own, found.surface.heights(places) - peak.height + (noise**2).sum(axis=1) / 2, -np.inf)
    return float(peak.log_mass + np.logaddexp.reduce(log_weights))
