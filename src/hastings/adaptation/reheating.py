"""The search for modes on discrete states: copies of the walkers are heated until they melt, and cooled again.

A coordinate that keeps one value is either pinned by the target or stuck, and draws cannot say which. Scouts that have
forgotten the start can. If they all come back, the value is pinned. If they find something better, or as good, the
walkers start again from there.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hastings.adaptation.adapter import Remarks
from hastings.adaptation.pins import are_pinned
from hastings.adaptation.resting import HELD, Rests
from hastings.adaptation.searching import NOT_SEARCHED, Searcher
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Adaptable, Adapters, Tunings
from hastings.engine.crowd import Crowd
from hastings.engine.plan import FORCED, Plan, Update, map_updates
from hastings.errors import DensityError
from hastings.model.space import Space
from hastings.proposals import Flip, Lattice, Swap
from hastings.proposals.base import Site

SUSPECT = 0.85
"""If so many of the walkers share a value, it may be one that they hardly ever leave."""
SCOUTS, FIRST_SWEEPS = {True: 32, False: 16}, {True: 256, False: 64}
"""By whether the log-density is compiled. A sweep has an update for each discrete coordinate."""
MOST_CYCLES, MOST_PYTHON_CALLS = 2e10, 400_000
"""At an effort of 1: several seconds either way."""
RATIO, HEATINGS, HEATING_SWEEPS = 4.0, 13, 4
"""Each stage of heating divides β by so much. The last crosses a barrier of ten million log units."""
MELTED, LOOSE = 0.8, 0.25
"""States have melted once acceptance has made so much of its whole rise, and so many scouts have left each value."""
COOLINGS, SLOWER, MOST_ROUNDS = 24, 4, 5
"""The stages of one round of cooling, and how much longer each round takes than the last."""
REST_DRAWS = 64
RETURNED, MOST_UNSEEN = 0.25, 0.01
"""The search is done once so many of a round's scouts end where there is mass, and so little mass is found by luck."""


@dataclass(frozen=True, eq=False)
class Reheated:
    crowd: Crowd
    """The same object, unless the walkers have been moved."""
    adapters: Adapters
    remarks: Remarks = Remarks()


def reheat(
    trials: Trials, searcher: Searcher, moves: Adaptable, crowd: Crowd, adapters: Adapters, rng: np.random.Generator
) -> Reheated:
    """Its facts name the coordinates that may be ``"pinned"``, each with its value, or None if any value will do."""
    search, before = _Search(trials, searcher.effort, moves, crowd, adapters, rng), trials.ledger
    if not search.is_wanted:
        return Reheated(crowd, adapters)
    found = Reheated(crowd, adapters)
    with _until_the_function_fails(), searcher.searching(crowd.state[: search.space.dim, 0]):
        found = search.run()
    trials.ledger = replace(before, evaluations=trials.ledger.evaluations)  # its NaNs at hot states are no news
    return found


