"""This module judges which of the paper's claims hold for our build of its model, as far as it trained."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reflectornn.study import paper
from reflectornn.study.notebook import Notebook
from reflectornn.study.rows import Row, wins

HOLDS, FAILS, INCONCLUSIVE = "holds", "does not hold", "inconclusive"
NEAR = 0.005  # of RAS: closer than this to a number counts as reaching it
RANKINGS = {
    "A convolutional autoencoder beats a dense one, and none": ("dense autoencoder", "no autoencoder"),
    "A latent of 448 beats smaller ones": ("latent 256", "latent 128", "latent 64"),
    "A GRU beats an LSTM and a Transformer": ("LSTM", "Transformer"),
    "The encoder is needed": ("decoder only",),
    "Five layers beat three and seven": ("3 layers", "7 layers"),
    "A dropout of 0.1 is best": ("dropout 0", "dropout 0.2"),
    "It beats a feed-forward ANN": (paper.ANN,),
}


class Claim(NamedTuple):
    claim: str
    verdict: str
    evidence: str


def judge_claims(notebook: Notebook, rows: list[Row]) -> list[Claim]:
    table = _Table(rows)
    return [*_of_accuracy(table), *_of_design(notebook), *_of_robustness(table), *_of_physics(table)]


class _Table:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self.has_learned = bool(self.of("RAS, test")[0] > self.of("RAS, test", "control")[0] + NEAR)

    def of(self, start: str, column: str = "published", figure: str | None = None) -> np.ndarray:
        """Return one column of the rows whose names start like this. A blank is NaN, and fails any test."""
        rows = [x for x in self._rows if x.name.startswith(start) and figure in (None, x.figure)]
        return np.array([getattr(row, column) for row in rows], float)

    def verdict(self, holds: object) -> str:
        """Judge a claim. A model that has learned nothing is robust to everything, so it proves nothing."""
        return _verdict(holds) if self.has_learned else INCONCLUSIVE


def _of_accuracy(table: _Table) -> Iterator[Claim]:
    (ras,), (control,), (pcc,) = (
        table.of("RAS, test"),
        table.of("RAS, test", "control"),
        table.of("PCC, test"),
    )
    yield Claim(
        "It beats the control (which the paper does not report)",
        _verdict(table.has_learned),
        f"RAS {ras:.3f}, against {control:.3f}",
    )
    reached = ras > paper.SET_RAS["test"] - NEAR and pcc > paper.PCC - NEAR / 5
    yield Claim(
        "It comes within 0.005 of a RAS of 0.968, with a PCC of 0.998",
        _verdict(reached),
        f"{ras:.3f} and {pcc:.4f}",
    )
    rebuilt = [table.of(f"RAS of {curves} rebuilt, test")[0] for curves in ("n and k", "R and R0")]
    yield Claim("The autoencoders reach a RAS of 0.999", _verdict(min(rebuilt) > 0.9985), _listed(rebuilt, 4))
    stacks = table.of("RAS", figure="2b")
    evidence = f"single, multiple and DBR: {_listed(stacks)}"
    yield Claim("A DBR gives the best accuracy", table.verdict(stacks[2] > stacks[:2].max()), evidence)
    real, unchanged, stated = (table.of("RAS", column, "3") for column in ("published", "control", "paper"))
    evidence = f"RAS {_span(real)} on the stand-ins, against {_span(unchanged)} for the control"
    works = real.mean() > max(unchanged.mean(), stated.mean() - NEAR)
    yield Claim("It retrieves heated MoS2 and WS2", table.verdict(works), evidence)
    fitted = table.of("RAS of the Tauc-Lorentz fit")
    evidence = f"the fit, told the stack, scores {_span(fitted)}"
    yield Claim("It beats the conventional fit on them", table.verdict(real.mean() > fitted.mean()), evidence)


def _of_design(notebook: Notebook) -> Iterator[Claim]:
    scores = {name: notebook[f"comparison {name}"]["validation"] for name in paper.COMPARISONS}
    ras = {name: x["ours"]["ras"] for name, x in scores.items()}
    learned = {name: wins(ras[name], x["control"]["ras"]) for name, x in scores.items()}
    reference = paper.REFERENCE
    for claim, rivals in RANKINGS.items():
        verdict = INCONCLUSIVE
        if any(learned[name] and wins(ras[name], ras[reference]) for name in rivals):
            verdict = FAILS
        elif learned[reference] and all(learned[x] and wins(ras[reference], ras[x]) for x in rivals):
            verdict = HOLDS
        listed = [
            f"{name} {np.median(ras[name]):.3f}" + " (not above the control)" * (not learned[name])
            for name in (reference, *rivals)
        ]
        yield Claim(claim, verdict, ", ".join(listed))


def _of_robustness(table: _Table) -> Iterator[Claim]:
    states = table.of("RAS, state")
    evidence = f"RAS {_listed(states[[3, 5, 8]])} in states 4, 6 and 9"
    yield Claim(
        "It stays accurate up to six states",
        table.verdict(states[5] > paper.RAS_BY_STATE[6] - NEAR),
        evidence,
    )
    skips = table.of("RAS of n in state 4")
    holds = skips[1] > skips[0] - NEAR
    yield Claim(
        "Skipping states 1 and 3 costs nothing",
        table.verdict(holds),
        f"RAS of n {_listed(skips[:2])}, without and with",
    )
    flawed = table.of("RAS", figure="S12a")
    evidence = f"ideal, rough and with a defect layer: {_listed(flawed)}"
    yield Claim(
        "Roughness and defect layers hardly matter", table.verdict(flawed.min() > flawed[0] - NEAR), evidence
    )
    thickness = table.of("RAS", figure="S12b")
    evidence = f"from thin to thick: {_listed(thickness)}"
    yield Claim("The film's thickness does not matter", table.verdict(np.ptp(thickness) < 2 * NEAR), evidence)


def _of_physics(table: _Table) -> Iterator[Claim]:
    ours, unchanged = (table.of("Error of the energy of", column)[:3] for column in ("published", "control"))
    evidence = (
        f"errors of {_listed(ours, 1)} meV for MoS2 A, B and WS2 A, against {_listed(unchanged, 1)} for the "
        "control"
    )
    yield Claim(
        "It follows the excitons, with half the control's error",
        table.verdict(np.all(ours < unchanged / 2)),
        evidence,
    )
    fixed = np.isfinite([table.of("Theta (K) of MoS2 A", column)[0] for column in ("published", "default")])
    evidence = "determined" if fixed.any() else "not determined, even from the default method's energies"
    yield Claim("Five temperatures in 20-140 C fix the Bose-Einstein law", _verdict(fixed.any()), evidence)
    (causal,) = table.of("PCC of k rebuilt from n, test")
    yield Claim(
        "Its n and k obey Kramers-Kronig",
        table.verdict(causal > paper.KRAMERS_KRONIG_PCC),
        f"PCC {causal:.4f}",
    )
    near, far = table.of("Mean |r|")
    evidence = f"mean |r| {near:.2f} on the diagonal, and {far:.2f} far from it"
    yield Claim("R and n correlate most at the same wavelength", table.verdict(near > 1.2 * far), evidence)


def _verdict(holds: object) -> str:
    return HOLDS if holds else FAILS


def _listed(values: np.ndarray | list[float], digits: int = 3) -> str:
    return ", ".join(f"{x:.{digits}f}" if np.isfinite(x) else "none" for x in values)


def _span(values: np.ndarray) -> str:
    return f"{values.min():.3f}-{values.max():.3f}"
