"""Every style in the corpus gives right draws, and all but a few run compiled."""

import warnings

import numpy as np
import pytest
from compile.corpus import STYLES
from support import assert_mean

import hastings as hs


def moments(style):
    """The mean and variance of each parameter, from Python's own values by the midpoint rule."""
    cells = 400 if len(style.box) == 1 else 30
    axes = [low + (high - low) * (np.arange(cells) + 0.5) / cells for low, high in style.box]
    grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))
    with np.errstate(all="ignore"):
        values = [style.function(point, *style.args, **style.kwargs) for point in grid]
    values = np.ravel([value[0] if isinstance(value, tuple) else value for value in values])
    weights = np.exp(values - values.max())
    mean = np.average(grid, 0, weights)
    return mean, np.average((grid - mean) ** 2, 0, weights)


def test_the_corpus_is_broad_and_mostly_compiles():
    assert len(STYLES) >= 40
    assert np.mean([style.compiles for style in STYLES.values()]) >= 0.9


@pytest.mark.parametrize("name", STYLES)
def test_right_draws(name):
    style = STYLES[name]
    mean, variance = moments(style)
    with warnings.catch_warnings(action="ignore"):  # a short run in Python is slow, and need not converge
        run = hs.sample(
            style.function,
            np.mean(style.box, axis=1),
            style.args,
            kwargs=style.kwargs,
            bounds=style.box,
            walkers=32,
            draws=500 if style.compiles else 100,
            seed=1,
        )
    assert run.compiled == style.compiles
    for k in range(len(mean)):
        assert_mean(run.draws[..., k], mean[k])
        assert_mean((run.draws[..., k] - mean[k]) ** 2, variance[k])
