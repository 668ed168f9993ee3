"""Maps of films that differ in thickness, grow, swell or switch. Their spectra come from `tmm`."""

import pickle
from contextlib import nullcontext

import cloudpickle
import numpy as np
import planted
import pytest
import xarray
from scipy.special import expit

import reflectornn as rr
from reflectornn.maps import cluster, one_index
from reflectornn.maps import run as map_run
from reflectornn.maps.fields import BARE, FAILED, FILM
from reflectornn.maps.picture import panels_of
from reflectornn.maps.tiles import solve_tile
from reflectornn.retrieval.processes.places import Neighbourhood

W = np.linspace(420, 780, 100)
NITRIDE = rr.material("Si3N4").nk(W)
ODD = 0.3 + 0.1 * np.sin(W / 13 + (W / 90) ** 2)
KNOWN = {"baseline": "Si3N4", "stack": "film ? / Si", "na": 0, "vary_index": False}
GROWN = {"stack": "film 0-500 / Si", "na": 0, "vary_index": False, "vary_thickness": True}


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """A plan travels as it would to a worker, but stays here. Only its picture's panels are made."""

    def solved(client, plan, tiles, read):
        sent = pickle.loads(cloudpickle.dumps(plan))
        return ((tile, solve_tile(sent, read(tile))) for tile in tiles)

    monkeypatch.setattr(cluster, "connected", lambda *_: nullcontext())
    monkeypatch.setattr(cluster, "solved", solved)
    monkeypatch.setattr(map_run, "write_maps", lambda found, first, path: path.touch())
    monkeypatch.setattr("reflectornn.maps.reference.CANDIDATES", 3)


def cube_of(nm, index=NITRIDE, under=(), states=None, unit="", wavelength=W):
    """One row of places; `nm` is (place, state)."""
    nm, rng = np.array(nm, float), np.random.default_rng(0)
    index = np.broadcast_to(index, (*nm.shape, len(wavelength)))
    clean = [planted.by_tmm(wavelength, [(index[at], nm[at]), *under]) for at in np.ndindex(nm.shape)]
    values = np.reshape(clean, (1, *nm.shape, -1)) * rng.uniform(0.99, 1.01, (*nm.shape, 1))
    axes = {"wavelength": wavelength} | ({} if states is None else {"t": ("t", states, {"units": unit})})
    values += rng.normal(0, 0.001, values.shape)
    return xarray.DataArray(values, axes, ("y", "x", "t", "wavelength"), "reflectance")


def assert_honest(found, name, truth, within):
    """Its errors are small, its bars cover them, and are not much wider than asked."""
    errors, bars = abs(found[name].values - truth), found[f"{name}_std"].values
    assert np.all(errors < within)
    assert np.mean(errors < 2 * bars) > 0.85
    assert np.all(errors < 4 * bars)
    assert np.median(bars / within) < 2


def titles(found):
    return [x.title for x in panels_of(found, 0)]


def test_thickness_alone_from_nothing_to_microns_in_any_order(tmp_path):
    nm = np.array([0, 2400, 35, 0, 810, 12, 5200, 140, 2450, 36, 300, 300, 300])[:, None]
    cube = cube_of(nm)
    cube[0, -1, 0], cube[0, -2, 0], cube[0, 7, 0, 40] = ODD, np.nan, 0.9
    found = rr.retrieve_map(cube, tmp_path, workers=1, **KNOWN)
    assert list(found["status"].values[0]) == [*np.where(nm[:-2, 0], FILM, BARE), FAILED, FAILED]
    assert "No thickness of the film explains" in found["reasons"].values[0, -1, 0]
    assert "pixels are missing" in found["reasons"].values[0, -2, 0]
    assert np.isnan(found["thickness"].values[0, -2:]).all()
    filmed = np.flatnonzero(nm[:-2])
    assert found["trusted"].values[0, filmed].all()
    assert_honest(found.isel(y=0, x=filmed), "thickness", nm[filmed, 0], 0.5 + 0.005 * nm[filmed, 0])
    assert (found["n"].dims, found.attrs["process"]) == (("wavelength",), "thickness")
    assert titles(found) == ["Thickness (nm)"]


