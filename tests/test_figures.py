"""Figures, the report and the summary never mislead."""

import io
from dataclasses import replace

import numpy as np
import planted_results
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend
from planted_results import W, blocked, heating, panel, report_of

import reflectornn as rr
from reflectornn.output.pictures import draw
from reflectornn.retrieval.legs import directions, sweep_in_words
from reflectornn.retrieval.summary import facts

LOOP = [20, 80, 140, 80, 20]


def legend_of(figure):
    return [" ".join(x.get_text().split()) for x in (figure.legends[0].get_title(), *figure.legends[0].texts)]


@pytest.mark.parametrize(
    ("stimulus", "words"),
    [
        ([20, 80, 140], "20 to 140 V"),
        ([5, 5], "5 V"),
        (LOOP, "20 up to 140, then down to 20 V"),
        ([0, -1, np.nan, 0, 1, 0], "0 down to -1, then up to 1, then down to 0 V"),
        ([20, 19.9, 60, 59.5, 100, 99.8], "20 to 99.8 V"),
        ([0, 9] * 4, "0 to 9 V, in 7 legs, first up from 0"),
    ],
)
def test_a_sweep_has_its_range_and_direction(stimulus, words):
    assert sweep_in_words(np.array(stimulus, float), "V") == words


def test_a_hold_at_the_turn_belongs_to_the_way_up():
    assert directions(np.array([0.0, 5, 9, 9, 5, 5, 0])).tolist() == [1, 1, 1, 1, -1, -1, -1]


def test_a_loop_or_bare_numbers_are_still_the_axis():
    axes = panel(draw(heating(LOOP)), "Stimulus (C)")
    assert [axes.yaxis.get_major_formatter()(at) for at in (1, 3)] == ["80 ↑", "80 ↓"]
    numbered = heating([20, 50, 80], "")
    assert panel(draw(numbered), "Stimulus").get_ylim() == (5, 95)
    assert dict(facts(numbered))["Stimulus"].startswith("20 to 80;")


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_blocked_frame_is_named_and_sets_no_scale(is_fitted):
    clean = heating(LOOP)
    spoilt = blocked(clean, 1)
    figure = draw(replace(spoilt, n_std=clean.n_std) if is_fitted else spoilt, "fit")
    spectra, residual = figure.axes
    assert spectra.get_ylim()[0] > 0.3
    assert np.ptp(residual.get_ylim()) < 0.01
    assert legend_of(figure)[-1].endswith(": state 1")
    assert [x.get_linestyle() for x in spectra.lines].count("--") == is_fitted


def test_one_blocked_frame_shows_in_a_long_run(tmp_path, monkeypatch):
    result = blocked(heating(np.linspace(20, 140, 1500)), 1001)
    figure = draw(result)
    assert panel(figure, "Stimulus").lines[0].get_ydata().tolist() == [result.stimulus[1001]]
    assert legend_of(figure)[:2] == ["Stimulus (C) 7 of 1,500 states", "20 (state 0)"]
    monkeypatch.setattr("reflectornn.output.report.MOST_EXCITON_STATES", 2)
    assert "1001|100.133 C|not fitted|no" in report_of(result, tmp_path)


def test_no_change_is_shown_from_a_doubted_start(tmp_path):
    result = replace(heating(LOOP), trusted=np.arange(5) > 0, reasons=["Odd.", *[""] * 4])
    assert not [
        x for kind in ("overview", "change") for x in draw(result, kind).axes if "Δ" in x.get_ylabel()
    ]
    assert "so no change from it is shown" in report_of(result, tmp_path)
    assert "dn" not in rr.export(result, tmp_path / "a.csv", 2).read_text("utf-8")


def test_the_report_tabulates_the_shift_of_a_loop(tmp_path):
    page = report_of(blocked(heating(LOOP), 3), tmp_path)
    rows = [x.removeprefix("<tr><td>").split("|") for x in page.splitlines()]
    (line,) = (x for x in rows if x[0] == "A")
    assert float(line[2].split()[0]) == pytest.approx(1.88, abs=0.001)
    assert float(line[4].split()[0]) == pytest.approx(-40, abs=0.5)
    assert "in state 2 (140 C)" in line[4]
    assert "3 (80 C)|not trusted|" in page


def test_counts_are_drawn_as_contrast():
    result, lamp = heating(LOOP), 4e4 * np.exp(-(((W - 620) / 160) ** 2))
    counts = {"spectra": result.spectra * lamp, "fit": result.fit * lamp, "bare": 0.35 * lamp[None]}
    spectra, residual = draw(
        replace(result, **counts, settings=result.settings | {"quantity": "counts"}), "fit"
    ).axes
    assert spectra.get_ylabel().startswith("Contrast")
    assert spectra.lines[0].get_ydata() == pytest.approx(result.spectra[0] / 0.35 - 1)
    assert np.ptp(residual.get_ylim()) < 0.03


@pytest.mark.parametrize("letter", ["\N{SCRIPT SMALL G}", "度", "\U0010fffd"])
def test_any_letter_is_drawn_without_a_warning(letter, caplog):
    """Matplotlib ships the first, an installed one may have the second, and none the third."""
    figure = draw(heating(LOOP[:2], letter), "fit")
    figure.savefig(io.BytesIO(), dpi=20)
    allowed = {"\N{SCRIPT SMALL G}": [letter], "度": [letter, "□"]}.get(letter, ["□"])
    assert legend_of(figure)[0] in [f"Stimulus ({x})" for x in allowed]
    assert not caplog.records


@pytest.mark.parametrize(
    "finding",
    [
        lambda: blocked(planted_results.transition(), 3),
        lambda: rr.scores(heating(LOOP), heating(LOOP).n + 1j),
        lambda: rr.Material(W, planted_results.CLEAR, "$^$"),
    ],
)
def test_legends_stay_off_the_data(finding):
    FigureCanvasAgg(figure := draw(finding()))
    figure.draw_without_rendering()
    legends = figure.findobj(Legend)
    assert legends
    assert not [x for x in legends for axes in figure.axes if x.get_window_extent().overlaps(axes.bbox)]


def test_a_run_that_is_vague_throughout_is_still_drawn():
    result = heating(LOOP)
    vague = replace(result, trusted=np.zeros(5, bool), n_std=2 * result.n)
    assert [x.get_linestyle() for x in draw(vague, "nk").axes[0].lines] == ["--"] * 5
