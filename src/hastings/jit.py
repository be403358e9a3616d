"""How the library's own loops are compiled, and kept on disk between processes."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.registry import CPUDispatcher

# No fastmath: it would accept NaN candidates, and make a walker's draws depend on its place in a vector.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS = {**OPTIONS, "nopython": True, "no_cpython_wrapper": True}


def inline(function: Callable[..., Any]) -> Any:
    """A small helper that LLVM merges into its compiled callers, so that their loops can vectorise."""
    return _Helper(function, targetoptions={**_HELPER_OPTIONS, "forceinline": True})


def helper(function: Callable[..., Any]) -> Any:
    """A larger helper of compiled code. It is saved to disk as part of its callers."""
    return _Helper(function, targetoptions={**_HELPER_OPTIONS, "forceinline": False})


class _Helper(CPUDispatcher):
    """Quick to compile: it has no entry from Python, and no copy for each constant that a caller passes."""

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} is for compiled callers only")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def cached(function: Callable[..., Any]) -> Any:
    """A loop that Python calls. It compiles on first use, releases the GIL and is kept on disk."""
    return keep_on_disk(numba.njit(function, **OPTIONS), function)


def keep_on_disk(compiled: Any, source: Callable[..., Any]) -> Any:
    """Give a dispatcher or a cfunc a disk cache, unless no folder can be written."""
    try:
        compiled._cache = _Cache(source)
    except RuntimeError:
        compiled._cache = _NoCache()
    digest(source.__module__)
    return compiled


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("no folder can keep them, so set NUMBA_CACHE_DIR to one that can be written")


class _Cache(FunctionCache):
    """Numba stamps a cache with one file alone. This one also notices a change to a callee in another file."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return signature, codegen.magic_tuple(), digest(self._py_func.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None:
            _announce("later runs load them from disk")
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a later compile, not this run
            super().save_overload(signature, result)


@functools.cache
def _announce(outlook: str) -> None:
    print(f"hastings: compiling its own loops; {outlook}.", file=sys.stderr)


@functools.cache
def digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from the library.

    Take it on import: if the files are updated later, old code in memory must not be saved under their hash.
    """
    reached, waiting = {module}, [module]
    while waiting:
        waiting += (imported := _read(waiting.pop())[1] - reached)
        reached |= imported
    return hashlib.sha256(b"".join(_read(name)[0] for name in sorted(reached))).hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, set[str]]:
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    lines = re.findall(r"^from (hastings[\w.]+) import (.*)", source.decode(), re.MULTILINE)
    names = {f"{home}.{name}".rstrip(".") for home, items in lines for name in ["", *re.findall(r"\w+", items)]}
    return hashlib.sha256(source).digest(), names & sys.modules.keys()
