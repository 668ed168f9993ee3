from dataclasses import replace

import numpy as np
import planted
import pytest

import reflectornn as rr
from reflectornn.metrics import pcc, ras
from reflectornn.simulation.heating import PAPER_CELSIUS, heat
from reflectornn.simulation.recipes import FOCUSED, PAPER, WIDE
from reflectornn.simulation.samples import WAVELENGTH, draw_samples


def test_a_seed_fixes_the_samples():
    first, again, other = (draw_samples(seed, 6).reflectance for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("recipe", [PAPER, WIDE, FOCUSED])
def test_samples_are_physical(recipe):
    samples = draw_samples(0, 150, recipe, states=9)
    assert samples.nk.shape == samples.reflectance.shape == (150, 9, 400)
    assert (samples.nk.imag >= 0).all()
    assert (abs(samples.reflectance - 0.5) < 0.58).all()
    assert set(samples.layers) == {0, 1, 2, 3, 10}


def test_each_spectrum_is_tmm_times_a_gain_within_five_percent():
    samples, gains = draw_samples(3, 12), []
    for nk, spectra, mirror, nm in zip(
        samples.nk, samples.reflectance, samples.mirror, samples.thickness, strict=True
    ):
        # Any mirror acts as a substrate of some index. `tmm` takes those with n > 0 and k >= 0.
        substrate = (1 - mirror) / (1 + mirror)
        usable = np.flatnonzero(substrate.imag >= 0)[::15]
        for state in range(5) if len(usable) else ():
            gain = spectra[state, usable] / planted.by_tmm(
                WAVELENGTH[usable], [(nk[state, usable], nm)], substrate[usable]
            )
            assert gain == pytest.approx(gain[0], rel=1e-8)
            gains.append(gain[0])
    assert 0.95 <= min(gains) < 0.97
    assert 1.03 < max(gains) <= 1.05


def test_the_bragg_mirror_peaks_near_600_nm():
    bare = draw_samples(0, 40, replace(PAPER, dbr_share=1.0)).bare.mean(0)
    assert WAVELENGTH[bare.argmax()] == pytest.approx(600, abs=15)


def test_heat_shifts_the_exciton_by_the_bose_einstein_law():
    table, wavelength = np.linspace(300, 2000, 5000), np.linspace(560, 760, 2000)
    energy = 1239.842 / table
    material = rr.Material(table, np.sqrt(10 + 1 / (4 - energy**2 - 0.05j * energy)))
    absorption = (heat(material, PAPER_CELSIUS, wavelength) ** 2).imag
    peak_ev = 1239.842 / wavelength[absorption.argmax(1)]
    assert peak_ev[0] - peak_ev[-1] == pytest.approx(0.060 * (1.2030 - 0.7428), abs=0.002)


def test_metrics_on_values_worked_by_hand():
    truth = np.array([1.0, 2, 3])
    assert ras(truth + 0.2, truth) == pytest.approx(0.9)
    assert ras(truth + 0.2 + 1j * (truth - 0.2), truth + 1j * truth) == pytest.approx(0.9)
    assert pcc(np.array([1.0, 3, 2]), truth) == pytest.approx(0.5)
    assert pcc(np.ones(3), truth) == 0
