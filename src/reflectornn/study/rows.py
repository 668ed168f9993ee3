"""The study's table shows each of the paper's numbers beside ours and the control's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study import paper
from reflectornn.study.conditions import SETS
from reflectornn.study.notebook import Notebook
from reflectornn.study.simulated import AUTOENCODERS, FILM_NM

WHO = ("published", "default", "control")
CLEAR_MAJORITY = 3.0  # deviations of a sign test
INCONCLUSIVE = "inconclusive: does not beat the control"
DIAGONAL_NM, FAR_NM = 10, 100


class Row(NamedTuple):
    """`published` is our build of the paper's model, or of the comparison that the row names."""

    figure: str
    name: str
    paper: float | None
    published: float | None
    default: float | None
    control: float | None
    note: str = ""


def all_rows(notebook: Notebook) -> list[Row]:
    rows = [*_simulated(notebook), *_stand_ins(notebook), *_comparisons(notebook), *_physics(notebook)]
    return [
        x._replace(published=_number(x.published), default=_number(x.default), control=_number(x.control))
        for x in rows
    ]


def wins(ours: list[float], theirs: list[float]) -> bool:
    """Return whether `ours` is higher on significantly more than half of the paired samples."""
    signs = np.sign(np.subtract(ours, theirs))
    return bool(signs.sum() > CLEAR_MAJORITY * np.sqrt(len(signs)))


def median(percentiles: list[float]) -> float | None:
    return percentiles[50] if percentiles else None


def _simulated(notebook: Notebook) -> Iterator[Row]:
    def row(figure: str, name: str, number: float | None, condition: str, key: str) -> Row:
        part = notebook[condition]
        published, default, control = (median(part[who][key]) for who in WHO)
        return Row(figure, name, number, published, default, control)

    for name in SETS:
        yield row("2a", f"RAS, {name}", paper.SET_RAS[name], name, "ras")
        yield row("2a", f"PCC, {name}", paper.PCC, name, "pcc")
    for key in ("ras_n", "ras_k", "pcc_n", "pcc_k"):
        yield row("2a", f"{key[:3].upper()} of {key[-1]}, test", None, "test", key)
    for name, ras in paper.STACK_RAS.items():
        yield row("2b", f"RAS, {name}", ras, "test", f"ras, {name}")
        yield row("2b", f"PCC, {name}", paper.PCC, "test", f"pcc, {name}")
    for figure, key in (("4b", "ras"), ("S6", "pcc")):
        for curves in AUTOENCODERS:
            for name in SETS:
                scores = notebook[name]["autoencoders"]
                ours, mean = (median(scores[f"{key}, {curves}{end}"]) for end in ("", ", control"))
                label = f"{key.upper()} of {curves} rebuilt, {name}"
                yield Row(
                    figure, label, paper.RECONSTRUCTION, ours, None, mean, "the control is the mean curve"
                )
    for state in range(1, 10):
        yield row(
            "5b",
            f"RAS, state {state} of 9",
            paper.RAS_BY_STATE.get(state),
            "ten states",
            f"ras, step {state}",
        )
    for condition, numbers in paper.SKIP_RAS.items():
        name = condition.replace("test", "skipping none")
        last = sum(key.startswith("ras, step") for key in notebook[condition]["control"])
        for part, number in zip("nk", numbers, strict=True):
            yield row(
                "5c-f", f"RAS of {part} in state 4, {name}", number, condition, f"ras_{part}, step {last}"
            )
            yield row("S10", f"PCC of {part} in state 4, {name}", None, condition, f"pcc_{part}, step {last}")
    for condition, stated in paper.IMPERFECT_RAS.items():
        figure = "S11" if "gain" in condition else "S12a"
        yield row(figure, f"RAS, {condition.replace('test', 'ideal')}", stated, condition, "ras")
    for low, high in FILM_NM:
        yield row("S12b", f"RAS, film of {low}-{high} nm", None, "test", f"ras, {low}-{high} nm")
    for name in SETS:
        yield row("S14", f"PCC of k rebuilt from n, {name}", paper.KRAMERS_KRONIG_PCC, name, "causality")


