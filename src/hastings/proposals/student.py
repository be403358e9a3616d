"""The Student-t random walk."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.streams import fill_exponential, fill_uniform, uniform
from hastings.jit import helper, inline
from hastings.proposals.base import positive
from hastings.proposals.walk import SHAPE, Walk, redrawn, walk


@inline
def _student(exponential: float, turns: float, df: float) -> float:
    """Bailey's (1994) polar method, which is to Student's t what Box-Muller is to the normal."""
    return math.sqrt(df * (vmath.exp(exponential * (2.0 / df)) - 1.0)) * vmath.cos_sin(turns)[0]


@Kernel
def _propose(block: Block) -> int:
    df, u = block.params[SHAPE], block.u
    for i in range(len(block.on)):
        noise = block.work[i]
        fill_exponential(block.streams, noise, block.n)
        fill_uniform(block.streams, u, block.n)
        for w in range(block.n):
            noise[w] = _student(noise[w], u[w], df)
    walk(block)
    return OK


@Kernel
def _redraw(block: Block) -> int:
    df, streams = block.params[SHAPE], block.streams
    for i in range(len(block.on)):
        x, y, low, high, scale = redrawn(block, i)
        for w in range(block.n):
            y[w] = np.nan
            while not low <= y[w] <= high:
                y[w] = x[w] + scale * _student(-vmath.log_positive(uniform(streams, w)), uniform(streams, w), df)
            here = _within((high - x[w]) / scale, df) + _within((x[w] - low) / scale, df)
            there = _within((high - y[w]) / scale, df) + _within((y[w] - low) / scale, df)
            block.ratio[w] += vmath.log(here / there)
    return OK


@helper
def _within(t: float, df: float) -> float:
    """P(|T| < t), the incomplete beta function I(t² / (df + t²); 1/2, df/2)."""
    near, far = 1.0 / (1.0 + df / (t * t)), 1.0 / (1.0 + t * t / df)
    if near < 1.5 / (df / 2 + 2.5):
        return _incomplete_beta(near, far, 0.5, df / 2)
    return 1.0 - _incomplete_beta(far, near, df / 2, 0.5)


@helper
def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """By the hypergeometric series of DLMF 8.17.8, whose terms are all positive. ``rest`` is 1 - x."""
    term = total = 1.0
    k = 0
    while term > 1e-17 * total:
        term *= x * (a + b + k) / (a + 1 + k)
        total += term
        k += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total * vmath.exp(a * vmath.log(x) + b * vmath.log(rest) - log_beta) / a


@dataclass(frozen=True, eq=False)
class Student(Walk):
    """y = x + scale ξ, where each coordinate's ξ is an independent Student's t. ``df=1`` is a Cauchy step."""

    scale: Any = None
    df: float = 3
    boundary: str = "reject"

    kernels = (_propose, _redraw)

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.df, "Student's df")
