"""This module draws our versions of the paper's figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reflectornn.output.states import WAVELENGTH_LABEL
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study import paper
from reflectornn.study.conditions import CONDITIONS, SETS
from reflectornn.study.notebook import Notebook
from reflectornn.study.rows import WHO, nudged_wavelengths
from reflectornn.study.simulated import AUTOENCODERS, FILM_NM, STACKS

COLOURS = {
    "published": "#0072b2",
    "default": "#009e73",
    "control": "0.55",
    "truth": "black",
    "paper": "#d55e00",
}
NAMES = {"published": "published model", "default": "default method", "control": "control", "truth": "truth"}
WIDTH = 12.0
SHORTFALLS = (1e-5, 1.0)  # the range of 1 - score that is drawn

Spreads = dict[str, dict[str, list[float]]]  # by group, then by who


def sets_and_stacks(notebook: Notebook) -> Figure:
    figure, test = _figure(6.5), notebook["test"]
    for (sets, stacks), key in zip(figure.subplots(2, 2, sharey="row"), ("ras", "pcc"), strict=True):
        ras = key == "ras"
        _violins(
            sets,
            {x: _of(notebook[x], key) for x in SETS},
            key,
            [paper.SET_RAS[x] if ras else paper.PCC for x in SETS],
        )
        stated = [paper.STACK_RAS[x] if ras else paper.PCC for x in STACKS]
        _violins(stacks, {x: _of(test, f"{key}, {x}") for x in STACKS}, key, stated)
    return _with_legend(figure, *WHO, "paper")


def examples(cases: dict[str, Any]) -> Figure:
    """Draw the spectra and, under them, the last state's n and k with the truth and the baseline."""
    figure = _figure(7.5)
    for (spectra, *parts), (name, case) in zip(
        figure.subplots(3, len(cases), sharex=True, squeeze=False).T, cases.items(), strict=True
    ):
        for state, spectrum in enumerate(case["spectra"]):
            spectra.plot(
                WAVELENGTH,
                spectrum,
                color="indigo",
                alpha=1 - 0.8 * state / len(case["spectra"]),
                linewidth=0.8,
            )
        spectra.plot(WAVELENGTH, case["bare"], color="peru", linewidth=0.8)
        spectra.set_title(name, fontsize=9)
        for at, axes in enumerate(parts):
            axes.plot(WAVELENGTH, case["nk"]["truth"][at][0], ":", color=COLOURS["control"])
            for who, curves in case["nk"].items():
                axes.plot(
                    WAVELENGTH, curves[at][-1], color=COLOURS[who], linewidth=2.5 if who == "truth" else 1.1
                )
        parts[-1].set_xlabel(WAVELENGTH_LABEL)
    for axes, label in zip(
        figure.axes[:: len(cases)], ("R (purple), R₀ (brown)", "n, last state", "k, last state"), strict=True
    ):
        axes.set_ylabel(label)
    return _with_legend(figure, "truth", *WHO)


def autoencoders(notebook: Notebook) -> Figure:
    figure = _figure(6.5)
    for (scores, curves), name in zip(figure.subplots(2, 2), AUTOENCODERS, strict=True):
        spreads = {x: {"published": notebook[x]["autoencoders"][f"ras, {name}"]} for x in SETS}
        _violins(scores, spreads, "ras", [paper.RECONSTRUCTION] * len(SETS))
        for who, pair in zip(("truth", "published"), notebook["test"]["rebuilt"][name], strict=True):
            curves.plot(
                WAVELENGTH, np.transpose(pair), color=COLOURS[who], linewidth=2.5 if who == "truth" else 1.1
            )
        scores.set_title(f"{name}, rebuilt")
        curves.set(xlabel=WAVELENGTH_LABEL, ylabel=name, title="The first test sample")
    return _with_legend(figure, "truth", "published", "paper")


