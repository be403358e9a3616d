"""Digests of a user's functions and of all the data that they can reach, each under a name that the user would know.

They tell whether two processes hold the same model: a worker and its client, or a saved run and the call that resumes
it. Addresses, line numbers, comments and the places of files are left out.
"""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import importlib.util
import itertools
import numbers
import os
import site
import sys
import sysconfig
from array import array as TypedArray
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

GIVEN, HELD, CODE = "given", "held", f"code{sys.version_info.major}.{sys.version_info.minor}"
"""An array or an argument is surely part of the model. A value that a function holds may be only a switch."""

Marks = dict[str, tuple[str, str]]
"""A kind and a digest for each name."""

_MOST_NAMED, _DEEPEST = 32, 60
_MOST_VISITED = 50_000
"""In a look for code, which every run pays for. More values than this are a graph of data."""
_CONTAINERS = (dict, list, tuple, deque, set, frozenset, np.ndarray)
_OPENED = ("hastings", "numpy", "scipy", "types")
"""The libraries whose objects are values. Python's own, such as locks, files and loggers, count by type alone."""
_NUMERIC = (float, np.floating, np.ndarray)
"""The public attributes that count in an object of any other library. An integer may be a handle."""
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    + (str(Path(__file__).parents[1]),)
)


@dataclasses.dataclass(frozen=True)
class Fingerprint:
    marks: Marks
    modules: set[ModuleType]
    """The user's own modules that were reached."""


def fingerprint(roots: Mapping[str, Any], kind: str = GIVEN) -> Fingerprint:
    walk = _Walk()
    marks = {name: mark for root in roots.items() for name, mark in walk.visit(*root, kind, 0)}
    return Fingerprint(marks, walk.modules)


def values_digest(value: Any) -> str:
    """One digest of the whole."""
    return _digest(repr(fingerprint({"": value}).marks))


def code_digest(value: Any) -> str:
    """Of the functions that can be reached from it, and not of their data."""
    marks = (mark for _, mark in itertools.islice(_CodeWalk().visit("", value, HELD, 0), _MOST_VISITED))
    return _digest(repr(sorted(digest for kind, digest in marks if kind == CODE)))


def differing(old: Marks, new: Marks, kinds: tuple[str, ...]) -> list[str]:
    """The names that have one of these kinds on both sides, and different digests."""
    return [
        name for name, mark in old.items() if name in new and new[name] != mark and mark[0] == new[name][0] in kinds
    ]


def _digest(data: Any) -> str:
    return hashlib.sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()[:16]


def is_users(file: str | None) -> bool:
    """Whether a file of code is the user's own, and not Python's or an installed library's."""
    return file is not None and not file.startswith((*_LIBRARIES, "<frozen"))


def _plain(value: Any) -> str | None:
    """Text for a value that holds no others. 2 and 2.0 read the same."""
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _is_path(value)):
        return "a path"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, numbers.Number | str | bytes | range | slice | None):
        return repr(value).removesuffix(".0")
    return None


def _is_path(text: str) -> bool:
    """Unlike "km/s", or a formula."""
    return os.sep in text and (os.path.isabs(text) or os.path.exists(text))


def _key(key: Any, place: int) -> str:
    """Names an item of a mapping. No two have the same name, though they be paths or objects."""
    texts = [_plain(each) for each in (key if isinstance(key, tuple) else (key,))]
    return f"item {place}" if None in texts or "a path" in texts else ", ".join(map(str, texts))


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    for instruction in dis.get_instructions(code):
        if isinstance(value := instruction.argval, CodeType):
            yield from _instructions(value)
        else:
            yield instruction.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value


