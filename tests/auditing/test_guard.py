"""The audit inside ``sample``, and the faults that only the engine could have."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernels import (
    CONTROLS,
    FAULTS,
    NOT_CONVERGENT,
    POSITIVE,
    THREE,
    bits,
    gamma,
    log_normal,
    multiply,
    normal,
    other,
    symmetric,
    three,
)
from sound_moves import AWKWARD
from support import assert_mean

import hastings as hs
from hastings.auditing import AuditError, guard
from hastings.moves import Cycle, Gibbs, Metropolis, Mixture, Step, Tempering
from hastings.proposals import Gaussian, Independent, Table
from hastings.sampling.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore::hastings.SlowWarning", "ignore::hastings.ConvergenceWarning")


def sample(case, **options):
    return hs.sample(
        case.log_density, case.init, move=case.move, bounds=case.bounds, seed=1, **{"draws": 50, **options}
    )


@pytest.mark.parametrize("options", [{}, {"warmup": 0, "walkers": 1}])
@pytest.mark.parametrize("name", ["3 edits in place", "8 omitted", "13 delayed rejection", "23 rate as scale"])
def test_a_faulty_move_raises_unless_the_audit_is_off(name, options):
    with pytest.raises(hs.HastingsError, match="failed its audit(.|\n)*audit=False"):
        sample(FAULTS[name], **options)
    assert len(sample(FAULTS[name], audit=False, **options).draws)


@pytest.mark.parametrize("wrap", [lambda m: Mixture(Gaussian(), m), lambda m: Cycle(Tempering(), m), Tempering])
def test_a_fault_is_found_inside_a_composition(wrap):
    with pytest.raises(AuditError, match=r"Custom\(multiply\) is biased"):
        hs.sample(gamma, 1.0, bounds=POSITIVE, move=wrap(symmetric(multiply)), seed=1)


@pytest.mark.parametrize(
    ("log_density", "move"),
    [
        (lambda x: -x, log_normal(-1.0)),
        (lambda x: -np.log1p(x * x), log_normal(3.0)),
        (gamma, Step(lambda rng, x: x * np.exp(1 + rng.normal()))),
    ],
    ids=["sinks", "runs away", "overflows"],
)
def test_a_move_that_would_ruin_warm_up_is_stopped_early(log_density, move):
    calls = []
    with pytest.raises(AuditError):
        hs.sample(lambda x: calls.append(x) or log_density(x), 1.0, bounds=POSITIVE, move=move, seed=1, warmup=10**6)
    assert len(calls) < 100_000


@pytest.mark.parametrize("options", [{}, {"warmup": 0, "walkers": 2}])
@pytest.mark.parametrize("name", ["3 off by a constant", "11 lazy cycle", "hierarchy", "simplex", "an angle", "spins"])
def test_the_draws_are_the_same_either_way(name, options):
    on, off = (sample((CONTROLS | AWKWARD)[name], audit=audit, **options) for audit in (True, False))
    assert np.array_equal(on.draws, off.draws) and on.evaluations > off.evaluations


@pytest.mark.parametrize("name", ["spins from 0, as floats", "sums of 0.1"])
def test_a_short_warm_up_of_many_walkers_does_not_mislead_it(name):
    assert not sample(AWKWARD[name], warmup=2, walkers=1000).notes


def test_it_leaves_a_proposal_that_draws_in_bulk_alone():
    from scipy import stats

    move = Cycle(Independent(stats.expon(scale=3)), log_normal(1.0))
    on, off = (
        hs.sample(gamma, 1.0, bounds=POSITIVE, move=move, seed=1, warmup=0, draws=20, audit=a) for a in (True, False)
    )
    assert np.array_equal(on.draws, off.draws)


def test_a_python_proposal_costs_few_counted_calls_and_shows_its_progress(monkeypatch):
    calls, draws, stages = [], [], []
    monkeypatch.setattr(Progress, "show", lambda self, stage, done, total: stages.append(stage))

    def run(audit):
        calls.clear()
        move = symmetric(lambda rng, x: draws.append(x) or x + rng.normal())
        return hs.sample(lambda x: calls.append(x) or normal(x), 0.0, move=move, seed=1, draws=10, audit=audit)

    on = run(True)
    assert on.evaluations == len(calls) and len(draws) < 60_000 and stages.count("auditing the move") > 50
    off = run(False)
    assert 0 < on.evaluations - off.evaluations == on.warmup_evaluations - off.warmup_evaluations < 300


def test_it_sends_its_calls_to_an_executor():
    case = CONTROLS["10 sweep in parts"]
    with ThreadPoolExecutor(2) as pool:
        spread = sample(case, executor=pool)
        with pytest.raises(AuditError):
            sample(FAULTS["8 omitted"], executor=pool)
    alone = sample(case)
    assert np.array_equal(spread.draws, alone.draws) and spread.evaluations == alone.evaluations


def test_ctrl_c_stops_it(monkeypatch):
    def show(self, stage, done, total):
        if stage == "auditing the move":
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "show", show)
    with pytest.raises(KeyboardInterrupt):
        sample(CONTROLS["8 log scale"])


def test_an_inconclusive_audit_is_a_note_that_a_resumed_run_keeps_without_auditing_again(tmp_path, monkeypatch):
    first = sample(AWKWARD["sphere"], path=tmp_path / "run")
    monkeypatch.setattr(guard, "Guard", None)
    longer = sample(AWKWARD["sphere"], path=tmp_path / "run", draws=80)
    assert "inconclusive" in first.notes[0] and longer.notes == first.notes
    assert longer.warmup_evaluations == first.warmup_evaluations


@pytest.mark.parametrize(("name", "words"), [("steps of 2", "multiple of 2"), ("certain flip", "periodic")])
def test_a_move_that_cannot_converge_is_a_problem_and_raises_nothing(name, words):
    run = sample(NOT_CONVERGENT[name], draws=500)
    assert not run.converged and any(words in problem for problem in run.problems)


def test_built_in_moves_do_not_load_the_audit():
    script = (
        "import sys, hastings as hs; hs.sample(hs.targets.Gumbel(), 0.0, move=hs.proposals.Gaussian());"
        "assert 'hastings.auditing' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_rejection_keeps_the_cached_density():
    """Fault 6 has no form as a move, since only the engine holds the cache. It would give 0.239, 0.434 and 0.327."""
    run = hs.sample(three, 0, move=symmetric(other, True), bounds=(0, 2), seed=1, draws=4000)
    assert np.allclose(run.log_density, three(run.draws.astype(int)))
    for state, weight in enumerate(THREE):
        assert_mean(run.draws == state, weight)


def test_the_cached_density_follows_a_gibbs_draw():
    """Fault 25, between the parts of a Cycle, would give 1/2."""
    follow = Gibbs(lambda rng, x: x[0] if rng.random() < 0.8 else 1 - x[0], on=1, discrete=True)
    run = hs.sample(bits, [0, 0], move=Cycle(follow, Metropolis(Table([[0, 1], [1, 0]]), on=0)), seed=1, draws=2000)
    assert_mean(run.draws[..., 0] == run.draws[..., 1], 0.8)


def test_a_noisy_density_is_not_estimated_again():
    """Fault 27, in the engine, would give a variance of 1.44."""
    noise = np.random.default_rng(1)
    run = hs.sample(lambda x: normal(x) + noise.normal(), 0.0, move=Gaussian(2.4), seed=1, draws=2000)
    assert_mean(run.draws**2, 1.0)
