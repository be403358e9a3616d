"""Climbs to peaks without gradients, many climbs at a time.

Each climb carries a frame: directions whose lengths are the target's widths. Differences are taken over a fair part
of a width, so units, kinks, walls of -inf and a little noise do no harm. SciPy's optimisers would ask for one point at
a time, which leaves a crowd or a cluster idle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Heights = Callable[[np.ndarray], np.ndarray]
"""The log-density at ``(..., dim)`` points, -inf where there is none."""

_STEP = 0.25
_STEP_LENGTHS = np.array([1 / 64, 1 / 8, 1 / 2, 1, 3, 12])
_SIDES = np.array([1.0, -1.0])[:, None, None]
_LONGEST = 1e120


@dataclass(frozen=True, eq=False)
class Peak:
    place: np.ndarray
    height: float
    frame: np.ndarray
    summit: bool = True
    """False if the climb was still gaining when it stopped, as on a long curved ridge."""

    @property
    def log_mass(self) -> float:
        """Laplace's estimate, up to a constant."""
        lengths = np.abs(self.frame).max(axis=1)
        return self.height + np.linalg.slogdet(self.frame / lengths[:, None])[1] + np.log(lengths).sum()

    def standardise(self, places: np.ndarray) -> np.ndarray:
        lengths = np.abs(self.frame).max(axis=1)
        return ((places - self.place) / lengths) @ np.linalg.pinv(self.frame / lengths[:, None]).T


def _unit(height: Any) -> Any:
    """The change of height that counts as one. From a start so bad that rounding would hide 1, it is larger."""
    return np.maximum(1e-9 * np.abs(height), 1.0)


def widths(heights: Heights, place: np.ndarray, height: float, directions: np.ndarray) -> np.ndarray:
    """How many times each column of ``directions`` makes one width: the sd, for a normal. 1 where it is flat."""
    ladder = 2.0 ** np.arange(-8, 8)
    found, base = np.ones(directions.shape[1]), np.ones(directions.shape[1])
    waiting = np.arange(len(found))
    for _ in range(12):
        lengths = base[waiting, None] * ladder
        offsets = lengths[..., None] * directions.T[waiting, None]
        change = np.abs(heights(place + _SIDES[..., None] * offsets) - height).min(axis=0) / _unit(height)
        # Noise changes the value at any distance. Only the target's own fall goes on growing.
        falls = (change[:, :-2] > 1) & (change[:, 1:-1] > 2) & (change[:, 2:] > 3)
        first, rows = falls.argmax(axis=1), np.arange(len(waiting))
        some = falls.any(axis=1)
        found[waiting[some]] = (lengths[rows, first] / np.sqrt(2 * change[rows, first].clip(1, 4)))[some]
        base[waiting] *= np.where(some, 2.0**-12, 2.0**12)
        waiting = waiting[first == 0]
        if not len(waiting):
            break
    return found


def climb(
    heights: Heights, places: np.ndarray, values: np.ndarray, frame: np.ndarray, known: list[Peak], rounds: int
) -> list[Peak]:
    """BFGS in factored form from each place. A climb is dropped just below a known peak, or another climb's top."""
    count, dim = places.shape
    places, values, frames = places.copy(), values.copy(), np.tile(frame, (count, 1, 1))
    steps, slopes, stalls = np.zeros((count, dim)), np.zeros((count, dim)), np.zeros(count, int)
    dropped, active, reaches = np.zeros(count, bool), np.arange(count), np.full((count, 1), _STEP)
    tops: list[Peak] = []
    for _ in range(rounds):
        place, value, frame = places[active], values[active], frames[active]
        sides = heights(place[:, None] + _SIDES[..., None] * reaches[active, None] * frame.transpose(0, 2, 1))
        slope, stretch = _read_sides((sides - value[:, None]) / _unit(value)[:, None], reaches[active])
        step, change = steps[active] / stretch, (slopes[active] - slope) * stretch
        frame, slope = _update(frame * stretch[:, None], slope * stretch, step, change)

        length = np.linalg.norm(slope, axis=1, keepdims=True)
        step = _step_lengths(len(active))[:, None, None] * slope
        tried = place + np.einsum("cij,scj->sci", frame, step)
        results = heights(tried)
        best, each = results.argmax(axis=0), np.arange(len(active))
        gain = (results[best, each] - value) / _unit(value)
        better = gain > 0
        places[active[better]], values[active[better]] = tried[best, each][better], results[best, each][better]
        frames[active], slopes[active], steps[active] = frame, slope, step[best, each] * better[:, None]
        settled = (stretch == 1).all(axis=1) & (length[:, 0] < 0.02)
        stalls[active] = np.where(gain < 0.001, stalls[active] + 1 + 2 * settled, 0)
        # Across a curved ridge a long difference misreads the slope, and the step then gains less than it promised.
        reaches[active] = np.where(
            gain[:, None] < 0.1 * length**2, np.maximum(reaches[active] / 5, 0.004), reaches[active]
        )

        tame = np.abs(places[active]).max(axis=1) + np.abs(frame).max(axis=(1, 2)) < _LONGEST
        tops += [Peak(places[k], values[k], frames[k]) for k in active[settled & tame & (stalls[active] >= 6)]]
        for peak in (*known, *tops):
            near = (peak.standardise(places[active]) ** 2).sum(axis=1) < max(4, dim / 2)
            dropped[active] |= near & (values[active] < peak.height + (peak in known))
        active = active[~dropped[active] & (stalls[active] < 6) & tame]
        if not len(active):
            break
    kept = ~dropped & np.isfinite(frames).all(axis=(1, 2))
    return [Peak(places[k], values[k], frames[k]) for k in np.flatnonzero(kept)]


