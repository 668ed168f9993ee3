"""The places of a map that are alike share one full fit, and those that differ get their own."""

import numpy as np
import planted
import pytest
import xarray
from planted import WAVELENGTH as W

import reflectornn as rr
from reflectornn.analysis.resonance import Resonance
from reflectornn.from_files import open_experiment
from reflectornn.maps import tiles
from reflectornn.maps.cube import open_cube
from reflectornn.maps.run import _prepare

SHAPE, FIRST, PROGRESS = (5, 6), 1, (-0.3, 0, 0.3, 0.6)
ENERGY, WAFER = 1239.841984 / W, "SiO2 287 / Si"
RANDOM = np.random.default_rng(1)
NM, SHIFT = RANDOM.uniform(24.5, 25.5, SHAPE), RANDOM.uniform(-0.003, 0.003, SHAPE)
ODD = NEW_LINE, OFF_FILM, DARK, NOISY, GAP, STRAINED = [(0, x) for x in range(6)]
SHIFT[STRAINED] = 0.02


def truth(place):
    index = np.array([planted.film(x, 1239.841984 / (ENERGY - SHIFT[place])) for x in PROGRESS])
    index[3] = np.sqrt(index[3] ** 2 + (place == NEW_LINE) * 0.03 / (1.75**2 - ENERGY**2 - 0.04j * ENERGY))
    return index


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """The fields of one tile, the places that were fitted in full, and a way to fit one place alone."""
    folder, bare = tmp_path_factory.mktemp("alike"), rr.reflectance(W, WAFER)
    clean = [rr.reflectance(W, f"film {NM[at]} / {WAFER}", truth(at)) for at in np.ndindex(SHAPE)]
    spectra = planted.noisy(np.vstack(clean)).reshape(*SHAPE, len(PROGRESS), -1)
    spectra[OFF_FILM][3] += 0.1 * (bare - spectra[OFF_FILM][3])
    spectra[DARK][2] *= 0.01
    spectra[NOISY] += RANDOM.normal(0, 0.001, spectra[NOISY].shape)
    spectra[GAP][2, 140:170] = np.nan
    np.savetxt(folder / "bare.csv", np.c_[W, planted.run().bare])
    given = {"series": folder, "bare": folder / "bare.csv", "baseline": rr.Material(W, planted.film(0))}
    cube = xarray.DataArray(spectra[1:2, :2], {"wavelength": W}, ("y", "x", "state", "wavelength"))
    data = open_cube(cube, None, None, "reflectance", None)
    plan = _prepare(data, open_experiment(given), FIRST)[1]
    in_full, fit = [], tiles._in_full
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "_in_full", lambda *own: in_full.append(own[2].at) or fit(*own))
        fields = tiles.solve_tile(plan, spectra)
    return fields, in_full, lambda at: tiles.solve_tile(plan, spectra[at][None, None])


def test_a_few_full_fits_serve_all_the_places_that_are_alike(mapped):
    fields, in_full, _ = mapped
    assert len(set(in_full) - set(ODD)) <= NM[1:].size / 4
    assert fields["trusted"][1:].all()
    assert np.all(abs(fields["thickness"] - NM) < np.minimum(0.25, 3 * fields["thickness_std"]))
    assert fields["exciton"][..., FIRST] == pytest.approx(1.88 + SHIFT, abs=5e-4)
    for at in np.ndindex(SHAPE[0] - 1, SHAPE[1]):
        place = at[0] + 1, at[1]
        found = xarray.Dataset(
            {x: (("state", "pixel"), fields[x][place]) for x in ("n", "k", "n_std", "k_std")}
        )
        assert planted.cover(found, truth(place)) > 0.9 and planted.error(found, truth(place)) < 0.005


def test_a_place_that_shares_its_gains_agrees_with_its_own_full_fit(mapped):
    fields, in_full, alone = mapped
    for place in [at for at in np.ndindex(SHAPE) if at not in in_full][::8]:
        own = {name: x[0, 0] for name, x in alone(place).items()}
        for name in ("n", "k", "thickness"):
            assert np.sqrt(np.mean(((fields[name][place] - own[name]) / own[f"{name}_std"]) ** 2)) < 0.3
            assert np.mean(fields[f"{name}_std"][place]) == pytest.approx(
                np.mean(own[f"{name}_std"]), rel=0.3
            )


def test_each_odd_place_gets_its_own_full_fit(mapped):
    fields, in_full, _ = mapped
    assert set(ODD) <= set(in_full)
    assert fields["trusted"][DARK].tolist() == [True, True, False, True]


def test_the_excitons_of_similar_films_are_those_of_their_own_fits():
    resonance, moves = Resonance.lowest(W, planted.film(0)), (-0.1, 0.03, 0.15, 1)
    others = np.array([planted.film(x) for x in moves])
    expected = [resonance.energy(x) for x in others]
    assert resonance.energies_near(planted.film(0), others) == pytest.approx(expected, abs=1e-4)
