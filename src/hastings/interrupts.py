"""Ctrl-C and SIGTERM, held back until the run reaches a point where its state is whole."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

_received: list[int] = []
_displaced: dict[signal.Signals, Any] = {}


def _note(number: int, _frame: Any) -> None:
    _received.append(number)
    # Compiling changes no state and can take seconds. A second Ctrl-C means that the user will not wait.
    if insisted() or global_compiler_lock.is_locked():
        raise KeyboardInterrupt


def check() -> None:
    """Raise ``KeyboardInterrupt`` if a signal has come. Any thread may call this."""
    if _received:
        raise KeyboardInterrupt


def insisted() -> bool:
    """Whether a second Ctrl-C broke in at an arbitrary point, so that the state in memory may be torn.

    SIGTERM often comes twice, to the process and to its group.
    """
    return signal.SIGINT in _received[1:]


def _release() -> None:
    for number, handler in _displaced.items():
        signal.signal(number, handler)
    _displaced.clear()
    _received.clear()


if hasattr(os, "register_at_fork"):  # a pool's worker that is forked during a run must still die of SIGTERM
    os.register_at_fork(after_in_child=_release)


@contextlib.contextmanager
def held(terminate: bool) -> Iterator[None]:
    """Hold Ctrl-C for ``check``. With ``terminate``, hold SIGTERM too, and exit once the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM] if terminate else [signal.SIGINT]
    before = {number: signal.getsignal(number) for number in numbers}
    before = {number: handler for number, handler in before.items() if handler not in (None, signal.SIG_IGN, _note)}
    _displaced.update(before)
    for number in before:
        signal.signal(number, _note)
    try:
        yield
    finally:
        for number in before:
            signal.signal(number, _displaced.pop(number))
        terminated = signal.SIGTERM in before and signal.SIGTERM in _received
        if before:
            _received.clear()
        if terminated:
            raise SystemExit(128 + signal.SIGTERM)
