"""The same call goes on from a saved run, and another call is refused."""

import functools
import itertools
import sys
import threading
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from saving import assert_prefix, assert_same, contents, normal, small, unconverged
from scipy import stats

import hastings as hs
from hastings.store import writer

pytestmark = unconverged
TRUSTED = "resumed with trust_changes=True"


def counted(stop=None):
    """Its count and its limit lie where the check for changes does not look."""
    calls, stops = itertools.count(1), iter(range(1, stop or 10**9))

    def log_density(x):
        next(calls)
        if next(stops, None) is None:
            raise KeyboardInterrupt
        return normal(x)

    return log_density, lambda: next(calls) - 1


def refused(path, match, *args, **options):
    before = contents(path)
    with pytest.raises(hs.HastingsError, match=match):
        small(*args, path=path, **options)
    assert contents(path) == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"thin": 7, "compile": True},
        {"move": None, "warmup": None, "bounds": (-2, None)},
        {"move": hs.moves.Tempering(hs.proposals.Gaussian(1.0), betas=[1, 0.3])},
        {"move": hs.proposals.Independent(stats.norm(0, 2))},
        {"move": hs.proposals.Lattice(), "init": (0, 1)},
    ],
)
def test_a_saved_and_extended_run_equals_one_in_memory(tmp_path, options):
    whole = small(**options)
    assert_prefix(small(path=tmp_path, **options | {"draws": 3}), whole)
    extended = small(path=tmp_path, **options)
    assert_same(extended, whole)
    assert_same(hs.load(tmp_path), whole)
    assert hs.load(tmp_path).facts == extended.facts


def test_a_run_to_an_ess_stops_where_an_unbroken_one_does_and_extends(tmp_path):
    options = {"draws": None, "ess": 400}
    log_density, calls = counted()
    whole = small(log_density, **options)
    assert small(
        counted(calls() - (whole.evaluations - whole.warmup_evaluations) // 4)[0], path=tmp_path, **options
    ).facts.interrupted
    assert_same(small(counted()[0], path=tmp_path, **options), whole)
    longer = small(counted()[0], path=tmp_path, draws=None, ess=2 * whole.ess)
    assert longer.ess >= 2 * whole.ess
    assert_prefix(whole, longer)


def test_an_endless_goal_does_not_bind_a_later_call_for_an_ess(tmp_path):
    small(counted(small().evaluations)[0], path=tmp_path, draws=10**6)
    assert small(counted()[0], path=tmp_path, draws=None, ess=100).record.shape[0] < 10_000


@pytest.mark.parametrize("options", [{}, {"draws": None, "ess": 200}])
def test_a_finished_run_comes_back_without_sampling_or_writing(tmp_path, options):
    first = small(counted()[0], path=tmp_path, seed=None, **options)
    before, (log_density, calls) = contents(tmp_path), counted()
    again = small(log_density, path=tmp_path, seed=None, **options)
    assert_same(again, first)
    assert again.facts == first.facts
    assert calls() <= 4
    assert contents(tmp_path) == before


def test_fewer_draws_are_the_first_of_those_saved(tmp_path):
    whole = small(path=tmp_path)
    part = small(path=tmp_path, draws=30)
    assert part.draws.shape == (4, 30, 2)
    assert_prefix(part, whole)
    assert_same(hs.load(tmp_path), whole)


def test_the_search_and_the_warm_up_are_not_paid_for_twice(tmp_path):
    options = {"move": None, "warmup": None, "walkers": 32, "draws": 5}
    whole = small(counted()[0], **options)
    with pytest.raises(KeyboardInterrupt):
        small(counted(whole.warmup_evaluations - 20)[0], path=tmp_path, **options)
    assert hs.load(tmp_path).draws.shape == (32, 0, 2)
    log_density, calls = counted()
    resumed = small(log_density, path=tmp_path, **options)
    assert_same(resumed, whole)
    assert resumed.evaluations == whole.evaluations
    assert calls() < whole.evaluations * 0.7


@pytest.mark.parametrize(
    ("change", "match"),
    [
        ({"init": (0.5, -0.5, 0), "args": ()}, "dimension was 2 and is now 3"),
        ({"init": (0.5, 0.5)}, "init differs"),
        ({"walkers": 5}, "walkers was 4 and is now 5"),
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"thin": 2}, "thin"),
        ({"bounds": (-9, 9)}, "bounds"),
        ({"compile": True}, "compile was False"),
        ({"move": hs.proposals.Uniform()}, "move was 'Gaussian'"),
        ({"move": hs.proposals.Gaussian(0.5)}, "move's settings differ, in move.scale"),
        ({"args": (np.array([1e-12, 0]),)}, r"data changed, in args\[0\]"),
        ({"log_density": lambda x, centre: -np.sum(x**4)}, "log_density.* changed. .* trust_changes=True"),
    ],
)
def test_another_call_is_refused_by_name_and_changes_no_file(tmp_path, change, match):
    small(path=tmp_path, args=(np.zeros(2),))
    refused(tmp_path, match, **{"args": (np.zeros(2),), "draws": 200} | change)


