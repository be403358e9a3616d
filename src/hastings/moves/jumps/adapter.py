"""Tunes the jump move: it anneals, searches for components, walks until the count mixes, and else asks for a ladder."""

from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import Adapter, PilotRun, Remarks, Tuning, Window
from hastings.moves.jumps import ladder, valleys
from hastings.moves.jumps.annealing import FINAL_CARE, STAGE_STEPS, Stage, Walks, anneal
from hastings.moves.jumps.groups import groups_of
from hastings.moves.jumps.kernel import BIRTH, STEP
from hastings.moves.jumps.menu import MOST_PROPOSALS, Menu, Rung
from hastings.moves.jumps.mixture import Births, Mixture
from hastings.proposals.base import Site

GUESSING_ROUNDS = 8
"""At β = 1, in which parameters with no prior show their scale."""
SEARCH_CYCLES, FEWEST_SEARCHED, MOST_SEARCHED = 1e9, 16_000, 400_000
"""Proposals of births from the priors, deaths and steps: a few tenths of a second of a compiled function."""
SEARCHES, STEPS_IN_SEARCH = 2, 0.2
"""One component may show only once another has been found. That share of the proposals lets a newborn climb."""
WINDOWS = {True: (32, 64, 128, 256, 512), False: (16, 32, 64, 128)}
"""Their steps, by whether the log-density is compiled. A count that mixes in none of them is tempered."""
LONG_WINDOW = 128
"""If in so many steps a count never changes, or walkers keep to either side of a valley, a longer one will not help."""
MIXED = 5.0
"""The effective draws in half of one walker's window, at which a quantity mixes."""
APART = 3.0
"""With fewer, the walkers are apart in a quantity in which each by itself has more."""
FEWEST_CHANGES = 16
"""Of a count in a window. With fewer, it would take a run very long to show that it moves."""
SET_APART = 4
"""One walker in so many goes to a start that the user gave, or to where scouts stayed, which annealing may not find."""
_NOT_SEARCHED = "There was no search for components, so the run describes the mass near its start."
_UNBRIDGED = (
    "{0} may have weight both near {1} and near {2}, but no walker could be brought from one to the other, so their "
    "odds are unknown. Sample each by itself, with a prior for the count that keeps the other out."
)


