"""Exact chains.

scaling  how the lattice chain's time and memory grow with its size
dense    stationary laws beside QuantEcon's, which needs: pip install quantecon
"""

import numpy as np
from common import best_of, header, in_new_process, main, peak_bytes, row

import hastings as hs


def lattice_gaussian(size):
    x = np.linspace(-8, 8, size)
    return hs.transition_matrix(lambda x: -0.5 * x * x, x, move=hs.proposals.Lattice(16 / (size - 1)))


def dense(quick):
    import quantecon

    size = 201 if quick else 2001

    def theirs(P):
        return quantecon.MarkovChain(P).stationary_distributions[0]

    def ours(P):
        return hs.MarkovChain(P).stationary

    lattice = lattice_gaussian(size)
    drifting = np.random.default_rng(1).random((size, size))
    drifting /= drifting.sum(axis=1, keepdims=True)
    theirs(np.full((3, 3), 1 / 3))  # compiles it
    header(f"Stationary law of {size:,} states, as an array", "hastings", "QuantEcon", "Ratio", "Worst relative error")
    for name, P, law in [
        ("Lattice Gaussian (error against the formula)", lattice.matrix.toarray(), lattice.target),
        ("Dense, not reversible (error against QuantEcon)", drifting, None),
    ]:
        (our_time, found), (their_time, other) = (best_of(3, lambda f=f, P=P: f(P)) for f in (ours, theirs))
        error = np.abs(found / (other if law is None else law) - 1).max()
        row(name, f"{our_time:.3f} s", f"{their_time:.3f} s", f"{their_time / our_time:.1f}", f"{error:.1e}")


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
    return seconds, peak_bytes() / 1e9, error, gap


def scaling(quick):
    small, side = (1000, 20) if quick else (100_000, 300)
    header("Build, law and gap", "Time", "Against the first row", "Peak memory", "Worst relative error", "Gap")
    first = None
    for name, *job in [
        (f"Lattice Gaussian, {small + 1:,} states", lattice_gaussian, (101,), (small + 1,)),
        (f"Lattice Gaussian, {10 * small + 1:,} states", lattice_gaussian, (101,), (10 * small + 1,)),
        (f"{side} by {side} lattice", square, (40, "lattice"), (side, "lattice")),
        (f"{side} by {side} lattice, a cycle of two moves (not reversible)", square, (40, "cycle"), (side, "cycle")),
    ]:
        seconds, gigabytes, error, gap = in_new_process(solve, *job)
        first = first or seconds
        row(name, f"{seconds:.2f} s", f"{seconds / first:.1f}", f"{gigabytes:.2f} GB", f"{error:.1e}", f"{gap:.6e}")


if __name__ == "__main__":
    main(__doc__, scaling, dense)
