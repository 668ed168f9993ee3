"""Effective media, against their defining equations."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reflectornn.optics.mixing import bruggeman, maxwell_garnett

each_rule = pytest.mark.parametrize("rule", [bruggeman, maxwell_garnett])
clear = st.floats(1, 20).map(complex)
lossy = st.builds(complex, st.floats(-200, 40), st.floats(0.05, 50))
media, shares, screenings = (clear | lossy).map(np.atleast_1d), st.floats(0, 1), st.floats(0.2, 10)


@given(media, media, shares, screenings)
def test_bruggeman_is_the_passive_root_of_its_equation(host, guest, share, screening):
    eps, (h,), (g,) = bruggeman(host, guest, share, screening).eps.item(), host, guest
    cleared = (1 - share) * np.convolve([-1, h], [screening, g]) + share * np.convolve(
        [-1, g], [screening, h]
    )
    # Of two clear media both roots are real, and the positive one is meant.
    assert eps == pytest.approx(max(np.roots(cleared), key=lambda x: (x / np.sqrt(h) / np.sqrt(g)).real))
    assert eps.imag > -1e-12
    assert bruggeman(guest, host, 1 - share, screening).eps == pytest.approx(eps)


@given(media, media, shares, screenings)
def test_maxwell_garnett_is_passive_and_solves_its_equation(host, guest, share, screening):
    eps = maxwell_garnett(host, guest, share, screening).eps
    assert (eps - host) * (guest + screening * host) == pytest.approx(
        share * (guest - host) * (eps + screening * host), abs=1e-8
    )
    assert eps.imag > -1e-12


@each_rule
@given(media, media, screenings)
@example(np.array([2.25 + 0j]), np.array([-9 + 0j]), 2.0)
@example(np.array([-9 + 0j]), np.array([2.25 + 0j]), 2.0)
def test_a_share_of_none_or_all_is_one_medium(rule, host, guest, screening):
    assert rule(host, guest, np.array([0, 1]), screening).eps == pytest.approx(np.r_[host, guest])


@pytest.mark.parametrize("metal", [-0.3, -3, -9, -100])
@pytest.mark.parametrize("loss", [0j, -1e-9j])
def test_a_metal_with_no_loss_is_the_limit_of_one_with_little(metal, loss):
    glass, share = np.array([2.25 + 0j]), np.linspace(0, 1, 50)
    near = bruggeman(glass, np.array([metal + 1e-9j]), share).eps
    assert bruggeman(glass, np.array([metal + loss]), share).eps == pytest.approx(near, abs=1e-5)
    assert bruggeman(np.array([metal + loss]), glass, 1 - share).eps == pytest.approx(near, abs=1e-5)


@given(media, media)
def test_the_rules_agree_when_the_guest_is_dilute(host, guest):
    one, other = (rule(host, guest, 0.0).by_share for rule in (bruggeman, maxwell_garnett))
    assert one == pytest.approx(3 * host * (guest - host) / (guest + 2 * host)) == other


@each_rule
@given(media, media, shares, screenings)
def test_the_derivatives_match_differences(rule, host, guest, share, screening):
    given, step = [host, guest, share, screening], 1e-7
    eps, *slopes = rule(*given)
    for at, slope in enumerate(slopes):
        for way in (1, 1j) if at < 2 else (1,):
            low, high = (rule(*given[:at], given[at] + x * way, *given[at + 1 :]).eps for x in (-step, step))
            assert slope == pytest.approx(
                (high - low) / (2 * step * way), rel=1e-4, abs=1e-6 * abs(eps.item())
            )
