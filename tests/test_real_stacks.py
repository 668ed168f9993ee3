"""Roughness, uniaxial layers, a back side and the spectrometer's resolution."""

import numpy as np
import planted
import pytest
import tmm
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.ndimage import gaussian_filter1d

import reflectornn as rr

W = planted.WAVELENGTH
ALL = (
    "roughness 2 / film 20 uniaxial 2.6 / roughness 1 / hBN 40 uniaxial / roughness 3 / glass; backside "
    "0.6; resolution 6"
)


def over_the_cone(reflectance, na):
    """The mean over an evenly filled pupil of a function of the polarisation and sin(angle)."""
    return quad(lambda x: (reflectance("s", x) + reflectance("p", x)) * x, 0, na, epsabs=1e-12)[0] / na**2


def test_all_of_the_back_side_takes_glass_from_4_to_7_7_percent():
    found = [rr.reflectance([500], rr.Stack([], 1.5, backside=share))[0] for share in (0, 0.5, 1)]
    assert found == pytest.approx([0.04, 0.02 + 0.04 / 1.04, 0.08 / 1.04])


def test_the_back_side_agrees_with_incoherent_tmm():
    indices, nm = [1, 3 + 0.4j, 2.1, 1.5, 1], [np.inf, 12, 80, 1e6, np.inf]
    expected = over_the_cone(
        lambda pol, x: tmm.inc_tmm(pol, indices, nm, list("iccii"), np.arcsin(x), 600)["R"], 0.7
    )
    assert rr.reflectance([600], "film 12 / 2.1 80 / 1.5; backside 1", 3 + 0.4j, 0.7) == pytest.approx(
        expected, abs=1e-9
    )


def test_a_uniaxial_layer_agrees_with_maxwells_equations():
    in_plane, axial, substrate, nm = (2.6 + 1.3j) ** 2, 1.6**2, 1.5**2, 25

    def reflectance(pol, sine):
        coupling = (
            [[0, 1], [in_plane - sine**2, 0]] if pol == "s" else [[0, 1 - sine**2 / axial], [in_plane, 0]]
        )
        above, below = (
            np.sqrt(x - sine**2) if pol == "s" else x / np.sqrt(x - sine**2) for x in (1, substrate)
        )
        field, magnetic = expm(-2j * np.pi * nm / 600 * np.array(coupling)) @ [1, below]
        return abs((above * field - magnetic) / (above * field + magnetic)) ** 2

    found = rr.reflectance([600], "2.6+1.3j 25 uniaxial 1.6 / 1.5", na=0.8)
    assert found == pytest.approx(over_the_cone(reflectance, 0.8), abs=1e-9)
    assert abs(found - rr.reflectance([600], "2.6+1.3j 25 / 1.5", na=0.8)) > 1e-3


@pytest.mark.parametrize("name", ["hBN", "graphite"])
def test_the_library_gives_the_axial_index(name):
    isotropic, uniaxial = (f"{name} 30{word} / SiO2 90 / Si" for word in ("", " uniaxial"))
    assert rr.reflectance(W, uniaxial) == pytest.approx(rr.reflectance(W, isotropic))
    assert 1e-4 < abs(rr.reflectance(W, uniaxial, na=0.8) - rr.reflectance(W, isotropic, na=0.8)).max() < 0.05


@pytest.mark.parametrize("film", [4 + 1j, 0.1 + 4j])
def test_roughness_is_a_bruggeman_layer_that_leaves_with_the_film(film):
    def mixed(one, other):
        roots = np.roots([2, -(one**2 + other**2) / 2, -((one * other) ** 2)])
        return np.sqrt(max(roots + 0j, key=lambda eps: (round(eps.imag, 9), eps.real)))

    stack, wavelength = "rough 2 / film 20 / rough 3 / 1.5", np.array([600.0])
    layers = [(mixed(1, film), 2), (film, 20), (mixed(film, 1.5), 3)]
    assert rr.reflectance(wavelength, stack, film) == pytest.approx(planted.by_tmm(wavelength, layers, 1.5))
    assert rr.reflectance(wavelength, stack) == pytest.approx(
        planted.by_tmm(wavelength, [(mixed(1, 1.5), 3)], 1.5)
    )


def test_the_resolution_is_a_gaussians_full_width():
    wavelength = np.arange(500, 600, 0.25)
    expected = gaussian_filter1d(rr.reflectance(wavelength, "SiO2 9000 / Si"), 3 / 2.3548 / 0.25)
    found = rr.reflectance(wavelength[::-1], "SiO2 9000 / Si; resolution 3")[::-1]
    assert found[20:-20] == pytest.approx(expected[20:-20], abs=1e-4)


@pytest.mark.usefixtures("unrendered")
def test_a_film_is_retrieved_through_all_of_them(tmp_path):
    truth = planted.run().truth
    clean = np.vstack([rr.reflectance(W, ALL, film, 0.6) for film in (truth, None)])
    *spectra, bare = clean + np.random.default_rng(0).normal(0, 0.001, clean.shape)
    result, naive = (
        rr.retrieve(W, spectra, bare=bare, baseline=truth[0], stack=x, na=0.6)
        for x in (ALL, "film 20 / hBN 40 / glass")
    )
    assert result.trusted.all()
    assert planted.error(result, truth) < 0.012
    assert abs(result.thickness - 20) < 2 * result.thickness_std < 0.5 < abs(naive.thickness - 20)
    assert planted.cover(result, truth) > 0.9
    reopened = rr.load(rr.save(result, tmp_path))
    for stack in (reopened.stack, reopened.settings["stack"]):
        assert rr.reflectance(W, stack, truth, 0.6) == pytest.approx(clean[:-1])


def test_a_blurred_narrow_line_gets_its_own_width_back():
    wavelength = np.arange(700, 760, 0.15)
    energy, stack = 1239.841984 / wavelength, "film 0.65 / SiO2 285 / Si; resolution 1.5"
    truth = np.sqrt(
        [16 + 0.15 * 1.7**2 / (1.7**2 - energy**2 - 1j * width * energy) for width in (0.005, 0.004, 0.003)]
    )
    spectra = rr.reflectance(wavelength, stack, truth) + np.random.default_rng(0).normal(0, 3e-4, truth.shape)
    result = rr.retrieve(wavelength, spectra, baseline=truth[0], stack=stack, na=0)
    assert rr.excitons(result)["A"].width == pytest.approx([0.005, 0.004, 0.003], rel=0.05)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SiO2 9 / Si; backside 1", "clear substrate"),
        ("glass; backside 50", "share from 0 to 1"),
        ("glass; resolutoin 1", "Did you mean resolution"),
        ("glass; backside", "a setting and a number"),
        ("SiO2 9 uniaxial / Si", "no table of SiO2:Malitson along its axis"),
        ("film 9 uniaxial / Si", "needs its index along the normal"),
        ("rough 1 / rough 2 / Si", "only one roughness"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.reflectance(W, text)
