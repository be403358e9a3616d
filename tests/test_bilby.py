"""The sampler for bilby, through bilby's own ``run_sampler``."""

import os
import signal

import numpy as np
import pytest
from scipy import special, stats

import hastings as hs

bilby = pytest.importorskip("bilby")
prior = bilby.core.prior
pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning")


class Likelihood(bilby.Likelihood):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def log_likelihood(self, parameters=None):
        return self.function(**parameters)

    def noise_log_likelihood(self):
        return -3.0


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(bilby.core.sampler, "env_package_list", lambda **_: None)  # it would start pip each time

    def run(function, priors, sampler="hastings", **options):
        bilby.core.utils.random.seed(1)
        options = {"outdir": str(tmp_path), "label": sampler, "seed": 1, "save": False} | options
        return bilby.run_sampler(Likelihood(function), priors, sampler=sampler, **options)

    return run


def assert_mean(values, expected, effective):
    assert abs(np.mean(values) - expected) < 4.5 * np.std(values) / np.sqrt(effective)


def with_gap(parameters):
    return parameters | {"gap": parameters["a"] - parameters["b"]}


def wave(phase, a, b, sharpness):
    return sharpness * np.cos(phase - 0.2) - 0.5 * (a**2 + b**2)


def wave_priors():
    priors = {
        "phase": prior.Uniform(0, 2 * np.pi, boundary="periodic"),
        "a": prior.Uniform(-6, 6),
        "b": prior.Uniform(-6, 6),
        "gap": prior.Constraint(0, 12),
        "sharpness": 5.0,
    }
    return prior.PriorDict(priors, conversion_function=with_gap)


def test_periodic_constrained_and_fixed_priors_agree_with_dynesty_and_with_the_exact_answer(run, tmp_path):
    ours = run(wave, wave_priors(), save=True)
    theirs = run(wave, wave_priors(), "dynesty", nlive=300, sample="unif", bound="multi", check_point=False)
    exact = np.log(special.i0(5) * 2 * np.pi / 144)  # the constraint halves the mass and the prior alike
    assert ours.log_evidence_err < 0.021 and abs(ours.log_evidence - exact) < 4.5 * ours.log_evidence_err
    assert abs(ours.log_evidence - theirs.log_evidence) < 4.5 * np.hypot(ours.log_evidence_err, theirs.log_evidence_err)
    assert ours.log_bayes_factor == pytest.approx(ours.log_evidence + 3)

    draws, others = ours.posterior, theirs.posterior
    assert len(draws) >= 1000 and (draws["a"] > draws["b"]).all() and (draws["sharpness"] == 5).all()
    assert np.allclose(
        draws["log_likelihood"] - 3 * ours.use_ratio, wave(*draws[["phase", "a", "b", "sharpness"]].values.T)
    )
    for statistic in (
        lambda d: np.cos(d["phase"]),
        lambda d: np.sin(d["phase"]),
        lambda d: d["a"],
        lambda d: d["b"] ** 2,
    ):
        assert_mean(statistic(draws), statistic(others).mean(), 1 / (1 / 500 + 2 / len(others)))
    assert_mean(draws["a"], 1 / np.sqrt(np.pi), 500)
    assert_mean(draws["phase"] > np.pi, stats.vonmises(5).cdf(-0.2), 500)

    saved = bilby.read_in_result(outdir=str(tmp_path), label="hastings")
    assert saved.sampler == "hastings" and saved.log_evidence == ours.log_evidence
    assert saved.meta_data["hastings"]["converged"]


def below_a(reference, a):
    return {"minimum": 0, "maximum": a}


def test_conditional_joint_and_discrete_priors(run):
    pair = prior.MultivariateGaussianDist(["x", "y"], mus=[0, 0], covs=[[1, 0.8], [0.8, 1]])
    priors = {
        "x": prior.MultivariateGaussian(pair, "x"),
        "b": prior.ConditionalUniform(condition_func=below_a, minimum=0, maximum=1),
        "a": prior.Uniform(0, 1),
        "y": prior.MultivariateGaussian(pair, "y"),
        "k": prior.Categorical(3),
    }
    result = run(lambda a, b, x, y, k: np.log(b * (k + 1)) + x, prior.ConditionalPriorDict(priors), check_point=False)
    assert abs(result.log_evidence - (np.log(1 / 4 * 2) + 0.5)) < 4.5 * result.log_evidence_err
    assert (result.posterior["b"] < result.posterior["a"]).all()
    for name, mean in {"a": 2 / 3, "b": 4 / 9, "x": 1, "y": 0.8, "k": 4 / 3}.items():
        assert_mean(result.posterior[name], mean, 500)


def bell(x):
    return -0.5 * (x - 1) ** 2


def test_an_interrupted_run_exits_and_resumes_on_a_pool_to_the_same_result(run, tmp_path, monkeypatch):
    def priors():
        return {"x": prior.Gaussian(0, 2)}

    whole = run(bell, priors(), label="whole")
    calls, original = [], bilby.core.likelihood._safe_likelihood_call

    def alarmed(*arguments):
        calls.append(1)
        if len(calls) == whole.num_likelihood_evaluations // 2:
            os.kill(os.getpid(), getattr(signal, "SIGALRM", signal.SIGINT))
        return original(*arguments)

    monkeypatch.setattr("hastings.bilby_plugin.target._safe_likelihood_call", alarmed)
    with pytest.raises(SystemExit) as stopped:
        run(bell, priors(), exit_code=77)
    assert stopped.value.code == 77
    before = len(calls)
    resumed = run(bell, priors(), npool=2)
    assert len(calls) - before < 50  # the workers made the rest
    assert resumed.log_evidence == whole.log_evidence and resumed.posterior.equals(whole.posterior)

    before = len(calls)
    assert run(bell, priors()).log_evidence == whole.log_evidence and len(calls) - before < 50
    with pytest.raises(hs.HastingsError, match="cannot be resumed"):
        run(bell, {"x": prior.Gaussian(0, 3)})
    assert run(bell, {"x": prior.Gaussian(0, 3)}, resume=False).log_evidence < whole.log_evidence - 0.2
    assert hs.load(tmp_path / "hastings_hastings.old").log_evidence.value == whole.log_evidence + 3 * whole.use_ratio


def test_a_posterior_beyond_the_quantiles_of_its_prior_is_not_converged(run):
    with pytest.warns(hs.ConvergenceWarning):
        result = run(lambda x: -50 * (x - 12) ** 2, {"x": prior.Gaussian(0, 1)}, draws=64, evidence=False, search=False)
    assert not result.meta_data["hastings"]["converged"] and np.isnan(result.log_evidence)
    assert "prior's tail" in result.meta_data["hastings"]["problems"][-1]
