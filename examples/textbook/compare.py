"""Prints a sampled value with its standard error, beside the exact one."""

import numpy as np

# So many independent walkers give every error bar, even that of an autocorrelation time.
CROWD = {"walkers": 1000, "warmup": 500, "draws": 2000, "seed": 1}


def show(label, values, exact):
    """The mean of ``(walkers, draws)`` values."""
    means = np.mean(values, axis=1)
    error = means.std(ddof=1) / np.sqrt(len(means))
    print(f"{label:<52} sampled {means.mean():9.5f} ± {error:.5f}   exact {float(exact):9.5f}")


def show_time(label, values, exact):
    """The autocorrelation time, from how much the walkers' means vary."""
    offsets = np.mean(values, axis=1, keepdims=True) - np.mean(values)
    show(label, offsets**2 * values.shape[1] / np.var(values), exact)


def moved(run):
    """Whether each step changed the state."""
    return np.diff(run.draws) != 0
