"""A move that the user writes in plain NumPy, with a tuning of its own."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, Tuning
from hastings.compile.call import Port
from hastings.compile.python import Function, Pointwise
from hastings.engine.block import ABORTED, OK, Block, Kernel, copy_row, fill_row
from hastings.engine.calls import call
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.moves.base import ElementaryMove
from hastings.proposals.base import Site
from hastings.proposals.named import NamedBlock

Shapes = dict[str, tuple[int, ...]]


class Adaptive(ElementaryMove):
    """A Metropolis-Hastings move on real coordinates. A subclass defines ``propose`` and ``adapter``."""

    on: Any = None

    def propose(self, rng: np.random.Generator, x: Any, tuning: Tuning) -> tuple[Any, float]:
        """The block's candidate y, and log q(x|y) - log q(y|x). It is compiled once, for any values of ``tuning``."""
        raise InputError(f"{self.name} must define propose(self, rng, x, tuning).")

    def adapter(self, site: Site) -> Adapter:
        """Its tuning must have the same names and shapes from first to last."""
        raise InputError(f"{self.name} must define adapter(self, site), which returns a moves.Adapter.")

    def functions(self, site: Site) -> tuple[Function, ...]:
        adapter, space = self.adapter(site), site.space
        if not isinstance(adapter, Adapter) or not isinstance(adapter.tuning(), dict) or not adapter.tuning():
            raise InputError(
                f"{self.name}'s adapter must be a moves.Adapter whose tuning is a dict of arrays, not {adapter!r}. "
                "For a move with nothing to tune, use proposals.Custom."
            )
        shapes = _shapes(adapter.tuning())
        first = _flatten(adapter.tuning(), shapes)
        given = site.call(self.propose, (Port(len(first)), space.port), site.size + 1, random=True)
        own = (
            NamedBlock.of(space.layout, site.on).drawing(self.propose, with_ratio=True)
            if space.layout
            else self.propose
        )
        flat = replace(given, function=_on_flat_tuning(own, shapes))
        propose = _Propose(flat, f"{self.name}'s propose", space.show, first, shapes=shapes)
        result = propose.raw(first, site.start[0], rng=np.random.default_rng(0))
        if not isinstance(result, tuple) or [np.size(item) for item in result] != [site.size, 1]:
            raise InputError(
                f"{propose.role} must return a candidate of {site.size} numbers and its log Hastings term, which is "
                f"0.0 for a symmetric step, but returned {result!r}."
            )
        return (propose,)

    def operations(self, site: Site, functions: tuple[Any, ...], tuning: Tuning) -> list[Update]:
        if _shapes(tuning) != (shapes := functions[0].shapes):
            raise InputError(f"{self.name}'s tuning must keep the shapes {shapes}, but now has {_shapes(tuning)}.")
        params = _flatten(tuning, shapes)
        return [Update(_propose, params, work_rows=site.size + 1 + len(params))]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Propose(Pointwise):
    shapes: Shapes


def _shapes(tuning: Tuning) -> Shapes:
    return {name: np.shape(value) for name, value in tuning.items()}


def _flatten(tuning: Tuning, shapes: Shapes) -> np.ndarray:
    return np.concatenate([np.ravel(tuning[name]) for name in shapes], dtype=float)


def _on_flat_tuning(propose: Any, shapes: Shapes) -> Any:
    ends = np.cumsum([0, *map(math.prod, shapes.values())]).tolist()
    places = tuple(zip(shapes, shapes.values(), ends, ends[1:], strict=False))

    def flat_propose(rng: np.random.Generator, flat: np.ndarray, x: Any, *args: Any, **kwargs: Any) -> Any:
        tuning = {name: flat[low:high].reshape(shape) if shape else flat[low] for name, shape, low, high in places}
        return propose(rng, x, tuning, *args, **kwargs)

    return flat_propose


@Kernel
def _propose(block: Block) -> int:
    size, n = len(block.on), block.n
    drawn, tuning = block.work[: size + 1], block.work[size + 1 :]
    for i in range(len(block.params)):
        fill_row(tuning[i], block.params[i], n)
    if not call(block, 0, tuning, block.x, drawn):
        return ABORTED
    for i in range(size):
        copy_row(drawn[i], block.y[block.on[i]], n)
    copy_row(drawn[size], block.ratio, n)
    return OK
