"""Fits the last stage of a component's map, which takes the skew and the heavy tails out of each residual."""

import math

import numpy as np

from hastings.moves.fitted.transport import reshape

_SKEWS = np.linspace(-0.75, 0.75, 21)[:, None]
_TAILS = np.array([0.0, 0.1, 0.3, 0.8, 2.0, 6.0])[:, None]
_MOST_POINTS = 3000
_WORTH_A_LOOK = 2.5
"""In standard errors of the third or the fourth moment."""
_LEAST_DEVIANCE = 6.0
"""A shape that the draws do not demand by so much is left out, since it costs time at every step."""
_SHARED_SCALE = 1.3
"""Residuals whose sizes vary together by more than this have the tails of one multivariate t, which the law fits."""


def upright(dim: int) -> np.ndarray:
    """The shapes that change nothing."""
    return np.tile([[0.0], [0.0], [1.0], [0.0]], dim)


def fit_shapes(residuals: np.ndarray, effective: float) -> np.ndarray:
    """``(4, dim)``: skew, tail, gain and offset, for ``(dim, n)`` standardised residuals worth ``effective`` draws."""
    residuals, shapes = residuals[:, :: -(-residuals.shape[1] // _MOST_POINTS)], upright(len(residuals))
    sizes = np.minimum(np.abs(residuals), 3)
    separate = sizes.sum(axis=0).var() < _SHARED_SCALE * sizes.var(axis=1).sum()
    for shape, e in zip(shapes.T, residuals, strict=True):
        squares = e * e
        if abs(np.mean(squares * e)) > _WORTH_A_LOOK * math.sqrt(6 / effective):
            offsets = -(e.mean() + _SKEWS * np.sqrt(1 + squares).mean())
            shape[:] = _best(e, _SKEWS, 0.0, offsets, len(_SKEWS) // 2, effective)
        u = reshape(e, *shape)[0] if shape[0] else e
        if separate and np.mean((u * u) ** 2) - 3 > _WORTH_A_LOOK * math.sqrt(24 / effective):
            shape[:] = _best(e, shape[0], _TAILS, shape[3], 0, effective)
    return shapes


def _best(
    e: np.ndarray,
    skew: np.ndarray | float,
    tail: np.ndarray | float,
    offset: np.ndarray | float,
    plain: int,
    ess: float,
) -> list[float]:
    """By maximum likelihood among the candidates, of which that numbered ``plain`` is the one to beat."""
    z, slopes = reshape(e, skew, tail, 1.0, offset)
    gains = 1 / np.sqrt(np.mean(z * z, axis=1))
    scores = np.log(slopes).mean(axis=1) + np.log(gains)
    k = int(scores.argmax()) if 2 * ess * (scores.max() - scores[plain]) > _LEAST_DEVIANCE else plain
    skew, tail, offset = (np.broadcast_to(each, (len(gains), 1))[k, 0] for each in (skew, tail, offset))
    return [skew, tail, gains[k], offset] if skew or tail else upright(1)[:, 0].tolist()