@dataclass(frozen=True, eq=False)
class JumpAdapter(Adapter):
    """On the whole state it does all in its pilot run. Beside other moves it goes on learning from the windows."""

    site: Site
    rung: Rung | None = None
    hotter: tuple[Stage, ...] = ()
    """The stages of annealing, from cold to hot."""
    mixes: bool = True
    gaps: tuple[valleys.Valley, ...] = ()
    share: float = 1.0
    """Of the usual proposals in a step."""
    frozen: bool = False
    remarks: Remarks = Remarks()

    explores = True

    def tuning(self) -> Tuning:
        return self.rung.tuning(self.share) if self.rung else {}

    def start(self, pilot: PilotRun) -> Adapter:
        site, walks, given, first = self.site, Walks(pilot, self.site), pilot.crowd.state, pilot.crowd.step
        searches = pilot.steps != 0 and pilot.searcher.effort > 0
        if searches:
            walks.scatter()
        rung = walks.with_order_tried(Rung.first(Menu(groups_of(site, pilot.rng)), pilot.points))
        adapter = replace(self, rung=rung, frozen=site.whole, remarks=Remarks(notes=(_NOT_SEARCHED,) * (not searches)))
        if pilot.steps == 0:
            return adapter
        usual = np.abs(pilot.points).max(axis=0) + 1
        rung = _with_guesses(walks, rung)
        if searches and not windows.runaway(site.space, pilot.points, usual):
            *stages, cold = anneal(walks, rung)
            _restore_given_start(pilot, site, rung.menu, given)
            rung, adapter = _search(walks, cold.rung), replace(adapter, hotter=tuple(stages[::-1]))
        pilot.crowd = replace(pilot.crowd, step=first)
        adapter, draws = adapter._walked(walks, walks.with_order_tried(rung), usual)
        if not searches or draws is None:
            return adapter
        assert adapter.rung
        scouted = valleys.scout(walks, adapter.rung, draws)
        if not (strays := scouted.strays).size and scouted.pinned and _mixes(walks, rung.menu, draws, scouted.pinned):
            names = [rung.menu.groups[g].name for g in scouted.pinned]
            return replace(adapter, mixes=True, remarks=Remarks(facts={"pinned counts": names}))
        if strays.size:
            adopted, state = np.arange(0, pilot.crowd.walkers, SET_APART), pilot.crowd.state.copy()
            state[:, adopted] = strays[:, np.arange(len(adopted)) % strays.shape[1]]
            pilot.crowd = replace(pilot.crowd, state=state, step=first)
            adapter, draws = adapter._walked(walks, adapter.rung, usual)
        if draws is None or adapter.mixes:
            return adapter
        return replace(adapter, gaps=valleys.find_valleys(walks, rung.menu, draws))

    def _walked(self, walks: Walks, rung: Rung, usual: np.ndarray) -> tuple["JumpAdapter", np.ndarray | None]:
        """Windows of doubling length, each after a stretch that tunes, until the walkers mix. With the last's draws."""
        pilot, left, mixes, draws = walks.pilot, walks.pilot.steps, True, None
        pilot.trials.stage = "warming up"
        for steps in WINDOWS[walks.compiled] if self.site.whole else ():
            if left is not None and (left := left - 2 * steps) < 0:
                break
            rung, draws = walks.tune(walks.tune(rung, steps // 8, 4, FINAL_CARE)[0], steps, 1, FINAL_CARE)
            if problem := windows.runaway(self.site.space, walks.points(draws), usual):
                return replace(self, rung=rung, remarks=self.remarks + Remarks((problem,))), None
            if mixes := _mixes(walks, rung.menu, draws):
                break
            still = any(not np.ptp(draws[:, each.count_at]) for each in rung.menu.sets.values() if each.can_jump)
            if steps >= LONG_WINDOW and (still or valleys.find_valleys(walks, rung.menu, draws)):
                break
        return replace(self, rung=rung, mixes=mixes), draws

    def after_round(self, tally: np.ndarray) -> Adapter:
        assert self.rung
        return replace(self, rung=self.rung.tuned(tally))

    def after_window(self, window: Window) -> Adapter:
        assert self.rung
        return replace(self, rung=self.rung.fitted(window.draws, np.random.default_rng(0), FINAL_CARE))

    def heated(self, factor: float) -> Adapter:
        """On a ladder that it shares with other moves, where the priors are tempered too."""
        return replace(self, frozen=False)

    def ladder(self, pilot: PilotRun, betas: tuple[float, ...] | None, optional: bool) -> dict[float, Adapter] | None:
        assert self.rung
        if self.gaps:
            return self._bridged(Walks(pilot, self.site))
        if optional and (self.mixes or not self.hotter):
            return {1.0: self}
        hotter = self.hotter or (Stage(replace(self.rung, beta=0.0), pilot.crowd.state),)
        stages = [Stage(replace(stage.rung, menu=self.rung.menu), stage.state) for stage in hotter]
        stages, hottest = ladder.build(Walks(pilot, self.site), [Stage(self.rung, pilot.crowd.state), *stages], betas)
        sets = self.rung.menu.sets.values() if stages[-1].rung.beta == 0 else ()
        by_walker = hottest.reshape(-1, pilot.crowd.walkers, hottest.shape[1])
        free = [group.name for group in sets if np.ptp(group.counts(by_walker), axis=0).all()]
        tempered = replace(self, share=ladder.BETWEEN_SWAPS, remarks=Remarks(facts={"free counts": free}))
        return {stage.rung.beta: replace(tempered, rung=stage.rung) for stage in stages}

    def _bridged(self, walks: Walks) -> dict[float, Adapter]:
        assert self.rung
        names = [self.rung.menu.groups[valley.group].name for valley in self.gaps]
        if not (stages := valleys.bridge(walks, self.rung, self.gaps)):
            problems = tuple(
                _UNBRIDGED.format(name, each.below, each.above) for name, each in zip(names, self.gaps, strict=True)
            )
            return {1.0: replace(self, remarks=Remarks(problems))}
        cold = replace(self, rung=stages[0], share=ladder.BETWEEN_SWAPS, remarks=Remarks(facts={"free counts": names}))
        return {1.0: cold, valleys.BETA: replace(self, rung=stages[1])}


def _with_guesses(walks: Walks, rung: Rung) -> Rung:
    """With a stand-in for each prior that is missing, so that no hot rung is improper."""
    if not any(group.fields[0].is_guess for group in rung.menu.groups):
        return rung
    for _ in range(GUESSING_ROUNDS // 2):
        rung, draws = walks.tune(rung, STAGE_STEPS[walks.compiled])
    groups = tuple(group.guessed_from(walks.points(draws)) for group in rung.menu.groups)
    return replace(rung, menu=replace(rung.menu, groups=groups))


def _restore_given_start(pilot: PilotRun, site: Site, menu: Menu, given: np.ndarray) -> None:
    tried = site.candidates.points if site.candidates else site.start
    firsts = [group.fields[0].first for group in menu.sets.values()]
    if (tried[:, firsts] == tried[0, firsts]).all(axis=0).any() and (len(tried) > 1 or len(site.start) == 1):
        kept = np.arange(pilot.crowd.walkers) % SET_APART == 0
        pilot.crowd = replace(pilot.crowd, state=np.where(kept, given, pilot.crowd.state))


def _search(walks: Walks, rung: Rung) -> Rung:
    """Offer births from the priors alone. The fit that follows shows every walker what any of them has found."""
    pilot, kinds = walks.pilot, rung.menu.kinds
    pilot.trials.stage = "searching for components"
    calls = pilot.searcher.effort * np.clip(SEARCH_CYCLES / pilot.trials.model.cycles, FEWEST_SEARCHED, MOST_SEARCHED)
    each = calls / SEARCHES / pilot.crowd.walkers
    steps = int(each / MOST_PROPOSALS) + 1
    births, climbs = (rung.proposals * (kinds == kind) for kind in (BIRTH, STEP))
    if not births.any():
        return rung
    proposals = each / steps * ((1 - STEPS_IN_SEARCH) * births / births.sum() + STEPS_IN_SEARCH * climbs / climbs.sum())
    priors = {g: Births(Mixture.prior(len(group.fields))) for g, group in rung.menu.sets.items()}
    for _ in range(SEARCHES):
        walks.walk([1.0], [replace(rung, mixtures=priors).tuning(proposals=proposals)], steps)
        for _ in range(2):
            rung = walks.tune(rung, STAGE_STEPS[walks.compiled], care=FINAL_CARE)[0]
    return rung


def _mixes(walks: Walks, menu: Menu, draws: np.ndarray, pinned: tuple[int, ...] = ()) -> bool:
    """Whether every count does that is not pinned, and the walkers lie in one mode.

    Other quantities may be slow, since a ladder would not cure that. A set is known by sums over its components.
    """
    points, shape = walks.points(draws), draws.shape[::2]
    counts = [
        group.counts(points).reshape(shape) for g, group in menu.sets.items() if group.can_jump and g not in pinned
    ]
    if any(np.count_nonzero(np.diff(each, axis=0)) < FEWEST_CHANGES for each in counts):
        return False
    series = [*counts, draws[:, points.shape[1]]]
    for group in menu.groups:
        for field, values in zip(group.fields, group.components(points), strict=True):
            tamed = np.arctan(field.law(values)[0])
            series += [group.sum_by_point(points, tamed**power).reshape(shape) for power in (1, 2)]
    table = np.stack(series, axis=1).astype(float)
    pooled = windows.effective_draws(table) / (2 * shape[1])
    own = windows.effective_draws(table, 4, pooled=False) / (4 * shape[1])
    varies = np.ptp(table, axis=(0, 2)) > 1e-9 * np.abs(table).max(axis=(0, 2))
    return bool((pooled[: len(counts)] >= MIXED).all() and not (varies & (pooled < APART) & (own > APART)).any())
