"""Covariance matrices, held as lower-triangular factors whose rows may differ in size by many orders."""

import numpy as np


def triangle(frame: np.ndarray) -> np.ndarray:
    """The lower-triangular L with L Lᵀ = frame frameᵀ. QR on scaled rows squares neither units nor condition."""
    lengths = np.abs(frame).max(axis=1, keepdims=True)
    factor = np.transpose(np.linalg.qr((frame / lengths).T, mode="r"))
    diagonal = np.diag(factor).copy()
    factor *= np.where(diagonal < 0, -1.0, 1.0)
    np.fill_diagonal(factor, np.maximum(np.abs(diagonal), 1e-16))
    return lengths * factor


def invert_triangle(factor: np.ndarray) -> np.ndarray:
    """Solved as an upper triangle, for which LU needs no pivot and is plain substitution."""
    lengths = np.abs(factor).max(axis=1)
    return np.linalg.inv((factor / lengths[:, None]).T).T / lengths


def shrunk(z: np.ndarray, effective: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of points that are nearly standard, and their covariance's factor, shrunk as James and Stein's is."""
    dim, mean = z.shape[1], z.mean(axis=0)
    sd = np.maximum(z.std(axis=0), 1e-3)
    correlation = (z - mean).T @ (z - mean) / (len(z) * np.outer(sd, sd))
    np.fill_diagonal(correlation, 0.0)

    def kept(estimates: np.ndarray, noise: float) -> np.ndarray:
        return estimates * max(1 - noise / max(np.sum(estimates**2), 1e-300), 0.0)

    log_sd = np.log(sd)
    log_sd = log_sd.mean() + kept(log_sd - log_sd.mean(), (dim - 1) / (2 * effective))
    correlation = np.eye(dim) + (1 - 1e-9) * kept(correlation, dim * (dim - 1) / effective)
    return kept(mean, np.sum(sd**2) / effective), np.exp(log_sd)[:, None] * np.linalg.cholesky(correlation)
