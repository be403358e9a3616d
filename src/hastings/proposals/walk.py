"""What the random walks share: y = x + L ξ for noise ξ, and the rule at the bounds.

- reject: a candidate outside is refused, and the walker stays.
- reflect: the candidate is folded back. This is symmetric if each coordinate's step can flip its sign alone.
- wrap: the candidate re-enters from the other side. This is symmetric for any step that is.
- redraw: the step is drawn again until it lands inside. The Hastings term is Z(x)/Z(y), where Z is the chance of that.
"""

from typing import Any, ClassVar

import numpy as np

from hastings.compile.python import Function
from hastings.engine import vmath
from hastings.engine.block import Block, Kernel, copy_row
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.jit import helper, inline
from hastings.proposals.base import Proposal, Site, Tunable, fit_scale, positive

BOUNDARIES = ("reject", "reflect", "wrap", "redraw")
REJECT, REFLECT, WRAP, REDRAW = range(4)
MOST_REDRAWN_WIDTHS = 1e3

# The parameters are these two, then the low bounds, the high bounds and the scale.
RULE, SHAPE = range(2)


class Walk(Proposal):
    boundary: str
    kernels: ClassVar[tuple[Kernel, Kernel]]
    """Without and with redrawing."""
    scale_name: ClassVar[str] = "scale"

    def __post_init__(self) -> None:
        scale = positive(getattr(self, self.scale_name), self._what, 2)
        if self.boundary not in BOUNDARIES:
            raise InputError(f"boundary must be one of {', '.join(BOUNDARIES)}, not {self.boundary!r}.")
        if scale.ndim == 2 and self.boundary in ("reflect", "redraw"):
            reason = "is not symmetric" if self.boundary == "reflect" else "needs its chance of landing inside"
            raise InputError(
                f"A correlated step with boundary={self.boundary!r} {reason}, and its correction is not known. "
                "Use boundary='reject' or 'wrap', or give one scale for each coordinate."
            )

    @property
    def _what(self) -> str:
        return f"{type(self).__name__}'s {self.scale_name}"

    def tunable(self, site: Site) -> Tunable:
        low, high = site.bounds
        given = fit_scale(getattr(self, self.scale_name), self._what, site.size)
        if self.boundary != "reject" and not np.isfinite(site.bounds).any():
            raise InputError(f"boundary={self.boundary!r} needs bounds on the coordinates that it moves. Pass bounds=.")
        if self.boundary == "wrap" and (one_sided := np.isfinite(low) != np.isfinite(high)).any():
            name = site.space.names[site.on[one_sided.argmax()]]
            raise InputError(f"boundary='wrap' needs both a low and a high bound, but {name} has only one.")
        if self.boundary == "redraw" and given is not None and (given > MOST_REDRAWN_WIDTHS * (high - low)).any():
            raise InputError(
                f"{self._what} is over {MOST_REDRAWN_WIDTHS:g} times the width of the bounds, so hardly any redrawn "
                "step would land inside. Use a smaller one."
            )
        return Tunable(given, correlated=self.boundary in ("reject", "wrap"), widest=high - low)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        rule = BOUNDARIES.index(self.boundary)
        params = np.concatenate([[rule, getattr(self, "df", 0.0)], site.bounds.ravel(), np.ravel(scale)])
        bounded = bool(np.isfinite(site.bounds).any())
        return Update(self.kernels[rule == REDRAW], params, work_rows=site.size + 2, screen=bounded)


@helper
def displace(x: np.ndarray, y: np.ndarray, on: np.ndarray, noise: np.ndarray, scale: np.ndarray, n: int) -> None:
    """y = x + L ξ on the rows ``on``, where ``scale`` is L's diagonal or the whole of L by rows. ``x`` may be ``y``."""
    size = len(on)
    for i in range(size):
        old, new = x[on[i]], y[on[i]]
        if len(scale) == size:
            length, step = scale[i], noise[i]
            for w in range(n):
                new[w] = vmath.fma(length, step[w], old[w])
        else:
            copy_row(old, new, n)
            for j in range(i + 1):
                length, step = scale[i * size + j], noise[j]
                for w in range(n):
                    new[w] = vmath.fma(length, step[w], new[w])


@inline
def walk(block: Block) -> None:
    """Step by the noise in the first rows of ``work``, then reflect or wrap."""
    size, params = len(block.on), block.params
    displace(block.x, block.y, block.on, block.work, params[2 + 2 * size :], block.n)
    if params[RULE] != REJECT:
        for i in range(size):
            _fold(block.y[block.on[i]], params[2 + i], params[2 + size + i], params[RULE] == WRAP, block.n)


@helper
def _fold(y: np.ndarray, low: float, high: float, wrap: bool, n: int) -> None:
    period = (high - low) * (1.0 if wrap else 2.0)
    if period < np.inf:
        for w in range(n):
            past = y[w] - low
            past -= period * np.floor(past / period)
            folded = low + (past if wrap else min(past, period - past))
            y[w] = y[w] if low < y[w] < high else folded
    else:
        for w in range(n):
            y[w] = 2 * low - y[w] if y[w] < low else 2 * high - y[w] if y[w] > high else y[w]


@inline
def redrawn(block: Block, i: int) -> tuple[np.ndarray, np.ndarray, float, float, float]:
    """Coordinate ``i`` of the block: its current values, its candidates, its bounds and its scale."""
    size, params, j = len(block.on), block.params, block.on[i]
    return block.x[j], block.y[j], params[2 + i], params[2 + size + i], params[2 + 2 * size + i]
