"""Scores PCC and RAS against a known truth, beside a control that returns the baseline unchanged."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.metrics import agreement
from reflectornn.retrieval.result import Result

PARTS = {"n and k": "", "n": "_n", "k": "_k"}


@dataclass(frozen=True, eq=False)
class Scores:
    """`ours` and `control` have the keys ras, ras_n, ras_k, pcc, pcc_n and pcc_k."""

    ours: dict[str, float]
    control: dict[str, float]
    states: Array  # that were scored, trusted or not
    truth: Array  # n + ik of those states
    unchanged: Array  # the control's n + ik
    result: Result

    def table(self) -> dict[str, Array]:
        index = (self.result.n + 1j * self.result.k)[self.states, None]
        ours, control = (agreement(x, self.truth[:, None]) for x in (index, self.unchanged))
        return {
            **{
                name: np.array(["all" if name == "state" else "", *x.tolist()], object)
                for name, x in self.result.labels(self.states).items()
            },
            **{name: np.r_[self.ours[name], values] for name, values in ours.items()},
            **{f"control_{name}": np.r_[self.control[name], values] for name, values in control.items()},
        }

    def __repr__(self) -> str:
        rows = [f"{'':8}{'RAS':>9}{'control':>9}{'PCC':>9}{'control':>9}"] + [
            f"{part:8}"
            + "".join(f"{x[name + end]:9.4f}" for name in ("ras", "pcc") for x in (self.ours, self.control))
            for part, end in PARTS.items()
        ]
        source = "baseline" if self.result.baseline is not None else "retrieved starting state"
        doubted = int((~self.result.trusted[self.states]).sum())
        return "\n".join(
            [
                *rows,
                f"{len(self.states)} states scored, {doubted} of them not trusted. The control is the "
                f"{source}, unchanged.",
            ]
        )


def score(result: Result, states: Array, truth: Array) -> Scores:
    index = result.n + 1j * result.k
    unchanged = index[result.settings["baseline_state"]] if result.baseline is None else result.baseline
    ours, control = (
        {name: float(value) for name, value in agreement(x, truth).items()}
        for x in (index[states], unchanged)
    )
    return Scores(ours, control, states, truth, unchanged, result)
