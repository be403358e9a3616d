"""The radial distribution function and the Planck spectrum."""

import numpy as np
from matplotlib.figure import Figure

from hastings.plots.style import EXACT, GRID, MUTED, SAMPLED, dress, figure


def radial_distribution(r: np.ndarray, g: np.ndarray, error: np.ndarray) -> Figure:
    result = figure(6.4, 3.8)
    axes = dress(result.subplots(), "Radial distribution function", "distance r", "g(r)")
    axes.axhline(1, color=MUTED, linewidth=0.8, linestyle="--", label="no structure")
    axes.plot(r, g, color=SAMPLED, linewidth=1.3, label="sampled")
    axes.fill_between(r, g - 2 * error, g + 2 * error, color=SAMPLED, alpha=0.25, linewidth=0, label="± 2 errors")
    axes.set(xlim=(0, r[0] + r[-1]), ylim=(0, None))
    axes.legend(frameon=False, fontsize=8, labelcolor=MUTED)
    return result


def spectrum(
    frequency: np.ndarray,
    sampled: np.ndarray,
    error: np.ndarray,
    upper_limit: np.ndarray,
    exact: np.ndarray,
    curve: tuple[np.ndarray, np.ndarray],
    temperature: float,
) -> Figure:
    """``upper_limit`` is NaN where a mode was excited. ``exact`` is at ``frequency``, and ``curve`` on a finer grid."""
    result = figure(6.4, 4.8)
    top, bottom = result.subplots(2, sharex=True, height_ratios=(3, 1))
    dress(top, f"Cavity radiation at {temperature:g} K", ylabel="energy density (J m⁻³ Hz⁻¹)")
    dress(bottom, xlabel="frequency (Hz)", ylabel="difference,\nin errors")
    seen = np.isnan(upper_limit)
    top.plot(*curve, color=EXACT, linewidth=1.2, label="Planck's law")
    top.errorbar(frequency[seen], sampled[seen], error[seen], fmt="o", color=SAMPLED, ms=3, lw=1, label="sampled")
    if not seen.all():
        top.plot(frequency, upper_limit, "v", color=SAMPLED, mfc="white", ms=5, label="never excited: 95% upper limit")
    shown = np.where(seen, sampled, upper_limit)
    top.set(xscale="log", yscale="log", ylim=(shown.min() / 5, shown.max() * 2))
    top.legend(frameon=False, fontsize=8, labelcolor=MUTED, loc="lower center")
    differences = (sampled - exact)[seen] / error[seen]
    bottom.axhspan(-2, 2, color=GRID, alpha=0.6, linewidth=0)
    bottom.axhline(0, color=EXACT, linewidth=1)
    bottom.plot(frequency[seen], differences, "o", color=SAMPLED, ms=3)
    bottom.set_ylim(np.array([-1.15, 1.15]) * np.abs(differences).max(initial=3.5))
    return result
