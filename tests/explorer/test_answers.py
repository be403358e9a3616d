"""The server's answers, against the engine, closed forms and bad input."""

import math

import numpy as np
import pytest
from scipy import stats
from support import ROOT, assert_mean

import hastings as hs
from hastings.cli.model import load
from hastings.explorer.gallery import GALLERY
from hastings.explorer.subject import from_model
from hastings.formula import parse

GAMMA = {"target": "gamma"}
CHAIN = {"weights": ["4/5", "1/5"], "proposal": [["1/2", "1/2"], ["1", "0"]]}


def walk(ask, steps, **fields):
    """``(axes, steps)``, however the server cuts them."""
    pieces, done, cursor = [], 0, None
    while done < steps:
        answer = ask("walk", steps=min(steps - done, 20_000), cursor=cursor, **fields)
        pieces.append(answer["path"])
        done, cursor = answer["cursor"]["step"], answer["cursor"]
    return np.hstack(pieces)


def single_steps(ask, steps, **fields):
    cursor = None
    for _ in range(steps):
        answer = ask("walk", steps=1, cursor=cursor, **fields)
        cursor = answer["cursor"]
        yield answer["last"], cursor["position"]


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
def test_the_robot_walks_as_sample_does_however_its_steps_are_cut(ask):
    run = hs.sample(hs.targets.Gaussian(), 4.5, move=hs.proposals.Gaussian(1), walkers=1, warmup=0, draws=60, seed=1)
    assert walk(ask, 60, target="gaussian").tolist() == run.draws.tolist()
    assert [x for _, (x,) in single_steps(ask, 60, target="gaussian")] == run.draws[0].tolist()


@pytest.mark.parametrize(
    ("fields", "log_term"),
    [
        ({}, lambda x, y: 0),
        ({"rule": "barker"}, lambda x, y: 0),
        ({"proposal": "log-normal"}, lambda x, y: math.log(y / x)),
        ({"proposal": "log-normal", "drop_term": True}, lambda x, y: 0),
        ({"proposal": "independent"}, lambda x, y: ((y - 7) ** 2 - (x - 7) ** 2) / 18),
        ({"boundary": "redraw"}, lambda x, y: stats.norm.logcdf(x / 3) - stats.norm.logcdf(y / 3)),
        ({"drop_correction": True}, lambda x, y: 0),
    ],
)
def test_a_step_shows_the_numbers_that_decided_it(ask, fields, log_term):
    for step, position in single_steps(ask, 60, width=3, **GAMMA, **fields):
        (x,), (y,) = step["from"], step["candidate"]
        if y <= 0:
            assert (step["kind"], step["chance"]) == ("impossible", 0)
        else:
            assert step["log_target_ratio"] == pytest.approx(2 * math.log(y / x) - y + x)
            assert step["log_hastings_term"] == pytest.approx(log_term(x, y), abs=1e-9)
            r = math.exp(step["log_target_ratio"] + step["log_hastings_term"])
            assert step["chance"] == pytest.approx(r / (1 + r) if "rule" in fields else min(1, r))
            assert step["log_densities"] == pytest.approx([2 * math.log(x) - x, 2 * math.log(y) - y])
        assert step["accepted"] == (step["uniform"] < step["chance"])
        assert position == [y if step["accepted"] else x]


