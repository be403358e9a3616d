"""The accept rule. Every sampler in the library decides here."""

from hastings.engine import vmath
from hastings.jit import inline


@inline
def accepts(log_ratio: float, u: float, barker: bool) -> bool:
    """Whether a uniform ``u`` in (0, 1) accepts a candidate with r = π(y) q(x|y) / (π(x) q(y|x)).

    Metropolis-Hastings accepts if u < r. Barker accepts if u < r / (1 + r), that is if u / (1 - u) < r.
    A ratio of NaN compares false, so it rejects.
    """
    return vmath.log_positive(u / (1.0 - u) if barker else u) < log_ratio