@dataclass
class Likelihood:
    centre: object

    def __call__(self, x):
        return normal(x, np.mean(self.centre))


def with_global(centre):
    scope = {"np": np, "DATA": centre}
    exec("def shift(): return np.mean(DATA)\ndef f(x): return -0.5 * np.sum((x - shift()) ** 2)", scope)
    return scope["f"]


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda data: lambda x: normal(x, data.mean()), "log_density: data"),
        (with_global, "log_density: shift: DATA"),
        (Likelihood, "log_density.centre"),
        (lambda data: Likelihood(pd.Series(data)).__call__, "centre"),
        (lambda data: functools.partial(lambda x, y: normal(x, y.mean()), y=data), "keywords"),
    ],
)
def test_data_are_found_wherever_the_function_holds_them(tmp_path, make, name):
    """The second data have the same mean, so no value of the function tells them apart."""
    small(make(np.array([0.0, 1.0])), path=tmp_path)
    refused(tmp_path, f"data changed, in .*{name}", make(np.array([1.0, 0.0])))
    assert small(make(np.array([0.0, 1.0])), path=tmp_path, draws=101).draws.shape[1] == 101


@pytest.mark.parametrize("stop", [30, None], ids=["in warm-up", "finished"])
def test_data_that_no_one_can_see_show_in_the_values(tmp_path, stop):
    file, calls = tmp_path / "centre", itertools.count()

    def log_density(x):
        if next(calls) == stop:
            raise KeyboardInterrupt
        return normal(x, float(file.read_text()))

    file.write_text("0")
    with pytest.raises(KeyboardInterrupt) if stop else warnings.catch_warnings():
        small(log_density, path=tmp_path / "run", draws=10)
    file.write_text("0.001")
    refused(tmp_path / "run", "the function or its data differ", log_density)


def test_a_widened_support_is_refused_although_every_saved_value_holds(tmp_path):
    def within(limit):
        return lambda x: normal(x) if x[0] < limit else -np.inf

    small(within(0.6), path=tmp_path)
    refused(tmp_path, "limit changed", within(5.0))


def test_a_changed_blob_is_refused(tmp_path):
    small(lambda x: (normal(x), x[0]), path=tmp_path)
    refused(tmp_path, "log_density changed", lambda x: (normal(x), x[1]))


def test_comments_docstrings_and_the_place_of_a_file_are_no_change(tmp_path):
    def defined(source, file):
        exec(compile(source, file, "exec"), scope := {"np": np, "FOLDER": file})
        return scope["f"]

    small(defined("def f(x):\n    return -x @ x if FOLDER else None", "/a/model.py"), path=tmp_path / "run", draws=5)
    (tmp_path / "run").rename(tmp_path / "moved")
    edited = defined("\n\ndef f(x):\n    'Said.'\n    # why\n    return -x @ x if FOLDER else None", "/b/other.py")
    assert_same(small(edited, path=tmp_path / "moved"), small(edited))


def test_counters_caches_and_locks_are_no_change(tmp_path):
    seen, cache, count, lock = [], {}, np.zeros(2), threading.Lock()

    def log_density(x, tally):
        with lock:
            seen.append(x)
            count[0] += 1
            tally["calls"] += 1
        return cache.setdefault(x.tobytes(), normal(x))

    tally = {"calls": 0}
    small(log_density, args=(tally,), path=tmp_path, draws=20)
    assert_same(small(log_density, args=(tally,), path=tmp_path), small())


def test_a_mended_function_goes_on_if_it_is_trusted_and_the_run_says_so_for_good(tmp_path):
    def broken(x):
        if x[0] > 2.5:
            raise LookupError
        return normal(x)

    options = {"move": hs.proposals.Gaussian(0.3), "draws": 3000}
    with pytest.raises(LookupError):
        small(broken, path=tmp_path, **options)
    assert hs.load(tmp_path).facts.interrupted
    refused(tmp_path, "log_density.* changed", **options)
    assert_same(mended := small(path=tmp_path, trust_changes=True, **options), small(**options))
    assert len(mended.notes) == 1 and TRUSTED in mended.notes[0] and not mended.facts.problems
    for trust in (False, True):
        assert small(path=tmp_path, trust_changes=trust, **options | {"draws": 3100}).notes == mended.notes
    assert hs.load(tmp_path).notes == mended.notes


@pytest.mark.parametrize("move", [hs.proposals.Gaussian(), hs.moves.Tempering(hs.proposals.Gaussian(), [1, 0.3])])
def test_a_trusted_change_that_alters_the_saved_values_fails_the_verdict(tmp_path, move):
    small(path=tmp_path, move=move)
    run = small(lambda x: normal(x) - 100, path=tmp_path, move=move, draws=120, trust_changes=True)
    assert "two models" in run.facts.problems[0] and not hs.load(tmp_path).converged
    np.testing.assert_allclose(run.log_density[:, 100:], -0.5 * (run.draws[:, 100:] ** 2).sum(axis=2) - 100)


