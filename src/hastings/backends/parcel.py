"""A model as the bytes that travel to a worker."""

import contextlib
import pickle
from collections.abc import Iterator
from types import ModuleType

import cloudpickle

from hastings.backends.fingerprint import CODE, GIVEN, HELD, Fingerprint, Marks, differing, fingerprint
from hastings.backends.machine import Model
from hastings.errors import InputError


def parcels(model: Model) -> Iterator[bytes]:
    """The ways to send the model, each for when a worker could not load the one before.

    A function of a module travels by name, so that the worker does whatever importing it does. But a worker may lack
    the module, or hold older code or data in it, and would then sample another model. So it checks what it imported,
    and if that differs, the user's modules travel whole.
    """
    found = _fingerprint(model)
    whole = cloudpickle.list_registry_pickle_by_value()
    named = [module for module in found.modules if module.__name__ not in whole]
    yield _pack(model, found.marks if named else {})
    if not named:
        return
    try:
        with _by_value(named):
            parcel = _pack(model, {})
    except InputError:  # such as a simulator's handle, which each worker opens for itself
        parcel = _pack(model, {name: mark for name, mark in found.marks.items() if mark[0] != HELD})
    yield parcel


def unpack(parcel: bytes) -> Model:
    model, expected = pickle.loads(parcel)
    if expected and (names := differing(expected, _fingerprint(model).marks, (GIVEN, HELD, CODE))):
        raise InputError(f"its copy of {names[0]} differs from the caller's")
    return model


def _fingerprint(model: Model) -> Fingerprint:
    return fingerprint({"log_density": model.functions[0], "move": model.functions[1:]})


def _pack(model: Model, expected: Marks) -> bytes:
    try:
        return cloudpickle.dumps((model, expected))
    except Exception as error:
        raise InputError(
            f"The functions and their data cannot be sent to the workers: {error}. Make that object inside the "
            "function, where each worker gets its own, or use a ThreadPoolExecutor, which needs no pickling."
        ) from error


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
