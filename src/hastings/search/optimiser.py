"""Climbs to peaks without gradients, many climbs at a time.

Each climb carries a frame: directions whose lengths are the target's widths. Differences are taken over a fair part
of a width, so units, kinks, walls of -inf and a little noise do no harm. SciPy's optimisers would ask for one point at
a time, which leaves a crowd or a cluster idle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Heights = Callable[[np.ndarray], np.ndarray]
"""The log-density at ``(..., dim)`` points, -inf where there is none."""

_DIFFERENCE, _FINEST_DIFFERENCE = 0.25, 0.004
"""In widths. The first sees past noise and kinks. A climb shortens it where a curved ridge makes it misread slopes."""
_STEP_LENGTHS = np.array([1 / 64, 1 / 8, 1 / 2, 1, 3, 12])
"""Of the quasi-Newton step. All are tried in one batch, in place of a line search."""
_BATCH = 32
"""The workers that a batch is assumed to go to."""
_MOST_STRETCH = 30.0
"""The most by which one estimate of curvature may change a frame."""
_LEAST_GAIN, _MOST_STALLS = 0.001, 6
"""A climb ends after so many rounds that gain less. A round counts thrice where the frame fits and the slope is nil."""
_LEVEL = 0.02
"""A slope below this, in log units a width, is nil."""
_LONGEST = 1e120
"""A climb that gets so far has run away, and its squares would soon overflow."""
_MOST_SHIFTS_OUT, _MOST_SHIFTS_IN = 12, 85
"""Of the ladder of trial widths. Inwards it spans all floats, or the neck of a funnel would seem to hold vast mass."""
_NEWTON_STEPS = 6
_SIDES = np.array([1.0, -1.0])[:, None, None]


@dataclass(frozen=True, eq=False)
class Peak:
    place: np.ndarray
    height: float
    frame: np.ndarray
    summit: bool = True
    """False if the climb was still gaining when it stopped, as on a long curved ridge."""
    mode: int = -1
    """Peaks with the same label are parts of one mode."""

    @cached_property
    def widths(self) -> np.ndarray:
        """Each coordinate's sd, for a normal."""
        lengths = np.abs(self.frame).max(axis=1)
        return lengths * np.linalg.norm(self.frame / lengths[:, None], axis=1)

    @property
    def conditional_widths(self) -> np.ndarray:
        """The same, with the other coordinates held."""
        return self.widths / np.linalg.norm(self._inverse, axis=0)

    @cached_property
    def log_mass(self) -> float:
        """Laplace's estimate, up to a constant."""
        return self.height + np.linalg.slogdet(self.frame / self.widths[:, None])[1] + np.log(self.widths).sum()

    def standardise(self, places: np.ndarray) -> np.ndarray:
        return ((places - self.place) / self.widths) @ self._inverse.T

    def distance2(self, places: np.ndarray) -> np.ndarray:
        z = self.standardise(places)
        return np.einsum("...i,...i->...", z, z)

    def is_beside(self, other: "Peak") -> bool:
        """Within two widths, which is too near for a valley."""
        return bool(self.distance2(other.place) + other.distance2(self.place) < 8)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.pinv(np.nan_to_num(self.frame / self.widths[:, None]))


def _unit(height: Any) -> Any:
    """The change of height that counts as one. From a start so bad that rounding would hide 1, it is larger."""
    return np.maximum(1e-9 * np.abs(height), 1.0)


def widths(heights: Heights, place: np.ndarray, height: float, directions: np.ndarray) -> np.ndarray:
    """How many times each column of ``directions`` makes one width: the sd, for a normal. 1 where it is flat."""
    ladder, shift = 2.0 ** np.arange(-8, 8), 2.0**12
    found, base = np.ones(directions.shape[1]), np.ones(directions.shape[1])
    waiting = np.arange(len(found))
    for count in range(1, _MOST_SHIFTS_IN + 1):
        lengths = base[waiting, None] * ladder
        offsets = lengths[..., None] * directions.T[waiting, None]
        change = np.abs(heights(place + _SIDES[..., None] * offsets) - height).min(axis=0) / _unit(height)
        # Noise changes the value at any distance. Only the target's own fall goes on growing.
        falls = (change[:, :-2] > 1) & (change[:, 1:-1] > 2) & (change[:, 2:] > 3)
        first, rows = falls.argmax(axis=1), np.arange(len(waiting))
        some = falls.any(axis=1)
        found[waiting[some]] = (lengths[rows, first] / np.sqrt(2 * change[rows, first].clip(1, 4)))[some]
        base[waiting] *= np.where(some, 1 / shift, shift)
        waiting = waiting[(first == 0) & (some | (count < _MOST_SHIFTS_OUT))]
        if not len(waiting):
            break
    return found


