"""The engine and the exact path share no arithmetic, so each is the other's oracle."""

import numpy as np
import pytest
from scipy import sparse, stats

import hastings as hs
from hastings import moves, proposals

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
FALSE_ALARM = 1e-6


def one_step(log_density, starts, args, **options):
    run = hs.sample(log_density, starts, args, warmup=0, draws=1, audit=False, progress=False, **options)
    return run.draws[:, 0]


def worst_p_value(counts, P):
    """The smallest two-sided binomial tail over all entries, times their number."""
    law = stats.binom(counts.sum(axis=1, keepdims=True), P.clip(0, 1))
    return 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)).min() * counts.size


def tabulated(x, logs):
    return logs[x[0], x[1]]


def conditional_draw(j):
    def draw(rng, x, logs):
        weights = np.exp(logs[:, x[1]] if j == 0 else logs[x[0], :])
        return np.searchsorted(np.cumsum(weights), rng.random() * weights.sum())

    return moves.Gibbs(draw, on=j, discrete=True)


def random_move(rng, shape, depth):
    kind, j = rng.integers(5 if depth else 3), int(rng.integers(2))
    rule = str(rng.choice(["metropolis", "barker"]))
    if kind == 0:
        return moves.Metropolis(proposals.Lattice(), on=[None, j][rng.integers(2)], rule=rule)
    if kind == 1:
        Q = rng.random((shape[j], shape[j])) * (rng.random((shape[j], shape[j])) < 0.7) + 0.01 * np.eye(shape[j])
        Q /= Q.sum(axis=1, keepdims=True)
        table = proposals.Table([Q, sparse.csr_array(Q)][rng.integers(2)], rng.permutation(shape[j]))
        return moves.Metropolis(table, on=j, rule=rule)
    if kind == 2:
        return (
            conditional_draw(j)
            if rng.random() < 0.5
            else moves.Metropolis(proposals.Independent(stats.poisson(rng.uniform(0.5, 2))), on=j, rule=rule)
        )
    parts = [random_move(rng, shape, depth - 1) for _ in range(rng.integers(2, 4))]
    return moves.Cycle(*parts) if kind == 3 else moves.Mixture(*parts, weights=rng.random(len(parts)))


def counted(seed, **options):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(2, 5, 2))
    logs = np.where(rng.random(shape) < 0.15, -np.inf, rng.normal(size=shape))
    logs[0, 0] = 0.0
    move = [moves.Cycle, moves.Mixture][seed % 2](random_move(rng, shape, 2), proposals.Lattice())
    states, bounds = np.argwhere(logs > -np.inf), [(0, side - 1) for side in shape]
    chain = hs.transition_matrix(tabulated, states, (logs,), move=move, bounds=bounds, **options)
    origins = np.repeat(np.arange(len(states)), 2000)
    ends = one_step(tabulated, states[origins], (logs,), move=move, bounds=bounds, seed=seed).astype(int)
    places = (np.cumsum(logs > -np.inf).reshape(shape) - 1)[ends[:, 0], ends[:, 1]]
    counts = np.zeros((len(states), len(states)))
    np.add.at(counts, (origins, places), 1)
    return counts, sparse.csr_array(chain.matrix).toarray()


@pytest.mark.parametrize("seed", range(24))
def test_transition_counts_of_random_moves_on_random_targets(seed):
    assert worst_p_value(*counted(seed)) > FALSE_ALARM


def test_the_comparison_sees_a_missing_hastings_term():
    assert min(worst_p_value(*counted(seed, hastings_term="omit")) for seed in range(4)) < FALSE_ALARM


def tilted(x):
    return -np.sum(x * x) + 2 * x[0] - x[0] * x[-1]


def slope(x):
    return 2 - 4 * x


LINE = [
    *(step(0.4, boundary=rule) for step in (proposals.Gaussian, proposals.Uniform, proposals.Student)
      for rule in ("reject", "reflect", "wrap", "redraw")),
    proposals.TwoSidedExponential(0.5, 0.2, 0.3),
    proposals.LogNormal(0.5),
    proposals.Langevin(slope, 0.6),
    proposals.Independent(stats.gamma(2, scale=0.4)),
    proposals.Conditional(lambda x: stats.norm(x, 0.2 + x / 3)),
    moves.Metropolis(proposals.Gaussian(0.4), rule="barker"),
]  # fmt: skip
COVARIANCE = np.array([[0.2, 0.1], [0.1, 0.15]])
PLANE = [
    proposals.Gaussian(COVARIANCE, boundary="wrap"),
    proposals.Student(COVARIANCE),
    proposals.Uniform(3 * COVARIANCE),
    proposals.Gaussian([0.3, 0.6], boundary="reflect"),
    proposals.Student([0.3, 0.6], boundary="redraw"),
    proposals.LogNormal(COVARIANCE),
    proposals.Langevin(slope, COVARIANCE),
    moves.Cycle(moves.Metropolis(proposals.Uniform(0.5), on=0), moves.Metropolis(proposals.Gaussian(0.5), on=1)),
]


@pytest.mark.parametrize(("move", "dim"), [*((move, 1) for move in LINE), *((move, 2) for move in PLANE)])
def test_real_steps_land_where_the_mesh_says(move, dim):
    """From the middle of one cell, counted in three bands on each axis."""
    side, bounds = (300 if dim == 1 else 30), (0.2, 1.7)
    index = np.indices([side] * dim).reshape(dim, -1).T
    states, start = 0.2 + 1.5 * (index + 0.5) / side, side ** (dim - 1) * (side // 6) + (dim - 1) * side // 2
    law = hs.transition_matrix(tilted, states, move=move, bounds=bounds).evolve(states[start], 1)[1]
    walkers = 1000 if isinstance(move, proposals.Conditional) else 20_000  # it freezes a SciPy law for each
    ends = one_step(tilted, np.tile(states[start], (walkers, 1)), (), move=move, bounds=bounds, seed=1)
    code = 3 ** np.arange(dim)
    counts = np.bincount(((ends - 0.2) // 0.5).astype(int) @ code, minlength=3**dim)
    assert worst_p_value(counts[None], np.bincount(index * 3 // side @ code, law)[None]) > FALSE_ALARM