def comparisons(notebook: Notebook) -> Figure:
    figure, names = _figure(5), list(paper.COMPARISONS)
    parts = [notebook[f"comparison {name}"] for name in names]
    for axes, key in zip(figure.subplots(1, 2, sharey=True), ("ras", "pcc"), strict=True):
        for set_name, face in (("train", "none"), ("validation", COLOURS["published"])):
            medians = [np.median(part[set_name]["ours"][key]) for part in parts]
            axes.plot(medians, names, "o", color=COLOURS["published"], markerfacecolor=face)
        axes.plot(
            np.array([getattr(x, key) for x in paper.COMPARISONS.values()], float),
            names,
            "*",
            color=COLOURS["paper"],
        )
        axes.axvline(np.median(parts[0]["validation"]["control"][key]), color=COLOURS["control"])
        axes.axvline(notebook["validation"]["default"][key][50], color=COLOURS["default"])
        axes.set(
            xlabel=f"Median {key.upper()}: validation (filled) and training (open)", ylim=(len(names), -1)
        )
        axes.grid(axis="y", alpha=0.3)
    return _with_legend(figure, *WHO, "paper")


def states_and_skips(notebook: Notebook) -> Figure:
    figure = _figure(9)
    rows = figure.add_gridspec(2, 1, height_ratios=(1, 2))
    above, below = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    spreads = {f"state {at}": _of(notebook["ten states"], f"ras, step {at}") for at in range(1, 10)}
    _violins(above.subplots(), spreads, "ras", [paper.RAS_BY_STATE.get(at) for at in range(1, 10)])
    widths = [len(CONDITIONS[name].states) for name in paper.SKIP_RAS]
    grid = below.subplots(2, len(widths), sharey=True, width_ratios=widths)
    for column, (name, numbers) in zip(grid.T, paper.SKIP_RAS.items(), strict=True):
        states = CONDITIONS[name].states[1:]
        for axes, part, number in zip(column, "nk", numbers, strict=True):
            spreads = {
                str(x): _of(notebook[name], f"ras_{part}, step {at + 1}") for at, x in enumerate(states)
            }
            _violins(axes, spreads, f"ras_{part}", [*[None] * (len(states) - 1), number])
        column[0].set_title(name.replace("test", "skipping none"))
        column[1].set_xlabel("State")
    return _with_legend(figure, *WHO, "paper")


def imperfections(notebook: Notebook) -> Figure:
    figure = _figure(4)
    flaws, films = figure.subplots(1, 2, sharey=True)
    spreads = {x.replace("test", "ideal"): _of(notebook[x], "ras") for x in paper.IMPERFECT_RAS}
    _violins(flaws, spreads, "ras", list(paper.IMPERFECT_RAS.values()))
    names = [f"{low}-{high} nm" for low, high in FILM_NM]
    _violins(films, {x: _of(notebook["test"], f"ras, {x}") for x in names}, "ras", [None] * len(names))
    return _with_legend(figure, *WHO, "paper")


def excitons(notebook: Notebook) -> Figure:
    figure, lines = _figure(4), notebook["stand-ins"]["lines"]
    for axes, (name, line) in zip(figure.subplots(1, len(lines)), lines.items(), strict=True):
        axes.plot(
            line["kelvin"], line["truth"]["energy"], "s", color="black", markerfacecolor="none", markersize=8
        )
        for who in WHO[:2]:
            style: dict[str, Any] = {"color": COLOURS[who], "markersize": 4}
            axes.errorbar(line["kelvin"], line[who]["energy"], line[who]["energy_std"], fmt="o", **style)
            if "curve" in line[who]:
                axes.plot(line["kelvin"], line[who]["curve"], "-" if line[who]["law"] else "--", **style)
        axes.set(xlabel="Temperature (K)", title=name)
    figure.axes[0].set_ylabel("Energy (eV)")
    return _with_legend(figure, "truth", *WHO[:2])


