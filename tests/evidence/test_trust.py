"""An evidence that is wrong fails the verdict, and one that is right is printed, saved and resumed."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import hastings as hs
from hastings import moves, params, proposals
from hastings.cli import main


def normal(x):
    return -0.5 * np.sum(x**2)


def failing(function, init, *args, **options):
    with pytest.warns(hs.ConvergenceWarning, match="evidence"):
        run = hs.sample(function, init, *args, **{"evidence": True, "seed": 1} | options)
    assert not run.converged and not run.log_evidence.trusted and run.log_evidence.problems[0] in run.problems
    return run


def test_draws_from_the_wrong_law_are_caught():
    """The move lacks its Hastings term, so its draws are too narrow although they look healthy."""
    move = proposals.Custom(lambda rng, x: rng.normal(size=5), symmetric=True)
    options = {"move": move, "audit": False, "search": False, "ess": 4000}
    assert hs.sample(normal, np.zeros(5), seed=1, **options).converged
    (problem,) = failing(normal, np.zeros(5), **options).problems
    assert "disagree" in problem


def test_mass_that_the_move_cannot_reach_is_found_by_the_reference():
    def spiked(x):
        return -0.5 * x**2 + 6.0 * (1 < x < 1.1)

    def around_the_spike(rng, x):
        y = x + 2 * rng.normal()
        return x if 1 < y < 1.1 else y

    run = failing(spiked, 0.0, move=proposals.Custom(around_the_spike, symmetric=True), audit=False, search=False)
    assert "no walker went" in run.log_evidence.problems[0]


def test_a_labelling_that_no_walker_reached():
    """Each label changes now and then, but the two classes are too large ever to change places."""
    labels = np.repeat([0, 1], 20)
    y = 3.0 * labels - 1.5
    init = {"means": params.Real([-1.5, 1.5], prior=stats.norm(0, 1)), "z": params.Integer(labels, low=0, high=1)}
    move = moves.Cycle(
        moves.Metropolis(proposals.Flip(), on="z"), moves.Metropolis(proposals.Gaussian(0.3), on="means")
    )
    with pytest.warns(hs.ConvergenceWarning, match="exchanging the values 0 and 1 of z"):
        run = hs.sample(
            lambda p: normal(y - p["means"][p["z"]]),
            init,
            move=move,
            warmup=0,
            thin=20,
            draws=1000,
            evidence=0.2,
            seed=1,
        )
    assert not run.converged and not run.log_evidence.trusted


def test_a_set_of_unknown_size_is_refused_at_once():
    init = {"peaks": params.Many({"x": stats.norm()}, stats.poisson(2), 5)}
    with pytest.raises(hs.HastingsError, match="'peaks', whose size is unknown"):
        hs.sample(lambda p: 0.0, init, evidence=True)


def test_an_error_that_the_budget_cannot_reach(monkeypatch):
    monkeypatch.setattr("hastings.evidence.estimate.MOST_CALLS", {True: 0, False: 0})
    run = failing(normal, [0.0, 0.0], evidence=1e-4, compile=False)
    assert "budget" in run.problems[0] and run.log_evidence.error > 1e-4 and "not to be trusted" in repr(run)


def test_a_run_that_failed_has_no_evidence_to_trust():
    assert np.isnan(failing(normal, [0.0, 0.0], draws=2).log_evidence.value)
    stuck = moves.Metropolis(proposals.Custom(lambda rng, x: x, symmetric=True))
    assert "Log evidence: not found" in repr(failing(normal, [0.0, 0.0], move=stuck, draws=10, audit=False))
    with pytest.warns(hs.ConvergenceWarning):
        improper = hs.sample(lambda x: -(x[0] ** 2), [0.0, 0.0], evidence=True, seed=1)
    assert not improper.log_evidence.trusted and not (improper.log_evidence - improper.log_evidence).trusted


@pytest.mark.parametrize("evidence", [0, -1, 1e-9, np.nan, np.inf, "yes", [0.1]])
def test_a_bad_error_is_refused(evidence):
    with pytest.raises(hs.HastingsError, match="evidence must be"):
        hs.sample(normal, [0.0], evidence=evidence)


def test_parameters_without_a_prior_are_named():
    init = {"a": stats.norm(), "b": params.Real(low=0, high=2), "c": 0.0}
    text = repr(hs.sample(lambda p: -(p["c"] ** 2), init, evidence=True, seed=1, compile=False))
    assert "b and c have no prior" in text and "give b as stats.uniform" in text
    assert "no prior" not in repr(hs.sample(lambda p: 0.0, {"a": stats.norm()}, evidence=True, seed=1, compile=False))


class Counting:
    calls, fatal = 0, None


def counted(x):
    Counting.calls += 1
    if Counting.calls == Counting.fatal:
        raise RuntimeError("the power failed")
    return normal(x)


def test_it_is_added_to_a_saved_run_and_resumed_without_losing_calls(tmp_path):
    def sample(**options):
        Counting.calls = 0
        return hs.sample(counted, [0.0, 0.0], seed=1, compile=False, trust_changes=True, **options)

    whole, plain = sample(evidence=0.002), sample(path=tmp_path)
    found = whole.log_evidence
    assert plain.log_evidence is None and np.array_equal(plain.draws, whole.draws)
    assert whole.evaluations == plain.evaluations + found.evaluations

    Counting.fatal = found.evaluations * 3 // 4
    with pytest.raises(RuntimeError):
        sample(path=tmp_path, evidence=0.002)
    Counting.fatal = None
    assert sample(path=tmp_path, evidence=0.002).log_evidence == found and Counting.calls < found.evaluations * 0.9
    assert sample(path=tmp_path, evidence=0.002).log_evidence == found and Counting.calls < 50
    assert sample(path=tmp_path).log_evidence == found == hs.load(tmp_path).log_evidence
    assert hs.load(tmp_path).evaluations == whole.evaluations


def test_a_model_file_may_follow_the_option(tmp_path):
    (file := tmp_path / "model.py").write_text("init = 0.0\ndef log_density(x):\n    return -x * x\n")
    assert "Log evidence: 0.5" in CliRunner().invoke(main, ["sample", "--evidence", str(file), "--seed", "1"]).stdout


@pytest.mark.parametrize(("option", "error"), [(["--evidence"], 0.02), (["--evidence", "0.001"], 0.001)])
def test_the_command(option, error):
    result = CliRunner().invoke(main, ["sample", "--density", "exp(-x^2)", "--seed", "1", *option, "--json"])
    found = json.loads(result.stdout)["log_evidence"]
    assert found["error"] <= error and abs(found["value"] - np.log(np.pi) / 2) < 4.5 * found["error"]
