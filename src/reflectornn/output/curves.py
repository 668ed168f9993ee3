"""Draws a training run: the loss and RAS against the number of samples seen, for each stage."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from reflectornn.files import replacing
from reflectornn.output.drawing import add_legend, keys_of

Curves = Mapping[str, Mapping[str, Sequence[float]]]  # by stage, then by column


def draw_curves(curves: Curves) -> Figure:
    figure = Figure((10, 3.2 * len(curves)), layout="constrained")
    for (loss, ras), (stage, columns) in zip(
        figure.subplots(len(curves), 2, squeeze=False), curves.items(), strict=True
    ):
        for axes, name in ((loss, "loss"), (ras, "ras")):
            axes.plot(
                columns["samples"], columns[name], ".-", color="0.7", markersize=2, label="training batch"
            )
            axes.plot(
                columns["samples"], columns[f"validation_{name}"], ".-", markersize=2, label="validation"
            )
            axes.set(xlabel="Samples seen", title=stage.capitalize())
            axes.ticklabel_format(axis="x", scilimits=(0, 4))
        loss.set(yscale="log" if min(columns["loss"]) > 0 else "linear", ylabel="Loss")
        ras.set(ylabel="Median RAS")
    add_legend(figure, keys_of(loss))
    return figure


def write_curves(curves: Curves, path: Path) -> None:
    with replacing(path) as partial:
        draw_curves(curves).savefig(partial, dpi=110)
