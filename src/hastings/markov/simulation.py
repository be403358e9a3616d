"""Paths of a chain, drawn in a compiled loop."""

import numpy as np

from hastings.engine.streams import seed_streams, uniform
from hastings.jit import cached
from hastings.markov.graph import Graph

CHUNK = 5_000_000
"""Steps between returns to Python, where Ctrl-C is heard."""


def paths(graph: Graph, start: np.ndarray, steps: int, walkers: int, seed: int | None) -> np.ndarray:
    """The places of ``(walkers, steps + 1)`` states, the first drawn from the law ``start``."""
    for_start, for_steps = np.random.SeedSequence(seed).spawn(2)
    streams = seed_streams(for_steps, walkers)
    out = np.empty((walkers, steps + 1), np.int32)
    out[:, 0] = np.random.default_rng(for_start).choice(graph.size, walkers, p=start)
    matrix = graph.as_matrix(dense=False)
    starts, columns = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)
    keep, alias = np.empty(matrix.nnz), columns.copy()
    _alias_tables(starts, columns, matrix.data, keep, alias)
    stride = max(1, CHUNK // walkers)
    for first in range(1, steps + 1, stride):
        _walk(starts, columns, keep, alias, streams, out, first, min(first + stride, steps + 1))
    return out


@cached
def _alias_tables(starts: np.ndarray, columns: np.ndarray, p: np.ndarray, keep: np.ndarray, alias: np.ndarray) -> None:
    """The alias method for each row: slot ``e`` gives ``columns[e]`` with chance ``keep[e]``, else ``alias[e]``."""
    slots = np.empty(len(starts), np.int64)  # those short of 1 stack up from the front, the others from the back
    for x in range(len(starts) - 1):
        count = starts[x + 1] - starts[x]
        short, full = 0, count
        for slot in range(starts[x], starts[x + 1]):
            keep[slot] = p[slot] * count
            if keep[slot] < 1.0:
                slots[short] = slot
                short += 1
            else:
                full -= 1
                slots[full] = slot
        while short > 0 and full < count:
            short -= 1
            taker, giver = slots[short], slots[full]
            alias[taker] = columns[giver]
            keep[giver] -= 1.0 - keep[taker]
            if keep[giver] < 1.0:
                slots[short] = giver
                short += 1
                full += 1


@cached
def _walk(
    starts: np.ndarray, columns: np.ndarray, keep: np.ndarray, alias: np.ndarray,
    streams: np.ndarray, out: np.ndarray, first: int, last: int,
) -> None:  # fmt: skip
    for w in range(len(out)):
        x = out[w, first - 1]
        for step in range(first, last):
            u = uniform(streams, w) * (starts[x + 1] - starts[x])
            slot = starts[x] + int(u)
            own, other = columns[slot], alias[slot]
            x = own if u - int(u) < keep[slot] else other
            out[w, step] = x
