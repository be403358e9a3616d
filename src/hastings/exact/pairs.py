"""The pairs of states that a move may link, sorted by row and column. A state is paired with itself too."""

import numpy as np
from scipy import sparse

from hastings.exact.mesh import Mesh
from hastings.markov.limits import require_memory

Pairs = tuple[np.ndarray, np.ndarray]


def require_room(count: float, states: int) -> None:
    require_memory(
        150 * count,
        f"A matrix with {count:,.0f} entries, on {states:,} states,",
        "List fewer states, or use a move that links fewer of them, such as proposals.Lattice.",
    )


def count_pairs(mesh: Mesh, on: tuple[int, ...], reach: np.ndarray) -> float:
    """About how many differ only on the block, and by at most ``reach`` on each of its coordinates."""
    count = float((np.bincount(mesh.groups(on)) ** 2.0).sum())
    for j, length in zip(on, reach, strict=True):
        levels = mesh.states.axes[j].levels
        near = np.searchsorted(levels, levels + length, side="right") - np.searchsorted(levels, levels - length)
        count *= near.mean() / len(levels)
    return count


def all_pairs(mesh: Mesh, on: tuple[int, ...]) -> Pairs:
    """Those that differ only on the block."""
    group = mesh.groups(on)
    sizes = np.bincount(group)
    counts = sizes[group]
    rows = np.repeat(np.arange(len(mesh)), counts)
    shifts = (np.cumsum(sizes) - sizes)[group] - (np.cumsum(counts) - counts)
    return rows, np.argsort(group, kind="stable")[np.arange(len(rows)) + np.repeat(shifts, counts)]


def near_pairs(mesh: Mesh, on: tuple[int, ...], reach: np.ndarray, periods: np.ndarray) -> Pairs:
    """At least those that are also within ``reach`` on each coordinate of the block. A period of 0 is no period."""
    points, group = mesh.points[:, on], mesh.groups(on)
    if count_pairs(mesh, on, np.full(len(on), np.inf)) <= max(1e6, 2 * count_pairs(mesh, on, reach)):
        return all_pairs(mesh, on)
    from scipy.spatial import KDTree

    places = np.column_stack([(points - points.min(axis=0)) / reach, 2.0 * group])
    tree = KDTree(places, boxsize=np.append(periods / reach, 0) if periods.any() else None)
    first, second = tree.query_pairs(1, p=np.inf, output_type="ndarray").T
    half = sparse.csr_array((np.ones(len(first), bool), (first, second)), shape=(len(mesh), len(mesh)))
    linked = half + half.T + sparse.eye_array(len(mesh), dtype=bool)
    linked.sort_indices()
    return linked.tocoo().coords
