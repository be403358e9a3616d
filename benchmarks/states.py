"""States that are not vectors: the annealer against known optima, and the verdict against laws that can be summed."""

import itertools
import time
import warnings

import numpy as np
from common import DATA, header, main, row
from scipy import special

import hastings as hs
from hastings import params

BERLIN = 7542


def length(p, distances):
    return np.sum(distances[p["order"], np.roll(p["order"], 1)])


def shortest(distances):
    """Held and Karp's recursion over the sets of towns visited."""
    n = len(distances) - 1
    paths = np.full((2**n, n), np.inf)
    paths[2 ** np.arange(n), np.arange(n)] = distances[n, :n]
    for visited, last in itertools.product(range(2**n), range(n)):
        if visited >> last & 1 and visited != 1 << last:
            paths[visited, last] = np.min(paths[visited ^ 1 << last] + distances[:n, last])
    return np.min(paths[-1] + distances[:n, n])


def annealed(distances, seed):
    began = time.process_time()
    result = hs.anneal(length, {"order": params.Permutation(len(distances))}, distances, seed=seed, threads=1)
    return result, time.process_time() - began


def tours(quick):
    header("Towns", "Seed", "Length", "Above the shortest", "Walkers that found it", "CPU s")
    for seed in range(1 if quick else 10):
        towns = np.random.default_rng(seed).random((12, 2))
        distances = np.linalg.norm(towns[:, None] - towns, axis=2)
        result, seconds = annealed(distances, seed)
        excess = result.energy / shortest(distances) - 1
        row("12 at random", seed, f"{result.energy:.4f}", f"{excess:z.6%}", result.finds, f"{seconds:.1f}")
    towns = np.loadtxt(DATA / "structured" / "berlin52.csv", delimiter=",", skiprows=1)
    distances = np.rint(np.linalg.norm(towns[:, None] - towns, axis=2))
    for seed in range(1 if quick else 10):
        result, seconds = annealed(distances, seed)
        row("berlin52", seed, int(result.energy), f"{result.energy / BERLIN - 1:.2%}", result.finds, f"{seconds:.1f}")


def glass(p, couplings):
    spins = 2 * p["x"] - 1
    return spins @ couplings[:-1] @ spins + couplings[-1] @ spins


def assignment(p, costs):
    return np.sum(costs[0] * costs[1][p["x"][:, None], p["x"]])


def verdicts(quick):
    """Every state is summed. A run is wrong if a place's law is off by 0.02 and by five Monte Carlo errors."""
    flags = np.array(list(itertools.product([0, 1], repeat=16)))
    orderings, spins = np.array(list(itertools.permutations(range(8)))), 2 * flags - 1
    header("Target", "β", "Converged and right", "Not converged", "Converged and wrong", "Longest CPU s")
    for name, beta in itertools.product(("Spin glass of 16", "Assignment of 8"), (1,) if quick else (1, 3, 10)):
        counts, longest = [0, 0, 0], 0.0
        for seed in range(1 if quick else 4):
            rng, began = np.random.default_rng(seed), time.process_time()
            if name.startswith("Spin"):
                data = beta * rng.normal(size=(17, 16)) / 6
                function, kind, states = glass, params.Integer(low=0, high=1, shape=16), flags
                logs = np.einsum("ni,ij,nj->n", spins, data[:-1], spins) + spins @ data[-1]
            else:
                data = np.sqrt(beta / 3) * rng.normal(size=(2, 8, 8))
                function, kind, states = assignment, params.Permutation(8), orderings
                logs = np.sum(data[0] * data[1][states[:, :, None], states[:, None]], axis=(1, 2))
            with warnings.catch_warnings(action="ignore", category=hs.ConvergenceWarning):
                run = hs.sample(function, {"x": kind}, data, seed=seed, threads=1, ess=1000, draws=8000)
            longest = max(longest, time.process_time() - began)
            values = np.arange(states.max() + 1)
            exact = np.tensordot(special.softmax(logs), states[..., None] == values, 1)
            means = (run["x"][..., None] == values).mean(axis=1)
            allowed = np.maximum(0.02, 5 * means.std(axis=0) / np.sqrt(len(means)))
            counts[2 * (np.abs(means.mean(axis=0) - exact) > allowed).any() if run.converged else 1] += 1
        row(name, beta, *counts, f"{longest:.1f}")


if __name__ == "__main__":
    main(__doc__, tours, verdicts)
