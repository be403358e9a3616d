"""Stabiliser chains, against groups that are small enough to list."""

import math

import numpy as np
import pytest

from hastings.search.groups import Domain, Group, act


def group_of(dim, *generators):
    group = Group(dim)
    for sources in generators:
        group = group.with_generator(np.array(sources))
    return group


def listed(group):
    elements, waiting = set(), [tuple(range(2 * group.dim))]
    while waiting:
        if (element := waiting.pop()) not in elements:
            elements.add(element)
            waiting += [tuple(generator[list(element)]) for generator in group.generators]
    return np.array(sorted(elements))


def random_group(seed):
    rng = np.random.default_rng(seed)
    dim = rng.integers(2, 6)
    flips = rng.random((2, dim)) < rng.choice([0, 0.3])
    return group_of(dim, *(rng.permutation(dim) + dim * flip for flip in flips[: rng.integers(1, 3)]))


@pytest.mark.parametrize("seed", range(20))
def test_every_image_of_a_point_folds_to_the_same_one_of_them(seed):
    group, rng = random_group(seed), np.random.default_rng(seed)
    elements, mirror = listed(group), np.full(group.dim, 3.0)
    assert group.order == len(elements)
    reference = np.full(group.dim, 1.5) if seed % 2 else rng.normal(size=group.dim)  # every element keeps the first
    images = act(elements, rng.normal(size=group.dim), mirror)
    folded = Domain(group, mirror, reference, rng.uniform(0.5, 2, group.dim)).fold(images)
    np.testing.assert_allclose(folded, np.broadcast_to(folded[0], folded.shape), atol=1e-12)
    assert np.isclose(images, folded[0]).all(axis=1).sum() == 1


def test_twelve_blocks_have_twelve_factorial_orders_and_fold_to_the_reference():
    places, rng = np.arange(24).reshape(12, 2), np.random.default_rng(0)
    exchanges = [places[np.r_[:k, k + 1, k, k + 2 : 12]].ravel() for k in range(11)]
    group, reference = group_of(24, *exchanges), rng.normal(size=24)
    assert group.order == math.factorial(12)
    shuffled = np.array([reference[rng.permutation(places).ravel()] for _ in range(5)])
    assert (Domain(group, np.zeros(24), reference, np.ones(24)).fold(shuffled) == reference).all()
