"""Anneal a travelling salesman's tour of 40 towns, and draw it in tour.png."""

import matplotlib.pyplot as plt
import numpy as np

import hastings as hs

towns = np.random.default_rng(0).uniform(0, 100, (40, 2))
distances = np.linalg.norm(towns[:, None] - towns, axis=2)


def length(p, distances):
    return np.sum(distances[p["order"], np.roll(p["order"], 1)])


result = hs.anneal(length, {"order": hs.params.Permutation(len(towns))}, distances, seed=1)
print(result)

order = result.best["order"]
plt.plot(*towns[[*order, order[0]]].T, "o-")
plt.title(f"A tour of {result.energy:.1f} km")
plt.savefig("tour.png")
