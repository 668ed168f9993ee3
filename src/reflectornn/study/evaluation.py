"""This module scores a method on the test suites. The control returns the baseline unchanged."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from reflectornn.api.joint import retrieve_joint
from reflectornn.api.retrieve import retrieve
from reflectornn.errors import InputError
from reflectornn.metrics import agreement, ras
from reflectornn.retrieval.result import Z_95, Result
from reflectornn.study.cases import Case
from reflectornn.study.splits import REPORTING, Split
from reflectornn.study.suites import SUITES
from reflectornn.workers import in_parallel

# Each column's score, the percentile of runs that it shows (None for the mean), and its decimals
COLUMNS = {
    "RAS": ("ras", 50, 4),
    "10th pct": ("ras", 10, 4),
    "RAS n": ("ras_n", 50, 4),
    "RAS k": ("ras_k", 50, 3),
    "Control": ("control", 50, 3),
    "Cover": ("cover", None, 2),
    "Width": ("width", 50, 1),
    "90th pct": ("width", 90, 1),
    "nm error": ("nm_error", 50, 4),
    "nm cover": ("nm_cover", None, 2),
    "Trusted": ("trusted", None, 2),
    "Misled": ("misled", None, 3),
}
MISLEADING_ERROR, MISLEADING_DEVIATIONS = 0.02, 3
MISLEADING_NM = 0.5
CLEAR_K = 0.002  # below this, an error of k as a share of k means nothing

Score = dict[str, float]


def evaluate(
    suites: Sequence[str],
    method: str,
    model: Path | None = None,
    most: int | None = None,
    split: Split = REPORTING,
) -> Iterator[dict[str, str]]:
    """Yield a row for each suite. Runs that the method refuses are counted, and left out of the scores."""
    counts = [min(SUITES[name][1], most or SUITES[name][1]) for name in suites]
    jobs = [
        (split, name, at, method, model)
        for name, count in zip(suites, counts, strict=True)
        for at in range(count)
    ]
    scores = in_parallel(_score_run, jobs)
    for name, count in zip(suites, counts, strict=True):
        served = [one for one in islice(scores, count) if one]
        yield {"Suite": name, "Runs": str(count), **summarise(served), "Refused": str(count - len(served))}


def solve(case: Case, method: str = "hybrid", model: Path | None = None) -> Result:
    if case.channels:
        return retrieve_joint(case.channels, method=method, **case.options)
    return retrieve(case.wavelength, case.spectra, method=method, model=model, **case.options)


def score(case: Case, result: Result) -> Score:
    scored = slice(case.first_scored, None)
    found, truth, trusted = (result.n + 1j * result.k)[scored], case.truth[scored], result.trusted[scored]
    error = np.hstack([(found - truth).real, (found - truth).imag])
    stated = np.hstack([result.n_std[scored], result.k_std[scored]])
    wrong, claimed = (np.sqrt(np.mean(x**2, 1)) for x in (error, stated))
    tolerated = np.maximum(
        MISLEADING_ERROR * (truth.real + truth.imag).mean() / 2, MISLEADING_DEVIATIONS * claimed
    )
    assert result.thicknesses is not None and result.thicknesses_std is not None
    nm_wrong, nm_std = abs(result.thicknesses - case.nm)[scored], result.thicknesses_std[scored]
    nm, true_nm = np.max(case.nm), np.broadcast_to(case.nm, len(case.truth))[scored]
    nm_tolerated = np.maximum(
        np.maximum(MISLEADING_ERROR * true_nm, MISLEADING_NM), MISLEADING_DEVIATIONS * nm_std
    )
    return {
        **{name: float(value) for name, value in agreement(found, truth).items()},
        **({"ras_k": np.nan} if truth.imag.mean() < CLEAR_K else {}),
        "control": np.nan if result.baseline is None else ras(result.baseline, truth),
        "width": float(np.linalg.norm(claimed) / np.linalg.norm(wrong)),
        "cover": float(np.mean(abs(error) <= Z_95 * stated + 1e-4)),
        "nm_error": float(np.sqrt(np.mean(nm_wrong**2)) / nm),
        "nm_cover": float(np.mean(nm_wrong <= Z_95 * nm_std)) if nm_std.any() else np.nan,
        "trusted": trusted.mean(),
        "misled": np.mean(trusted & ((wrong > tolerated) | (nm_wrong > nm_tolerated))),
    }


def summarise(scores: list[Score]) -> dict[str, str]:
    row = dict.fromkeys(COLUMNS, "")
    for column, (name, percentile, decimals) in COLUMNS.items():
        if values := [one[name] for one in scores if np.isfinite(one[name])]:
            row[column] = (
                f"{np.mean(values) if percentile is None else np.percentile(values, percentile):.{decimals}f}"
            )
    return row


def _score_run(split: Split, suite: str, number: int, method: str, model: Path | None) -> Score | None:
    case = SUITES[suite][0](split, number)
    try:
        return score(case, solve(case, method, model))
    except InputError:
        return None
