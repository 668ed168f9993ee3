import numpy as np
import planted
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import reflectornn as rr
from reflectornn.measurement.noise import pixel_noise
from reflectornn.measurement.spikes import find_spikes

W = planted.WAVELENGTH
SILVER = planted.by_tmm(W, [], "Ag")
LAMP = 9e4 * np.exp(-(((W - 620) / 170) ** 2))  # counts a second


def counts(reflectance, seconds, rng, lamp=LAMP):
    """With an offset, a dark current, shot noise and read noise."""
    return (
        600
        + rng.poisson((lamp * reflectance + 400) * seconds)
        + rng.normal(0, 5, np.shape(lamp * reflectance))
    )


def save(path, values, seconds=None, wavelength=W):
    header = "" if seconds is None else f"Integration Time (sec): {seconds}"
    np.savetxt(path, np.c_[wavelength, np.transpose(values)], "%.3f", "\t", header=header, comments="")
    return path


@pytest.fixture
def lab(tmp_path):
    """A folder of exports, with a dark and a mirror among them, and unequal exposures."""
    run, rng = planted.run(), np.random.default_rng(4)
    for celsius, nk in zip((20, 50, 80, 110, 140), run.truth, strict=True):
        spectrum = counts(planted.by_tmm(W, [(nk, 25), ("SiO2", 287)]), 1.0, rng)
        spectrum[celsius] += 9000
        save(tmp_path / f"flake_{celsius}C.txt", spectrum, 1.0)
    other_grid = np.linspace(410, 790, 300)
    mirror = counts(planted.by_tmm(other_grid, [], "Ag"), 0.4, rng, np.interp(other_grid, W, LAMP))
    files = {
        "bare": save(tmp_path / "bare.txt", counts(planted.by_tmm(W, [("SiO2", 287)]), 1.0, rng), 1.0),
        "dark": save(tmp_path / "dark.txt", counts(np.zeros((3, 1)), 1.0, rng), 1.0),
        "mirror": save(tmp_path / "mirror.txt", mirror, 0.4, other_grid),
        "mirror_dark": save(tmp_path / "dark short.txt", counts(0, 0.4, rng), 0.4),
    }
    return {"series": tmp_path, "baseline": run.hidden["baseline"], "range": "425-775", **files}


@pytest.mark.usefixtures("unrendered")
def test_a_planted_truth_is_recovered_from_raw_counts(lab, tmp_path):
    result = rr.retrieve_files(**lab)
    truth = planted.run().truth[:, (W >= 425) & (W <= 775)]
    assert result.trusted.all()
    assert planted.error(result, truth) < 0.008
    assert planted.cover(result, truth) > 0.9
    assert (list(result.stimulus), result.stimulus_unit) == ([20, 50, 80, 110, 140], "C")
    assert [list(result.wavelength[row]) for row in result.left_out["spike"]] == [
        [pytest.approx(W[at], abs=1e-3)] for at in (20, 50, 80, 110, 140)
    ]
    assert np.array_equal(
        rr.load(rr.save(result, tmp_path / "out")).left_out["spike"], result.left_out["spike"]
    )


