"""The gradient of a model with named parameters, in the sampler's coordinates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, Native, NotCompiled, Port
from hastings.compile.native import compile_gradient
from hastings.compile.python import Vectorized
from hastings.errors import DensityError, InputError
from hastings.model.density import own_density
from hastings.model.gradient import Gradient
from hastings.model.named import with_priors
from hastings.model.space import Space
from hastings.params.layout import Layout, Vector
from hastings.params.variables import Integers


def in_coordinates(gradient: Gradient, space: Space) -> Gradient:
    """From that of the user's own function."""
    assert space.layout
    call = gradient.density.call
    own = own_density(call.function, call.args, call.kwargs, isinstance(gradient.density, Vectorized), space)
    given = gradient.given and _ChainRule(gradient.given, space.layout)
    return replace(gradient, density=with_priors(own, call.function, space), given=given)


@dataclass(frozen=True, eq=False)
class _ChainRule:
    """With the user's slopes g held, the compiler differentiates g · value(x), the priors and the Jacobian."""

    given: Callable[..., Any]
    layout: Layout

    def __reduce__(self) -> tuple[Any, ...]:
        return _ChainRule, (self.given, self.layout)

    def __call__(self, x: np.ndarray, /, *args: Any, **kwargs: Any) -> np.ndarray:
        layout = self.layout
        slopes = self.given(layout.point(x.copy()), *args, **kwargs)
        if isinstance(layout, Vector):
            return layout.without_held(slopes)
        points = np.atleast_2d(x)
        first = np.vstack([points.T, *(self._read(slopes, each, len(points)).T for each in self._reals)], dtype=float)
        first, out, native = np.ascontiguousarray(first), np.empty((len(first) + 1, len(points))), self._native
        BLOCK_FUNCTION(native.address)(first.ctypes.data, 0, out.ctypes.data, 0, len(points), len(points), native.data)
        return out[1 : 1 + points.shape[1]].T.reshape(x.shape)

    @property
    def _reals(self) -> list[Any]:
        return [each for each in self.layout.free if not isinstance(each, Integers)]

    @staticmethod
    def _read(slopes: Any, variable: Any, n: int) -> np.ndarray:
        own = slopes.get(variable.name) if isinstance(slopes, Mapping) else None
        if own is None or np.size(own) != n * np.prod(variable.shape):
            raise DensityError(f"The gradient must be a dict whose {variable.name!r} has the shape {variable.shape}.")
        return np.reshape(own, (n, -1))

    @cached_property
    def _native(self) -> Native:
        layout, names = self.layout, [each.name for each in self._reals]
        dim, slopes = len(layout.forms()), sum(int(np.prod(each.shape)) for each in self._reals)

        def linearised(z: np.ndarray) -> Any:
            point = layout.point(z[:dim])
            values = np.concatenate([np.ravel(point[name]) for name in names])
            return np.sum(z[dim:] * values) + layout.log_weight(z[:dim], point)

        try:
            return compile_gradient(Call(linearised, (Port(dim + slopes),)))
        except NotCompiled as reason:
            raise InputError(f"The priors have no gradient to add to yours: {reason}") from None
