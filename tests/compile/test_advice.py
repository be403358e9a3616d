"""A refusal names the user's own line, and gives advice that fits the library that stopped it."""

import sys
import types

import pytest
from compile.blocks import compiled
from scipy import integrate, optimize

from hastings.compile.call import NotCompiled

# As much of such a library as the compiler meets.
LIBRARY = """
import zlib

class Model:
    def evaluate(self, x):
        return helper(x)

def helper(x):
    return zlib.crc32(x)
"""


def refusal_of(function):
    with pytest.raises(NotCompiled) as refusal:
        compiled(function, [1.0])
    return str(refusal.value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("astropy.units.quantity", "to_value"),
        ("astropy.cosmology.flrw", "np.interp"),
        ("batman.transitmodel", "process pool"),
        ("celerite2.core", "process pool"),
        ("unheard_of", "write unheard_of's step in NumPy"),
    ],
)
def test_an_installed_library(name, advice, monkeypatch):
    module = types.ModuleType(name)
    module.__file__ = f"lib/site-packages/{name.replace('.', '/')}.py"
    exec(compile(LIBRARY, module.__file__, "exec"), vars(module))
    monkeypatch.setitem(sys.modules, name, module)
    model = module.Model()

    def calls(x):
        return model.evaluate(x)

    def sets(x):
        model.radius = x

    for function in (calls, sets):
        message = refusal_of(function)
        assert f"at test_advice.py:{function.__code__.co_firstlineno + 1} `" in message
        assert advice in message
        assert "local variable" not in message


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: integrate.odeint(lambda y, t: -x * y, 1.0, [0, 1])[-1, 0], "solve_ivp compiles"),
        (lambda x: integrate.solve_ivp(lambda t, y: -x * y, (0, 1), [1], "LSODA").y[0, -1], "t_eval="),
        (lambda x: integrate.dblquad(lambda a, b: a * x, 0, 1, 0, 1)[0], "quad compiles"),
        (lambda x: optimize.brentq(lambda y: y - x, 0, 9), "Newton"),
    ],
)
def test_scipy(function, advice):
    assert advice in refusal_of(function)
