"""The paper's two measures of agreement between predicted and true spectra."""

import numpy as np

from reflectornn.arrays import Array


def ras(predicted: Array, truth: Array) -> float:
    """The relative accuracy score, 1 - rms error / mean. For n + ik it pools n and k."""
    if np.iscomplexobj(truth):
        predicted, truth = (np.stack([x.real, x.imag]) for x in np.broadcast_arrays(predicted, truth))
    return float(1 - np.sqrt(np.mean((predicted - truth) ** 2)) / truth.mean())


def pcc(predicted: Array, truth: Array) -> float:
    """Pearson's correlation along the last axis, averaged over the others. A flat spectrum scores 0."""
    ours, theirs = (x - x.mean(-1, keepdims=True) for x in (predicted, truth))
    size = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    return float(np.mean((ours * theirs).sum(-1) / np.where(size > 0, size, np.inf)))
