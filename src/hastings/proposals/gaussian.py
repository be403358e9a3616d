"""The Gaussian random walk."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.streams import fill_normal, normal
from hastings.jit import helper
from hastings.proposals.walk import Walk, redrawn, walk


@Kernel
def _propose(block: Block) -> int:
    fill_normal(block.streams, block.work, len(block.on), block.n)
    walk(block)
    return OK


@Kernel
def _redraw(block: Block) -> int:
    for i in range(len(block.on)):
        x, y, low, high, scale = redrawn(block, i)
        for w in range(block.n):
            y[w] = np.nan
            while not low <= y[w] <= high:
                y[w] = x[w] + scale * normal(block.streams, w)
            block.ratio[w] += vmath.log(_inside(x[w], low, high, scale) / _inside(y[w], low, high, scale))
    return OK


@helper
def _inside(x: float, low: float, high: float, scale: float) -> float:
    return math.erf((high - x) / (scale * math.sqrt(2))) + math.erf((x - low) / (scale * math.sqrt(2)))


@dataclass(frozen=True, eq=False)
class Gaussian(Walk):
    """y ~ N(x, scale²). ``scale`` is a standard deviation, one for each coordinate, or a covariance matrix."""

    scale: Any = None
    boundary: str = "reject"

    kernels = (_propose, _redraw)
