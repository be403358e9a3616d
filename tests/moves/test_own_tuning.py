"""Moves that are not built in: their tuning, their audit, and their saved runs."""

import multiprocessing
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pytest
from saving import assert_same, normal, unconverged
from support import ROOT, assert_mean, assert_moments

import hastings as hs
from hastings.auditing import AuditError
from hastings.engine.block import OK, Kernel
from hastings.engine.plan import Choice
from hastings.moves import Adapter, Adaptive, Cycle, Move, Remarks, Tempering
from hastings.moves.base import ElementaryMove
from hastings.proposals import Gaussian, LogNormal, Uniform

pytestmark = pytest.mark.filterwarnings("error::hastings.SlowWarning")

SCRIPT = ROOT / "examples" / "adaptive_metropolis.py"
EXAMPLE = runpy.run_path(str(SCRIPT))
AdaptiveMetropolis = EXAMPLE["AdaptiveMetropolis"]


def example(move=None, **options):
    return hs.sample(EXAMPLE["log_density"], [0, 0, 0], move=move or AdaptiveMetropolis(), seed=1, threads=1, **options)


@dataclass(frozen=True)
class Fixed(Adapter):
    size: float = 1.0
    remarks: Remarks = Remarks()

    def tuning(self):
        return {"size": self.size}


@dataclass(frozen=True)
class Multiply(Adaptive):
    on: object = None
    power: float = 1.0
    """Of y/x in the Hastings term, where 1 is right."""
    first: Adapter = Fixed()

    def propose(self, rng, x, tuning):
        step = tuning["size"] * rng.normal()
        return np.ravel(x)[-1] * np.exp(step), self.power * step

    def adapter(self, site):
        return self.first


def gamma(x):
    return np.sum(2 * np.log(x) - x)


def on_gamma(move, init=1.0, **options):
    return hs.sample(gamma, init, bounds=(0, None), move=move, seed=1, threads=1, **options)


def test_the_example_is_compiled_audited_tuned_and_right():
    run = example(ess=4000)
    assert run.converged and run.compiled and not run.notes
    assert 0.2 < run.acceptance_rate < 0.45  # its first step is accepted eight times in ten
    for j, (mean, variance) in enumerate(zip(EXAMPLE["MEAN"], np.diag(EXAMPLE["COVARIANCE"]), strict=True)):
        assert_moments(run.draws[..., j], mean, variance)
    assert_mean((run.draws[..., 0] - 1) * (run.draws[..., 1] + 2), 2.7)
    assert run.warmup_evaluations > example(ess=4000, audit=False).warmup_evaluations


def test_a_bias_planted_in_the_example_is_refused():
    class Drifting(AdaptiveMetropolis):
        def propose(self, rng, x, tuning):
            return x + tuning["factor"] @ (rng.normal(size=len(x)) + 0.05), 0.0

    with pytest.raises(AuditError, match="Drifting is biased"):
        example(Drifting())
    assert not hs.audit(EXAMPLE["log_density"], [0, 0, 0], move=Drifting(), seed=1, search=False).passed


@unconverged
def test_the_example_gives_the_same_draws_on_a_process_pool():
    alone = example(draws=50, audit=False)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        spread = hs.sample(
            EXAMPLE["log_density"], [0, 0, 0], move=AdaptiveMetropolis(), seed=1, draws=50, audit=False, executor=pool
        )
    assert_same(spread, alone)


KILLED = """
import os, runpy, signal, sys
import hastings as hs
from hastings.execution.runner import Runner
from hastings.store import manifest, writer

example, path, commits = runpy.run_path(sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3])))
def write(*args, real=manifest.write):
    real(*args)
    if next(commits, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
manifest.write, writer.INTERVAL, Runner.steps_for = write, 0, lambda *_: 10
options = {"seed": 1, "warmup": 200, "draws": 1000, "audit": False, "threads": 1, "search": False}
hs.sample(example["log_density"], [0, 0, 0], move=example["AdaptiveMetropolis"](), path=path, **options)
"""


