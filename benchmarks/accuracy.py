"""Prints the table of docs/accuracy.md: python benchmarks/accuracy.py [METHOD] [SUITE ...]"""

import sys

import numpy as np
from suites import SUITES, WAVELENGTH, Case

import reflectornn as rr
from reflectornn.metrics import ras

COLUMNS = ("RAS", "10th pct", "RAS n", "RAS k", "Control", "Cover", "Width", "Trusted", "Misled", "Refused")


def score(case: Case, method: str) -> dict[str, float]:
    result, scored = (
        rr.retrieve(WAVELENGTH, case.spectra, method=method, **case.options),
        slice(case.first_scored, None),
    )
    found, truth, trusted = (result.n + 1j * result.k)[scored], case.truth[scored], result.trusted[scored]
    error = np.hstack([(found - truth).real, (found - truth).imag])
    stated = np.hstack([result.n_std[scored], result.k_std[scored]])
    wrong, claimed = (np.sqrt(np.mean(x**2, 1)) for x in (error, stated))
    scale = (truth.real + truth.imag).mean() / 2
    return {
        "RAS": ras(found, truth),
        "RAS n": ras(found.real, truth.real),
        "RAS k": ras(found.imag, truth.imag) if truth.imag.any() else np.nan,
        "Control": np.nan if result.baseline is None else ras(result.baseline, truth),
        "Width": np.linalg.norm(claimed) / np.linalg.norm(wrong),
        "Cover": np.mean(abs(error) <= 1.96 * stated + 1e-4),
        "Trusted": trusted.mean(),
        "Misled": np.mean(trusted & (wrong > 0.02 * scale) & (wrong > 3 * claimed)),
    }


def summarise(cases: list[Case], method: str) -> dict[str, str]:
    rows = []
    for case in cases:
        try:
            rows.append(score(case, method))
        except rr.InputError:
            continue
    summary = {"Refused": str(len(cases) - len(rows))}
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        if name in ("Cover", "Trusted", "Misled"):
            summary[name] = f"{np.mean(values):.2f}"
        elif not np.isnan(values).all():
            summary[name] = f"{np.nanmedian(values):.{1 if name == 'Width' else 4}f}"
        if name == "RAS":
            summary["10th pct"] = f"{np.percentile(values, 10):.4f}"
    return summary


if __name__ == "__main__":
    method, *names = sys.argv[1:] or ["hybrid"]
    print("| Suite | " + " | ".join(COLUMNS) + " |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for name in names or SUITES:
        summary = summarise(list(SUITES[name]()), method)
        print(f"| {name} | " + " | ".join(summary.get(column, "") for column in COLUMNS) + " |", flush=True)
