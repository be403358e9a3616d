"""What a refusal tells the user: their own line, and advice that fits the library that stopped it."""

import dis
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from hastings.compile.library.purity import is_users, place_in
from hastings.compile.symbolic.trace import Refusal

_IN_PYTHON = "pass compile=False to accept that, and a process pool as executor= to use more cores"
_SOLVE_IVP = "scipy.integrate.solve_ivp compiles, given t_eval= and its default method"
_QUAD = "scipy.integrate.quad compiles, also nested, as does np.trapezoid on a grid"
_NEWTON = "a while loop of Newton's steps or of bisection compiles"
# By the start of the full name of a function or class. The first that fits is given.
_ADVICE = {
    "scipy.integrate._odepack": f"{_SOLVE_IVP}; its function takes (t, y), and its result is .y.T",
    "scipy.integrate._ode": _SOLVE_IVP,
    "scipy.integrate._ivp": _SOLVE_IVP,
    "scipy.integrate": _QUAD,
    "scipy.optimize": f"{_NEWTON}; otherwise {_IN_PYTHON}",
    "astropy.cosmology": "write the distance with scipy.integrate.quad, or tabulate it beforehand for np.interp",
    "astropy.modeling": "write the model's formula in NumPy",
    "astropy.table": "take the columns out beforehand, with np.asarray(table[name])",
    "astropy": "take plain numbers out beforehand, with .to_value(unit), and compute with those",
    "batman": f"its light curves come from C code that only Python can call, so {_IN_PYTHON}",
    "celerite2": f"its solver is C++ code that only Python can call, so {_IN_PYTHON}",
    "jax": "pass vectorized=True with jax.vmap of the function",
    "torch": "let it take a batch of points, and pass vectorized=True",
}


def _is_installed(code: CodeType, scope: dict[str, Any]) -> bool:
    known_package = _package(scope.get("__name__")) in ("hastings", *_ADVICE)
    return known_package or bool({"site-packages", "dist-packages"} & set(Path(code.co_filename).parts))


def _package(name: Any) -> str:
    return str(name).partition(".")[0]


def locate(refusal: Refusal, code: CodeType, scope: dict[str, Any], instruction: dis.Instruction) -> None:
    """Take note of each function that a refusal leaves. The innermost that the user wrote gives the place."""
    if refusal.located or not is_users(scope):
        return
    installed = _is_installed(code, scope)
    if not (installed and refusal.place):  # an installed package's line stands in until a better is found
        refusal.place = place_in(code, scope, instruction)
    if not installed:
        refusal.located = True
        _advise(refusal)
    elif _package(scope.get("__name__")) != "hastings":
        refusal.subject, refusal.inside = f"{scope.get('__name__')}.", code.co_qualname.rpartition(">.")[2]


def _advise(refusal: Refusal) -> None:
    package = _package(refusal.subject)
    fitting = next((advice for start, advice in _ADVICE.items() if refusal.subject.startswith(start)), "")
    if refusal.inside:
        refusal.what = f"it calls {package}'s {refusal.inside}, where {refusal.what}"
    file = str(getattr(sys.modules.get(package), "__file__", ""))
    foreign = refusal.inside or ("-packages" in file and package not in ("numpy", "scipy", "pandas"))
    refusal.advice = fitting or (f"write {package}'s step in NumPy, or {_IN_PYTHON}" if foreign else refusal.advice)
