"""The schedule of windows, as an adapter sees it."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from saving import normal

from hastings.adaptation.adapter import Adapter
from hastings.adaptation.schedule import LAST_PROPOSALS, ROUNDS, SHORTEST_ROUND, adapt
from hastings.adaptation.tunings import Tunings
from hastings.proposals import Gaussian


@dataclass
class Recorder(Adapter):
    windows_wanted: float = 0
    frozen: bool = False
    rounds: list = field(default_factory=list)
    windows: list = field(default_factory=list)

    @property
    def settled(self):
        return len(self.windows) >= self.windows_wanted

    def after_round(self, tally):
        self.rounds.append(int(tally[0, 0]) // 32)
        return self

    def after_window(self, window):
        self.windows.append(window)
        return self


@pytest.fixture
def run(prepare):
    def run(adapter, budget, log_density=normal, init=0.0, step=2.4, **options):
        trials, program, crowd = prepare(log_density, init, Gaussian(step))
        plan = program.plan(Tunings())
        return adapt(trials, lambda _: plan, crowd, {0: adapter}, budget, **options)

    return run


def test_windows_double_until_the_adapter_has_settled_and_then_one_more_sets_the_sizes(run):
    outcome = run(adapter := Recorder(5), 10**5)
    lengths = SHORTEST_ROUND * np.array([1, 1, 2, 4, 8, 8])
    assert outcome.settled and adapter.rounds == np.repeat(lengths, ROUNDS).tolist() and len(adapter.windows) == 5
    assert outcome.crowd.step == sum(adapter.rounds) and 32 * sum(adapter.rounds[-ROUNDS:]) >= LAST_PROPOSALS


@pytest.mark.parametrize("budget", [1, 3, 17, 200, 1001])
@pytest.mark.parametrize(("wanted", "exactly"), [(np.inf, False), (0, True)])
def test_the_budget_is_spent_to_the_step(run, budget, wanted, exactly):
    outcome = run(adapter := Recorder(wanted), budget, exactly=exactly)
    assert outcome.crowd.step == sum(adapter.rounds) == budget
    assert exactly or not outcome.settled


def test_a_frozen_adapter_is_shown_nothing_and_holds_nothing_up(run):
    outcome = run(adapter := Recorder(np.inf, frozen=True), 10**5)
    assert outcome.settled and outcome.crowd.step < 1000 and not adapter.rounds and not adapter.windows


def test_it_waits_for_walkers_that_are_still_on_their_way(run):
    outcome = run(Recorder(), 10**5, init=500.0, step=1.0)
    assert outcome.settled and outcome.crowd.step > 500 / 0.4 and np.abs(outcome.draws[:, 0]).max() < 6


def test_a_window_says_whose_each_draw_is_and_what_they_are_worth(run):
    run(adapter := Recorder(4), 10**5, step=0.5)
    window = adapter.windows[-1]
    paths = np.array([window.draws[window.walker == w, 0] for w in range(32)])
    assert np.corrcoef(paths[:, 1:].ravel(), paths[:, :-1].ravel())[0, 1] > 0.5
    assert 32 < window.ess < len(window.draws) / 2


@np.errstate(all="ignore")
def test_walkers_that_run_away_end_it_with_a_problem(prepare):
    trials, program, crowd = prepare(lambda x: 0.0 * x, 0.0, Gaussian())
    outcome = adapt(trials, lambda now: program.plan(Tunings().taken_from(now)), crowd, program.adapters, 10**5)
    assert not outcome.settled and outcome.crowd.step < 1000 and "x runs away" in outcome.problems[0]
