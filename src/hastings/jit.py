"""How the library's own loops are compiled, and kept on disk between processes."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache

# No fastmath: it would accept NaN candidates, and make a walker's draws depend on its place in a vector.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline(function: Callable[..., Any]) -> Any:
    """A small helper that LLVM merges into its compiled callers, so that their loops can vectorise."""
    return numba.njit(function, forceinline=True, **OPTIONS)


def helper(function: Callable[..., Any]) -> Any:
    """A larger helper of compiled code. It is saved to disk as part of its callers."""
    return numba.njit(function, **OPTIONS)


def cached(function: Callable[..., Any]) -> Any:
    """A loop that Python calls. It compiles on first use, releases the GIL and is kept on disk."""
    return keep_on_disk(helper(function), function)


def keep_on_disk(compiled: Any, source: Callable[..., Any]) -> Any:
    """Give a dispatcher or a cfunc a disk cache, unless no folder can be written."""
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(source)
    return compiled


class _Cache(FunctionCache):
    """Numba stamps a cache with one file alone. This one also notices a change to a callee in another file."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return signature, codegen.magic_tuple(), _digest(self._py_func.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None:
            _announce()
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a later compile, not this run
            super().save_overload(signature, result)


@functools.cache
def _announce() -> None:
    print("hastings: compiling its own loops; later runs load them from disk.", file=sys.stderr)


@functools.cache
def _digest(module: str) -> str:
    """A hash of a module's source and that of every module whose compiled code it can reach."""
    reached, waiting = set(), [module]
    while waiting:
        reached.add(name := waiting.pop())
        for value in list(vars(sys.modules[name]).values()):
            if isinstance(value, ModuleType):
                home = value.__name__
            elif type(value).__module__.startswith("numba."):
                home = getattr(value, "__module__", "")
            else:
                continue
            if home.startswith("hastings.") and home not in reached:
                waiting.append(home)
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(reached))
    return hashlib.sha256(b"".join(sources)).hexdigest()
