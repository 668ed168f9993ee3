"""This module writes the study as one HTML page."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from reflectornn.output import html
from reflectornn.output.curves import draw_curves
from reflectornn.study import figures as draw
from reflectornn.study import paper
from reflectornn.study.notebook import Notebook

COLUMNS = ("paper", "published", "default", "control")
HEADS = ("Figure", "Quantity", "The paper", "Its model, as built here", "Default method", "Control", "Note")


def render(figures: dict[str, Any], notebook: Notebook) -> str:
    pieces = [html.text("p", words) for words in _introduction(figures, notebook)]
    claims = [[claim["claim"], claim["verdict"], claim["evidence"]] for claim in figures["claims"]]
    pieces += [
        html.text("h2", "The paper's claims, at this budget"),
        html.table(("Claim", "Verdict", "Evidence"), claims),
    ]
    for title, caption, pictures, shown in _sections(figures, notebook):
        rows = [
            [row["figure"], row["name"], *(cell(row[column]) for column in COLUMNS), row["note"]]
            for figure in shown
            for row in figures["rows"]
            if row["figure"] == figure
        ]
        pieces += [html.text("h2", title), html.text("p", caption)]
        pieces += [html.picture(picture, title) for picture in pictures] + [html.table(HEADS, rows)] * bool(
            rows
        )
    return html.page(f"ReflectoRNN, reproduced at the scale {figures['scale']['name']}", pieces)


def cell(number: float | None) -> str:
    return "" if number is None else f"{number:.4f}" if abs(number) < 2 else f"{number:.1f}"


def budget_in_words(budget: dict[str, Any]) -> str:
    return (
        f"The published model ({budget['parameters']:,} parameters) trained for "
        f"{budget['training_minutes']:.1f} minutes on {budget['trained_on']}, on a set of "
        f"{budget['training_set']:,} samples. It saw {budget['samples_seen']:,.0f}, which is "
        f"{100 * budget['share_of_schedule']:.3g}% of the paper's schedule."
    )


def _introduction(figures: dict[str, Any], notebook: Notebook) -> Iterator[str]:
    test, budget = notebook["test"], figures["budget"]
    yield (
        "An independent rerun of the ReflectoRNN paper (ACS Nano, doi 10.1021/acsnano.6c04315). Every "
        "spectrum here is simulated. The paper publishes neither its data nor its ranges, so its numbers "
        "and ours come from different draws of one recipe."
    )
    yield budget_in_words(budget)
    yield (
        "The control returns the baseline unchanged: a score means little unless it beats that. Scores are "
        f"medians over {test['samples']:,} samples, and for the default method over the first "
        f"{test['default_samples']:,} of them, trusted or not. The default method was not trained on the "
        "training set. A blank in the paper's column means that its text gives no number."
    )
    yield "Minutes spent: " + ", ".join(f"{name} {x:.1f}" for name, x in budget["minutes"].items()) + "."
    if figures["scale"]["name"] == "smoke":
        yield "This scale only shows that every part runs. Its networks have learned almost nothing."


def _sections(
    figures: dict[str, Any], notebook: Notebook
) -> Iterator[tuple[str, str, list[Figure], list[str]]]:
    """Give each section's title, caption, pictures, and the figures whose rows it shows."""
    stand_ins = {name: x["example"] for name, x in notebook["stand-ins"]["samples"].items()}
    seen = notebook[f"comparison {paper.REFERENCE}"]["samples_seen"]
    yield (
        "Figures 2, S2 and S3: simulated materials",
        "Violins span the 1st to the 99th percentile, and mark the quartiles. The examples are the first "
        "test sample of each kind.",
        [draw.sets_and_stacks(notebook), draw.examples(notebook["test"]["examples"])],
        ["2a", "2b"],
    )
    yield (
        "Figures 3 and S5: the five samples, simulated from measured tables",
        "These are not the paper's measurements. Each film is a measured room-temperature table from "
        "refractiveindex.info, heated from 20 to 140 C by a model, and seen with gains of 2% and noise of "
        "0.002. Only the conventional Tauc-Lorentz fit is told the stack. The ANN is trained as the "
        "comparisons are.",
        [draw.examples(stand_ins)],
        ["3", "S5"],
    )
    yield (
        "Figures 4b, S6 and S7: the autoencoders",
        "How well the last state of each sample is rebuilt from its latent.",
        [draw.autoencoders(notebook)],
        ["4b", "S6"],
    )
    yield (
        "Figures 4c, 4d and S8: the comparisons",
        f"Each differs from the published settings in one way, and each saw the same {seen:,.0f} samples, "
        "with one seed. A ranking at a short budget shows what learns fastest, which need not be what ends "
        "best.",
        [draw.comparisons(notebook)],
        ["4c-d", "S8"],
    )
    yield (
        "Figures 4e and S9: training",
        "The published model's two stages.",
        [draw_curves(figures["budget"]["curves"])],
        [],
    )
    yield (
        "Figures 5a-f and S10: ten states, and skipped states",
        "Training shows four states after the baseline. Here the change goes on for nine, or some are left "
        "out.",
        [draw.states_and_skips(notebook), draw.examples(notebook["ten states"]["examples"])],
        ["5b", "5c-f", "S10"],
    )
    yield (
        "Figures 5g, 5h and S13: excitons against temperature",
        "MoS2 and WS2 are the stand-ins above. The planted film follows the paper's Bose-Einstein law from "
        "10 to 400 K. A dashed fit is one whose parameters the data cannot fix.",
        [draw.excitons(notebook)],
        ["5g-h", "S13"],
    )
    yield (
        "Figures S11 and S12: gain errors, roughness, defect layers and thickness",
        "Roughness is a top layer of up to 3 nm, half film and half air. A defect layer is up to 3 nm of "
        "an index of 1.2-2.2, under the film. All other tests have gains of 0.95-1.05.",
        [draw.imperfections(notebook)],
        ["S11", "S12a", "S12b"],
    )
    yield (
        "Figure S14: Kramers-Kronig consistency",
        "k rebuilt from n, allowing for absorption outside the window. The control is exactly causal, so it "
        "shows the check's own error.",
        [draw.causality(notebook)],
        ["S14"],
    )
    yield (
        "Figure S15: correlation and sensitivity",
        "Left: over the test set. Right: the change of n for a 2% nudge of the last spectrum of the 25 nm "
        "MoS2 stand-in.",
        [draw.interpretation(notebook)],
        ["S15"],
    )
