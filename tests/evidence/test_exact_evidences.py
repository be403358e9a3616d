"""Whole runs against exact evidences. ``benchmarks/evidence.py`` has more targets, and many seeds."""

from dataclasses import replace

import evidence_targets as targets
import numpy as np
import pytest
from evidence_targets import Case
from scipy import special

from hastings import moves, params, proposals
from hastings.evidence import choice

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning")


def assert_exact(case, error=0.02, **options):
    found = case.sample(seed=1, evidence=error, **options).log_evidence
    assert found.trusted and found.error <= error
    assert abs(found.value - case.exact) < 4.5 * found.error
    assert abs(found.check_value - case.exact) < 4.5 * found.check_error
    return found


CASES = {
    "regression": lambda: targets.regression(3),
    "unlike modes": lambda: targets.two_modes(2),
    "relabellings": lambda: targets.relabellings(3),
    "each real kind": targets.every_kind,
    "unbounded integer": targets.population,
    "labels": targets.labels,
    "permutation": lambda: targets.mallows(5),
}


@pytest.mark.parametrize("name", CASES)
def test_the_default_move(name):
    assert_exact(CASES[name](), search=0.1)


@pytest.mark.parametrize("move", [None, moves.Hamiltonian()])
def test_labellings_count_although_the_run_met_only_one(move):
    case = targets.far_classes(4)
    init = case.init | {"means": params.Real([-21, -7, 7, 21], prior=case.init["means"].prior)}
    assert_exact(replace(case, init=init), search=False, move=move)


def test_the_moves_own_fit_needs_few_calls():
    assert assert_exact(targets.regression(3), compile=False).evaluations < 1000


def test_modes_are_told_apart_where_the_move_made_no_fit():
    def peaks(x):
        return np.logaddexp(-0.5 * np.sum((x + 30) ** 2), -0.5 * np.sum((x - 30) ** 2))

    move = moves.Mixture(proposals.Gaussian(1.5), proposals.Custom(lambda rng, x: -x, symmetric=True))
    found = assert_exact(Case(peaks, [30.0, 30.0], np.log(4 * np.pi)), move=move, audit=False, search=False)
    assert found.steps == 0


@pytest.mark.parametrize(
    "case",
    [targets.hierarchy(8), targets.spin_chain(8), targets.relabellings(2), targets.banana(2)],
    ids=lambda case: case.function.__name__,
)
def test_the_tempered_path(case, monkeypatch):
    """It is forced, from a reference that is far too narrow, so that its steps have all of the work to do."""

    def narrow(*arguments):
        law = fit(*arguments)
        return replace(law, scales=law.scales / 3)

    def lengthen(best, draws, supply, error, budget, rng):
        return choice.Piloted.of(best.path.lengthened(24, best.pilots), draws, rng)

    fit = choice.fit_normal
    monkeypatch.setattr(choice, "fit_normal", narrow)
    monkeypatch.setattr(choice, "_lengthen", lengthen)
    monkeypatch.setattr(choice, "MOST_NONLINEAR", 0)
    monkeypatch.setattr(choice, "GOOD_OVERLAP", 2)
    move = {"move": moves.Hamiltonian()} if case.function.__name__ == "_hierarchy" else {}
    assert assert_exact(case, 0.04, search=0.1, **move).steps == 24


def test_a_path_is_taken_where_the_bridge_is_poor():
    assert assert_exact(targets.spin_chain(45, 2.0), 0.2).steps > 0


def test_a_lattice_and_a_table_are_summed_over_their_sites():
    sites = 0.05 + 0.1 * np.arange(-200, 200)
    assert_exact(Case(lambda x: -abs(x), 0.05, special.logsumexp(-abs(sites))), move=proposals.Lattice(0.1), ess=400)
    assert_exact(Case(lambda x: 0.0, 0, np.log(101)), bounds=(0, 200), move=proposals.Lattice(2), ess=400)
    table = proposals.Table(np.full((3, 3), 1 / 3), states=[-2.5, 0.0, 7.0])
    assert_exact(Case(lambda x: 0.1 * x, 0.0, special.logsumexp([-0.25, 0, 0.7])), move=table)


def test_shares_too_small_to_hold_and_a_fixed_parameter():
    assert_exact(Case(lambda p: 2.0, {"w": params.Simplex(3, 0.01)}, 2.0), search=False)
    held = Case(lambda x: -0.5 * x[0] ** 2 * x[1], [0.0, 4.0], np.log(np.pi / 2) / 2)
    assert_exact(held, bounds=[(None, None), (4, 4)], walkers=1, search=False)
