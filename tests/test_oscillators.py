import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from reflectornn.optics.kramers_kronig import kramers_kronig
from reflectornn.optics.oscillators import drude, lorentz, refractive_index, sellmeier, tauc_lorentz

ENERGY = np.linspace(0.5, 5, 46)


def published_eps2(e, a, e0, c, eg):
    return (e > eg) * a * e0 * c * (e - eg) ** 2 / (e * ((e**2 - e0**2) ** 2 + c**2 * e**2))


@pytest.mark.parametrize(
    "line", [(50, 2, 0.3, 1.5), (50, 2, 4, 1.5), (50, 2, 7, 0.3), (9, 2, 0.4, 2.5), (9, 0.01, 30, 0.005)]
)
@pytest.mark.parametrize("energy", [1.0, 1.5, 2.0, 3.3])
def test_tauc_lorentz_is_the_kramers_kronig_integral_of_its_published_absorption(line, energy):
    def integrand(x):
        return 2 / np.pi * x * published_eps2(x, *line) / (x + energy)

    near = quad(integrand, 1e-9, 20, weight="cauchy", wvar=energy, limit=500)[0]
    far = quad(lambda x: integrand(x) / (x - energy), 20, np.inf)[0]
    expected = near + far + 1j * published_eps2(energy, *line)
    assert tauc_lorentz(np.array([energy]), *line)[0] == pytest.approx(expected, rel=1e-5, abs=1e-7)


@given(st.floats(1e-4, 10), st.floats(1e-3, 1e3), st.floats(0, 6))
def test_tauc_lorentz_is_finite_and_passive_everywhere(centre, width, gap):
    for damping in (width, 2 * centre):
        eps = tauc_lorentz(np.r_[ENERGY, centre, max(gap, 1e-3)], 10.0, centre, damping, gap)
        assert np.isfinite(eps).all()
        assert (eps.imag >= 0).all()


def test_the_families_meet_in_their_limits():
    assert tauc_lorentz(ENERGY, 6.0, 2.0, 0.3, 0.0) == pytest.approx(lorentz(ENERGY, 3.0, 2.0, 0.3))
    assert lorentz(ENERGY, 9e12, 1e-6, 0.2) == pytest.approx(drude(ENERGY, 3.0, 0.2))


def test_sellmeier_gives_the_d_line_index_of_fused_silica():
    terms = [(0.6961663, 68.4043), (0.4079426, 116.2414), (0.8974794, 9896.161)]
    assert np.sqrt(sellmeier(np.array([587.56]), terms)) == pytest.approx(1.45846, abs=1e-5)
    assert np.isfinite(sellmeier(np.array([68.4043]), terms)).all()


def test_kramers_kronig_recovers_a_lorentz_line_even_on_its_nodes():
    nodes = np.geomspace(0.01, 300, 6000)
    energy = np.r_[ENERGY, nodes[3000]]
    real = kramers_kronig(nodes, lorentz(nodes, 3.0, 2.0, 0.3).imag, energy)
    assert real == pytest.approx(lorentz(energy, 3.0, 2.0, 0.3).real, abs=3e-3)


def test_the_index_of_a_metal_is_continuous_through_zero_loss():
    assert refractive_index(np.array([-4 + 1e-9j, -4 - 1e-9j, 4 - 1e-9j])) == pytest.approx([2j, 2j, 2])