def test_places_of_like_thickness_share_a_fit_and_keep_their_differences(tmp_path, monkeypatch):
    fully, calls = Neighbourhood.fully, []
    monkeypatch.setattr(Neighbourhood, "fully", lambda *given: calls.append(1) or fully(*given))
    monkeypatch.setattr("reflectornn.maps.cube.FEWEST_QUICK_TILES", 0.01)
    nm = np.r_[np.linspace(500, 520, 12), np.zeros(12)][:, None]
    np.savetxt(bare := tmp_path / "bare.csv", np.c_[W, planted.by_tmm(W, [])])
    found = rr.retrieve_map(cube_of(nm), tmp_path, bare=bare, **KNOWN)
    assert len(calls) <= 4
    assert np.std(found["thickness"].values[0, :12] - nm[:12, 0]) < 0.1
    assert (found["status"].values[0, 12:] == BARE).all()


def test_places_share_a_free_scale(tmp_path):
    nm = np.array([40, 100, 100, 100, 300, 900])[:, None]
    found = rr.retrieve_map(0.37 * cube_of(nm), tmp_path, free_scale=True, **KNOWN)
    assert found["thickness"].values[0] == pytest.approx(nm[:, 0], rel=0.01)


def test_a_range_of_thickness_leaves_bare_places_bare_and_others_doubted(tmp_path):
    cube = cube_of(np.array([0, 210, 250, 270, 290, 312])[:, None])
    found = rr.retrieve_map(cube, tmp_path, **KNOWN | {"stack": "film 200-300 / Si"})
    assert found["status"].values[0, 0] == BARE
    assert list(found["trusted"].values[0, :, 0]) == [False, True, True, True, True, False]


def test_a_narrow_window_is_trusted_only_within_one_fringe(tmp_path):
    narrow = np.linspace(600, 612, 40)
    index, nm = rr.material("Si3N4").nk(narrow), np.linspace(900, 1500, 6)[:, None]
    options = KNOWN | {"stack": "film 500-2000 / Si"}
    found = rr.retrieve_map(cube_of(nm, index, wavelength=narrow), tmp_path / "wide", **options)
    assert not found["trusted"].any()
    assert found["rival_thickness"].notnull().any()
    nm, options = np.linspace(30, 50, 6)[:, None], KNOWN | {"stack": "film 20-60 / Si"}
    found = rr.retrieve_map(cube_of(nm, index, wavelength=narrow), tmp_path / "thin", **options)
    assert found["trusted"].all()
    assert found["thickness"].values[0] == pytest.approx(nm[:, 0], abs=2)


@pytest.fixture(scope="module")
def growing():
    """Each place's rate in nm/s, and its thicknesses at every half minute."""
    rate, minutes = np.array([0, 0.6, 1.0, 0.8, 0.7])[:, None], np.arange(10) / 2
    return rate, 60 * rate * minutes, cube_of(60 * rate * minutes, states=minutes, unit="min")


def test_an_unknown_film_grows_at_each_places_own_rate(growing, tmp_path):
    rate, nm, cube = growing
    (cube := cube.copy())[0, 1, 4] = 0  # the beam was blocked
    found = rr.retrieve_map(cube, tmp_path, **GROWN)
    assert list(found["status"].values[0]) == [BARE, FILM, FILM, FILM, FILM]
    assert list(np.flatnonzero(~found["trusted"].values[0, 1])) == [4]
    assert_honest(found, "n", NITRIDE.real, 0.03)
    grown = found.isel(y=0, x=slice(2, None), state=slice(1, None))
    assert_honest(grown, "thicknesses", nm[2:, 1:], 0.5 + 0.015 * nm[2:, 1:])
    assert_honest(grown, "rate", rate[2:], 0.03)
    assert titles(found) == ["Thickness in state 9 (nm)", "Mean rate (nm/s)"]


