import inspect
import math
import pickle
import re

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hastings as hs
from hastings.errors import InputError
from hastings.formula import FUNCTIONS, parse


def value(text, point, log=False):
    with np.errstate(all="ignore"):
        return parse(text, log=log).log_density(point)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("exp(-x - exp(-x))", -10.0, 10 - math.exp(10)),
        ("exp(-x^2/2) / sqrt(2*pi)", 100.0, -5000 - math.log(2 * math.pi) / 2),
        ("x**500 * e**-x / gamma(501)", 500.0, 500 * math.log(500) - 500 - math.lgamma(501)),
        ("0.3*exp(-(x+10)**2) + 0.7*exp(-(x-10)**2)", 60.0, math.log(0.7) - 2500),
        ("x**3 / (exp(x) - 1)", 2000.0, 3 * math.log(2000) - 2000),
        ("1 / cosh(x)", 1000.0, math.log(2) - 1000),
        ("x**2 * np.exp(-x**2)", -40.0, math.log(1600) - 1600),
        ("(x - 1) * (x - 2)", 0.0, math.log(2)),
        ("(x > 0) * sqrt(x)", -1.0, -math.inf),
        ("exp(-x) if 0 < x < 1e4 else 0", 900.0, -900),
        ("x**0", 0.0, 0),
        ("x", -1.0, math.nan),
        ("9**9**9**9", 0.0, math.inf),
        ("1/0", 0.0, math.inf),
    ],
)
def test_a_density_keeps_its_logarithm_where_it_would_underflow(text, x, expected):
    assert value(text, x) == pytest.approx(expected, rel=1e-12, nan_ok=True)


def test_a_logarithm_inside_a_log_density_does_not_underflow_either():
    assert value("log(exp(-x**2) + exp(-(x-1)**2))", -50.0, log=True) == pytest.approx(-2500)


expressions = st.recursive(
    st.sampled_from(["x", "0.5", "2", "pi"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("{}({})".format, st.sampled_from(["exp", "cosh", "abs", "sin", "-"]), inner)
        | st.builds("({})**{}".format, inner, st.sampled_from(["2", "3", "-1"]))
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(expressions, st.sampled_from([-1.7, 0.3, 1.1]))
def test_both_readings_agree_with_numpy(text, x):
    scope = {name: getattr(np, name) for name in ("exp", "cosh", "abs", "sin", "pi")} | {"x": np.float64(x)}
    try:
        with np.errstate(all="raise"):
            expected = float(eval(text.replace("2", "2.0"), scope))
    except ArithmeticError:
        return
    assert value(text, x, log=True) == pytest.approx(expected, rel=1e-9)
    if expected > 1e-6:
        assert value(text, x) == pytest.approx(math.log(expected), abs=1e-7)
    elif expected < -1e-6:
        assert math.isnan(value(text, x))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_function_raises_outside_its_domain(name):
    text = f"{name}({', '.join('x' * max(1, FUNCTIONS[name].count('{}')))})"
    assert all(isinstance(value(text, x, log=True), float) for x in (-1e308, -2.0, 0.0, 0.5, 1e308, math.inf))


def test_variables_are_in_alphabetical_order():
    assert parse("y - 2*a", log=True).names == ("a", "y")
    assert parse("x[10] + x[2]", log=True).names == ("x[2]", "x[10]")
    assert parse("1", log=False).names == ("x",)
    assert value("y - 2*a + point + np", np.array([1.0, 10, 100, 1000]), log=True) == 1108


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x.real",
        "np.load(x)",
        "print(x)",
        "(lambda: 1)()",
        "[x for x in x]",
        "'a' * 9",
        "f'{x}'",
        "(y := 1)",
        "exp(*x)",
        "exp(x=1)",
        "exp(x, x)",
        "exp",
        "x[y]",
        "1 << 99",
        "1j",
        "x; x",
        "2x",
        "",
        "x\0",
        "-" * 1500 + "x",
        "(" * 900 + "x" + ")" * 900,
        "x+" * 5000 + "x",
        "(" + "+".join(f"a{k}" for k in range(60)) + ")",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_anything_off_the_list_is_refused(text):
    with pytest.raises(InputError, match="formula"):
        parse(text, log=False)


def test_the_function_has_source_and_travels_by_value():
    function = parse("gamma(x) + exp(-x)", log=False).log_density
    assert inspect.getsource(function).startswith("def log_density")
    assert pickle.loads(cloudpickle.dumps(function))(2.0) == function(2.0)


@pytest.mark.parametrize(("term", "count"), [("x/7", 121), ("x", 999), ("exp(-x^2)", 121)])
def test_a_long_sum_or_product_is_not_nested(term, count):
    one = value(term, 1.1, log=True)
    assert value("+".join([term] * count), 1.1, log=True) == pytest.approx(count * one)
    assert value("+".join([term] * count), 1.1) == pytest.approx(math.log(count * one))
    assert value("*".join([term] * count), 1.1) == pytest.approx(count * math.log(one))
    with pytest.raises(InputError, match="cannot contain 'foo"):
        parse(f"foo({'-'.join([term] * (count - 3))})", log=True)


def test_a_sum_of_121_terms_is_sampled_compiled():
    text = "".join(f"-(x-{k})^2" for k in range(121))
    run = hs.sample(parse(text, log=True).log_density, 60.0, seed=1, threads=1)
    assert run.compiled and abs(run.summary()["x"].mean - 60) < 4.5 * run.summary()["x"].mcse_mean


@pytest.mark.parametrize(
    ("text", "place", "advice"),
    [
        ("2x", 2, "between '2' and 'x'"),
        ("x^2 exp(-x)", 5, "between '2' and 'exp'"),
        ("x(1-x)", 2, "between 'x' and '('"),
        ("(x+1)(x-1)", 6, "between ')' and '('"),
        ("1e-3 if x <= 0 else 2 x", 23, "between '2' and 'x'"),
        ("f(x)=exp(-x)", 5, "leave out 'f(x)='"),
        ("y = 2*x", 3, "leave out 'y ='"),
        ("1 if x=0 else 2", 7, "=="),
        ("exp -x", 5, "exp(x)"),
        ("exp(-|x|)", 6, "abs(x)"),
        ("e^{-x}", 3, "LaTeX"),
        ("exp(-x²)", 7, "x^2"),
        ("ln(x)", 1, "log"),
    ],
)
def test_a_slip_is_shown_with_its_place(text, place, advice):
    with pytest.raises(InputError, match=f"character {place}, .*{re.escape(advice)}"):
        parse(text, log=False)


def test_any_other_fault_is_quoted_with_its_cause():
    with pytest.raises(InputError, match=r"near 'exp\(-x.*never closed"):
        parse("exp(-x", log=False)
