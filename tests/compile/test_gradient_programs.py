"""Gradients agree with differences on the corpus, on random programs, and on each mechanism of the backward sweep."""

import numpy as np
import pytest
from compile.corpus import STYLES
from compile.slopes import assert_gradient, summed
from compile.test_programs import POINTS, source_for
from scipy import special, stats

from hastings.compile.call import NotCompiled

RNG = np.random.default_rng(0)
T, GROUP, DESIGN = RNG.normal(size=200), RNG.integers(4, size=200), RNG.normal(size=(200, 41))
GAPS = np.where(T > 1, np.nan, T)


@pytest.mark.parametrize("name", [name for name, style in STYLES.items() if style.compiles])
def test_corpus(name):
    style = STYLES[name]
    low, high = np.array(style.box, float).T
    points = low + (high - low) * np.random.default_rng(1).uniform(0.2, 0.8, (11, len(low)))
    assert_gradient(style.function, points, *style.args, **style.kwargs)


def test_random_programs():
    refused = 0
    for seed in range(20):
        exec(source := source_for(seed), scope := {"np": np})
        try:
            assert_gradient(summed(scope["program"]), POINTS)
        except NotCompiled as error:
            assert "derivative" not in str(error)
            refused += 1
        except AssertionError as error:
            error.add_note(source)
            raise
    assert refused < 10


def nan_on_the_side_not_taken(p):
    return np.sum(np.where(p > 0, np.log(p) * np.sqrt(p), p**2)) + np.sum(np.where(np.isnan(GAPS), 0, GAPS * p[0]) ** 2)


def infinity_that_is_never_read(p):
    table = np.log(p**2 * np.array([0.0, 1, 1, 1])) / p
    return table[1:].sum() + special.logsumexp(table * p) + np.exp(-1 / (0 * p[0] ** 2))


def distances_of_zero(p):
    gaps = (T[:9, None] - T[:9]) * p[0]
    return np.sum(np.exp(-np.sqrt(gaps**2 + (gaps * p[1]) ** 2)) + abs(gaps) ** 0.7 + np.hypot(gaps, gaps) + abs(gaps))


def gathers_and_scatters(p):
    totals = np.zeros(4)
    np.add.at(totals, GROUP, T * p[GROUP] ** 2)
    totals[np.argmax(p)] *= p[np.argmin(p)]
    return totals @ np.sin(p) + np.sum(T[p[0] < T] * p[1]) + p[p > 0].sum()


def long_sum_of_few_parameters(p):
    return -np.sum(np.logaddexp(0, p[GROUP] * T + p[0])) / np.exp(p[1]) if p[2] > -1 else p[3]


def long_sum_whose_parameters_change_later(p):
    total = 0.0
    for _ in range(9):
        total = 0.5 * total + np.sum(np.tanh(p[GROUP] * T)) / 50
        p[:] = p[::-1] * 0.9
    return total


def long_sum_with_branches_and_arrays(p):
    total = p[3] ** 2
    for t, group in zip(T, GROUP, strict=True):
        if group == 3:
            continue
        if t > p[0] and group > 0:
            total -= special.logsumexp(np.array([t * p[1], p[group], 0.0]))
        elif t < p[1]:
            total += t * p[2]
    return total


def total_that_feeds_back(p):
    total, decayed, restarted = 0.0, 0.0, 0.0
    for t in T:
        total += np.sin(total + p[0] * t) / 50
    for t in T:
        decayed = 0.9 * decayed + p[1] * t
    for t in T:
        restarted = p[2] if t > 2 else restarted + p[3] * t
    return total + decayed + restarted


def long_sums_that_feed_each_other(p):
    result = 0.0
    for k in range(9):
        first, second = result / 9, 0.0
        for t in T:
            first += np.cos(p[0] * t + k) / 100
        while second < 3 + first:
            second += np.sum(np.sin(first * T + p[1]) ** 2) / 100
        for t in T:
            result += np.tanh(first * t + second * p[2]) / 100
    return result


def long_sum_of_a_recursion(p):
    h, total = np.empty(len(T)), 0.0
    for k in range(len(T)):
        h[k] = p[0] if k == 0 else np.tanh(p[1] * h[k - 1] + T[k])
        total += h[k] ** 2
    return total


def branch_that_guards_an_index(p):
    values, total = np.cumsum(np.tile(p, 3)), 0.0
    for k in range(40):
        if p[0] * T[k] > 0 and k < 12:
            values[k] = values[k] * p[1]
            total += values[11 - k] / (12 // (12 - k))
    return total + values.sum()


def loops_left_in_several_ways(p):
    x, turns = p.copy(), 0
    while turns < 12:
        turns += 1
        for k in range(turns):
            x[k % 4] = np.sin(x[k % 4] + x[(k + 1) % 4])
            if x[0] > 0.95:
                break
        if x[1] < -0.9:
            return turns * x[1] * x[2]
    return x @ x


def growing_list(p):
    values = [p[0] ** 2]
    while sum(values) < 30:
        values.append(values[-1] * 0.5 + 1 + p[1] ** 2)
    return np.sum(np.log(np.array(values)[1:]))


def wide_products(p):
    weights = np.sin(np.arange(41) * p[0]) * p[1]
    return stats.norm.logpdf(T, DESIGN @ weights + DESIGN[:, :20] @ weights[:20], np.exp(p[2])).sum()


def unused_parameters(p):
    return 3.0 if p[0] > 0 else np.floor(p[1]) + p[2]


@pytest.mark.parametrize(
    "function",
    [
        *(nan_on_the_side_not_taken, infinity_that_is_never_read, distances_of_zero, gathers_and_scatters),
        *(long_sum_of_few_parameters, long_sum_whose_parameters_change_later, long_sum_with_branches_and_arrays),
        *(total_that_feeds_back, long_sum_of_a_recursion, branch_that_guards_an_index, loops_left_in_several_ways),
        *(long_sums_that_feed_each_other, growing_list, wide_products, unused_parameters),
    ],
)
def test_mechanism(function):
    assert_gradient(function, np.random.default_rng(2).normal(size=(11, 4)))