def climb(
    heights: Heights,
    places: np.ndarray,
    frames: np.ndarray,
    rounds: int,
    known: list[Peak] | None = None,
    enough: float = np.inf,
) -> list[Peak]:
    """BFGS in factored form from each place, within the span of its frame, up to a height of ``enough``.

    Given ``known`` peaks, a climb is dropped just below one of them, or below another climb's top.
    """
    (count, dim), directions = places.shape, frames.shape[-1]
    places, values, frames = places.copy(), heights(places), np.broadcast_to(frames, (count, dim, directions)).copy()
    steps, slopes, stalls = np.zeros((count, directions)), np.zeros((count, directions)), np.zeros(count, int)
    dropped, reaches = values == -np.inf, np.full((count, 1), _DIFFERENCE)
    active, tops = np.flatnonzero(~dropped & (values < enough)), list[Peak]()
    for _ in range(rounds):
        if not len(active):
            break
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
        settled = (stretch == 1).all(axis=1) & (length[:, 0] < _LEVEL)
        stalls[active] = np.where(gain < _LEAST_GAIN, stalls[active] + 1 + 2 * settled, 0)
        misread = gain[:, None] < 0.1 * length**2  # the step promised half of the square
        reaches[active] = np.where(misread, np.maximum(reaches[active] / 5, _FINEST_DIFFERENCE), reaches[active])

        tame = np.abs(places[active]).max(axis=1) + np.abs(frame).max(axis=(1, 2)) < _LONGEST
        ended = stalls[active] >= _MOST_STALLS
        if known is not None:
            tops += [Peak(places[k], values[k], frames[k]) for k in active[settled & tame & ended]]
            for peak in (*known, *tops):
                near = peak.distance2(places[active]) < max(4, dim / 2)
                dropped[active] |= near & (values[active] < peak.height + (peak in known))
        active = active[~dropped[active] & ~ended & tame & (values[active] < enough)]
    kept = ~dropped & np.isfinite(frames).all(axis=(1, 2))
    return [Peak(places[k], values[k], frames[k]) for k in np.flatnonzero(kept)]


def _step_lengths(climbs: int) -> np.ndarray:
    """The lengths to try. Workers that would idle in a short batch make the search finer."""
    spare = -len(_STEP_LENGTHS) * climbs % _BATCH // climbs
    return np.append(_STEP_LENGTHS, 0.2 * 40 ** (np.arange(1, spare + 1) / (spare + 1)))


def _read_sides(rises: np.ndarray, reach: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The slope along each direction of the frame, and the factor that would make it one width long."""
    up, down = rises[0] / reach, -rises[1] / reach
    open_up, open_down = np.isfinite(up), np.isfinite(down)
    beside_wall = np.where(open_up, np.maximum(up, 0), np.where(open_down, np.minimum(down, 0), 0.0))
    slope = np.where(open_up & open_down, (up + down) / 2, beside_wall)
    one_sided = np.where(open_up, up, down) ** 2
    curvature = np.where(open_up & open_down, np.abs(down - up) / reach, np.maximum(one_sided, 1.0))
    sloping = np.abs(slope) > _LEAST_GAIN
    stretch = (curvature**-0.5).clip(1 / _MOST_STRETCH, np.where(sloping, 4, 2))  # a long stretch could leave the peak
    stretch[(rises == 0).all(axis=0)] = 1.0  # stretching a flat direction would only hide that it runs away
    return slope.clip(-1e100, 1e100), np.where((stretch > 0.5) & (stretch < 2), 1.0, stretch)


def _update(
    frame: np.ndarray, slope: np.ndarray, step: np.ndarray, change: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The BFGS update as frame (I + s qᵀ), which keeps it a square root (Brodlie, Gourlay and Greenstadt, 1973)."""
    curvature, length2 = (step * change).sum(axis=1, keepdims=True), (step * step).sum(axis=1, keepdims=True)
    sound = curvature > 1e-4 * np.maximum(np.sqrt(length2) * np.linalg.norm(change, axis=1, keepdims=True), length2)
    q = np.where(sound, step / np.sqrt(curvature * length2) - change / curvature, 0.0)
    return frame + (frame @ step[..., None]) * q[:, None], slope + q * (step * slope).sum(axis=1, keepdims=True)


def polish(heights: Heights, peak: Peak) -> Peak:
    """Newton steps on the whole curvature, until the frame makes the peak round to a factor of about three."""
    place, height, frame = peak.place, peak.height, peak.frame
    for _ in range(_NEWTON_STEPS):
        slope, curvature = _derivatives(heights, place, height, frame)
        values, vectors = np.linalg.eigh(curvature)
        stretch = vectors * (np.abs(values) ** -0.5).clip(1 / _MOST_STRETCH, _MOST_STRETCH)
        frame = frame @ stretch
        tried = place + _STEP_LENGTHS[:, None] * (frame @ (slope @ stretch))
        results = heights(tried)
        gain = results.max() - height
        if gain > 0:
            place, height = tried[results.argmax()], results.max()
        if gain < 0.5 and values.min() > 0.1 and values.max() < 10:
            break
    else:  # a flat top, a kink or a wall has no curvature to go by, but it still has widths
        frame = frame * widths(heights, place, height, frame)
    return Peak(place, height, frame, summit=gain < 4 * _LEAST_GAIN)


def _derivatives(
    heights: Heights, place: np.ndarray, height: float, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    dim, axes, batch = len(place), _DIFFERENCE * frame.T, 4096
    sides = heights(place + _SIDES * axes)
    slope, stretch = _read_sides(sides - height, _DIFFERENCE)
    falls = 2 * height - sides.sum(axis=0)
    curvature = np.diag(np.where(np.isfinite(falls), falls / _DIFFERENCE**2, stretch**-2.0))
    rows, columns = np.tril_indices(dim, -1)
    for first in range(0, len(rows), batch):
        i, j = rows[first : first + batch], columns[first : first + batch]
        mixed = (2 * height - heights(place + _SIDES * (axes[i] + axes[j])).sum(axis=0) - falls[i] - falls[j]) / 2
        curvature[i, j] = curvature[j, i] = np.where(np.isfinite(mixed), mixed / _DIFFERENCE**2, 0.0)
    return slope, curvature.clip(-1e100, 1e100)
