"""A run of open length keeps within its memory."""

import numpy as np
import pytest
from saving import normal

import hastings as hs
from hastings.sampling import sink

OPTIONS = {"move": hs.proposals.Gaussian(0.3), "warmup": 200, "search": False, "seed": 1, "threads": 1}


@pytest.fixture(autouse=True)
def room_for_201_draws(monkeypatch):
    monkeypatch.setattr(sink, "MOST_BYTES", 8 * 3 * 32 * 201)


def test_a_run_that_fills_its_memory_thins_itself_as_if_it_had_been_told_to():
    run = hs.sample(normal, [0.0, 0.0], **OPTIONS)
    draws, thin = run.draws.shape[1], run.facts.thin
    assert run.converged and thin > 2 and draws <= 201
    assert np.array_equal(run.draws, hs.sample(normal, [0.0, 0.0], thin=thin, draws=draws, **OPTIONS).draws)


def test_what_no_thinning_could_fit_asks_for_a_path_before_it_starts(tmp_path):
    with pytest.raises(hs.HastingsError, match="path="):
        hs.sample(normal, [0.0, 0.0], ess=7000, **OPTIONS)
    assert hs.sample(normal, [0.0, 0.0], ess=7000, path=tmp_path, **OPTIONS).facts.thin == 1
