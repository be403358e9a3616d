"""A move's own functions see and return the user's values. Here they become functions of flat states."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.python import Pointwise
from hastings.errors import InputError
from hastings.params.layout import Layout, Vector
from hastings.params.variables import Variable
from hastings.proposals.base import candidate_of


def seeing_point(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    return lambda x, /, *args, **kwargs: function(layout.point(x), *args, **kwargs)


def _is_same(value: Any, old: Any) -> bool:
    """A set's value is a dict of arrays."""
    if isinstance(old, Mapping):
        return isinstance(value, Mapping) and set(value) == set(old) and all(_is_same(value[k], old[k]) for k in old)
    return np.array_equal(value, old)


@dataclass(frozen=True, eq=False)
class NamedBlock:
    """The coordinates ``on``, as the user's functions write them: by a dict, or without one if that is clear."""

    layout: Layout
    on: np.ndarray
    variables: tuple[Variable, ...]
    """Those that it has a part of."""
    alone: bool
    """Whether it is one parameter, whole."""
    merged: np.ndarray
    """Picks a new state from an old one with the block's new values after it."""

    @staticmethod
    def of(layout: Layout, on: tuple[int, ...]) -> "NamedBlock":
        owners = np.repeat(np.arange(len(layout.variables)), [each.size for each in layout.variables])
        variables = tuple(layout.variables[k] for k in dict.fromkeys(owners[list(on)].tolist()))
        merged = np.arange(len(owners))
        merged[list(on)] = len(owners) + np.arange(len(on))
        return NamedBlock(layout, np.array(on), variables, list(on) == layout.coordinates_of(variables[0].name), merged)

    @property
    def transformed(self) -> bool:
        return any(each.transformed for each in self.variables)

    def coordinates(self, result: Any, x: np.ndarray) -> Any:
        """The block's, from what a function returned at the state x."""
        if isinstance(result, dict):
            return np.concatenate([self._changed(each, result, x) for each in self.layout.free])[self.on]
        if isinstance(self.layout, Vector):
            return self.layout.without_held(result)[self.on] if np.size(result) == len(self.layout.order) else result
        return self.variables[0].coordinates(np.reshape(result, self.variables[0].shape)) if self.alone else result

    def _changed(self, variable: Variable, result: dict[str, Any], x: np.ndarray) -> np.ndarray:
        old = x[self.layout.places[variable.name]]
        if variable.name not in result or variable.hidden:
            return old
        new = np.reshape(result[variable.name], variable.shape)
        # A value that is handed back as it came must keep its coordinates to the last bit.
        return np.where(np.all(new == variable.value(old)), old, variable.coordinates(new))

    def checked(self, draw: Pointwise, start: np.ndarray, with_ratio: bool) -> tuple[Pointwise, Any]:
        """The user's draw as a function of flat states, and an example of its candidate."""
        call, given = draw.call, draw.call.function
        own = replace(
            call, function=lambda rng, x, /, *args, **kwargs: given(rng, self.layout.point(x), *args, **kwargs)
        )
        example = replace(draw, call=own).raw(start, rng=np.random.default_rng(0))
        example = candidate_of(example, draw.role, with_ratio, len(self.on))
        self._check(draw.role, example, self.layout.point(start))
        return replace(draw, call=replace(call, function=self.drawing(given, with_ratio))), example

    def _check(self, role: str, result: Any, point: Any) -> None:
        if isinstance(self.layout, Vector):
            return
        if not isinstance(result, Mapping) and not self.alone:
            if len(self.variables) > 1:
                names = ", ".join(each.name for each in self.variables)
                raise InputError(f"{role} moves {names}, so it must return a dict of those that it changes.")
            return
        moved = {each.name: each for each in self.variables}
        for name, value in (result if isinstance(result, Mapping) else {self.variables[0].name: result}).items():
            if name not in point:
                raise InputError(f"{role} returned {name!r}, {self.layout.unknown(name)}")
            if name not in moved and not _is_same(value, point[name]):
                raise InputError(f"{role} changed {name!r}, which is fixed or is not in its on=.")
            if name in moved and np.size(value) != np.size(point[name]):
                raise InputError(f"{role} gave {name!r} the shape {np.shape(value)}, not {moved[name].shape}.")

    def drawing(self, draw: Callable[..., Any], with_ratio: bool = False) -> Callable[..., Any]:
        """From ``draw(rng, point, ...)``, which may return a log Hastings term after its candidate.

        That term is for the user's values, so the Jacobian of their coordinates is added to it.
        """
        layout, transformed = self.layout, self.transformed

        def flat_draw(rng: np.random.Generator, x: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
            result = draw(rng, layout.point(x.copy()), *args, **kwargs)
            if not with_ratio:
                return self.coordinates(result, x)
            to = self.coordinates(result[0], x)
            if not transformed:
                return to, result[1]
            return to, result[1] + layout.log_jacobian(x) - layout.log_jacobian(np.concatenate([x, to])[self.merged])

        return flat_draw

    def sloping(self, gradient: Callable[..., Any]) -> Callable[..., Any]:
        """From a gradient that is like the point, or like the block. No parameter of the block is transformed."""

        def flat_gradient(x: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
            result = gradient(self.layout.point(x), *args, **kwargs)
            if not isinstance(result, dict):
                return self.coordinates(result, x) if isinstance(self.layout, Vector) else result
            slopes = [
                each.columns(result[each.name]) if each.name in result else np.zeros(each.size)
                for each in self.layout.free
            ]
            return np.concatenate(slopes)[self.on]

        return flat_gradient

    def weighing(self, log_q: Callable[..., Any] | None, example: Any) -> Callable[..., Any]:
        """The density of the block's coordinates, from ``log_q(to, given)``, whose ``to`` is like the ``example``.

        A draw that is symmetric in the values has the Jacobian alone.
        """
        layout, names = self.layout, [each.name for each in self.variables]
        as_dict, scalar = isinstance(example, dict), np.ndim(example) == 0
        whole = isinstance(layout, Vector) and np.size(example) == len(layout.order)

        def flat_log_q(to: np.ndarray, x: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
            y = np.concatenate([x, to])[self.merged]
            if log_q is None:
                return layout.log_jacobian(y)
            point = layout.point(y)
            if as_dict:
                value: Any = {name: point[name] for name in names}
            elif isinstance(layout, Vector) or not self.alone:
                value = point if whole else to[0] if scalar else to
            else:
                value = point[names[0]]
            return log_q(value, layout.point(x), *args, **kwargs) + layout.log_jacobian(y)

        return flat_log_q
