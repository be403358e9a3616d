import pickle

import numpy as np
import pytest
from kernels import CONTROLS, FAULTS, POSITIVE, THREE, UNIT, beta, flat, gamma, multiply, normal, poisson, symmetric
from kernels import two_modes as distant_modes
from scipy import stats

import hastings as hs
from hastings import proposals
from hastings.auditing import AuditError
from hastings.moves import Cycle, Gibbs, Metropolis, Step, Tempering
from hastings.testing import assert_invariant

pytestmark = pytest.mark.filterwarnings("ignore::hastings.SlowWarning")

LOPSIDED = [[0.1, 0.6, 0.3], [0.5, 0.0, 0.5], [0.9, 0.1, 0.0]]
BUILT_IN = {
    **{
        f"{walk.__name__}, {boundary}": (beta, 0.3, walk(0.4, boundary=boundary), UNIT)
        for walk in (proposals.Gaussian, proposals.Uniform, proposals.Student)
        for boundary in ("reject", "reflect", "wrap", "redraw")
    },
    "correlated": (normal, [0.0, 0.0], proposals.Gaussian([[1, 0.8], [0.8, 1]]), None),
    "Barker": (normal, 0.0, Metropolis(proposals.TwoSidedExponential(2, 1, 0.7), rule="barker"), None),
    "TwoSidedExponential": (normal, [0.0, 0.0], proposals.TwoSidedExponential(2, 1, 0.3), None),
    "LogNormal": (gamma, 1.0, proposals.LogNormal(), POSITIVE),
    "Langevin": (normal, [0.0, 0.0], proposals.Langevin(lambda x: -x), None),
    "Lattice": (poisson, 3, proposals.Lattice(), None),
    "fine Lattice": (normal, 0.0, proposals.Lattice(0.3), None),
    "Table": (
        lambda x: np.log(THREE[int(x[0])]) + normal(x[1]),
        [0, 0.0],
        Cycle(Metropolis(proposals.Table(LOPSIDED), 0), Metropolis(proposals.Gaussian(), 1)),
        None,
    ),
    "Independent": (gamma, 1.0, proposals.Independent(stats.expon(scale=3)), POSITIVE),
    "Conditional": (gamma, 1.0, proposals.Conditional(lambda x: stats.gamma(4, scale=x / 4)), POSITIVE),
    "default": (lambda x: np.sum(gamma(x)), [1.0, 2.0], None, POSITIVE),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_proposal_passes(name):
    log_density, init, move, bounds = BUILT_IN[name]
    report = hs.audit(log_density, init, move=move, bounds=bounds, seed=1, search=False)
    assert report.passed and not report.inconclusive and not report.findings


def test_a_fault_planted_in_a_built_in_proposal_is_caught():
    class Misled(proposals.Gaussian):
        """Reflects a correlated step, which the real one refuses to do."""

        def __post_init__(self):
            pass

    move = Misled([[0.09, 0.08], [0.08, 0.09]], boundary="reflect")
    assert not hs.audit(flat, [0.5, 0.5], move=move, bounds=UNIT, seed=1, search=False).passed


@pytest.mark.parametrize(
    ("target", "init", "move", "kinds"),
    [
        (hs.targets.Weights(THREE), 0, proposals.Table(LOPSIDED), []),
        (hs.targets.Weights([1, 1]), 0, proposals.Table([[0, 1], [1, 0]]), ["periodic"]),
        (hs.targets.Weights([1, 2, 3, 4, 5]), 0, proposals.Lattice(2), ["unreachable"]),
        (hs.targets.Weights([1, 2, 0, 4]), 0, proposals.Lattice(), ["unreachable"]),
        (hs.targets.Weights(THREE), "a", proposals.Table(LOPSIDED, ["a", "b", "c"]), []),
        (lambda s: float(len(s)), "a", proposals.Table(LOPSIDED, ["a", "bb", "ccc"]), []),
    ],
)
def test_a_small_space_is_decided_exactly(target, init, move, kinds):
    report = hs.audit(target, init, move=move)
    assert report.passed and "exactly" in repr(report) and report.checks[0].pairs == 0
    assert [finding.kind for finding in report.findings] == kinds


def test_states_that_a_custom_move_never_proposes_are_reported():
    move = symmetric(lambda rng, x: rng.integers(3), True)
    (finding,) = hs.audit(hs.targets.Weights([1, 1, 1, 2]), 0, move=move, seed=1).findings
    assert finding.kind == "unreachable" and "40.0%" in finding.message and "x = 3" in finding.message


def test_tempering_is_seen_to_join_distant_modes():
    assert not hs.audit(distant_modes, -10.0, move=Tempering(proposals.Gaussian(2.4)), seed=1).findings


def test_a_finding_names_its_part_and_the_others_pass():
    move = Cycle(
        Metropolis(proposals.Gaussian(), on="mean"),
        Metropolis(symmetric(lambda rng, x: multiply(rng, x[1])), on="rate"),
    )
    report = hs.audit(
        lambda x: normal(x[0]) + gamma(x[1]), [0, 1], move=move, bounds=[None, POSITIVE], names=["mean", "rate"], seed=1
    )
    (finding,) = report.findings
    assert (finding.part, finding.coordinates, finding.cause) == ("2. Custom on rate", ("rate",), "term omitted")
    assert [check.outcome for check in report.checks] == ["passed", "failed"]
    assert "Where rate is between" in finding.message and "standard errors" in finding.message


def test_a_fault_hidden_from_the_marginals_is_called_one_of_dependence():
    (finding,) = FAULTS["22 both from the old state"].audit(seed=1).findings
    assert finding.cause == "wrong dependence" and "correlation" in finding.message


def edits_given(to, given):
    given *= 2
    return 0.0


def edits_when_far(rng, x):
    if abs(x[0]) > 0.5:
        x[0] = 0.0
    return rng.normal(size=2)


@pytest.mark.parametrize(
    "move",
    [
        proposals.Custom(lambda rng, x: x + rng.normal(size=2), edits_given),
        Step(edits_when_far),
        Gibbs(edits_when_far, None),
    ],
)
def test_any_function_that_edits_its_input_fails(move):
    report = hs.audit(normal, [0.0, 0.0], move=move, seed=1, search=False)
    assert not report.passed and report.findings[0].kind == "edited input"


@pytest.mark.parametrize("log_density", [flat, lambda x: normal(x) + np.random.default_rng().normal()])
def test_a_step_with_no_trusted_draws_is_inconclusive(log_density):
    report = hs.audit(log_density, 0.0, move=Step(lambda rng, x: x + rng.normal()), seed=1, search=False)
    assert report.passed and report.inconclusive and "no trusted draws" in repr(report)


def test_effort_buys_power_and_the_stated_size_is_caught():
    low, high = (CONTROLS["8 log scale"].audit(seed=1, effort=effort).checks[0] for effort in (0.25, 4))
    assert low.detectable / high.detectable == pytest.approx(4, rel=0.25)
    stated = hs.audit(normal, 0.0, move=symmetric(lambda rng, x: x + rng.normal()), seed=1).checks[0].detectable
    drifting = symmetric(lambda rng, x: x + stated / 2 + rng.normal())  # its law is N(stated, 1)
    assert not hs.audit(normal, 0.0, move=drifting, seed=2).passed


def test_a_seed_repeats_an_audit():
    case = CONTROLS["4 one fold"]
    first = case.audit(None, effort=0.1)
    assert case.audit(first.seed, effort=0.1) == first


def test_data_reach_the_move_and_a_vectorized_density():
    def draw(rng, x, centre, *, sd):
        return centre + sd * rng.normal()

    def audit(sd):
        target = lambda x, centre, sd: -0.5 * (x - centre) ** 2  # noqa: E731
        return hs.audit(target, 0.0, (3.0,), kwargs={"sd": sd}, move=Gibbs(draw, 0), vectorized=True, seed=1)

    assert audit(1.0).passed and not audit(1.2).passed


@pytest.mark.parametrize(
    "options", [{"effort": 0}, {"effort": "high"}, {"effort": np.inf}, {"seed": -1}, {"seed": 0.5}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(hs.HastingsError, match=f"{next(iter(options))} must be"):
        hs.audit(normal, 0.0, move=proposals.Gaussian(), **options)


def test_an_error_in_the_move_is_the_users_own():
    def draw(rng, x):
        if x > 1:
            raise KeyError("mine")
        return x + rng.normal()

    with pytest.raises(KeyError, match="mine"):
        hs.audit(normal, 0.0, move=symmetric(draw), seed=1, compile=False)


def test_assert_invariant_takes_a_plain_function_and_fails_when_it_cannot_tell():
    assert assert_invariant(normal, 0.0, move=lambda rng, x: 0.6 * x + 0.8 * rng.normal(), effort=0.1).passed
    with pytest.raises(AssertionError, match="does not leave the target invariant"):
        assert_invariant(normal, 0.0, move=lambda rng, x: 0.6 * x + 0.9 * rng.normal())
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_invariant(normal, 0.0, move=lambda rng, x: x)


def test_the_error_survives_a_trip_to_another_process():
    error = AuditError(FAULTS["8 omitted"].audit(seed=1).findings)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
