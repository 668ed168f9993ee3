from dataclasses import replace

import numpy as np
import pytest

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.study.evaluation import score
from reflectornn.study.splits import REPORTING, TUNING
from reflectornn.study.suites import SUITES


def test_the_command_prints_a_row_for_each_suite_beside_the_control(capsys):
    app(["evaluate", "Heated", "carriers", "--runs", "2", "--tuning"], standalone_mode=False)
    heads, _, *rows = (
        [x.strip() for x in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()
    )
    assert [row[0] for row in rows] == ["heated", "carriers"]
    for row in (dict(zip(heads, cells, strict=True)) for cells in rows):
        assert float(row["Control"]) < 0.985 < float(row["RAS"])


def test_a_confident_wrong_answer_is_scored_as_misleading():
    case = SUITES["heated"][0](TUNING, 0)
    result = rr.retrieve(case.wavelength, case.spectra, **case.options)
    wrong = replace(result, n=case.truth.real + 0.3, k=case.truth.imag)
    scale = (case.truth[1:].real + case.truth[1:].imag).mean() / 2
    assert score(case, wrong)["ras"] == pytest.approx(1 - 0.3 / np.sqrt(2) / scale)
    assert (score(case, wrong)["misled"], score(case, wrong)["cover"]) == (1, 0.5)
    assert score(case, replace(wrong, trusted=~wrong.trusted))["misled"] == 0


@pytest.mark.parametrize(
    ("suite", "trusted"),
    [
        ("gated", 1),
        ("skip", 1),
        ("tables", 1),
        ("borrowed", 1),
        ("no-baseline", 1),
        ("mishaps", 5 / 6),
        ("glitch", 0.75),
        ("mistaken", 0),
    ],
)
def test_good_runs_are_trusted_and_none_misleads(suite, trusted):
    case = SUITES[suite][0](TUNING, 1)
    found = score(case, rr.retrieve(case.wavelength, case.spectra, **case.options))
    assert (found["trusted"], found["misled"]) == (trusted, 0)
    assert found["cover"] >= 0.9 or not trusted


def test_the_splits_share_no_seed_and_no_table():
    def pages(split):
        series = [pattern.format(step) for pattern, steps in split.tables + split.leaps for step in steps]
        series += [name for name, *_ in split.coatings]
        return {*np.ravel(split.films), *split.flakes, *split.monolayers, *split.clear_films, *series}

    assert TUNING.seed != REPORTING.seed
    assert not pages(TUNING) & pages(REPORTING)
    for page in pages(REPORTING):
        assert np.isfinite(rr.material(page).nk([400, 799])).all()


def test_a_result_shows_in_a_notebook_with_its_doubts_as_text():
    case = SUITES["glitch"][0](TUNING, 0)
    shown = replace(
        rr.retrieve(case.wavelength, case.spectra, **case.options), stimulus_unit="<b>"
    )._repr_html_()
    assert "4 of 5 states" in shown
    assert "beam blocked" in shown
    assert "<b>" not in shown
