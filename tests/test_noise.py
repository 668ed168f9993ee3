"""Noise that a spectrometer smoothed, noise that the user states, and binning."""

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import STACK, cover, error
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import savgol_filter

import reflectornn as rr
from reflectornn.measurement.binning import Bins
from reflectornn.measurement.noise import scatter
from reflectornn.measurement.smoothing import Smoothing, find_smoothing
from reflectornn.model.detector import Detector

W = np.linspace(420, 780, 1500)
TRUTH = np.array([planted.film(step, W) for step in (0, 0.3, 0.6)])
CLEAN = np.vstack([rr.reflectance(W, STACK, film) for film in (TRUTH, None)])


def noisy(seed=0, size=0.004):
    return CLEAN + np.random.default_rng(seed).normal(0, size, CLEAN.shape)


@pytest.mark.parametrize(
    ("smooth", "length"),
    [
        (lambda x: x, 1),
        (lambda x: uniform_filter1d(x, 3), 3),
        (lambda x: uniform_filter1d(x, 7), 7),
        (lambda x: uniform_filter1d(x, 21), 21),
        (lambda x: gaussian_filter1d(x, 2), 4 * np.sqrt(np.pi)),
        (lambda x: savgol_filter(x, 11, 2), 429 / 89),
    ],
)
def test_smoothing_is_found_and_the_noise_of_a_smooth_curve_is_as_before(smooth, length):
    spectra = smooth(noisy())
    found = find_smoothing(spectra)
    assert found.length == pytest.approx(length, rel=0.15)
    assert found.excess * np.median(scatter(spectra[0])) == pytest.approx(0.004, rel=0.25)


@pytest.mark.parametrize(
    ("measured", "saved"),
    [(300, 4000), (300, 20_000), (512, 10_000), (512, 20_000), (1024, 20_000), (2048, 20_000)],
)
def test_interpolating_onto_more_pixels_adds_no_information(measured, saved):
    own, axis = (np.linspace(W[0], W[-1], x) for x in (measured, saved))
    noise = np.random.default_rng(0).normal(0, 0.002, (len(CLEAN), measured))
    spectra = np.array(
        [np.interp(axis, own, np.interp(own, W, x) + y) for x, y in zip(CLEAN, noise, strict=True)]
    )
    deviations = Detector(Bins.of(axis), find_smoothing(spectra)).spectrum(spectra[0]).noise
    assert np.median(deviations) / np.sqrt(saved) == pytest.approx(0.002 / np.sqrt(measured), rel=0.3)


def test_a_sharp_line_that_appears_later_is_followed():
    energy = 1239.842 / W
    truth = np.sqrt(TRUTH**2 + np.c_[[0, 0.01, 0.02]] / (1.7**2 - energy**2 - 0.006j * energy))
    *spectra, bare = np.vstack([rr.reflectance(W, STACK, truth), CLEAN[-1]]) + noisy(size=0.001) - CLEAN
    result = rr.retrieve(W, spectra, bare=bare, baseline=truth[0], stack=STACK, na=0)
    assert result.trusted.all()
    assert abs(result.k - truth.imag).max() < 0.25 * abs(truth - TRUTH).max()


def test_neither_fringes_nor_a_clean_spectrum_pass_for_smoothed_noise():
    fringes = rr.reflectance(W, "film 9000 / Si", 1.5)[None]
    for spectra in (CLEAN, fringes, fringes + np.random.default_rng(0).normal(0, 0.002, fringes.shape)):
        assert find_smoothing(spectra) == Smoothing()


def test_smoothed_spectra_are_trusted_and_seem_no_surer():
    plain, smoothed = (
        rr.retrieve(W, x[:-1], bare=x[-1], baseline=TRUTH[0]) for x in (noisy(), uniform_filter1d(noisy(), 7))
    )
    assert smoothed.trusted.all()
    assert not smoothed.left_out
    assert smoothed.settings["correlated_pixels"] == pytest.approx(7, abs=0.5)
    assert error(smoothed, TRUTH) < 0.004
    assert cover(smoothed, TRUTH) > 0.9
    assert smoothed.n_std.mean() == pytest.approx(plain.n_std.mean(), rel=0.35)


def test_binning_keeps_the_users_pixels_and_their_baseline():
    *spectra, bare = noisy()
    result = rr.retrieve(W, spectra, bare=bare, baseline=TRUTH[0], stack=STACK, na=0)
    assert result.settings["pixels_a_bin"] == 3
    assert np.array_equal(result.wavelength, W)
    assert error(result, TRUTH) < 0.003
    assert np.std(result.fit - CLEAN[:-1]) < 0.001


def test_a_sharp_line_is_not_binned_away():
    energy = 1239.842 / W
    truth = np.sqrt(TRUTH[0] ** 2 + 0.05 / (1.7**2 - energy**2 - 0.002j * energy))
    spectrum = rr.reflectance(W, STACK, truth) + np.random.default_rng(0).normal(0, 0.001, len(W))
    result = rr.retrieve(W, spectrum, baseline=truth, stack=STACK, na=0)
    assert result.settings["pixels_a_bin"] == 1
    assert np.std(result.fit - spectrum) < 0.0011


@given(st.integers(2, 9), st.integers(60, 200), st.integers(10, 50))
def test_bins_span_no_gap_and_give_a_cubic_back(size, pixels, gap_at):
    axis = 400 + np.arange(pixels) + 30.0 * (np.arange(pixels) >= gap_at)
    bins = Bins.of(axis, size)
    assert gap_at in bins.starts
    assert bins.sizes.sum() == pixels
    assert bins.on_pixels((bins.wavelength / 500) ** 3) == pytest.approx((axis / 500) ** 3)


@pytest.mark.parametrize("shape", [(), (240,), (5, 240)])
def test_stated_noise_sets_the_bands(shape):
    run = planted.run()
    own, larger = (
        rr.retrieve(planted.WAVELENGTH, run.spectra, noise=np.full(shape, x), **run.stated)
        for x in (0.001, 0.01)
    )
    assert own.trusted.all()
    assert larger.n_std[1:].mean() > 1.5 * own.n_std[1:].mean()


def test_stated_noise_follows_its_pixels_and_its_quantity():
    run, axis = planted.run(), planted.WAVELENGTH
    ratio, noise = run.spectra / run.bare, np.where(axis < 480, 3.0, 0.01)
    ratio[:, axis < 480] += 0.5  # harmless only if those pixels count for nothing
    result = rr.retrieve(
        axis[::-1],
        1e4 * ratio[:, ::-1],
        noise=1e4 * noise[::-1],
        bare=np.full(240, 1e4),
        quantity="counts",
        baseline=run.truth[0, ::-1],
        stack=STACK,
        na=0,
    )
    assert error(result, run.truth) < 0.03


@pytest.mark.parametrize(
    ("noise", "words"),
    [
        (0, "above 0"),
        (-1, "above 0"),
        ("low", "numbers"),
        ([1, 2], "shape"),
        (np.ones((2, 240)), "each of the 5"),
    ],
)
def test_impossible_noise_is_refused(noise, words):
    with pytest.raises(rr.InputError, match=words):
        rr.retrieve(planted.WAVELENGTH, planted.run().spectra, noise=noise, **planted.run().hidden)
