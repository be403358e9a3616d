"""What runs in a worker process. It keeps each model that it is sent, so that a task carries only its job."""

import os
import pickle
import socket
import threading
import time
import traceback
from dataclasses import dataclass
from typing import Any

import cloudpickle

from hastings.execution import blas
from hastings.execution.jobs import Advance
from hastings.execution.parcel import require_imports, unpack
from hastings.model.model import Model

KEPT = 4
"""How many models a worker holds. One that was dropped too early is asked for again."""


@dataclass(frozen=True)
class Done:
    result: Any
    seconds: float
    shared: bool = False
    """Whether more than one thread has used this worker's model."""


@dataclass(frozen=True)
class Missing:
    """The worker has not been sent the model."""

    worker: str


@dataclass(frozen=True)
class Unloadable:
    token: str
    reason: str


@dataclass(frozen=True)
class Raised:
    """Pickled by hand, since an exception that fails to travel would break the whole pool."""

    pickled: bytes
    text: str


class _Held:
    def __init__(self, token: str, parcel: bytes) -> None:
        self._token, self._parcel, self._lock = token, parcel, threading.Lock()
        self._loaded: Model | Unloadable | None = None
        self.threads: set[int] = set()

    def model(self) -> Model | Unloadable:
        """Loaded and compiled once, by whichever thread comes first."""
        with self._lock:
            self.threads.add(threading.get_ident())
            if self._loaded is None:
                try:
                    self._loaded = unpack(self._parcel)
                except Exception as error:
                    self._loaded = Unloadable(self._token, f"{type(error).__name__}: {error}")
                self._parcel = b""
            return self._loaded


_models: dict[str, _Held] = {}
_loading = threading.Lock()


def keep(token: str, parcel: bytes) -> None:
    _models.setdefault(token, _Held(token, parcel))
    for old in list(_models)[:-KEPT]:
        _models.pop(old, None)


def work(token: str, job: bytes, parcel: bytes | None = None) -> Done | Missing | Unloadable | Raised:
    """Without a token, the job is a probe, and its result says whether the imports here are the caller's."""
    if not token:
        return Done(_can_import(job), 0.0)
    if parcel:
        keep(token, parcel)
    if (held := _models.get(token)) is None:
        return Missing(f"{socket.gethostname()} {os.getpid()}")
    if isinstance(model := held.model(), Unloadable):
        return model
    try:
        if isinstance(task := pickle.loads(job), Advance):
            with _loading:  # or every thread would load the same kernels
                task.plan.table  # noqa: B018
        began = time.perf_counter()
        with blas.one_thread(model.compiled[0]):
            return Done(task.run(model), time.perf_counter() - began, len(held.threads) > 1)
    except BaseException as error:
        return _raised(error)


def _can_import(probe: bytes) -> bool:
    try:
        require_imports(probe)
    except Exception:
        return False
    return True


def _raised(error: BaseException) -> Raised:
    from tblib import pickling_support

    text = "".join(traceback.format_exception(error))
    try:
        pickling_support.install(error)
        return Raised(cloudpickle.dumps(error), text)
    except Exception:
        return Raised(b"", text)