def test_a_stated_stack_needs_no_mirror(lab, tmp_path):
    options = {name: lab[name] for name in ("bare", "dark", "baseline")}
    result = rr.retrieve_files(tmp_path / "flake*", stack=planted.STACK, na=0, **options)
    assert result.trusted.all()
    assert planted.error(result, planted.run().truth) < 0.008


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mirror_dark": None}, "0.4 times as long.*mirror_dark.*dark_scaling"),
        ({"mirror": None, "mirror_dark": None}, "Counts need a mirror"),
        ({"quantity": "percent"}, "dark is for counts"),
        ({"range": "1.6 2.5"}, "holds 0 pixels"),
        ({"range": "500"}, "two wavelengths"),
        ({"mirror_reflectance": 97}, "fraction from 0 to 1"),
        ({"saturation": 10}, "No part of the spectra.*saturated"),
        ({"miror": "a"}, "Did you mean mirror"),
        ({"exposure": -1}, "exposure cannot be -1"),
        ({"resolution": 1}, "needs a stated stack"),
        ({"stimulus_unit": "V"}, "one value in V"),
    ],
)
def test_an_unclear_experiment_names_its_fault(lab, tmp_path, changes, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.retrieve_files(**{**lab, "series": tmp_path / "flake*", **changes})


def test_bad_pixels_are_left_out_and_reported(tmp_path):
    rng, lamp = np.random.default_rng(5), np.where(W < 440, 0, LAMP) * (np.arange(len(W)) != 100)
    bright = lamp * (1 + 3 * np.exp(-(((W - 700) / 5) ** 2)))
    run, mirror = planted.run(), counts(SILVER, 0.5, rng, bright)
    result = rr.retrieve_files(
        save(tmp_path / "a.txt", counts(run.spectra, 0.5, rng, bright)),
        bare=save(tmp_path / "b.txt", counts(run.bare, 0.5, rng, bright)),
        mirror=save(tmp_path / "m.txt", mirror.clip(max=65535)),
        dark=save(tmp_path / "d.txt", counts(0, 0.5, rng)),
        baseline=rr.Material(W + np.sign(W - 600), run.truth[0]),
    )
    assert result.wavelength[0] == pytest.approx(W[W >= 440][0], abs=1e-3)
    assert "dark >= reference" in " ".join(result.settings["preparation"])
    assert result.wavelength[result.left_out["dead"].all(0)] == pytest.approx([W[100]], abs=1e-3)
    assert result.wavelength[result.left_out["saturated"].all(0)] == pytest.approx(
        W[mirror >= 65535], abs=1e-3
    )
    assert result.trusted.all()


@pytest.mark.parametrize(("scaling", "offset", "current"), [("constant", 500, 0), ("proportional", 0, 500)])
def test_to_reflectance_is_exact(scaling, offset, current):
    truth = planted.run().bare
    sample, mirror, dark = (offset + (x * LAMP + current) * t for x, t in ((truth, 2), (SILVER, 0.5), (0, 2)))
    found = rr.to_reflectance(
        W[::-1], sample[::-1], mirror[::-1], dark=dark, exposure=2, mirror_exposure=0.5, dark_scaling=scaling
    )
    assert found[::-1] == pytest.approx(truth, rel=1e-9)


def test_the_noise_follows_the_light():
    noise = np.geomspace(0.03, 0.003, 2000)
    found = pixel_noise(0.3 + noise * np.random.default_rng(6).standard_normal(2000))
    assert np.median(found[:300] / noise[:300]) == pytest.approx(1, abs=0.15)
    assert np.median(found[-300:] / noise[-300:]) == pytest.approx(1, abs=0.25)


def narrow_line(wavelength, energies, strength):
    energy = 1239.841984 / wavelength
    eps = [16 + strength * at**2 / (at**2 - energy**2 - 0.002j * energy) for at in energies]
    return np.sqrt(eps), rr.reflectance(
        wavelength, "hBN 10 / film 0.65 / hBN 60 / SiO2 285 / Si", np.sqrt(eps)
    )


@given(
    st.sampled_from([0.1, 0.3, 0.6]),
    st.floats(0.01, 0.5),
    st.floats(0, 0.004),
    st.sampled_from([1, 2, 5]),
    st.integers(0, 99),
)
@example(0.6, 0.03, 0.0, 1, 45)
def test_a_2_mev_exciton_is_never_taken_for_a_spike(step, strength, shift, states, seed):
    wavelength = np.arange(700, 780, step)
    spectra = narrow_line(wavelength, 1.68 - shift * np.arange(states), strength)[1]
    assert not find_spikes(
        wavelength, spectra + np.random.default_rng(seed).normal(0, 0.001, spectra.shape)
    ).any()


@given(
    st.lists(st.floats(0.4, 1), min_size=1, max_size=3),
    st.floats(0.05, 5),
    st.integers(0, 4),
    st.integers(3, 120),
)
def test_a_spike_beside_it_is_found(shape, height, state, pixel):
    wavelength = np.arange(680, 780, 0.3)
    spectra = narrow_line(wavelength, [1.68] * 5, 0.2)[1] + np.random.default_rng(pixel).normal(
        0, 0.001, (5, len(wavelength))
    )
    spectra[state, pixel : pixel + len(shape)] += height * np.array(shape)
    found = np.argwhere(find_spikes(wavelength, spectra))
    assert {(state, pixel + at) for at in range(len(shape))} <= set(map(tuple, found))
    assert len(found) <= len(shape) + 1


@pytest.mark.parametrize("pixel", [0, 1, 2, -2, -1])
def test_at_an_end_a_spike_is_found_if_it_is_high(pixel):
    spectra = planted.run().spectra.copy()
    spectra[2, pixel] += 0.3
    assert np.argwhere(find_spikes(W, spectra)).tolist() == [[2, pixel % len(W)]]


def test_spikes_do_not_reach_the_result_in_a_batch_or_a_stream():
    run = planted.run()
    spectra, bare = run.spectra.copy(), run.bare.copy()
    spectra[[0, 2, 2, 4], [30, 100, 101, 200]] += [0.8, 2, 0.9, 0.3]
    bare[150] += 0.5
    options = {**run.hidden, "bare": bare}
    result, tracker = rr.retrieve(W, spectra, **options), rr.Tracker(W, spectra[0], **options)
    assert result.trusted.all()
    assert np.array_equal(result.spectra, spectra)
    assert planted.error(result, run.truth) < 0.005
    assert all(tracker.update(row).trusted for row in spectra[1:])
    assert planted.error(tracker.latest, run.truth[-1]) < 0.008
    assert not rr.retrieve(W, spectra, despike=False, **options).trusted.all()
