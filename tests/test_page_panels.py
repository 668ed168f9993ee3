"""What the page puts in its panels and downloads, for planted results and with no browser."""

import csv
from contextlib import closing
from dataclasses import replace

import numpy as np
import planted_results
import pytest
from bokeh.document import Document
from bokeh.models import Legend, Plot
from planted_results import W, blocked

import reflectornn as rr
from reflectornn.live import downloads
from reflectornn.live.clock import Clock
from reflectornn.live.history import Board, Scene
from reflectornn.live.page import Page
from reflectornn.live.probes import probes
from reflectornn.measurement.recording import Recording


class Shown:
    def __init__(self, subject):
        Page(subject if isinstance(subject, Board) else Board.of(subject, ""), document := Document())
        self.model = document.get_model_by_name
        self.titles = {x.title.text for x in document.select({"type": Plot})}

    def __getitem__(self, name):
        return self.model(name).data

    def legend(self, panel):
        (legend,) = (x for x in self.model(f"{panel} panel").above if isinstance(x, Legend))
        return [x.label.value for x in legend.items]

    def axis(self, panel):
        return self.model(f"{panel} panel").xaxis.axis_label


def test_a_grown_film_shows_its_thickness_and_rate_and_no_change():
    page = Shown(result := planted_results.growth())
    history = {"Reflectance, as measured", "Thickness (nm), 95% bars", "Rate (nm/s), 95% bars"}
    assert page.titles == {"Reflectance", "n", "k", *history}
    assert (page.axis("rate"), page["rate"]["x"]) == ("Time (s)", pytest.approx(result.time))
    assert page["thickness"]["y"] == pytest.approx(result.thicknesses)
    assert page["rate bars"]["y"][0][:2] == pytest.approx([1.5 - 0.0392, 1.5 + 0.0392])
    assert "rate 1.695 ± 0.020 nm/s" in page.model("status").text


def test_a_live_growth_shows_how_n_sharpens():
    result = planted_results.growth()
    board = Board.of(replace(result, n_std=result.n_std / np.arange(1, 41)[:, None]), "")
    board.scene.is_final = False
    page = Shown(board)
    assert "n as known so far, 95% bars" in page.titles
    assert page["probes"]["std"][:40] == pytest.approx(0.004 / np.arange(1, 41))


def test_the_two_ways_round_a_loop_differ():
    page = Shown(planted_results.transition())
    legs = page["share legs"]
    assert (page.legend("share"), legs["dash"]) == (["rising", "falling"], ["solid", "dashed"])
    (up, rising), (down, falling) = (
        (x[y == y], y[y == y]) for x, y in zip(legs["x"], legs["y"], strict=True)
    )
    assert (list(up), list(down)) == (list(range(40, 91, 5)), list(range(90, 39, -5)))
    assert np.interp(0.5, rising, up) == pytest.approx(68, abs=0.3)
    assert np.interp(-0.5, -falling, down) == pytest.approx(60, abs=0.3)
    assert page["curves"]["k_phase1"] == pytest.approx(W / 400)


def test_a_blocked_frame_is_marked_and_its_lone_neighbour_stays():
    result = blocked(blocked(planted_results.growth(3000), 1001), 2999)
    result.thicknesses[1001] = 1e6
    page = Shown(result)
    assert page.axis("thickness") == "Time (s), 1 state in 3"
    assert page["thickness doubts"]["low"] == [5005, 14995]
    assert page["map doubts"]["low"] == [1000.5, 2998.5]
    assert max(page["thickness extent"]["y"]) < 1.01 * result.thicknesses[-1]
    assert {"n, not trusted", "k, not trusted"} < page.titles
    assert "film" not in page.model("status").text

    page = Shown(blocked(blocked(planted_results.heating(np.arange(20, 70)), 20), 22))
    assert list(page["exciton dots"]["x"]) == [41]
    assert np.flatnonzero(np.isnan(page["map"]["image"][0]).any(1)).tolist() == [20, 22]


