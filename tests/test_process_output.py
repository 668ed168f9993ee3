"""What becomes of a film that grows, swells or switches: its files, pictures, words and analyses."""

import csv
import re
from dataclasses import fields, replace

import numpy as np
import planted_results
import pytest
from planted_results import W, blocked, panel, report_of, undrawn

import reflectornn as rr
from reflectornn.api.times import seconds_in
from reflectornn.cli import app
from reflectornn.output.netcdf import write_netcdf
from reflectornn.output.pictures import draw
from reflectornn.retrieval.summary import facts


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("unit", ["nm/s", "nm/days since 摄氏"])
def test_times_rates_shares_and_phases_reopen(tmp_path, unit):
    grown = planted_results.growth(21)
    result = replace(
        planted_results.transition(),
        time=grown.time,
        rate=grown.rate,
        rate_std=grown.rate_std,
        rate_unit=unit,
    )
    result.rate[3] = np.nan
    write_netcdf(result, tmp_path / "result.nc")
    reopened = rr.load(tmp_path)
    for name in {x.name for x in fields(result)} - {"phases", "stack"}:
        np.testing.assert_equal(getattr(reopened, name), getattr(result, name), name)
    np.testing.assert_equal([vars(x) for x in reopened.phases], [vars(x) for x in result.phases])


def test_growth_is_drawn_against_time_with_one_n_and_no_change_map():
    figure = draw(result := planted_results.growth())
    for label, values, std in (
        ("Thickness (nm)", result.thicknesses, 0.25),
        ("Rate (nm/s)", result.rate, 0.02),
    ):
        axes = panel(figure, label)
        assert axes.get_xlabel() == "Time (s)"
        assert np.array_equal(axes.lines[0].get_xydata(), np.c_[result.time, values])
        assert np.ptp(axes.collections[0].get_segments()[5][:, 1]) == pytest.approx(2 * 1.96 * std)
    assert len(panel(figure, "n").lines) == 1
    assert not [x for x in figure.axes if "Change" in x.get_title()]


def test_the_legs_of_a_loop_differ_and_each_phase_is_drawn():
    result = planted_results.transition()
    up, down = (x.lines[0] for x in panel(draw(result, "trends"), "Share of second phase").containers)
    assert (up.get_marker(), down.get_marker(), up.get_color() != down.get_color()) == ("^", "v", True)
    assert dict(down.get_xydata())[60] == pytest.approx(50)
    assert dict(up.get_xydata())[60] < 10
    assert np.array_equal(
        [x.get_ydata() for x in panel(draw(result, "phases"), "k").lines], [x.k for x in result.phases]
    )


def test_a_reading_gives_all_its_digits_and_its_rival():
    result = planted_results.reading()
    assert draw(result).get_suptitle().splitlines()[1] == "Also fits: a film of 1450 nm"
    assert facts(result)[-3:-1] == [
        ("Film thickness", "1234.57 +- 0.25 nm"),
        ("Also fits", "a film of 1450 nm"),
    ]


def test_the_tables_and_the_report_of_a_transition(tmp_path):
    page = report_of(result := planted_results.transition(), tmp_path)
    assert re.search(r"near 6(8|7.9) C going up \(between 65 and 70\), near 60 C going down", page)
    assert "16|60 C ↓|50.0 ± 1.0|" in page
    assert "alt='n and k of each phase" in page
    row = rows_of(tmp_path / "states.csv")[16]
    assert [row[x] for x in ("stimulus", "direction", "share", "share_std")] == ["60", "down", "0.5", "0.01"]
    second = [x for x in rows_of(tmp_path / "phases.csv") if x["phase"] == "second phase"]
    assert [float(x["k"]) for x in second] == pytest.approx(W / 400)
    with undrawn():
        rr.save(replace(result, phases=[], share=None), tmp_path, overwrite=True)
    assert not (tmp_path / "phases.csv").exists()


def test_the_tables_and_the_report_of_growth(tmp_path):
    page = report_of(blocked(planted_results.growth(), 39), tmp_path)
    assert "303.05 +- 0.25 nm in state 38; 0 to 303" in page
    assert "Rate|1.595 +- 0.020 nm/s at the median" in page
    assert "20|100|155.00 ± 0.25|1.600 ± 0.020|" in page
    assert not re.search("Exciton|change from|monolayer", page)
    row = rows_of(tmp_path / "states.csv")[20]
    assert [row[x] for x in ("time_s", "thickness_nm", "rate", "rate_unit")] == ["100", "155", "1.6", "nm/s"]


def test_a_phase_or_a_grown_film_is_exported(tmp_path):
    for at, phase in enumerate([2, "Second phase"]):
        path = rr.export(planted_results.transition(), tmp_path / f"{at}.csv", phase=phase)
        assert rr.read_material(path).nk(W) == pytest.approx(2 + W / 1000 + 1j * W / 400)
    path = rr.export(planted_results.growth(), tmp_path / "film.txt")
    assert rr.read_material(path).nk(W) == pytest.approx(planted_results.CLEAR + 0.5)
    assert "311.5 nm thick" in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: rr.bose_einstein(planted_results.growth()), "share one n and k"),
        (lambda: rr.sensitivity(planted_results.growth()), "share one n and k"),
        (lambda: rr.correlation(planted_results.growth()), "share one n and k"),
        (lambda: rr.sensitivity(planted_results.transition()), "two phases"),
        (lambda: draw(planted_results.growth(), "change"), "'trends'"),
        (lambda: draw(planted_results.growth(), "conductivity"), "only follows its thickness"),
        (lambda: draw(planted_results.growth(), "phases"), "has phases"),
        (lambda: draw(planted_results.reading(), "trends"), "no trends"),
        (lambda: rr.export(planted_results.growth(), "a.txt", phase=1), "has phases"),
        (lambda: rr.export(planted_results.transition(), "a.txt", phase=3), "phase must be one of"),
        (lambda: rr.export(planted_results.transition(), "a.txt", 0, phase=1), "not both"),
    ],
)
def test_what_makes_no_sense_is_refused(attempt, cause):
    with pytest.raises(rr.InputError, match=cause):
        attempt()


def test_heads_in_minutes_give_a_rate_in_nm_a_second(tmp_path):
    spectra = planted_results.fitted(1.5 + 0j, [100, 130, 160, 190]).spectra
    np.savetxt(
        path := tmp_path / "a.csv",
        np.c_[W, spectra.T],
        header="nm,0min,1min,2min,3min",
        delimiter=",",
        comments="",
    )
    options = {"stack": "film 50-300 / 3.9+0.02j", "na": 0, "vary_index": False, "vary_thickness": True}
    result = rr.retrieve_files(path, baseline=1.5, states="1-3", **options)
    assert (list(result.time), result.rate_unit) == ([60, 120, 180], "nm/s")
    assert result.rate == pytest.approx(0.5, abs=0.02)
    assert [seconds_in(x) for x in ("Hours", "ms", "mS", "S", "H")] == [3600, 0.001, None, None, None]


def test_the_demo_of_growth(tmp_path, capsys):
    with undrawn():
        app(["demo", "--growth", "-o", str(tmp_path)], standalone_mode=False)
    result = rr.load(tmp_path)
    assert "Simulated, not measured" in capsys.readouterr().out
    assert result.trusted[5:].all()
    assert result.thicknesses[-1] == pytest.approx(225, rel=0.02)
    assert result.rate[15] == pytest.approx(0.75, abs=0.05)