def _step_lengths(climbs: int) -> np.ndarray:
    """The lengths to try. Workers that would idle in a batch short of a multiple of 32 make the search finer."""
    spare = -len(_STEP_LENGTHS) * climbs % 32 // climbs
    return np.append(_STEP_LENGTHS, np.geomspace(0.2, 8, spare + 2)[1:-1])


def _read_sides(rises: np.ndarray, reach: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The slope along each direction of the frame, and the factor that would make it one width long."""
    up, down = rises[0] / reach, -rises[1] / reach
    open_up, open_down = np.isfinite(up), np.isfinite(down)
    slope = np.select([open_up & open_down, open_up, open_down], [(up + down) / 2, up.clip(0), down.clip(None, 0)], 0.0)
    one_sided = np.where(open_up, up, down) ** 2
    curvature = np.where(open_up & open_down, np.abs(down - up) / reach, np.maximum(one_sided, 1.0))
    stretch = (curvature**-0.5).clip(1 / 30, 2 + 2 * (np.abs(slope) > 1e-3))
    stretch[(rises == 0).all(axis=0)] = 1.0  # stretching a flat direction would only hide that it runs away
    return slope.clip(-1e100, 1e100), np.where((stretch > 0.5) & (stretch < 2), 1.0, stretch)


def _update(
    frame: np.ndarray, slope: np.ndarray, step: np.ndarray, change: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The BFGS update as frame (I + s qᵀ), which keeps it a square root (Brodlie, Gourlay and Greenstadt, 1973)."""
    curvature, length2 = (step * change).sum(axis=1, keepdims=True), (step * step).sum(axis=1, keepdims=True)
    sound = curvature > 1e-4 * np.sqrt(length2) * np.linalg.norm(change, axis=1, keepdims=True)
    q = np.where(sound & (curvature > 1e-4 * length2), step / np.sqrt(curvature * length2) - change / curvature, 0.0)
    return frame + (frame @ step[..., None]) * q[:, None], slope + q * (step * slope).sum(axis=1, keepdims=True)


def polish(heights: Heights, peak: Peak) -> Peak:
    """Newton steps on the whole curvature, until the frame makes the peak round."""
    place, height, frame = peak.place, peak.height, peak.frame
    for _ in range(6):
        slope, curvature = _derivatives(heights, place, height, frame)
        values, vectors = np.linalg.eigh(curvature)
        stretch = vectors * (np.abs(values) ** -0.5).clip(1 / 30, 30)
        frame = frame @ stretch
        tried = place + _STEP_LENGTHS[:, None] * (frame @ (slope @ stretch))
        results = heights(tried)
        gain = results.max() - height
        if gain > 0:
            place, height = tried[results.argmax()], results.max()
        if gain < 0.5 and values.min() > 0.1 and values.max() < 10:
            return Peak(place, height, frame, gain < 0.004)
    # A flat top, a kink or a wall has no curvature to go by, but it still has widths.
    return Peak(place, height, frame * widths(heights, place, height, frame), gain < 0.004)


def _derivatives(
    heights: Heights, place: np.ndarray, height: float, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    dim, axes = len(place), _STEP * frame.T
    sides = heights(place + _SIDES * axes)
    slope, stretch = _read_sides(sides - height, _STEP)
    falls = 2 * height - sides.sum(axis=0)
    curvature = np.diag(np.where(np.isfinite(falls), falls / _STEP**2, stretch**-2.0))
    rows, columns = np.tril_indices(dim, -1)
    for first in range(0, len(rows), 4096):
        i, j = rows[first : first + 4096], columns[first : first + 4096]
        mixed = (2 * height - heights(place + _SIDES * (axes[i] + axes[j])).sum(axis=0) - falls[i] - falls[j]) / 2
        curvature[i, j] = curvature[j, i] = np.where(np.isfinite(mixed), mixed / _STEP**2, 0.0)
    return slope, curvature.clip(-1e100, 1e100)