def causality(notebook: Notebook) -> Figure:
    figure = _figure(4)
    scores, curves = figure.subplots(1, 2)
    _violins(
        scores,
        {x: _of(notebook[x], "causality") for x in SETS},
        "pcc",
        [paper.KRAMERS_KRONIG_PCC] * len(SETS),
    )
    name, sample = next(iter(notebook["stand-ins"]["samples"].items()))
    for who, rebuilt in sample["rebuilt"].items():
        curves.plot(WAVELENGTH, sample["example"]["nk"][who][1][-1], color=COLOURS[who], linewidth=1)
        curves.plot(WAVELENGTH[::5], rebuilt[::5], "o", color=COLOURS[who], markersize=2.5)
    curves.set(xlabel=WAVELENGTH_LABEL, ylabel="k (lines), and k rebuilt from n (dots)", title=name)
    return _with_legend(figure, *WHO, "paper")


def interpretation(notebook: Notebook) -> Figure:
    figure, maps, ends = _figure(7), notebook["stand-ins"]["sensitivity"], WAVELENGTH[[0, -1]]
    for (matrix, importance, spectrum), who in zip(figure.subplots(2, 3), maps, strict=True):
        values = np.transpose(notebook["test"]["correlation"][who])
        limit = abs(values).max()
        image = matrix.imshow(
            values, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", extent=(*ends, *ends)
        )
        figure.colorbar(image, label="Pearson's r", shrink=0.8)
        matrix.set(xlabel="Wavelength of R (nm)", ylabel="Wavelength of n (nm)", title=NAMES[who])
        top = np.array(maps[who]["top"])
        nudged = nudged_wavelengths(maps[who])
        for axes, key, label in (
            (importance, "importance", "Mean |change of n|"),
            (spectrum, "spectrum", "R"),
        ):
            axes.plot(nudged, maps[who][key], color=COLOURS[who], linewidth=1)
            axes.plot(nudged[top], np.array(maps[who][key])[top], "o", color="C3", markersize=2.5)
            axes.set(xlabel="Nudged wavelength (nm)", ylabel=label)
        importance.set_title("Red: the top 10%")
    return figure


def _figure(height: float) -> Figure:
    return Figure((WIDTH, height), layout="constrained")


def _of(part: dict[str, Any], key: str) -> dict[str, list[float]]:
    return {who: part[who][key] for who in WHO}


def _violins(axes: Axes, spreads: Spreads, key: str, stated: list[Any]) -> None:
    """Draw violin plots. Scores crowd toward 1, so the axis is log(1 - score), with better ones higher."""

    def height(score: Any) -> Any:
        return -np.log10(np.clip(1 - np.asarray(score), *SHORTFALLS))

    for place, (group, number) in enumerate(zip(spreads.values(), stated, strict=True)):
        for at, (who, percentiles) in enumerate(group.items()):
            if not percentiles:
                continue
            x, heights = place + 0.27 * (at - (len(group) - 1) / 2), height(percentiles[1:-1])
            if np.ptp(heights) > 1e-6:
                bodies: Any = axes.violinplot(heights, [x], widths=0.25, showextrema=False)["bodies"]
                bodies[0].set(facecolor=COLOURS[who], alpha=0.45)
            axes.plot([x, x], height(percentiles[25:76:50]), color=COLOURS[who], linewidth=3)
            axes.plot(x, height(percentiles[50]), "o", color="white", markeredgecolor="black", markersize=4)
        if number is not None:
            axes.plot(
                place - 0.135 * (len(group) - 1), height(number), "*", color=COLOURS["paper"], markersize=9
            )
    axes.set_xticks(range(len(spreads)), list(spreads))
    axes.locator_params("y", integer=True, min_n_ticks=1)
    axes.yaxis.set_major_formatter(lambda y, _: f"{1 - 10.0**-y:.5g}")
    if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        axes.set_ylabel(key[:3].upper() + key[3:].replace("_", " of "))
    axes.grid(axis="y", alpha=0.3)


def _with_legend(figure: Figure, *shown: str) -> Figure:
    marks = [
        Line2D([], [], color=COLOURS[who], marker="*", linestyle="")
        if who == "paper"
        else Line2D([], [], color=COLOURS[who], linewidth=4)
        for who in shown
    ]
    figure.legend(
        marks,
        [NAMES.get(who, "the paper") for who in shown],
        loc="outside upper center",
        ncols=5,
        frameon=False,
    )
    return figure