@unconverged
@pytest.mark.parametrize("commits", [3, 40])
def test_the_example_resumes_after_a_kill(tmp_path, commits):
    killed = subprocess.run([sys.executable, "-c", KILLED, SCRIPT, tmp_path, str(commits)], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert ("checkpoint" in np.load(max(tmp_path.glob("state-*")))) == (commits > 3)
    options = {"warmup": 200, "draws": 1000, "audit": False, "search": False}
    assert_same(example(path=tmp_path, **options), example(**options))


def test_the_hastings_term_is_used_and_audited():
    assert_moments(on_gamma(Multiply(), ess=4000).draws, 3, 3)
    with pytest.raises(AuditError, match="Multiply is biased"):
        on_gamma(Multiply(power=0.0))


def test_it_acts_on_a_block_and_on_every_rung():
    move = Tempering(Cycle(hs.moves.Metropolis(LogNormal(), on=0), Multiply(on=1)), betas=[1, 0.5])
    run = on_gamma(move, [1, 1], ess=4000)
    assert [part.name for part in run.parts] == ["1. LogNormal on x[0]", "2. Multiply on x[1]"]
    assert_moments(run.draws[..., 1], 3, 3)


@unconverged
def test_an_adapters_remarks_reach_the_run_and_survive_a_resume(tmp_path):
    remarks = Remarks(problems=("It is unsure.",), notes=("It tried.",), facts={"tries": [0, 1]})
    for draws in (10, 20):
        run = on_gamma(Multiply(first=Fixed(1.0, remarks)), draws=draws, path=tmp_path, audit=False)
        assert not run.converged and run.problems.count("It is unsure.") == 1 and run.notes == ["It tried."]
        assert hs.load(tmp_path).facts.extras["move"] == {"tries": [0, 1]}


@Kernel
def forget_term(block):
    block.ratio[:] = 0.0
    return OK


def test_a_biased_subclass_of_a_proposal_is_refused():
    class Forgetful(LogNormal):
        def offer(self, site, functions, scale):
            return replace(super().offer(site, functions, scale), correct=forget_term)

    with pytest.raises(AuditError, match="Forgetful is biased"):
        on_gamma(Forgetful())


class Chooses(ElementaryMove):
    """Warm-up decides whether it has a second kernel, by whether the walkers spread widely."""

    on = None

    @dataclass(frozen=True)
    class Choosing(Adapter):
        wide: float = 0.0

        def tuning(self):
            return {"wide": self.wide}

        def after_window(self, window):
            return replace(self, wide=0.25 * (window.draws.std() > 0.5))

    def adapter(self, site):
        return self.Choosing()

    def operations(self, site, functions, tuning):
        short = replace(Gaussian().offer(site, (), np.ones(1)), name="short")
        long = replace(Uniform().offer(site, (), np.full(1, 5.0)), name="long")
        return [Choice([[short], [long]], [1 - tuning["wide"], tuning["wide"]])] if tuning["wide"] else [short]


@unconverged
def test_a_composition_that_warm_up_chose_is_shown_and_restored(tmp_path):
    whole = hs.sample(normal, 0.0, move=Chooses(), seed=1, draws=1000)
    assert [part.name for part in whole.parts] == ["Chooses: short", "Chooses: long"]
    assert abs(whole.parts[1].proposed - 8000) < 4.5 * np.sqrt(32_000 * 0.25 * 0.75)
    assert_moments(whole.draws, 0, 1)
    for draws in (10, 1000):
        resumed = hs.sample(normal, 0.0, move=Chooses(), seed=1, draws=draws, path=tmp_path)
    assert_same(resumed, whole)


class Bare(Move):
    pass


class Grows(Fixed):
    def after_window(self, window):
        return Fixed(np.ones(2))


class NoTerm(Multiply):
    def propose(self, rng, x, tuning):
        return x + rng.normal()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cycle(Gaussian(), Bare()), "Bare is a subclass of Move"),
        (Adaptive, "must define adapter"),
        (NoTerm, "and its log Hastings term"),
        (lambda: Multiply(first=Adapter()), "tuning is a dict of arrays"),
        (lambda: Multiply(first=Grows()), "must keep the shapes"),
    ],
)
def test_a_move_that_breaks_the_interface_is_told_how(make, message):
    with pytest.raises(hs.HastingsError, match=message):
        on_gamma(make(), audit=False)