class _Walk:
    def __init__(self) -> None:
        self.modules: set[ModuleType] = set()
        self._seen: dict[int, Any] = {}  # it keeps each value alive, so that no id is used twice

    def visit(self, name: str, value: Any, kind: str, depth: int) -> Iterator[tuple[str, tuple[str, str]]]:
        if (text := _plain(value)) is not None:
            yield name, (kind, _digest(text))
        elif isinstance(value, tuple) or id(value) not in self._seen:  # Python shares equal tuples as it pleases
            self._seen[id(value)] = value
            mark, inner = self._open(name, value, kind)
            found = (each for item in inner if depth < _DEEPEST for each in self.visit(*item, depth + 1))
            if len(inner) > _MOST_NAMED and isinstance(value, _CONTAINERS):
                yield name, (mark[0], _digest(repr(list(found))))
            else:
                yield name, mark
                yield from found

    def _open(self, name: str, value: Any, kind: str) -> tuple[tuple[str, str], list[tuple[str, Any, str]]]:
        """The value's own mark, and the name, value and kind of each thing in it."""
        if isinstance(value, list) and value and all(type(item) in (int, float) for item in value):
            return (kind, _digest(repr(value))), []
        if (
            not isinstance(value, type)
            and hasattr(type(value), "__array__")
            and (array := _as_array(value)) is not None
        ):
            if array.dtype.hasobject:
                return self._open(name, array.tolist(), GIVEN)
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            mask = np.ma.getmask(value).tobytes() if isinstance(value, np.ma.MaskedArray) else b""
            return (
                GIVEN if array.size > 1 else kind,
                _digest(f"{array.dtype}{array.shape}{_digest(data)}{mask!r}"),
            ), []
        if isinstance(value, dict | MappingProxyType):
            pairs = list(enumerate(value.items()))
            return (kind, str(len(value))), [(f"{name}[{_key(key, k)}]", item, kind) for k, (key, item) in pairs]
        if isinstance(value, bytearray | TypedArray):
            return (kind, _digest(value)), []
        if isinstance(value, list | tuple | deque | set | frozenset):
            items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return (kind, str(len(value))), [(f"{name}[{k}]", item, kind) for k, item in enumerate(items)]
        if isinstance(value, FunctionType):
            return self._open_function(name, value)
        if isinstance(value, ModuleType):
            return (HELD, "a module"), []
        own, attributes = self._attributes(value)
        inner = [(f"{name}.{key}", item, HELD if own or key[0] == "_" else kind) for key, item in attributes.items()]
        what = value if isinstance(value, type | BuiltinFunctionType | np.ufunc) else type(value)
        return (HELD if callable(value) else kind, what.__name__), inner

    def _attributes(self, value: Any) -> tuple[bool, dict[str, Any]]:
        """Whether they belong to an object of the user's, and those of them that may bear on a result."""
        if isinstance(value, functools.partial):
            return True, {"func": value.func, "args": value.args, "keywords": value.keywords}
        if isinstance(value, MethodType):
            return False, {"function": value.__func__, "self": value.__self__}
        if isinstance(value, property):
            return True, {"get": value.fget}
        if isinstance(value, type):
            bases = [base for base in reversed(value.__mro__) if self._note(sys.modules.get(base.__module__))]
            members = {key: item for base in bases for key, item in vars(base).items()}
            return True, {key: item for key, item in members.items() if not key.startswith("__") or _is_written(item)}
        slots = [key for base in type(value).__mro__ for key in _slots(base)]
        held = {key: getattr(value, key, None) for key in slots} | dict(getattr(value, "__dict__", ()))
        if dataclasses.is_dataclass(value):  # without what it has cached
            held = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        if self._note(sys.modules.get(type(value).__module__)):
            return True, held | {"class": type(value)}
        if callable(value) and hasattr(value, "__wrapped__"):  # Numba's and JAX's jit, lru_cache, staticmethod
            return True, {"function": value.__wrapped__}
        if (package := type(value).__module__.partition(".")[0]) in _OPENED:
            return False, {key: item for key, item in held.items() if not key.startswith("__")}
        if package in sys.stdlib_module_names:
            return False, {}
        return True, {key: item for key, item in held.items() if key[0] != "_" and isinstance(item, _NUMERIC)}

    def _open_function(self, name: str, function: FunctionType) -> tuple[tuple[str, str], list[tuple[str, Any, str]]]:
        code, held = function.__code__, {}
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                held[variable] = cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        text: Any = function.__qualname__
        if is_users(code.co_filename):
            self._note(sys.modules.get(function.__module__))
            text = list(_instructions(code))
            held |= {"defaults": (function.__defaults__, function.__kwdefaults__)}
            held |= {key: function.__globals__.get(key) for operation, key in text if operation == "LOAD_GLOBAL"}
            held |= {key: _imported(key) for operation, key in text if operation == "IMPORT_NAME"}
            held |= {key: item for key, item in vars(function).items() if not key.startswith("__")}
            used = [key for operation, key in text if operation in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")]
            held = dict(self._with_members(held, used, ()))
            text = [(operation, _plain(value) or value) for operation, value in text]
        return (CODE, _digest(repr(text))), [(f"{name}: {key}", item, HELD) for key, item in held.items()]

    def _with_members(
        self, held: dict[str, Any], used: list[str], above: tuple[ModuleType, ...]
    ) -> Iterator[tuple[str, Any]]:
        """The values and, where one is a module of the user's, those of its members that the code names."""
        for variable, value in held.items():
            yield variable, value
            if isinstance(value, ModuleType) and value not in above and self._note(value):
                members = {f"{variable}.{key}": vars(value)[key] for key in used if key in vars(value)}
                yield from self._with_members(members, used, (*above, value))

    def _note(self, module: ModuleType | None) -> bool:
        """Whether the module is the user's own. A notebook's has no file."""
        if module is None or module.__name__ == "__main__":
            return True
        if own := is_users(getattr(module, "__file__", None)):
            self.modules.add(module)
        return own


class _CodeWalk(_Walk):
    """It does not read arrays and long lists, which may be large and hold no code."""

    def _open(self, name: str, value: Any, kind: str) -> tuple[tuple[str, str], list[tuple[str, Any, str]]]:
        if hasattr(type(value), "__array__") or (isinstance(value, _CONTAINERS) and len(value) > _MOST_NAMED):
            return (HELD, ""), []
        return super()._open(name, value, kind)


def _imported(name: str) -> ModuleType | None:
    """A module of the user's that a function imports. It is loaded now, or it would seem to be the work of a call."""
    with contextlib.suppress(Exception):  # the function's own import will say what is wrong
        if (spec := importlib.util.find_spec(name.partition(".")[0])) and spec.has_location and is_users(spec.origin):
            return importlib.import_module(name)
    return None


def _is_written(member: Any) -> bool:
    """Whether a special method is the user's, and not one that ``dataclass`` or the like has generated."""
    file = member.__code__.co_filename if isinstance(member, FunctionType) else None
    return is_users(file) and not member.__code__.co_qualname.startswith("__create_fn__")


def _slots(kind: type) -> list[str]:
    members = vars(kind) if "__slots__" in vars(kind) else {}
    return [key for key, member in members.items() if isinstance(member, MemberDescriptorType)]


def _as_array(value: Any) -> np.ndarray | None:
    """Of what is in memory. A dataset on disk has an ``__array__`` too, and may be far too large to read."""
    if type(value).__module__.partition(".")[0] in ("numpy", "pandas", "jax", "jaxlib") or isinstance(
        value, np.ndarray
    ):
        try:
            return np.asarray(value)
        except TypeError:  # such as JAX's random keys
            return None
    return None