@contextlib.contextmanager
def _until_the_function_fails() -> Iterator[None]:
    """Hot states need not suit the user's functions. If the chain goes there too, the run will raise the error."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, DensityError) or hasattr(error, "__notes__")):  # theirs are noted with the point
            raise


@dataclass(frozen=True, eq=False)
class _Search:
    trials: Trials
    effort: float
    moves: Adaptable
    crowd: Crowd
    adapters: Adapters
    rng: np.random.Generator

    @property
    def space(self) -> Space:
        return self.trials.model.space

    @cached_property
    def forms(self) -> np.ndarray:
        return self.space.layout.forms() if self.space.layout else np.full(self.space.dim, "real")

    @cached_property
    def discrete(self) -> np.ndarray:
        return np.flatnonzero(self.space.discrete & np.isin(self.forms, ("real", "integer", "permutation")))

    @cached_property
    def own_plan(self) -> Plan:
        return self.moves.plan(Tunings().taken_from(self.adapters))

    def _moved_by(self, parts: list[int]) -> np.ndarray:
        """For each discrete coordinate."""
        return np.isin(self.discrete, [j for each in self.own_plan.updates if each.part in parts for j in each.on])

    @cached_property
    def jumping(self) -> np.ndarray:
        return self._moved_by([k for k, adapter in self.adapters.items() if adapter.jumps])

    @cached_property
    def tempered(self) -> np.ndarray:
        """Under a ladder that warm-up will build. One that the user gave may be too short to melt anything."""
        return self._moved_by([] if self.moves.given_betas else list(self.moves.tempered))

    @cached_property
    def stand_ins(self) -> list[Update]:
        """For the updates that know no temperature. These may break a constraint that only the user's move keeps."""
        space, forced = self.space, [j for each in self.own_plan.updates if each.rule == FORCED for j in each.on]
        on = self.discrete[np.isin(self.discrete, forced)]
        plain, bounded = on[self.forms[on] != "permutation"], np.isfinite(space.high - space.low)
        blocks = [(Flip(), plain[bounded[plain]]), (Lattice(), plain[~bounded[plain]])]
        for each in space.layout.owners(on[self.forms[on] == "permutation"]) if space.layout else ():
            blocks.append((Swap(), np.array(space.read_block(each.name))))
        sites = [(proposal, Site(space, tuple(on.tolist()), np.empty(0))) for proposal, on in blocks if len(on)]
        return [replace(proposal.offer(site, (), None), on=site.on, part=-1) for proposal, site in sites]

    @property
    def is_wanted(self) -> bool:
        """One integer by itself has been profiled, or is the whole state, and then its rare values are the point."""
        space, values = self.space, self.crowd.state[self.discrete]
        if space.layout and space.layout.sets:  # their move builds a ladder where it needs one
            return False
        if not len(values) or (len(values) == 1 and self.jumping.all()):
            return False
        if space.dim == 1 and space.high[0] - space.low[0] > 1:
            return False
        shares = (values == np.sort(values, axis=1)[:, [self.crowd.walkers // 2]]).mean(axis=1)
        return bool(shares.max() >= SUSPECT or "permutation" in self.forms)

    @cached_property
    def sweep(self) -> int:
        """In steps."""
        discrete = set(self.discrete.tolist())
        updates = sum(each.repeats for each in self._plan(1.0).updates if discrete.intersection(each.on))
        return math.ceil(len(discrete) / max(updates, 1))

    def _plan(self, beta: float) -> Plan:
        heated = {k: adapter.heated(beta**-0.5) for k, adapter in self.adapters.items()}
        plan = self.moves.plan(Tunings(betas=(beta,)).taken_from(heated))
        if not self.stand_ins:
            return plan

        def muted(update: Update) -> Update:
            return (
                replace(update, repeats=0)
                if update.rule == FORCED and np.isin(update.on, self.discrete).any()
                else update
            )

        return Plan([*map_updates(muted, plan.step), *(replace(each, beta=beta) for each in self.stand_ins)])

    def _walk(self, plan: Plan, crowd: Crowd, sweeps: float, draws: int = 1) -> tuple[Crowd, np.ndarray, np.ndarray]:
        return self.trials.walk(plan, crowd, math.ceil(sweeps * self.sweep), draws, seen=False)

    def run(self) -> Reheated:
        model, dim = self.trials.model, self.space.dim
        count, sweeps = SCOUTS[model.compiled[0]], FIRST_SWEEPS[model.compiled[0]]
        calls = MOST_CYCLES / (model.cycles + 20 * dim + 100) if model.compiled[0] else MOST_PYTHON_CALLS
        left = calls * self.effort / (count * self.sweep * self._plan(1.0).calls)  # in sweeps
        sweeps = max(min(sweeps, int(left / 2)), FIRST_SWEEPS[False] // 2)

        home = Crowd.seeded(self.crowd.state[:, :count], self.rng)
        path = self._walk(self.own_plan, home, sweeps / 2, REST_DRAWS)[1]
        rests = Rests.of(path, dim, self.discrete, False)
        usual = rests.usual[rests.height.argmax()]
        suspects = (path[:, self.discrete] == usual[:, None]).mean(axis=(0, 2)) >= SUSPECT
        if not (suspects.any() or "permutation" in self.forms):
            return Reheated(self.crowd, self.adapters)
        if not self.effort:
            pinned = self._pinned(rests, path, ~self.jumping)
            return Reheated(self.crowd, self.adapters, Remarks(notes=(NOT_SEARCHED,), facts={"pinned": pinned}))

        hot, top, still = self._melt(Crowd.seeded(home.state[:, np.arange(count) % home.walkers], self.rng), usual)
        for _ in range(MOST_ROUNDS):
            hot = self._walk(self._plan(top), hot, sweeps / 4)[0]
            rests += self._cool(Crowd.seeded(hot.state, self.rng), top, sweeps)
            left, sweeps = left - 2 * sweeps, SLOWER * sweeps
            done = rests.unseen < MOST_UNSEEN and rests.heavy[-count:].mean() >= RETURNED
            if done or self.tempered.all() or left < 2 * sweeps:
                break
        return self._outcome(rests, path, still)

    def _melt(self, scouts: Crowd, usual: np.ndarray) -> tuple[Crowd, float, np.ndarray]:
        """The scouts once they have melted, their β, and the discrete coordinates that no heat ever changed."""
        stages, discrete = list[tuple[Crowd, float, float, np.ndarray]](), set(self.discrete.tolist())
        for beta in (RATIO ** -np.arange(HEATINGS + 1)).tolist():
            plan, hotter = self._plan(beta), None
            with _until_the_function_fails() if len(stages) > 1 else contextlib.nullcontext():
                hotter, draws, tally = self._walk(plan, scouts, HEATING_SWEEPS, HEATING_SWEEPS)
            if hotter is None:
                break
            rows = [own for op, own in plan.split(tally) if isinstance(op, Update) and discrete.intersection(op.on)]
            scouts, (proposed, accepted) = hotter, np.vstack(rows).sum(axis=0)
            left = (draws[:, self.discrete] != usual[:, None]).any(axis=0).mean(axis=1)
            stages.append((scouts, beta, accepted / max(proposed, 1), left))
        crowds, betas, rates, lefts = zip(*stages, strict=True)
        loose = np.array(lefts) >= LOOSE
        all_loose = (np.logical_or.accumulate(loose) == np.any(loose, axis=0)).all(axis=1)
        risen = np.maximum.accumulate(rates) - rates[0] >= MELTED * (max(rates) - rates[0])
        top = max(int(np.argmax(all_loose & risen)), 1)
        return crowds[top], betas[top], ~np.any(lefts, axis=0)

    def _cool(self, scouts: Crowd, top: float, sweeps: int) -> Rests:
        for beta in np.geomspace(top, 1, COOLINGS + 1)[1:].tolist():
            scouts = self._walk(self._plan(beta), scouts, sweeps / COOLINGS)[0]
        draws = self._walk(self._plan(1.0), scouts, sweeps * 3 / 4, 3 * REST_DRAWS // 2)[1]
        return Rests.of(draws[len(draws) // 3 :], self.space.dim, self.discrete, True)

    def _outcome(self, rests: Rests, path: np.ndarray, still: np.ndarray) -> Reheated:
        heavy, crowd, adapters = rests.heavy, self.crowd, self.adapters
        covered, stranded = rests.unseen < MOST_UNSEEN or self.tempered.all(), not heavy[~rests.is_scout].all()
        if self.stand_ins:  # their states may be none of the user's, so they can only withhold the excuse
            pinned = self._pinned(rests, path, still) if covered and not stranded else {}
            return Reheated(crowd, adapters, Remarks(facts={"pinned": pinned}))
        if stranded or not (rests.in_one_place or self.moves.given_betas):  # a given ladder has scouts of its own
            # Walkers and scouts in turn, so that even a few walkers show both.
            turns = np.where(rests.is_scout, np.cumsum(heavy & rests.is_scout), np.cumsum(heavy & ~rests.is_scout))
            pool = rests.states[heavy][np.argsort(turns[heavy], kind="stable")]
            adapters = {k: adapter.after_search(pool[:, : self.space.dim]) for k, adapter in adapters.items()}
            crowd = replace(crowd, state=pool[np.arange(crowd.walkers) % len(pool)].T.copy())
            plan = self.moves.plan(Tunings().taken_from(adapters))
            crowd = replace(self._walk(plan, crowd, REST_DRAWS)[0], step=crowd.step)
        if covered:
            return Reheated(crowd, adapters, Remarks(facts={"pinned": self._pinned(rests, path, still)}))
        # Walkers that were dropped, or that jump, no longer disagree by themselves. Reals may just be slow to return.
        lost_reals = len(self.discrete) < self.space.dim and crowd is self.crowd
        hidden = stranded or (self.jumping.any() and not lost_reals)
        return Reheated(crowd, adapters, Remarks((self._rugged(rests),) if hidden else ()))

    def _pinned(self, rests: Rests, path: np.ndarray, still: np.ndarray) -> dict[str, float | None]:
        usual = rests.usual[rests.heavy]
        agreed = (usual == usual[0]).all(axis=0) & (rests.shares[rests.heavy].mean(axis=0) >= HELD)
        if (still := still & agreed).any():
            alone = len(self.discrete[still]) == self.space.dim and self.effort
            if alone or not are_pinned(self.trials, path[:, : self.space.dim + 1], self.discrete[still]):
                agreed &= ~still
        free = (self.jumping | self.tempered) & ~still
        found = zip(self.discrete, usual[0].tolist(), agreed, free, strict=True)
        return {self.space.names[j]: None if any_value else v for j, v, held, any_value in found if held or any_value}

    def _rugged(self, rests: Rests) -> str:
        finds = np.sum(rests.beside(int(rests.height.argmax())) & rests.is_scout)
        return (
            f"The target is rugged. Of {rests.is_scout.sum()} walkers that were heated and cooled again, {finds} came "
            f"to rest at the best state that was found, and {rests.unseen:.0%} of the mass lies in places that hardly "
            "any found, so there may be more. Use move=moves.Tempering(), or search further with "
            f"search={10 * self.effort:g}. If init is at the state that you want, give search=False."
        )
