"""How fast walkers forget, and whether they agree: split R-hat and the effective sample size (ESS).

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), with Geyer's (1992) initial monotone
sequence. Every array here is ``(draws, walkers)``, and each walker is split into two halves.
"""

import math
from dataclasses import dataclass

import numpy as np

from hastings.diagnostics.sums import add_lagged_products
from hastings.jit import cached

DIRECT_LAGS = 128  # beyond this many, one FFT is cheaper than more sums
FFT_BATCH = 1 << 18


@dataclass(frozen=True)
class Mixing:
    ess: float
    rhat: float
    disagreement: float
    """The variance between the halves' means, over the variance within a half."""
    inner_time: float
    """The autocorrelation time within halves. Unlike the ESS, it is blind to disagreement between them."""
    farthest: float
    """The largest distance of one walker's mean from the mean of all."""


def split(values: np.ndarray) -> np.ndarray:
    """``(2, half, walkers)``. An odd count loses its middle draw; an even one gives a view."""
    if len(values) % 2:
        values = np.delete(values, len(values) // 2, axis=0)
    return values.reshape(2, -1, values.shape[1])


def mixing(halves: np.ndarray) -> Mixing:
    """The statistics of split draws, which are centred in place. They must not all be equal."""
    length = halves.shape[1]
    means = _centred(halves)
    between = float(means.var(ddof=1))
    covariances = _lag_sums(halves, 0, 6)
    within = covariances[0] * length / (length - 1)
    pooled = covariances[0] + between
    while True:
        correlations = 1 - (within - covariances) / pooled
        inner = covariances / covariances[0] if within else np.ones_like(covariances)
        if len(covariances) == length or (_pairs(correlations).min() <= 0 and _pairs(inner).min() <= 0):
            break
        if len(covariances) >= DIRECT_LAGS or correlations[-1] > 0.1 ** (len(covariances) / DIRECT_LAGS * 2):
            covariances = autocovariance(halves)
        else:
            more = _lag_sums(halves, len(covariances), max(4, len(covariances) // 4 * 2))
            covariances = np.concatenate([covariances, more])
    disagreement = between / within if within else math.inf
    return Mixing(
        ess=halves.size / max(_time(correlations, length), 1 / math.log10(halves.size)),
        rhat=math.sqrt(disagreement + (length - 1) / length),
        disagreement=disagreement,
        inner_time=max(_time(inner, length), 1.0),
        farthest=float(np.abs(means.mean(axis=0) - means.mean()).max()),
    )


def _centred(halves: np.ndarray) -> np.ndarray:
    """Subtract each half's mean in place, and return the means."""
    means = np.zeros((len(halves), halves.shape[2]))
    for half, mean in zip(halves, means, strict=True):
        _centre(half, mean)
    return means


def autocovariance(centred: np.ndarray) -> np.ndarray:
    """At every lag, averaged over the halves. Their spectra are summed first, so one inverse transform serves all."""
    _, length, walkers = centred.shape
    size = min(odd << ((2 * length - 1) // odd).bit_length() for odd in (1, 3, 5))
    batch = max(1, FFT_BATCH // size)
    power = np.zeros(size // 2 + 1)
    for half in centred:
        for first in range(0, walkers, batch):
            spectrum = np.fft.rfft(np.ascontiguousarray(half[:, first : first + batch].T), size)
            power += np.einsum("wf,wf->f", spectrum.real, spectrum.real)
            power += np.einsum("wf,wf->f", spectrum.imag, spectrum.imag)
    return np.fft.irfft(power, size)[:length] / centred.size


def _pairs(correlations: np.ndarray) -> np.ndarray:
    pairs = correlations[:-1:2] + correlations[1::2]
    pairs[0] = 1 + correlations[1]
    return pairs


def _time(correlations: np.ndarray, length: int) -> float:
    """1 + 2 Σ ρ, summed in pairs for as long as they are positive and fall."""
    if length < 5:  # the usual rule would sum nothing, and credit any chain with more than independent draws
        return float(max(1, 1 + 2 * correlations[1:length].sum()))
    pairs = _pairs(correlations)[: (length - 1) // 2]
    spent = np.flatnonzero(pairs <= 0)
    cut = spent[0] if len(spent) else len(pairs) - 1
    last = correlations[2 * cut] if cut else 1.0
    return float(2 * np.minimum.accumulate(pairs[:cut]).sum() - 1 + (last if pairs[cut] >= 0 else max(last, 0)))


def _lag_sums(centred: np.ndarray, first: int, count: int) -> np.ndarray:
    sums = np.zeros(min(count, centred.shape[1] - first))
    for half in centred:
        add_lagged_products(half.reshape(-1), half.shape[1], first, sums)
    return sums / centred.size


@cached
def _centre(half: np.ndarray, mean: np.ndarray) -> None:
    length, walkers = half.shape
    for t in range(length):
        for w in range(walkers):
            mean[w] += half[t, w] - half[0, w]  # so that a constant half centres to exactly zero
    for w in range(walkers):
        mean[w] = half[0, w] + mean[w] / length
    for t in range(length):
        for w in range(walkers):
            half[t, w] -= mean[w]
