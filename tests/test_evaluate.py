from dataclasses import replace

import numpy as np
import pytest

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.study.evaluation import score
from reflectornn.study.suites import SUITES


def test_the_command_prints_a_row_for_each_suite_beside_the_control(capsys):
    app(["evaluate", "Heated", "paper", "--runs", "2"], standalone_mode=False)
    heads, _, *rows = (
        [x.strip() for x in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()
    )
    assert [row[0] for row in rows] == ["heated", "paper"]
    for row in (dict(zip(heads, cells, strict=True)) for cells in rows):
        assert float(row["Control"]) < 0.985 < float(row["RAS"])


def test_a_confident_wrong_answer_is_scored_as_misleading():
    case = SUITES["heated"][0](0)
    result = rr.retrieve(case.wavelength, case.spectra, **case.options)
    wrong = replace(result, n=case.truth.real + 0.3, k=case.truth.imag)
    scale = (case.truth[1:].real + case.truth[1:].imag).mean() / 2
    assert score(case, wrong)["ras"] == pytest.approx(1 - 0.3 / np.sqrt(2) / scale)
    assert (score(case, wrong)["misled"], score(case, wrong)["cover"]) == (1, 0.5)
    assert score(case, replace(wrong, trusted=~wrong.trusted))["misled"] == 0


@pytest.mark.parametrize(
    "suite", ["gated", "skip", "tables", "borrowed", "no-baseline", "glitch", "mistaken"]
)
def test_no_kind_of_run_misleads(suite):
    case = SUITES[suite][0](1)
    assert score(case, rr.retrieve(case.wavelength, case.spectra, **case.options))["misled"] == 0


def test_a_result_shows_in_a_notebook_with_its_doubts_as_text():
    case = SUITES["glitch"][0](0)
    shown = replace(
        rr.retrieve(case.wavelength, case.spectra, **case.options), stimulus_unit="<b>"
    )._repr_html_()
    assert "4 of 5 states" in shown
    assert "beam blocked" in shown
    assert "<b>" not in shown
