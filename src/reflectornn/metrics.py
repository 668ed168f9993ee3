"""RAS and PCC are the paper's two measures of agreement between predicted and true spectra."""

import numpy as np

from reflectornn.arrays import Array


def ras(predicted: Array, truth: Array) -> float:
    """Return the relative accuracy score, 1 - rms error / mean. For n + ik, it pools n and k."""
    return float(ras_of_runs(*(_pooled(x).reshape(1, -1) for x in np.broadcast_arrays(predicted, truth))))


def pcc(predicted: Array, truth: Array) -> float:
    """Return Pearson's correlation along the last axis, averaged over the others. A flat curve scores 0."""
    return float(np.mean(correlations(predicted, truth)))


def ras_of_runs(predicted: Array, truth: Array) -> Array:
    """Return the RAS of each run in arrays of shape (..., state, wavelength), or NaN if its truth is 0."""
    level = truth.mean((-2, -1))
    return 1 - np.sqrt(((predicted - truth) ** 2).mean((-2, -1))) / np.where(level > 0, level, np.nan)


def agreement(predicted: Array, truth: Array) -> dict[str, Array]:
    """Return the RAS and PCC of each run of n + ik.

    The keys "ras" and "pcc" pool n and k. The keys "ras_n", "ras_k", "pcc_n" and "pcc_k" score one of them.
    """
    predicted, truth = np.broadcast_arrays(predicted + 0j, truth + 0j)
    pairs = {
        end: (part(predicted), part(truth)) for end, part in (("", _pooled), ("_n", np.real), ("_k", np.imag))
    }
    return {
        **{f"ras{end}": ras_of_runs(*pair) for end, pair in pairs.items()},
        **{f"pcc{end}": correlations(*pair).mean(-1) for end, pair in pairs.items()},
    }


def _pooled(values: Array) -> Array:
    return np.concatenate([values.real, values.imag], -1) if np.iscomplexobj(values) else values


def correlations(predicted: Array, truth: Array) -> Array:
    """Return Pearson's correlation of each pair of spectra along the last axis."""
    ours, theirs = (x - x.mean(-1, keepdims=True) for x in (predicted, truth))
    size = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    return (ours * theirs).sum(-1) / np.where(size > 0, size, np.inf)
