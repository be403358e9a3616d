"""One BLAS thread for our own linear algebra, whose last bits, and so the draws, would depend on their number.

The setting belongs to the whole process, so it is counted: it holds while anyone asks for it.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Hold:
    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), set[int]()
        self._limit: Any = None

    @contextlib.contextmanager
    def wanted(self, wanted: bool) -> Iterator[None]:
        before = threading.get_ident() in self._holders
        self._set(wanted)
        try:
            yield
        finally:
            self._set(before)

    def _set(self, wanted: bool) -> None:
        with self._lock:
            (self._holders.add if wanted else self._holders.discard)(threading.get_ident())
            if self._holders and not self._limit:
                self._limit = _libraries().limit(limits=1)
            elif self._limit and not self._holders:
                self._limit.restore_original_limits()
                self._limit = None

    def forget(self) -> None:
        self._lock, self._holders = threading.Lock(), set()
        self._set(False)


_hold = _Hold()
if hasattr(os, "register_at_fork"):  # a pool's worker may be forked during a run
    os.register_at_fork(after_in_child=_hold.forget)


def one_thread(wanted: bool = True) -> contextlib.AbstractContextManager[None]:
    """False gives the threads back for a while, as a log-density in Python should have them."""
    return _hold.wanted(wanted)