@pytest.mark.parametrize("name", GALLERY)
def test_each_ready_target_is_sampled_as_it_is_drawn(ask, name):
    fields = {"target": name}
    picture = ask("target", **fields)
    x, heights = np.array(picture["x"]), np.array(picture["heights"])
    masses = heights.sum(axis=0) if picture["companion"] else heights
    low, high = picture["window"][0]
    first = picture["proposals"][0]
    for one_by_one in {False, picture["companion"]}:
        path = walk(ask, 40_000, proposal=first["value"], width=first["width"], one_by_one=one_by_one, **fields)[0]
        inside = path[(path > low) & (path < high)][1000:]
        batches = inside[: len(inside) // 20 * 20].reshape(20, -1)
        for statistic in (np.tanh, np.cos):
            assert_mean(statistic(batches), statistic(x) @ masses / masses.sum())


@pytest.mark.parametrize("name", GALLERY)
def test_the_formula_shown_is_the_density_that_is_walked(ask, name):
    subject, text = GALLERY[name], ask("target", target=name)["formula"]
    points = np.linspace(*subject.window.T, 9)[1:-1] + 0.01 if subject.sites is None else subject.sites[:, None]
    points = points if subject.space.dim > 1 else points[:, 0]
    shown = (
        np.log(np.array(text.split(", "), float))
        if name == "weights"
        else map(parse(text, log=False).log_density, points)
    )
    assert list(shown) == pytest.approx([subject.log_density(point) for point in points])


def test_each_variable_has_its_own_bounds(ask):
    fields = {"target": "formula", "formula": "exp(-x^2 - y^2)"}
    assert [variable["name"] for variable in ask("variables", **fields)] == ["x", "y"]
    x, y = walk(ask, 500, bounds={"x": {"low": 0}}, **fields)
    assert y.min() < 0 < x.min()


@pytest.mark.parametrize("name", ["sea_levels.py", "microwave_background.py", "eight_schools.py"])
def test_an_example_opens_as_a_model_and_starts_on_its_mass(asker, name, capsys):
    model = load(ROOT / "examples" / name)
    assert not capsys.readouterr().out
    ask, fields = asker(from_model(name, **vars(model))), {"target": "model", "across": 0, "up": 1}
    picture = ask("target", **fields)
    fields |= {"proposal": picture["proposals"][0]["value"], "width": picture["proposals"][0]["width"]}
    low, high = picture["window"][0]
    path = walk(ask, 100, start="mass", **fields)[0]
    assert low < path.min() < path.max() < high
    assert ask("walk", steps=0, start="init", **fields)["cursor"]["position"] == np.ravel(model.init).tolist()


@pytest.mark.parametrize(
    ("fields", "window"),
    [
        ({"target": "formula", "formula": "exp(-(x - 5000)^2 / 2e-4)"}, (5000 - 0.04, 5000 + 0.04)),
        ({"target": "gaussian", "bounds": {"x": {"low": 1, "high": 2}}}, (1, 2)),
    ],
)
def test_a_window_is_found_around_the_mass(ask, fields, window):
    assert ask("target", **fields)["window"][0] == pytest.approx(window, abs=0.01)


def test_a_model_of_three_scales_is_framed_and_tuned(asker, model):
    ask, fields = asker(model), {"target": "model", "across": 1, "up": 0}
    picture = ask("target", **fields)
    assert np.allclose(picture["window"], [(-0.04, 0.04), (992, 1008)], atol=[[0.01], [2]])
    small, right, large = ask("tuning", **fields)["traces"]
    assert small["acceptance"] > 0.8 > right["acceptance"] > 0.1 > large["acceptance"]
    with pytest.raises(ValueError, match="must differ"):
        ask("target", target="model", across=1, up=1)


@pytest.mark.parametrize(
    "second", [hs.params.Real(1.0, low=-5), hs.params.Integer(low=0, high=6)], ids=["real", "integer"]
)
def test_a_model_with_named_parameters_is_walked(asker, second):
    def log_density(p):
        return -((p["a"] - 50) ** 2 + (p["b"] - 3) ** 2) / 2

    ask = asker(from_model("m.py", log_density=log_density, init={"a": 0.0, "b": second}))
    picture = ask("target", target="model")
    fields = {"target": "model", "proposal": picture["proposals"][0]["value"], "start": "mass"}
    assert picture["names"] == ["a", "b"]
    for path, mean in zip(walk(ask, 4000, **fields), (50, 3), strict=True):
        assert_mean(path.reshape(20, -1), mean)


@pytest.mark.parametrize(
    "init",
    [{"w": hs.params.Simplex(3)}, {"order": hs.params.Permutation(3), "w": hs.params.Simplex(3)}],
    ids=["simplex", "permutation"],
)
def test_the_steps_that_are_offered_for_other_kinds_move_every_coordinate(asker, init):
    ask = asker(from_model("m.py", log_density=lambda p: np.log(p["w"][0]), init=init))
    picture = ask("target", target="model", across=0, up=1)
    fields = {"target": "model", "proposal": picture["proposals"][0]["value"], "across": 0, "up": 1}
    for one_by_one in {False, bool(picture["companion"])}:
        assert np.ptp(walk(ask, 200, one_by_one=one_by_one, **fields), axis=1).all()


def test_a_set_of_unknown_size_cannot_be_drawn():
    lines = hs.params.Many({"at": stats.norm()}, count=stats.poisson(1), most=3)
    with pytest.raises(hs.HastingsError, match="lines is a set of unknown size"):
        from_model("m.py", log_density=lambda p: 0.0, init={"lines": lines})


def test_the_limits_of_a_named_parameter_bound_its_exact_chain(asker):
    ask = asker(from_model("m.py", log_density=lambda p: 0.0, init={"a": hs.params.Real(0.5, low=0, high=1)}))
    law = ask("law", target="model", proposal="uniform", width=0.5, drop_correction=True)["law"]
    assert law["moments"] == pytest.approx([1 / 2, 5 / 72], abs=1e-4)


@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
def test_a_model_with_labelled_states_uses_its_own_move(asker):
    move = hs.proposals.Table([[0.5, 0.5], [1, 0]], states=["A", "B"])
    ask = asker(from_model("m.py", log_density=lambda s: math.log({"A": 4, "B": 1}[s]), init="A", move=move))
    assert ask("target", target="model")["labels"] == ["A", "B"]
    assert ask("law", target="model", proposal="own", drop_term=True)["law"]["heights"] == pytest.approx([8 / 9, 1 / 9])
    assert_mean(walk(ask, 20_000, target="model", proposal="own", drop_term=True).reshape(20, -1), 1 / 9)


@pytest.mark.parametrize("rule", ["metropolis", "barker", "omit", "always"])
def test_the_crowd_follows_the_exact_law(ask, rule):
    places = [0] * 1000
    for step in range(4):
        answer = ask("crowd", places=places, step=step, rule=rule, **CHAIN)
        places = answer["places"]
        assert_mean(places, answer["law"][1])
    settled = {"metropolis": "1/5", "barker": "1/5", "omit": "1/9", "always": "1/3"}[rule]
    assert ask("chain", rule=rule, **CHAIN)["stationary"][1]["text"] == settled


@pytest.mark.parametrize(
    ("question", "fields", "message"),
    [
        ("target", {"target": "model"}, "target must be one of"),
        ("target", {"target": "formula", "formula": "__import__('os')"}, "cannot contain"),
        ("target", {"target": "formula", "formula": "x*y*z"}, "3 variables"),
        ("target", {"target": "formula", "formula": "-1"}, "No point was found"),
        ("target", {"target": "gaussian", "bounds": {"x": {"low": 2, "high": 1}}}, "low must be below high"),
        ("walk", GAMMA | {"steps": 10**9}, "steps must be a whole number"),
        ("walk", GAMMA | {"steps": 1, "width": 0}, "width must be a number"),
        ("walk", GAMMA | {"steps": 1, "width": math.nan}, "width must be a number"),
        ("walk", GAMMA | {"steps": 1, "proposal": "table"}, "proposal must be one of"),
        ("walk", GAMMA | {"steps": 1, "boundary": "wrap"}, "both a low and a high"),
        ("walk", GAMMA | {"steps": 1, "cursor": {"position": [1], "stream": "00", "step": 0}}, "hexadecimal"),
        ("walk", GAMMA | {"steps": 1, "cursor": {"position": [-1], "stream": "1" * 64, "step": 0}}, "density is zero"),
        ("effective", {"draws": ["a"] * 30}, "finite numbers"),
        ("chain", CHAIN | {"weights": ["1"] * 7}, "2 to 6 items"),
        ("crowd", CHAIN | {"proposal": [["1", "1"], ["0", "0"]]}, "B proposes nothing"),
        ("crowd", CHAIN | {"places": [7] * 1000, "step": 0}, "density is zero"),
    ],
)
def test_bad_input_gets_a_message(ask, question, fields, message):
    with pytest.raises(ValueError, match=message):
        ask(question, **fields)
