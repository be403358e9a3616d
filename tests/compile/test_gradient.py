"""``hs.gradient``, the contract of the block gradient, and the check against differences."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compile.blocks import assert_agrees, evaluate
from scipy import special

from hastings.compile.call import BLOCK_FUNCTION, Call, NotCompiled, Port
from hastings.compile.gradient.check import find_wrong_slope
from hastings.compile.gradient.function import gradient
from hastings.compile.library import budget
from hastings.compile.native import compile_call, compile_gradient
from hastings.errors import DensityError, InputError

RNG = np.random.default_rng(0)
Y = RNG.normal(size=300)


def wandering(p):
    """Walkers take different paths through it, and those with p[0] below -1.5 raise."""
    total = math.sqrt(p[0] + 1.5) + np.sum(np.logaddexp(0, p[1] * Y))
    for k in range(int(abs(p[2]) * 3)):
        total += np.sin(total * p[k % 3])
    return total


def test_a_point_may_be_a_number_a_list_or_a_matrix():
    value, slope = gradient(lambda x: -(x**2) / 2, 0)(3)
    assert (value, slope, np.shape(slope)) == (-4.5, -3, ())
    value, slopes = gradient(lambda x, a, *, b: (a * x[0] * x[1] + b, "a blob"), [1, 1], (2.0,), kwargs={"b": 1})(
        [3, 4]
    )
    assert (value, list(slopes)) == (25, [8, 6])
    matrix = RNG.normal(size=(2, 3))
    np.testing.assert_allclose(gradient(lambda m: np.sum(m @ m.T), matrix)(matrix)[1], [2 * matrix.sum(0)] * 2)


def test_a_stack_of_points_gives_stacks():
    compiled, points = gradient(lambda x: x @ x, np.ones(3)), RNG.normal(size=(3, 3))
    values, slopes = compiled(points)
    np.testing.assert_allclose(values, np.sum(points**2, 1))
    np.testing.assert_array_equal(slopes, 2 * points)
    assert compiled(points[:0])[1].shape == (0, 3)


def test_the_point_is_left_as_it_was():
    def edits(x):
        x *= 2
        return x @ x

    point = np.ones(2)
    assert list(gradient(edits, point)(point)[1]) == [8, 8] and list(point) == [1, 1]


def test_kinks_have_a_slope_of_zero():
    assert not gradient(lambda x: abs(x[0]) + np.sqrt(x[1]) + np.linalg.norm(x), np.ones(2))(np.zeros(2))[1].any()


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((3, [1.0]), InputError, "must be a function"),
        ((np.sum, "one"), InputError, "real number"),
        ((np.sum, [1j]), InputError, "real number"),
        ((np.sum, [np.nan]), InputError, "no NaN"),
        ((np.sum, []), InputError, "at least one"),
        ((np.dot, [1.0], np.ones(1)), InputError, r"args=\(data,\)"),
        ((np.exp, [1.0, 2.0]), DensityError, r"shape \(2,\)"),
        ((lambda x: None, 1.0), DensityError, "None"),
        ((lambda x: print(x) or x, 1.0), NotCompiled, "print"),
    ],
)
def test_bad_input(arguments, error, words):
    with pytest.raises(error, match=words):
        gradient(*arguments)


def test_a_point_of_another_shape_is_refused():
    with pytest.raises(InputError, match=r"\(3,\), not \(2,\)"):
        gradient(np.sum, np.ones(3))(np.ones(2))


def test_an_exception_is_pythons_own():
    with pytest.raises(ValueError, match="math domain error|expected a nonnegative"):
        gradient(wandering, np.zeros(3))([-2, 0, 0])


def test_a_call_with_no_derivative_is_named_with_its_line():
    def function(x):
        level = x[0] ** 2
        return level + special.struve(1.0, x[1])

    line = function.__code__.co_firstlineno + 2
    with pytest.raises(NotCompiled, match=rf"struve has no derivative, at test_gradient.py:{line} `return level"):
        gradient(function, np.ones(2))


def test_such_a_call_may_decide_a_branch():
    compiled = gradient(lambda x: x**2 if special.struve(1.0, x) > 0.5 else x, 1.0)
    assert list(compiled([1.0, 3.0])[1]) == [1, 6]


def test_a_walkers_bits_depend_on_neither_its_place_nor_the_blocks_size():
    native, points = compile_gradient(Call(wandering, (Port(3),))), RNG.uniform(-1.4, 1.4, (37, 3))
    status, together = evaluate(native, points, 4)
    assert status == 0
    for chosen in (*np.arange(37)[:, None], np.arange(5, 14), RNG.permutation(37)):
        assert evaluate(native, points[chosen], 4)[1].tobytes() == together[chosen].tobytes()


def test_a_failure_spoils_one_walker_and_nothing_beyond_the_block_is_touched():
    native, first = compile_gradient(Call(wandering, (Port(3),))), RNG.uniform(-1, 1, (3, 20))
    expected, out = evaluate(native, first.T, 4)[1].T, np.full((4, 20), 7.0)
    first[0, [9, 11]] = -2
    assert BLOCK_FUNCTION(native.address)(first.ctypes.data, None, out.ctypes.data, None, 20, 13, native.data) == 10
    assert np.isnan(out[0, [9, 11]]).all() and (out[:, 13:] == 7).all()
    np.testing.assert_array_equal(out[:, [*range(9), 10, 12]], expected[:, [*range(9), 10, 12]])


def test_the_same_function_gives_the_same_code():
    """Or a run would not be a function of its seed, in another process or when it is resumed."""
    assert len({compile_gradient(Call(wandering, (Port(3),))).address for _ in range(4)}) == 1


def test_the_gradient_without_the_value():
    call, points = Call(wandering, (Port(3),)), RNG.uniform(-1, 1, (9, 3))
    with_value, without = (evaluate(compile_gradient(call, wanted), points, 4)[1] for wanted in (True, False))
    np.testing.assert_allclose(without[:, 1:], with_value[:, 1:], rtol=1e-12)
    assert not without[:, 0].any()


def test_threads_share_a_gradient():
    compiled = gradient(lambda x: np.sum(np.cumsum(x * Y) ** 2), Y)
    stacks = RNG.normal(size=(8, 200, len(Y)))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([g for _, g in pool.map(compiled, stacks)], [compiled(s)[1] for s in stacks])


def test_the_limit_on_turns_holds_for_each_walker():
    def function(p):
        return sum(p[1] / (k + 1) for k in range(int(p[0])))

    native = compile_gradient(Call(function, (Port(2),)))
    with budget.limit(5000):
        status, out = evaluate(native, [[2.0, 1], [1e9, 1], [3000, 1]], 3)
    assert status == 0 and out[1, 0] == -np.inf
    np.testing.assert_allclose(out[[0, 2], 2], [1.5, np.sum(1 / np.arange(1, 3001))])


def hierarchy(groups):
    y, group = RNG.normal(size=2 * groups), np.arange(2 * groups) // 2
    return lambda p: -0.5 * np.sum((y - p[0] - np.exp(p[1]) * p[2:][group]) ** 2) - 0.5 * np.sum(p**2), y, group


def test_fifty_thousand_groups():
    function, y, group = hierarchy(50_000)
    p = RNG.normal(size=50_002)
    residuals = y - p[0] - np.exp(p[1]) * p[2:][group]
    shares = np.exp(p[1]) * np.bincount(group, residuals)
    expected = np.r_[residuals.sum(), shares @ p[2:], shares] - p
    np.testing.assert_allclose(gradient(function, p)(p)[1], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("compile_", [compile_call, compile_gradient])
def test_the_count_of_work_follows_the_lengths_of_loops(compile_):
    small, large = (compile_(Call(hierarchy(groups)[0], (Port(groups + 2),))).work for groups in (500, 5000))
    assert large / small == pytest.approx(10, rel=0.05)

    def cubic(n):
        return compile_(Call(lambda p: np.linalg.cholesky(np.eye(n) + p[0])[-1, -1], (Port(1),))).work

    assert 5 < cubic(100) / cubic(50) < 9


def test_values_of_a_sequential_loop_run_in_lanes_too():
    def function(p):
        level = p[0]
        for y in Y:
            level = level * p[1] + y if level < p[2] else math.sqrt(level + 1)
        return level

    points = RNG.uniform(-0.9, 0.9, (19, 3))
    assert_agrees(function, points, rtol=1e-9)
    points[10] = -5, 0, -9
    status, out = evaluate(compile_call(Call(function, (Port(3),))), points)
    assert status == 11 and list(np.flatnonzero(np.isnan(out))) == [10]


def test_the_check_tells_a_wrong_gradient_from_a_right_one():
    points, scales = RNG.normal(size=(5, 16)) * 1e-3, np.full(5, 1e-3)

    def values(x):
        smooth = 1e6 - np.sum(np.cosh(x * 1e3), 0)
        return np.where(x[0] > -1e-3, smooth - abs(x[1]) * 1e3 + np.floor(x[2] * 1e3), -np.inf)

    right = -1e3 * np.sinh(points * 1e3)
    right[1] -= 1e3 * np.sign(points[1])
    assert find_wrong_slope(values, points, right, scales) == ""
    for wrong in (-right, 1.05 * right, right * [[1], [1], [1], [0], [1]], right * np.nan):
        assert "does not match" in find_wrong_slope(values, points, wrong, scales)
