"""Whose code a function is, and whether it may be called once, while compiling, in place of at every step."""

import dis
import linecache
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from hastings.compile.symbolic.objects import Box
from hastings.compile.symbolic.trace import Refusal, SideEffect, current

_PURE_MODULES = (
    *("numpy.", "pandas.", "math.", "cmath.", "operator.", "_operator.", "itertools.", "fractions.", "statistics."),
    *(f"scipy.{name}." for name in ("special", "linalg", "stats", "interpolate", "integrate", "spatial", "signal")),
    *(f"scipy.{name}." for name in ("ndimage", "fft", "sparse", "constants", "_lib", "_external")),
)
_RANDOM_MODULES = "numpy.random.", "random.", "_random.", "secrets.", "scipy.stats._qmc."
_RANDOM_NAMES = {"rvs", "resample", "sample", "random", "random_array", "rand"}
_RANDOM_NAMES |= {"bootstrap", "permutation_test", "monte_carlo_test", "goodness_of_fit", "qmc_quad"}
_PURE_BUILTINS = """abs all any ascii bin bool callable chr complex divmod float format frozenset hex int issubclass
    len max min ord pow range repr round set slice sorted str sum tuple"""
_PURE_METHODS = "copy count get index items keys values"  # of lists, dicts and sets
_IMMUTABLE = str, bytes, int, float, complex, tuple, frozenset, range, slice
_EFFECTS = """at byteswap copyto cycle delitem dump fill fill_diagonal fromfile genfromtxt hist info insert_ itemset
    load loadtxt memmap nditer partition_ place plot pop put put_along_axis putmask resize_ save savetxt savez
    savez_compressed set_printoptions setfield setflags seterr seterrcall setitem sort_ to_csv to_excel to_json
    to_parquet to_pickle tofile update"""
_ADVICE_ON_RANDOM = "take random numbers only from the rng argument, where there is one"


def _home(function: Any) -> str:
    receiver = getattr(function, "__self__", None)
    if receiver is not None and not isinstance(receiver, ModuleType) and not hasattr(function, "__func__"):
        return f"{type(receiver).__module__}."
    return f"{getattr(function, '__module__', None) or type(function).__module__}."


def is_numerical(function: Any) -> bool:
    return _home(function).startswith(("numpy.", "scipy."))


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def is_library(function: Any) -> bool:
    return isinstance(function, np.ufunc) or _home(function).startswith((*_PURE_MODULES, "scipy."))


def is_random(function: Any) -> bool:
    return _home(function).startswith(_RANDOM_MODULES) or (is_library(function) and name_of(function) in _RANDOM_NAMES)


def has_effect(function: Any) -> bool:
    """A name that ends in an underscore counts for methods only: ``a.sort()`` edits, and ``np.sort(a)`` does not."""
    name, method = name_of(function), not isinstance(getattr(function, "__self__", sys), ModuleType)
    return (
        name in _EFFECTS.split()
        or (method and f"{name}_" in _EFFECTS.split())
        or name.startswith(("read_", "__set", "__i"))
    )


def is_pure(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if any(
        key.startswith(("out", "inplace", "overwrite")) and value is not None and value is not False
        for key, value in kwargs.items()
    ):
        return False
    if any(
        callable(v) and not isinstance(v, type) and not is_library(v) and _home(v) != "builtins."
        for v in (*args, *kwargs.values())
    ):
        return False
    if isinstance(function, np.ufunc):
        return len(args) <= function.nin and "O" not in function.types[0]
    if _home(function) not in ("builtins.", "collections."):
        return _home(function).startswith(_PURE_MODULES) and not is_random(function) and not has_effect(function)
    receiver = getattr(function, "__self__", sys)
    if isinstance(receiver, _IMMUTABLE):
        return True
    return name_of(function) in (_PURE_BUILTINS if isinstance(receiver, ModuleType) else _PURE_METHODS).split()


def refusal_for(function: Any) -> Refusal:
    name = getattr(function, "__qualname__", name_of(function))
    if is_random(function):
        return SideEffect(f"{name} draws from a generator that outlives the call", _ADVICE_ON_RANDOM)
    if isinstance(getattr(function, "__self__", None), list | dict | set) or has_effect(function):
        return SideEffect(f"{name} changes something that outlives the call")
    if name in ("print", "open", "input", "warn") or _home(function) in ("time.", "posix.", "nt.", "_io.", "_thread."):
        return SideEffect(f"{name} acts outside the function")
    return Refusal(f"{name} has no compiled form").about(function)


def is_users(scope: dict[str, Any]) -> bool:
    """Whether code with these globals is the user's own."""
    module = f"{scope.get('__name__')}."
    standard = module.split(".")[0] in sys.stdlib_module_names and module != "__main__."
    return not standard and not module.startswith(("numpy.", "scipy.", "pandas.", "hastings.compile."))


def is_rewrite(scope: dict[str, Any]) -> bool:
    """Whether code with these globals is ours, and stands for a library's."""
    return str(scope.get("__name__")).startswith("hastings.compile.")


def place_in(code: CodeType, scope: dict[str, Any], instruction: dis.Instruction) -> str:
    """The file, line and text of an instruction, unless it is NumPy's, SciPy's or ours."""
    if not is_users(scope):
        return ""
    line = (instruction.positions and instruction.positions.lineno) or code.co_firstlineno
    text = linecache.getline(code.co_filename, line, scope).strip()
    return f"{Path(code.co_filename).name}:{line}" + (f" `{text}`" if text else "")


def called_by_rewrite() -> bool:
    return bool(current().frames) and is_rewrite(current().frames[-1].function.globals)


def users_method(value: Any, name: str) -> Any:
    """A special method of the value's class, if that is not a library's."""
    method = getattr(value.type if isinstance(value, Box) else type(value), f"__{name}__", None)
    own_code = isinstance(method, FunctionType) and is_users(method.__globals__)
    return method if own_code else None