def test_trust_does_not_cover_the_settings_of_the_move(tmp_path):
    small(path=tmp_path)
    refused(tmp_path, "move's settings", move=hs.proposals.Gaussian(0.5), trust_changes=True)


@pytest.mark.parametrize(
    "source",
    [
        "def limit(): return LIMIT",
        "class A:\n def __float__(self): return LIMIT.0\ndef limit(): return float(A())",
        "class A:\n __slots__ = ('x',)\na = A(); a.x = LIMIT\ndef limit(): return a.x",
        "table = {(0, 1): LIMIT, (0, 2): 0}\ndef limit(): return table[0, 1]",
        "rules = [lambda: 0] * 40 + [lambda: LIMIT]\ndef limit(): return rules[-1]()",
        "text = 'LIMIT/1'\ndef limit(): return eval(text)",
        "def limit(): return limit.value\nlimit.value = LIMIT",
        "import collections\nheld = collections.deque([LIMIT])\ndef limit(): return held[0]",
        "import matplotlib.ticker as t\nheld = t.MultipleLocator(); held.top = LIMIT.0\ndef limit(): return held.top",
        "def limit():\n from resumed_settings import top\n return top",
    ],
)
def test_a_change_that_no_saved_value_shows_is_refused_wherever_it_is_held(tmp_path, monkeypatch, source):
    def defined(limit):
        (tmp_path / "resumed_settings.py").write_text(f"top = {limit}")
        sys.modules.pop("resumed_settings", None)
        text = source.replace("LIMIT", str(limit)) + "\ndef f(x): return -x @ x if x[0] < limit() else -1e9"
        exec(text, scope := {"__name__": "__main__"})
        return scope["f"]

    monkeypatch.syspath_prepend(tmp_path)
    small(defined(50), path=tmp_path / "run", draws=5)
    refused(tmp_path / "run", "changed", defined(600))
    assert not small(defined(50), path=tmp_path / "run", draws=6).notes


def test_what_only_a_later_call_changes_is_no_change(tmp_path):
    far = []

    def log_density(x):
        if x[0] > 1:
            far.append(x)
        return normal(x)

    small(log_density, path=tmp_path, draws=50)
    assert far
    assert_same(small(log_density, path=tmp_path), small())


def test_a_noisy_function_resumes_only_if_nothing_changed(tmp_path):
    def noisy(sd, seed):
        rng = np.random.default_rng(seed)
        return lambda x: normal(x) + rng.normal(0, sd)

    first = small(noisy(0.3, 1), path=tmp_path, draws=20)
    assert_prefix(first, small(noisy(0.3, 2), path=tmp_path))
    refused(tmp_path, "sd changed", noisy(0.4, 3))


def test_a_later_layout_of_the_state_still_opens_the_run(tmp_path, monkeypatch):
    run = small(path=tmp_path)
    monkeypatch.setattr(writer, "STATE_LAYOUT", writer.STATE_LAYOUT + 1)
    refused(tmp_path, f"saved by hastings {hs.__version__}")
    assert_same(hs.load(tmp_path), run)


def fluid(**options):
    usual = {"n": 32, "density": 0.3, "temperature": 2.0, "warmup": 20, "walkers": 2, "seed": 1}
    return hs.particles.sample(hs.particles.LennardJones(cutoff=2.0), **usual | options)


def test_particles_save_resume_and_open(tmp_path):
    whole = fluid(sweeps=50)
    fluid(sweeps=23, path=tmp_path)
    fluid(sweeps=50, path=tmp_path)
    run = hs.load(tmp_path)
    assert_same(run, whole)
    np.testing.assert_array_equal(run.configurations[1].positions, whole.configurations[1].positions)
    np.testing.assert_array_equal(run.radial_distribution.g, whole.radial_distribution.g)
    with pytest.raises(hs.HastingsError, match="temperature was 2.0 and is now 2.5"):
        fluid(sweeps=60, path=tmp_path, temperature=2.5)
    refused(tmp_path, "another kind of run")


def test_local_updates_save_resume_and_open(tmp_path):
    def spins(**options):
        flip, rise = (lambda rng, s, i: -s[i]), (lambda s, i, value: s[i] - value)
        return hs.particles.sample_local(flip, rise, np.ones(6), temperature=2.0, warmup=5, seed=1, **options)

    spins(sweeps=7, path=tmp_path)
    spins(sweeps=20, path=tmp_path)
    whole = spins(sweeps=20)
    assert_same(hs.load(tmp_path), whole)
    np.testing.assert_array_equal(hs.load(tmp_path).states, whole.states)


def test_a_changed_prior_in_init_is_named(tmp_path):
    def model(top):
        return (lambda p: -(p["a"] ** 2)), {"a": hs.params.Real(0.5, prior=stats.norm(0, top))}

    small(*model(2.0), path=tmp_path, draws=5)
    refused(tmp_path, r"changed, in init\['a'\]", *model(3.0))
    assert not small(*model(2.0), path=tmp_path, draws=6).notes
