"""The audit of a change to a site with many real components: ``hs.audit`` tests it as a move of that site alone."""

from typing import Any

import numpy as np

from hastings.auditing import Check, audit
from hastings.particles.sites import SiteModel
from hastings.proposals import Custom

SAME_LENGTH = 1e-5
"""Values whose lengths differ by less than this share are on a sphere, even in single precision."""


def audit_site(model: SiteModel, state: np.ndarray, site: Any, temperature: float, values: np.ndarray) -> Check:
    """``values`` are some that the change has made. The other sites stay as they are in ``state``.

    A value on a sphere is the direction of a vector whose length is drawn afresh, as a standard normal vector's is.
    Those vectors fill their space, and the change has the same Hastings term in their directions.
    """
    held = state.astype(complex if state.dtype.kind == "c" else float)
    moved, shape = held.copy(), np.shape(held[site])

    def flat(value: Any) -> np.ndarray:
        return np.array(value, held.dtype).ravel().view(float)

    lengths = np.linalg.norm([flat(value) for value in values], axis=1)
    radius = lengths.mean() if np.ptp(lengths) < SAME_LENGTH * lengths.mean() else 0.0

    def value_of(x: np.ndarray) -> Any:
        return (x * radius / np.linalg.norm(x) if radius else x.copy()).view(held.dtype).reshape(shape)[()]

    def log_density(x: np.ndarray) -> float:
        return -model.rise(held, site, value_of(x)) / temperature - (x @ x / 2 if radius else 0.0)

    def change(rng: np.random.Generator, x: np.ndarray) -> tuple[np.ndarray, float]:
        moved[site] = value_of(x)
        value, log_ratio = model.propose(rng, moved, site)
        if not radius:
            return flat(value), log_ratio
        y = flat(value) / radius * np.sqrt(rng.chisquare(len(x)))
        return y, log_ratio + (y @ y - x @ x) / 2

    move = Custom(change, returns_ratio=True)
    return audit(log_density, flat(values[-1]), move=move, seed=1, search=False, compile=False).checks[0]