def test_change_is_from_the_retrieved_start_and_not_from_a_doubted_one():
    result = planted_results.heating([20, 80, 140])
    result = replace(result, baseline=planted_results.CLEAR, settings=result.settings | {"baseline_state": 1})
    assert Shown(result)["map"]["image"][0] == pytest.approx(result.dk, abs=1e-6)
    page = Shown(blocked(result, 1))
    assert page.titles == {"Reflectance", "n", "k", "Reflectance, as measured"}
    assert np.isnan(page["curves"]["n_first"]).all()


def test_counts_show_as_contrast_and_bare_numbers_as_the_stimulus():
    result, lamp = planted_results.heating([20, 80, 140], unit=""), 1e4 * np.hanning(62)[1:-1]
    counts = {"spectra": lamp * result.spectra, "fit": lamp * result.fit, "bare": 0.4 * lamp[None]}
    page = Shown(replace(result, **counts, settings=result.settings | {"quantity": "counts"}))
    assert page["curves"]["measured"] == pytest.approx(result.spectra[-1] / 0.4 - 1, abs=1e-6)
    assert "Contrast (R - R₀) / R₀" in page.titles
    assert (page.axis("exciton"), list(page["exciton"]["x"])) == ("Stimulus", [20, 80, 140])


@pytest.mark.parametrize(
    ("typed", "nm", "complaint"),
    [
        ("500,600nm; 1,9 0.7um", [500, 600, 652.5, 700], ""),
        ("900", [540, 660], "900 is outside the spectra, which span 420-780 nm, or 1.59-2.95 eV."),
        ("abc 2 eV", [620], "“abc” is not a wavelength"),
        ("-500 0", [540, 660], "“-500” is not a wavelength, such as 650 or 1.9 eV. 0 is outside"),
        ("450 500 550 600 650", [450, 500, 550, 600], "Only the first 4"),
    ],
)
def test_typed_wavelengths_are_followed_or_answered(typed, nm, complaint):
    found = probes(typed, Scene(W, None, "reflectance", ""))
    assert W[found.pixels] == pytest.approx(nm, abs=3.1)
    assert complaint in found.complaint
    assert bool(complaint) == bool(found.complaint)


def test_the_trends_download_holds_what_the_page_shows():
    result = replace(blocked(planted_results.transition(), 3), stimulus_unit="=1+1")
    rows = list(csv.DictReader("".join(downloads.trends(Scene.of(result), "780")).splitlines()))
    assert [float(x["share"]) for x in rows] == pytest.approx(result.share)
    assert [float(x["dn_780.0_nm"]) for x in rows[4:]] == pytest.approx(result.dn[4:, -1], abs=1e-7)
    assert [rows[3][x] for x in ("dn_780.0_nm", "reasons", "stimulus_unit")] == [
        "",
        planted_results.BLOCKED,
        "'=1+1",
    ]


@pytest.mark.parametrize("clock", [Clock(), Clock(is_replay=True)])
def test_the_spectra_download_is_read_back_with_its_stimulus(tmp_path, clock):
    volts, spectra = np.linspace(-2, 2, 81), planted_results.growth(81).spectra
    with closing(Recording(tmp_path / "recording.sqlite")) as recording:
        for at, values in enumerate(spectra):
            recording.add(rr.Reading(W, values, volts[at], "V", time=1e9 + 12.5 * at))
        (path := tmp_path / "spectra.csv").write_text("".join(downloads.spectra(recording, clock)))
    read = rr.read_spectra(path)
    assert read.values == pytest.approx(spectra)
    assert (read.stimulus, read.stimulus_unit) == (pytest.approx(volts), "V")
    step = 1 if clock.is_replay else 12.5
    assert np.loadtxt(path, delimiter=",", skiprows=1, usecols=0) == pytest.approx(step * np.arange(81))
