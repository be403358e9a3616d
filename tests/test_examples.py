"""Every script in examples/ runs, converges and prints the known answer."""

import re
import runpy

import numpy as np
import pytest
from hard_targets import tau_moments
from scipy import stats
from support import ROOT, assert_mean, reference

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend((EXAMPLES / name).parent)
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("textbook/[0-9]*.py")))
def test_the_textbook_chains_print_their_exact_values(name, run_script, capsys):
    run_script(f"textbook/{name}")
    rows = re.findall(r"(.*?) +sampled +(\S+) ± (\S+) +exact +(\S+)", capsys.readouterr().out)
    assert len(rows) >= 2
    for label, sampled, error, exact in rows:
        assert abs(float(sampled) - float(exact)) <= 4.5 * float(error) + 1e-5, label  # five decimals are printed


def test_the_microwave_background(run_script, capsys):
    run_script("microwave_background.py")
    assert "T = 2.725015 ± 0.000008 K" in capsys.readouterr().out


def test_the_sea_levels_agree_with_quadrature(run_script):
    script = run_script("sea_levels.py")
    grid = np.meshgrid(np.linspace(3.7, 4.05, 150), np.linspace(0.1, 0.4, 150))
    z = (script["levels"][:, None, None] - grid[0]) / grid[1]
    weights = np.exp((-z - np.exp(-z)).sum(axis=0) - 66 * np.log(grid[1]))
    exact = {"location": grid[0], "scale": grid[1], "100-year level": script["century_level"](grid)}
    for name, values in exact.items():
        assert_mean(script["run"][name], np.average(values, weights=weights))


def test_the_examples_carry_the_published_tables():
    firas = np.loadtxt(reference("firas/firas_monopole_spec_v1.txt"), usecols=(0, 1, 3))
    assert np.array_equal(np.loadtxt(EXAMPLES / "firas.csv", delimiter=","), firas)
    levels = np.loadtxt(reference("extremes/portpirie.csv"), delimiter=",", skiprows=1, usecols=1)
    assert np.array_equal(runpy.run_path(str(EXAMPLES / "sea_levels.py"))["levels"], levels)


def test_gibbs_within_metropolis(run_script):
    assert_mean(run_script("eight_schools.py")["run"]["tau"], tau_moments()[0])


def test_adaptive_metropolis(run_script):
    assert_mean(run_script("adaptive_metropolis.py")["run"].draws[..., 1], -2)


def test_the_cipher_is_broken(run_script):
    script = run_script("cipher.py")
    assert np.array_equal(script["run"].best["key"][script["secret"]], script["numbers"](script["MESSAGE"]))


def test_no_reversal_shortens_the_annealed_tour(run_script, tmp_path):
    script = run_script("tour.py")
    order, result = script["order"], script["result"]
    others = (np.r_[order[:i], order[i:j][::-1], order[j:]] for i in range(40) for j in range(i + 2, 41))
    assert min(script["length"]({"order": each}, script["distances"]) for each in others) > result.energy - 1e-9
    assert result.finds > 1 and (tmp_path / "tour.png").exists()


def test_the_coal_mining_disasters_have_the_known_law_of_steps(run_script):
    script = run_script("coal_mining.py")
    counts = script["run"]["steps"]["count"]
    for k, share in enumerate([0.057, 0.246, 0.290, 0.229, 0.115, 0.044, 0.014], 1):  # from a grid, to about 0.003
        shares = (counts == k).mean(axis=1)
        assert abs(shares.mean() - share) < 4.5 * shares.std(ddof=1) / np.sqrt(len(shares)) + 0.003
    assert np.array_equal(script["explosions"], np.loadtxt(reference("structured/coal.csv"), skiprows=1))


def test_one_planet_or_two_agrees_with_plain_importance_sampling(run_script, tmp_path):
    script, rng = run_script("two_planets.py"), np.random.default_rng(1)
    assert script["factor"].trusted and script["factor"].value > 5 and (tmp_path / "two_planets.png").exists()
    run = script["two"]
    draws = run.draws[run["period"][..., 0] > run["period"][..., 1]]  # one of the two labellings
    law = stats.multivariate_t(draws.mean(axis=0), np.cov(draws.T), df=5, seed=rng)
    x = law.rvs(20_000)
    period, amplitude, phase, offset, jitter = np.split(x, [2, 4, 6, 7], axis=1)
    curves = offset + (amplitude * np.sin(2 * np.pi * script["days"][:, None, None] / period + phase)).sum(axis=2).T
    logs = [
        stats.norm.logpdf(script["seen"], curves, np.hypot(script["error"], jitter)),
        stats.norm.logpdf(offset, 0, 10),
    ]
    logs += [stats.loguniform.logpdf(period, 5, 100), stats.uniform.logpdf(amplitude, 0, 20)]
    logs += [stats.uniform.logpdf(phase, 0, 2 * np.pi), stats.halfnorm.logpdf(jitter, 0, 3)]
    ratios = 2 * np.exp(np.hstack(logs).sum(axis=1) - law.logpdf(x) - run.log_evidence.value)
    assert abs(ratios.mean() - 1) < 4.5 * np.hypot(ratios.std() / np.sqrt(len(x)), run.log_evidence.error)
