"""Threads that share a function with a state."""

import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from saving import assert_same, normal, small, unconverged

import hastings as hs
from hastings.execution import sharing

pytestmark = unconverged
REFUSED = "cannot be shared by threads.*ProcessPoolExecutor"


class Model:
    def set(self, x):
        self.x = x
        return self

    def value(self):
        return normal(self.x)


def with_attributes(model):
    def log_density(x):
        model.x = x
        return model.value()

    return log_density


def in_one_line(model):
    return lambda x: model.set(x).value()


def in_foreign_memory(_):
    memory, x_again = ctypes.create_string_buffer(16), np.frombuffer

    def log_density(x):
        ctypes.memmove(memory, x.ctypes.data, 16)
        return normal(x_again(memory))

    return log_density


@pytest.mark.parametrize("make", [with_attributes, in_one_line, in_foreign_memory])
def test_a_race_that_is_seldom_lost_is_refused_at_once(make):
    with pytest.raises(hs.HastingsError, match=REFUSED):
        small(make(Model()), threads=2, draws=1)
    with ThreadPoolExecutor(2) as pool, pytest.raises(hs.HastingsError, match=REFUSED):
        small(make(Model()), executor=pool, draws=1)
    assert_same(small(make(Model())), small())


def waiting(model):
    def log_density(x):
        model.x = x
        time.sleep(1e-3)
        return model.value()

    return log_density


def test_a_race_inside_one_call_of_an_extension_shows_in_the_stored_values(monkeypatch):
    monkeypatch.setattr(sharing, "INTERRUPTIONS", 0)
    with pytest.raises(hs.HastingsError, match=REFUSED):
        small(waiting(Model()), threads=4)


def test_a_worker_of_several_threads_is_checked_too():
    class Elsewhere:
        """As Dask's workers do, it loads the model once for all its threads."""

        def __init__(self, pool):
            self.submit, self.max_workers = pool.submit, 4

    with ThreadPoolExecutor(4) as pool, pytest.raises(hs.HastingsError, match=REFUSED):
        small(waiting(Model()), executor=Elsewhere(pool))


def test_locks_counters_caches_and_thread_locals_are_safe():
    model, lock, local, calls, cache = Model(), threading.Lock(), threading.local(), [], {}

    def locked(x):
        with lock:
            model.x = x
            return model.value()

    def own(x):
        calls.append(x)
        local.x = x
        return cache.setdefault(x.tobytes(), normal(local.x))

    for log_density in (locked, own):
        assert_same(small(log_density, threads=3), small())


def test_a_noisy_function_is_let_through():
    rng = np.random.default_rng(1)
    assert small(lambda x: normal(x) + 0.1 * rng.normal(), threads=2).draws.shape == (4, 100, 2)
