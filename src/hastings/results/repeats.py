"""An array over a run's draws that holds each state's value once, however often the state repeats."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hastings.errors import TooLargeError, in_words
from hastings.model.limits import SMALL, free_memory


class Repeated(NDArrayOperatorsMixin):
    """``values[index]``, of shape ``(walkers, draws, *shape)``, which is written out only where it is used.

    An index picks before anything is written out. Arithmetic, NumPy's functions and an array's methods see it whole.
    """

    def __init__(self, values: np.ndarray, index: np.ndarray) -> None:
        self.distinct, self.index = values, index
        self.shape, self.dtype = index.shape + values.shape[1:], values.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def element(self, k: int) -> np.ndarray:
        """``(walkers, draws)`` of one number, counted through the flattened value."""
        return self.distinct.reshape(len(self.distinct), -1)[:, k][self.index]

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None, **options: Any) -> Any:
        """The mean over all draws needs nothing written out."""
        if axis != (0, 1) or dtype is not None or out is not None or options:
            return np.asarray(self).mean(axis, dtype, out, **options)
        return np.tensordot(np.bincount(self.index.ravel()) / self.index.size, self.distinct, 1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A derived array cannot be read without a copy.")
        require_memory(self.size * self.dtype.itemsize, f"Written out for every draw, an array of shape {self.shape}")
        return np.asarray(self.distinct[self.index], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:  # as in +=, which gives a new array since this one is the run's
            options["out"] = tuple(map(_written_out, options["out"]))
        return getattr(ufunc, method)(*map(_written_out, inputs), **options)

    def __getitem__(self, key: Any) -> Any:
        """The same key picks each number's state and its place in the value, from views that take no memory."""
        inner = self.distinct.shape[1:]
        states = np.broadcast_to(self.index.reshape(self.index.shape + (1,) * len(inner)), self.shape)
        places = np.broadcast_to(np.arange(math.prod(inner)).reshape(inner), self.shape)
        return self.distinct.reshape(len(self.distinct), -1)[states[key], places[key]]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.distinct[walker] for walker in self.index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape}, held as {len(self.distinct):,} distinct values>"


def _written_out(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Repeated) else value


def require_memory(size: int, what: str) -> None:
    if size > SMALL and size > (free := free_memory()):
        raise TooLargeError(
            f"{what} takes {in_words(size)}, but {in_words(free)} of memory is free. Use fewer numbers for each draw, "
            "or a run with fewer draws, as thin= gives."
        )
