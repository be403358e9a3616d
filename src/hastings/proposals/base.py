"""What every proposal provides, and the checks that several share."""

import inspect
import numbers
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings.compile.call import Call, Port
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.model.gradient import Gradient
from hastings.model.kinds import Values
from hastings.model.space import Space
from hastings.model.starts import Candidates


@dataclass(frozen=True, eq=False)
class Site:
    """Where a move acts: a block of a space, with the walkers' starts and the user's data."""

    space: Space
    on: tuple[int, ...]
    start: np.ndarray
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    """This and the next two are for a proposal that draws in bulk instead of from the walkers' streams."""
    walkers: int = 1
    rung: int = 0
    candidates: Candidates | None = None
    """Where some starts are to come from the priors. Warm-up picks among them."""
    gradient: Gradient | None = None
    """Of the log-density. A move that may use it lists it among its functions."""

    @property
    def size(self) -> int:
        return len(self.on)

    @property
    def whole(self) -> bool:
        """Whether the block is the whole state, in order."""
        return self.on == tuple(range(self.space.dim))

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.space.low, self.space.high])[:, self.on]

    def call(self, function: Callable[..., Any], inputs: tuple[Port, ...], outputs: int, random: bool = False) -> Call:
        """Pass the run's ``args`` too if the function has further required parameters."""
        parameters = inspect.signature(getattr(function, "py_func", function)).parameters.values()
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        required = [p.name for p in positional[len(inputs) + random :] if p.default is p.empty]
        required += [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty]
        starred = any(p.kind is p.VAR_POSITIONAL for p in parameters) and len(positional) >= len(inputs) + random
        if not required and not starred:
            return Call(function, inputs, outputs, random)
        named = {p.name for p in parameters}
        kwargs = {key: value for key, value in self.kwargs.items() if key in named}
        return Call(function, inputs, outputs, random, self.args, kwargs)


@dataclass(frozen=True, eq=False)
class Tunable:
    """A proposal's scale: one number for each coordinate, or a lower-triangular factor of a covariance."""

    given: np.ndarray | None
    correlated: bool = False
    logarithmic: bool = False
    acceptance: float | None = None
    """The rate to aim for, where it is not a random walk's."""
    widest: np.ndarray | float = np.inf


class Proposal:
    """Offers a candidate and its Hastings term."""

    def values(self, site: Site) -> list[Values]:
        """For each coordinate of the block. The site's space is still all real when this is asked."""
        return [Values("real")] * site.size

    def functions(self, site: Site) -> tuple[Function, ...]:
        """The Python functions that its kernel calls. Raises if it cannot act on the site."""
        return ()

    def tunable(self, site: Site) -> Tunable | None:
        return None

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        raise NotImplementedError


def candidate_of(result: Any, role: str, with_ratio: bool, size: int) -> Any:
    """From what a user's draw returned for a block of ``size``, which has a log Hastings term after it or not."""
    paired = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], numbers.Real | np.ndarray)
    paired = paired and np.size(result[1]) == 1
    if with_ratio and not paired:
        raise InputError(
            f"With returns_ratio=True, {role[0].lower()}{role[1:]} must return a pair, (y, log q(x|y) - log q(y|x)), "
            f"but returned {reprlib.repr(result)}."
        )
    if paired and not with_ratio and (isinstance(result[0], Mapping) or np.size(result[0]) == size):
        raise InputError(
            f"{role} returned a candidate and one more number. If that is log q(x|y) - log q(y|x), write "
            "proposals.Custom(draw, returns_ratio=True)."
        )
    return result[0] if with_ratio else result


def positive(value: Any, what: str, most_dimensions: int = 0) -> np.ndarray:
    """Check a length, one for each coordinate or, with two dimensions, a covariance. None passes."""
    try:
        array = np.array(1.0 if value is None else value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numeric, not {value!r}.") from None
    if array.ndim > most_dimensions or array.size == 0:
        forms = ("a number", "a number or one for each coordinate", "a number, one for each coordinate or a covariance")
        raise InputError(f"{what} must be {forms[most_dimensions]}, but has shape {array.shape}.")
    if array.ndim == 2:
        return _covariance_factor(array, what)
    if not (np.isfinite(array) & (array > 0)).all():
        raise InputError(f"{what} must be positive and finite, not {value!r}.")
    return array


def _covariance_factor(covariance: np.ndarray, what: str) -> np.ndarray:
    if covariance.shape[0] != covariance.shape[1] or not np.isfinite(covariance).all():
        raise InputError(f"{what} is a matrix of shape {covariance.shape}, but a covariance is square and finite.")
    sd = np.sqrt(np.abs(np.diag(covariance)))
    if (np.abs(covariance - covariance.T) > 1e-8 * np.outer(sd, sd)).any():
        raise InputError(f"{what} is a matrix, so it must be a covariance, but it is not symmetric.")
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise InputError(f"{what} is a matrix, so it must be a covariance, but it is not positive definite.") from None
    return factor if np.tril(factor, -1).any() else np.diag(factor)


def fit_scale(value: Any, what: str, size: int) -> np.ndarray | None:
    """A given scale as ``(size,)`` or as a ``(size, size)`` factor."""
    if value is None:
        return None
    scale = positive(value, what, 2)
    if scale.ndim and len(scale) != size:
        raise InputError(f"{what} is for {len(scale)} coordinates, but the move acts on {size}.")
    return scale if scale.ndim else np.full(size, scale)