def test_one_places_mistake_about_a_grown_film_is_outvoted(growing, tmp_path, monkeypatch):
    solve, calls = one_index.with_one_index, []

    def first_is_wrong(setup, frames):
        calls.append(solution := solve(setup, frames))
        if len(calls) == 1 and not solution.doubts:
            solution.film = 1.3 * solution.film[0], {name: x / 9 for name, x in solution.film[1].items()}
        return solution

    monkeypatch.setattr(one_index, "with_one_index", first_is_wrong)
    found = rr.retrieve_map(growing[2], tmp_path, **GROWN, dispersion="clear")
    assert found["n"].values == pytest.approx(NITRIDE.real, abs=0.03)


def test_each_place_swells_from_its_own_thickness(tmp_path):
    share = np.array([0.3, 0.45, 0.2, 0.4])[:, None] * np.linspace(0, 1, 6)
    nm = np.array([120, 280, 560, 0])[:, None] / (1 - share)
    dry, wet = ((x**2 - 1) / (x**2 + 2) for x in (rr.material(x).nk(W) for x in ("PMMA", "water")))
    mixed = dry + share[..., None] * (wet - dry)
    index = np.sqrt((1 + 2 * mixed) / (1 - mixed))
    options = {"baseline": "PMMA", "stack": "film 300 / Si", "na": 0, "solvent": "water"}
    found = rr.retrieve_map(cube_of(nm, index), tmp_path, **options)
    assert found.attrs["process"] == "swelling"
    assert found["trusted"].values[0].mean(1).tolist() == [1, 1, 1, 0]
    swollen = found.isel(y=0, x=slice(3))
    assert_honest(swollen, "thicknesses", nm[:3], 0.015 * nm[:3])
    assert_honest(swollen, "share", share[:3], 0.03)
    assert_honest(swollen, "n", index[:3].real, 0.015)
    assert "Share of the solvent in state 5" in titles(found)


def test_each_place_switches_in_its_own_time_and_an_odd_one_is_tracked(tmp_path):
    celsius, nm = np.linspace(30, 100, 8), np.array([25, 40, 55, 30])[:, None] + np.zeros(8)
    share = expit((celsius - np.array([58, 65, 72, 999])[:, None]) / 4)
    share -= share[:, :1]
    first, second = np.full(len(W), (2.6 + 0.3j) ** 2), (1.7 + W / 800 * 1.2j) ** 2
    linear = (3 * share[..., None] - 1) * second + (2 - 3 * share[..., None]) * first
    index = np.sqrt((linear + np.sqrt(linear**2 + 8 * first * second)) / 4)  # Bruggeman's
    line = 0.1 / (2.1**2 - (1240 / W) ** 2 - 0.2j * 1240 / W)
    index[3] = np.sqrt(first + np.linspace(0, 1, 8)[:, None] * line)
    np.savetxt(table := tmp_path / "film.csv", np.c_[W, index[0, 0].real, index[0, 0].imag], header="nm n k")
    cube = cube_of(nm, index, [("SiO2", 287)], celsius, "C")
    found = rr.retrieve_map(cube, tmp_path, baseline=table, stack="film 30 / SiO2 287 / Si", na=0)
    assert found.attrs["process"] == "transition"
    assert found["trusted"].values.all()
    assert_honest(found.isel(y=0, x=slice(3)), "share", share[:3], 0.03)
    assert_honest(found.isel(y=0), "thicknesses", nm, 1.5)
    assert found["share"][0, 3].isnull().all()
    assert planted.error(found.isel(y=0, x=3).load(), index[3]) < 0.02
    assert found["phase_n"].sel(phase="second phase").values == pytest.approx(1.7, abs=0.1)
