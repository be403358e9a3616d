"""Exact chains: stationary laws beside QuantEcon's, and how the lattice chain scales with its size.

pip install quantecon
python benchmarks/exact.py [--quick]
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import hastings as hs


def best_of(repeats, work):
    """The shortest time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def lattice_gaussian(size):
    x = np.linspace(-8, 8, size)
    return hs.transition_matrix(lambda x: -0.5 * x * x, x, move=hs.proposals.Lattice(16 / (size - 1)))


def dense_laws(size):
    import quantecon

    def theirs(P):
        return quantecon.MarkovChain(P).stationary_distributions[0]

    def ours(P):
        return hs.MarkovChain(P).stationary

    lattice = lattice_gaussian(size)
    drifting = np.random.default_rng(1).random((size, size))
    drifting /= drifting.sum(axis=1, keepdims=True)
    theirs(np.full((3, 3), 1 / 3))  # compiles it
    print(
        f"| Stationary law of {size:,} states, as a plain array | hastings | QuantEcon | Ratio | Worst relative error |"
    )
    print("|---|---|---|---|---|")
    for name, P, law in [
        ("Lattice Gaussian (error against the formula)", lattice.matrix.toarray(), lattice.target),
        ("Dense, not reversible (error against QuantEcon)", drifting, None),
    ]:
        (our_time, found), (their_time, other) = (best_of(3, lambda f=f, P=P: f(P)) for f in (ours, theirs))
        error = np.abs(found / (other if law is None else law) - 1).max()
        print(f"| {name} | {our_time:.3f} s | {their_time:.3f} s | {their_time / our_time:.1f} | {error:.1e} |")


def square(side, move):
    x = np.linspace(-6, 6, side)
    states = np.stack(np.meshgrid(x, x, indexing="ij"), axis=-1).reshape(-1, 2)
    step = hs.proposals.Lattice(12 / (side - 1))
    moves = {"lattice": step, "cycle": hs.moves.Cycle(*(hs.moves.Metropolis(step, on=j) for j in (0, 1)))}
    return hs.transition_matrix(lambda x: -0.5 * (x[0] ** 2 - x[0] * x[1] + x[1] ** 2), states, move=moves[move])


def solve(build, warm_up, arguments):
    """In a fresh process: the time to build a chain and find its law and gap, the peak memory, the error, the gap."""

    def work(arguments):
        chain = build(*arguments)
        return np.abs(chain.log_stationary - chain.log_target).max(), chain.spectral_gap

    work(warm_up)
    seconds, (error, gap) = best_of(1, lambda: work(arguments))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, error, gap


def scaling(small, side):
    print("| Build, law and gap | Time | Against the first row | Peak memory | Worst relative error | Gap |")
    print("|---|---|---|---|---|---|")
    first = None
    for name, *job in [
        (f"Lattice Gaussian, {small + 1:,} states", lattice_gaussian, (101,), (small + 1,)),
        (f"Lattice Gaussian, {10 * small + 1:,} states", lattice_gaussian, (101,), (10 * small + 1,)),
        (f"{side} by {side} lattice", square, (40, "lattice"), (side, "lattice")),
        (f"{side} by {side} lattice, a cycle of two moves (not reversible)", square, (40, "cycle"), (side, "cycle")),
    ]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, gigabytes, error, gap = pool.submit(solve, *job).result()
        first = first or seconds
        print(f"| {name} | {seconds:.2f} s | {seconds / first:.1f} | {gigabytes:.2f} GB | {error:.1e} | {gap:.6e} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a smoke test at small sizes")
    quick = parser.parse_args().quick
    # A child's peak memory starts from its parent's, so this goes first.
    scaling(*((1000, 20) if quick else (100_000, 300)))
    print()
    dense_laws(201 if quick else 2001)
