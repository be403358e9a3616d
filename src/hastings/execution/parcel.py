"""A model as the bytes that travel to a worker.

A function of a module travels by name, so that the worker does whatever importing it does. But a worker may lack the
module, or hold older code or data in it, and would then sample another model. So it checks what it imports, and if that
differs, the user's own modules travel whole.
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import cloudpickle

from hastings.errors import InputError
from hastings.execution.fingerprint import CODE, GIVEN, HELD, Fingerprint, differing, fingerprint, is_users
from hastings.model.model import Model


class _Pickler(cloudpickle.Pickler):
    """It notes the user's functions, classes and modules that it writes by name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.named: dict[str, Any] = {}
        self._whole = {"__main__", *cloudpickle.list_registry_pickle_by_value()}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            if self._imported(value):
                self.named[value.__name__] = value
        elif callable(value) and self._imported(home := sys.modules.get(getattr(value, "__module__", ""))):
            name = getattr(value, "__qualname__", "")
            if getattr(home, name, None) is value:
                self.named[f"{value.__module__}.{name}"] = value
        return super().reducer_override(value)

    def _imported(self, module: Any) -> bool:
        return is_users(getattr(module, "__file__", None)) and module.__name__ not in self._whole


class Parcels:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._by_name, self._named = _pack(model)
        self._found = _fingerprint(self._named)
        self.probe = cloudpickle.dumps((self._named, self._found.marks)) if self._named else b""
        """What a worker must be able to import. It holds none of the data."""

    def each(self, by_name: bool) -> Iterator[bytes]:
        """The ways to send the model, each for when a worker could not load the one before."""
        if by_name:
            yield pickle.dumps((self.probe, self._by_name))
        if not self._named:
            return
        modules = self._found.modules | {value for value in self._named.values() if isinstance(value, ModuleType)}
        try:
            with _by_value(modules):
                parcel = b"", _pack(self._model)[0]
        except InputError:  # such as a simulator's handle, which each worker opens for itself
            marks = {name: mark for name, mark in self._found.marks.items() if mark[0] != HELD}
            parcel = cloudpickle.dumps((self._named, marks)), self._by_name
        yield pickle.dumps(parcel)


def require_imports(probe: bytes) -> None:
    named, expected = pickle.loads(probe)
    if names := differing(expected, _fingerprint(named).marks, (GIVEN, HELD, CODE)):
        raise InputError(f"its copy of {names[0]} differs from the caller's")


def unpack(parcel: bytes) -> Model:
    probe, model = pickle.loads(parcel)
    if probe:
        require_imports(probe)
    return pickle.loads(model)


def _fingerprint(named: dict[str, Any]) -> Fingerprint:
    members = {
        f"{name}.{key}": member
        for name, value in named.items()
        if isinstance(value, ModuleType)
        for key, member in vars(value).items()
        if not key.startswith("__")
    }
    return fingerprint(named | members, HELD)


def _pack(model: Model) -> tuple[bytes, dict[str, Any]]:
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(model)
    except Exception as error:
        raise InputError(
            f"The functions and their data cannot be sent to the workers: {error}. Make that object inside the "
            "function, where each worker gets its own, or use a ThreadPoolExecutor, which needs no pickling."
        ) from error
    return file.getvalue(), pickler.named


@contextlib.contextmanager
def _by_value(modules: set[ModuleType]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
