"""How fast walkers forget, and whether they agree: split R-hat and the effective sample size (ESS).

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), with Geyer's (1992) initial monotone
sequence. Every array here is ``(draws, walkers)``, and each walker is split into two halves.
"""

import math
from typing import NamedTuple

import numpy as np

from hastings.diagnostics.sums import PLAIN, covariances_of, deviations
from hastings.jit import cached, helper

DIRECT_LAGS = (16, 48, 128)  # summed in turn until the correlation has died; beyond them one FFT is cheaper
FFT_BATCH = 1 << 18


class Mixing(NamedTuple):
    ess: float
    rhat: float
    disagreement: float
    """The variance between the halves' means, over the variance within a half."""
    inner_time: float
    """The autocorrelation time within halves. Unlike the ESS, it is blind to disagreement between them."""
    farthest: float
    """The largest distance of one walker's mean from the mean of all."""
    variance: float
    """Of all the draws. If it is zero, the other figures mean nothing."""


def split(values: np.ndarray) -> np.ndarray:
    """``(2, half, walkers)``. An odd count loses its middle draw; an even one gives a view."""
    if len(values) % 2:
        values = np.delete(values, len(values) // 2, axis=0)
    return values.reshape(2, -1, values.shape[1])


def mixing(halves: np.ndarray, form: int = PLAIN, centre: float = 0.0, scale: float = 1.0) -> Mixing:
    """The statistics of split draws, in one of the forms that ``sums`` lists."""
    series = form, float(centre), float(scale)
    for lags in DIRECT_LAGS:
        covariances, means = covariances_of(halves, *series, lags)
        ended, *figures = _figures(covariances, means, halves.shape[1])
        if ended:
            return Mixing(*figures)
        if covariances[-1] > covariances[0] * 0.01 ** (lags / DIRECT_LAGS[-1]):  # it will outlast the last of them
            break
    centred = np.empty(halves.shape)
    for half, mean, out in zip(halves, means, centred, strict=True):
        deviations(half, *series, mean, out.reshape(-1))
    return Mixing(*_figures(autocovariance(centred), means, halves.shape[1])[1:])


def split_rhat(halves: np.ndarray) -> float:
    """R-hat alone, which needs no lag. It is 0 if the draws are all equal."""
    found = Mixing(*_figures(*covariances_of(halves, PLAIN, 0.0, 1.0, 2), halves.shape[1])[1:])
    return found.rhat if found.variance else 0.0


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


@cached
def _figures(covariances: np.ndarray, means: np.ndarray, length: int) -> tuple:
    """Whether these lags are enough, and then the fields of ``Mixing``."""
    walkers = means.shape[1]
    shift = squares = farthest = 0.0
    for w in range(walkers):
        shift += (means[0, w] - means[0, 0]) + (means[1, w] - means[0, 0])
    mean = means[0, 0] + shift / means.size
    for w in range(walkers):
        early, late = means[0, w] - mean, means[1, w] - mean
        squares += early * early + late * late
        farthest = max(farthest, abs(early + late) / 2)
    between, own = squares / (means.size - 1), covariances[0]
    within, size = own * length / (length - 1), length * means.size
    time, ended = _time(covariances, within, own + between, length)
    inner_time, inner_ended = _time(covariances, own, own, length)
    disagreement = between / within if within else math.inf
    return (
        ended and inner_ended or own + between == 0,
        size / max(time, 1 / math.log10(size)),
        math.sqrt(disagreement + (length - 1) / length),
        disagreement,
        max(inner_time, 1.0),
        farthest,
        own + squares / means.size,
    )


@helper
def _time(covariances: np.ndarray, within: float, pooled: float, length: int) -> tuple[float, bool]:
    """1 + 2 Σ ρ, summed in pairs for as long as they are positive and fall; and whether the sum came to its end."""
    rate, total = 1 / pooled if pooled else 0.0, 0.0
    if length < 5:  # the usual rule would sum nothing, and credit any chain with more than independent draws
        for k in range(1, len(covariances)):
            total += 1 - (within - covariances[k]) * rate
        return max(1.0, 1 + 2 * total), True
    least = math.inf
    for k in range(len(covariances) // 2):
        even = 1 - (within - covariances[2 * k]) * rate if k else 1.0
        pair = even + (1 - (within - covariances[2 * k + 1]) * rate)
        if pair <= 0 or k == (length - 1) // 2 - 1:
            return 2 * total - 1 + (even if pair >= 0 else max(even, 0.0)), True
        least = min(least, pair)
        total += least
    return 2 * total - 1, False