def _stand_ins(notebook: Notebook) -> Iterator[Row]:
    samples, ann = notebook["stand-ins"]["samples"], notebook[f"comparison {paper.ANN}"]["stand-ins"]
    note = "simulated from measured tables"
    for at, (name, sample) in enumerate(samples.items()):
        ras, pcc, causality = (
            [sample["scores"][who][key] for who in WHO] for key in ("ras", "pcc", "causality")
        )
        conventional = sample["scores"]["tauc-lorentz"]["ras"]
        yield Row("3", f"RAS, {name}", paper.SAMPLE_RAS[at], ras[0], ras[1], ras[2], note)
        yield Row("3", f"PCC, {name}", paper.SAMPLE_PCC[at], pcc[0], pcc[1], pcc[2], note)
        yield Row("S5", f"RAS of the Tauc-Lorentz fit, {name}", None, conventional, ras[1], ras[2], note)
        yield Row("S5", f"RAS of the ANN, {name}", None, ann[at], ras[1], ras[2], note)
        label = f"PCC of k rebuilt from n, {name}"
        yield Row("S14", label, None, causality[0], causality[1], causality[2], note)


def _comparisons(notebook: Notebook) -> Iterator[Row]:
    for name, stated in paper.COMPARISONS.items():
        figure, set_name = ("S5", "test") if name == paper.ANN else ("4c-d", "validation")
        part, default = notebook[f"comparison {name}"], notebook[set_name]["default"]
        scores = part[set_name]
        note = "" if wins(scores["ours"]["ras"], scores["control"]["ras"]) else INCONCLUSIVE
        for key, place in (("ras", figure), ("pcc", "S8")):
            ours, control = (float(np.median(scores[who][key])) for who in ("ours", "control"))
            label = f"{key.upper()}, {name}"
            yield Row(place, label, getattr(stated, key), ours, median(default[key]), control, note)


def _physics(notebook: Notebook) -> Iterator[Row]:
    part = notebook["stand-ins"]
    for name, line in part["lines"].items():
        errors = [1e3 * np.subtract(line[who]["energy"], line["truth"]["energy"])[1:] for who in WHO]
        published, default, control = (float(np.sqrt(np.mean(x**2))) for x in errors)
        note = "simulated" + "; a blank means that the line was lost" * bool(
            np.isnan([published, default]).any()
        )
        yield Row(
            "S13" if "WS2" in name else "5g-h",
            f"Error of the energy of {name} (meV)",
            None,
            published,
            default,
            control,
            note,
        )
    labels = {
        "energy_at_zero": ("E(0) (eV)", 1),
        "coupling": ("a (meV)", 1e3),
        "phonon_kelvin": ("Theta (K)", 1),
    }
    for name, span in (("MoS2 A", "20-140 C"), ("planted A", "10-400 K")):
        for key, (label, factor) in labels.items():
            laws = {who: part["lines"][name][who]["law"] for who in WHO}
            published, default, control = (law and factor * law[key][0] for law in laws.values())
            note = "; ".join(
                f"{who} +- {factor * law[key][1]:.2g}" if law else f"{who} not determined"
                for who, law in list(laws.items())[:2]
            )
            number = factor * paper.BOSE_EINSTEIN[key]
            yield Row("5g-h", f"{label} of {name}, from {span}", number, published, default, control, note)
    yield from _interpretation(notebook["test"]["correlation"], part["sensitivity"])


def _interpretation(matrices: dict[str, Any], maps: dict[str, Any]) -> Iterator[Row]:
    axis = np.linspace(WAVELENGTH[0], WAVELENGTH[-1], len(matrices["published"]))
    apart = abs(axis - axis[:, None])
    for name, where in (
        ("at the same wavelength", apart < DIAGONAL_NM),
        (f"over {FAR_NM} nm apart", apart > FAR_NM),
    ):
        published, default, control = (float(np.abs(matrices[who])[where].mean()) for who in WHO)
        yield Row("S15", f"Mean |r| of R and n, {name}", None, published, default, control)
    published, default = (
        float(nudged_wavelengths(maps[who])[np.argmax(maps[who]["importance"])]) for who in WHO[:2]
    )
    note = "the paper does not say which sample it used"
    yield Row(
        "S15", "Most sensitive wavelength (nm)", paper.MOST_SENSITIVE_NM, published, default, None, note
    )


def nudged_wavelengths(sensitivity: dict[str, Any]) -> Array:
    return np.linspace(WAVELENGTH[0], WAVELENGTH[-1], len(sensitivity["importance"]))


def _number(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else round(float(value), 5)
