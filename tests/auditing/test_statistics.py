"""What the false-alarm rate rests on: the bound, the sums that it is given, and references whose density is true."""

import numpy as np
import pytest

from hastings.auditing.evidence import Family, weigh
from hastings.auditing.marginals import Kind
from hastings.auditing.references import MovedBlock, fit_copula
from hastings.auditing.tallies import Masses

NONE = np.empty(0)


def test_the_bound_holds_for_skewed_terms_and_a_stop_at_the_best_moment():
    """Such terms break a normal tail: a short run of them is often all positive."""
    rng = np.random.default_rng(1)
    terms = np.where(rng.random((4000, 2000)) < 0.01, -0.99, 0.01)
    sums, squares = terms.cumsum(axis=1), (terms**2).cumsum(axis=1)
    best = np.arange(len(terms)), (sums / np.sqrt(squares)).argmax(axis=1)
    assert (sums[best] / np.sqrt(squares[best]) > 5).mean() > 0.5
    log_p = [
        weigh([Family(np.array([s]), np.array([v]))]).log_p for s, v in zip(sums[best], squares[best], strict=True)
    ]
    assert min(log_p) > np.log(1e-3)


def test_the_bound_needs_about_seven_standard_errors_among_a_thousand_statistics():
    def log_p(score):
        return weigh([Family(np.append(score * 100, np.zeros(999)), np.full(1000, 1e4))]).log_p

    assert log_p(7.5) < np.log(1e-6) < log_p(6.5)


def test_the_sums_over_pairs_of_coordinates_are_those_of_their_terms():
    rng = np.random.default_rng(1)
    x, y, h = rng.normal(size=(2, 500)), rng.normal(size=(2, 500)), rng.random(500)
    masses = Masses(np.arange(2), np.arange(2))
    masses.add(x, y, h)
    family = masses.families()[-1]
    for way, sign in enumerate((1, -1)):
        before, after = ((1 + sign * (0.4 * each).clip(-1, 1).prod(axis=0)) / 2 for each in (x, y))
        terms = after * h - before
        assert (family.sums[way, 1], family.squares[way, 1]) == pytest.approx((terms.sum(), terms @ terms))


@pytest.mark.parametrize(
    ("kind", "values", "small", "large", "ratio"),
    [
        (Kind(NONE), lambda e: e, (0.2, 0.7), (1, 3), 4),
        (Kind(NONE, unit=0.5), lambda e: np.rint(4 * e) / 2, (0.9, 1.1), (1.9, 3.1), 3),
        (Kind(np.array([0.0, 1.0, 2.0]), listed=True), lambda e: np.minimum(e // 1, 2), (-1, 0.5), (0.5, 3), 2),
        (Kind(np.array([1.0])), lambda e: np.where(e < 0.3, 1.0, e), (1.5, 2), (0.5, 1.5), 4),
    ],
    ids=["real", "lattice", "listed", "with an atom"],
)
def test_a_reference_has_the_density_that_it_states(kind, values, small, large, ratio):
    """Weighted by 1/μ, its draws measure sets: by length, with 1 for each site or atom."""
    rng = np.random.default_rng(1)
    first = rng.exponential(size=2000)
    x = np.array([values(first), first + rng.normal(size=2000)])
    block = MovedBlock(
        np.arange(2), (kind, Kind(NONE)), np.empty(0, int), np.empty((0, 2)), np.outer([-np.inf, np.inf], [1, 1])
    )
    points = fit_copula(block, x, x, np.ones(2000), 2000, rng).draw(rng, 200_000)
    inside = [
        (points.x[0] > low) & (points.x[0] < high) & (np.abs(points.x[1] - 1) < 1) for low, high in (small, large)
    ]
    terms = np.exp(-points.log_mu) * (ratio * inside[0] - 1.0 * inside[1])
    error = terms.std() / np.sqrt(len(terms))
    assert abs(terms.mean()) < 4.5 * error < 0.1 * np.mean(np.exp(-points.log_mu) * inside[1])
