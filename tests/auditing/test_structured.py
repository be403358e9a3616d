"""A share of the moves on structured states. ``benchmarks/audit.py structured`` audits them all on many seeds."""

import math
import re

import numpy as np
import pytest
from kernels import normal, symmetric
from structured_moves import CORRECT, FAULTY, UNDECIDED, real_shift

import hastings as hs
from hastings.auditing import AuditError

pytestmark = pytest.mark.filterwarnings("error::hastings.SlowWarning", "ignore::hastings.ConvergenceWarning")


@pytest.mark.parametrize(
    "name",
    [
        "2-opt, 30 cities",
        "flip on a named grid",
        "pivot",
        "exchanged labels",
        "nested, with stale slots",
        "gas",
        "lines",
        "means",
    ],
)
def test_a_correct_move_passes(name):
    report = CORRECT[name].audit(seed=1, search=False)
    assert report.passed and not report.inconclusive and not report.findings
    assert all(check.detectable < 0.4 for check in report.checks)


@pytest.mark.parametrize("name", UNDECIDED)
def test_a_correct_move_that_breaks_an_assumption_is_inconclusive_and_says_why(name):
    report = CORRECT[name].audit(seed=1, search=False, effort=0.3)
    assert report.inconclusive and re.search(UNDECIDED[name], repr(report))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("guided 2-opt, 30 cities", "term omitted"),
        ("pivot, retried", "term omitted"),
        ("minor, retried", "term omitted"),
        ("exchanged labels, inverted", "term inverted"),
        ("Metropolis flip, too cold", "wrong accept rule"),
        ("gas, N for N + 1", "wrong accept rule"),
        ("lines, k + 1 too many", "draw and density disagree"),
        ("change points, no 1/k", "draw and density disagree"),
        ("means, no Jacobian", "constant missing"),
    ],
)
def test_a_fault_is_caught(name, cause):
    (finding,) = FAULTY[name][0].audit(seed=1, search=False).findings
    assert finding.cause == cause and finding.p_value <= 1e-6


def test_the_constant_that_a_birth_drops_is_named():
    (finding,) = FAULTY["selection, constant dropped"][0].audit(seed=1, search=False).findings
    named = float(re.search(r"right with ([+-][\d.]+) more", finding.message)[1])
    assert named == pytest.approx(math.log(2 * math.pi) / 2, abs=0.1)


def test_a_fault_that_passes_is_smaller_than_the_size_claimed():
    name = "exchanged labels, 97% of the term"
    (check,) = FAULTY[name][0].audit(seed=1, search=False, effort=0.2).checks
    shift, error = real_shift(name, draws=1000)
    assert check.outcome == "passed" and shift + 4.5 * error < check.detectable


def sample(case, **options):
    return hs.sample(case.log_density, case.init, move=case.move, observe=case.observe, seed=1, draws=50, **options)


def test_a_run_takes_a_right_jump_with_the_same_draws_and_refuses_a_wrong_one():
    on, off = (sample(CORRECT["nested"], audit=audit) for audit in (True, False))
    assert np.array_equal(on.draws, off.draws) and not on.notes
    with pytest.raises(AuditError, match="constant missing"):
        sample(FAULTY["nested, constant dropped"][0])


def test_a_move_in_python_is_counted_too():
    assert not FAULTY["guided 2-opt, 10 cities"][0].audit(seed=1, search=False, compile=False).passed


def test_the_size_claimed_covers_an_observed_quantity_that_the_move_hardly_changes():
    def audit(observe):
        move = symmetric(lambda rng, x: x + rng.normal(size=3) * np.array([1, 1, 0.1]))
        return hs.audit(normal, np.zeros(3), move=move, observe=observe, seed=1, search=False).checks[0].detectable

    assert audit({"slow": lambda x: x[2]}) > 3 * audit(None)
