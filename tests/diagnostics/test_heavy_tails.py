"""A run marks a heavy tail however many other parameters it has."""

import numpy as np
import pytest

import hastings as hs

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")


@pytest.mark.parametrize(("freedom", "heavy"), [(1.5, True), (2, True), (3, False)])
def test_one_students_t_among_normals(freedom, heavy, tmp_path):
    calls = []

    def log_density(x):
        calls.append(len(x))
        return -(freedom + 1) / 2 * np.log1p(x[:, 0] ** 2 / freedom) - 0.5 * np.sum(x[:, 1:] ** 2, axis=1)

    options = {"vectorized": True, "compile": False, "draws": 2000, "warmup": 500, "seed": 1, "path": tmp_path}
    run = hs.sample(log_density, np.zeros(6), move=hs.proposals.Gaussian(0.9), **options)
    assert run.evaluations == sum(calls)
    for summary in (run.summary(), hs.load(tmp_path).summary()):
        assert [found.heavy_tailed for found in summary.values()] == [heavy] + [False] * 5
