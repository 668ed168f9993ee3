"""When an assumption breaks, a state is either right within its bands or not trusted."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH, assert_honest, cover, error, noisy

import reflectornn as rr


@pytest.fixture
def run():
    return planted.run()


@pytest.mark.parametrize("method", ["hybrid", "network"])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("blocked", "blocked"), ("slipped", "slip off"), ("missing", "missing"), ("half off", "partly off")],
)
def test_a_bad_frame_is_named_and_spoils_no_other(run, method, fault, reason):
    spectra = run.spectra.copy()
    spectra[2] = {
        "blocked": np.random.default_rng(0).normal(0, 0.001, 240),
        "slipped": run.bare,
        "missing": np.nan,
        "half off": 0.6 * spectra[2] + 0.4 * run.bare,
    }[fault]
    result = rr.retrieve(WAVELENGTH, spectra, method=method, **run.hidden)
    without = rr.retrieve(WAVELENGTH, np.delete(spectra, 2, 0), method=method, **run.hidden)
    assert list(result.trusted) == [True, True, False, True, True]
    assert reason in result.reasons[2]
    assert np.delete(result.n, 2, 0) == pytest.approx(without.n)


def test_a_lamp_jump_is_not_read_as_a_change(run):
    result = rr.retrieve(WAVELENGTH, run.spectra * np.c_[[1, 1, 1.35, 1, 1]], **run.hidden)
    assert error(result, run.truth) < 0.002


def test_a_bare_spectrum_for_each_state_takes_out_a_drifting_lamp(run):
    colour = 1 + 0.01 * np.arange(5)[:, None] * np.linspace(-1, 1, 240)
    noise = np.random.default_rng(0).normal(0, 0.001, colour.shape)
    result = rr.retrieve(
        WAVELENGTH, run.spectra * colour, bare=run.bare * colour + noise, baseline=run.truth[0]
    )
    assert error(result, run.truth) < 0.004


def test_a_drifting_lamp_alone_stays_within_the_bands(run):
    colour = 1 + 0.01 * np.arange(5)[:, None] * np.linspace(-1, 1, 240)
    assert cover(rr.retrieve(WAVELENGTH, run.spectra * colour, **run.hidden), run.truth) > 0.9


def test_swelling_is_not_read_as_a_change_of_index(run):
    grown = 25 * (1 + 0.015 * np.arange(5))
    spectra = [
        planted.by_tmm(WAVELENGTH, [pair, ("SiO2", 287)]) for pair in zip(run.truth, grown, strict=True)
    ]
    tracker = rr.Tracker(WAVELENGTH, spectra[0], **run.hidden)
    last = [tracker.update(spectrum) for spectrum in spectra[1:]][-1]
    assert error(last, run.truth[-1]) < 0.005
    assert last.thickness == pytest.approx(grown[-1], abs=0.3)


@pytest.mark.parametrize(
    "mistake",
    [
        {"baseline": "Au"},
        {"baseline": planted.film(0)[::-1], "stack": None},
        {"baseline": "SiO2", "stack": None},
        {"stack": "film 25 / SiO2 90 / Si"},
        {"stack": "film 8 / SiO2 287 / Si"},
        {"stack": "film 25 / SiO2 90 / Si", "baseline": None},
    ],
)
def test_a_wrong_description_is_not_trusted(run, mistake):
    result = rr.retrieve(WAVELENGTH, run.spectra, **{**run.stated, **mistake})
    assert not result.trusted.any()
    assert all(result.reasons)


@pytest.mark.parametrize("stack", ["hidden", "stated"])
@pytest.mark.parametrize("mistake", ["swapped", "bare twice", "noise"])
def test_wrong_files_are_not_trusted(run, stack, mistake):
    spectra, bare = {
        "swapped": (run.bare, run.spectra[0]),
        "bare twice": (run.bare, run.bare),
        "noise": (np.random.default_rng(0).random((2, 240)), run.bare),
    }[mistake]
    assert not rr.retrieve(WAVELENGTH, spectra, **{**getattr(run, stack), "bare": bare}).trusted.any()


def test_a_cap_on_a_hidden_stack_is_not_trusted():
    run = planted.run(above=(("hBN", 30),))
    assert not rr.retrieve(WAVELENGTH, run.spectra, **run.hidden).trusted.any()


def test_a_film_that_does_not_change_shows_no_change():
    run = planted.run(progress=(0,) * 8)
    result = rr.retrieve(WAVELENGTH, run.spectra, **run.hidden)
    assert error(result, run.truth) < 0.001
    assert cover(result, run.truth) > 0.95


@pytest.mark.parametrize("stack", ["hidden", "stated"])
class TestBrokenAssumptions:
    def test_a_related_material_as_baseline(self, run, stack):
        result = rr.retrieve(WAVELENGTH, run.spectra, **{**getattr(run, stack), "baseline": "WS2"})
        assert_honest(result, run.truth, or_doubted="baseline")

    @pytest.mark.parametrize("nm", [3, 8, 80])
    def test_an_unstated_layer_above_the_film(self, stack, nm):
        run = planted.run(above=(("hBN", nm),))
        result = rr.retrieve(WAVELENGTH, run.spectra, **getattr(run, stack))
        assert_honest(result, run.truth, or_doubted=None if nm < 10 else "baseline|stack")

    @pytest.mark.parametrize("jump", [0.5, 0.85, 1.15, 1.6])
    def test_a_lamp_jump_spoils_no_later_frame(self, run, stack, jump):
        result = rr.retrieve(WAVELENGTH, run.spectra * np.c_[[1, 1, jump, 1, 1]], **getattr(run, stack))
        assert_honest(result, run.truth)
        assert result.trusted[3:].all()
        assert abs(result.n - run.truth.real)[3:].std() < 0.01

    @pytest.mark.parametrize("drift", [0.003, 0.01, 0.04])
    def test_a_lamp_whose_colour_drifts(self, run, stack, drift):
        colour = (WAVELENGTH / 600) ** (3 * drift * np.arange(5)[:, None])
        assert_honest(rr.retrieve(WAVELENGTH, run.spectra * colour, **getattr(run, stack)), run.truth)

    @pytest.mark.parametrize("growth", [0.005, 0.02, 0.08])
    def test_a_film_that_swells_unannounced(self, run, stack, growth):
        layers = zip(run.truth, 25 * (1 + growth * np.arange(5)), strict=True)
        spectra = noisy([planted.by_tmm(WAVELENGTH, [pair, ("SiO2", 287)]) for pair in layers])
        assert_honest(rr.retrieve(WAVELENGTH, spectra, **getattr(run, stack)), run.truth)

    @pytest.mark.parametrize(
        ("bare_rows", "hot"),
        [(1, (100, 150, 200, 250)), (1, (100, 200, 300, 400)), (5, (100, 200, 300, 400))],
    )
    def test_a_substrate_that_heats_up(self, run, stack, bare_rows, hot):
        wafers = [f"Si:Vuye-{celsius}C" for celsius in (20, *hot)]
        pairs = zip(run.truth, wafers, strict=True)
        spectra = noisy([planted.by_tmm(WAVELENGTH, [(nk, 25), ("SiO2", 287)], si) for nk, si in pairs])
        bare = noisy([planted.by_tmm(WAVELENGTH, [("SiO2", 287)], si) for si in wafers[::-1]])[::-1]
        result = rr.retrieve(WAVELENGTH, spectra, **{**getattr(run, stack), "bare": bare[:bare_rows]})
        assert_honest(result, run.truth)
        if bare_rows > 1:
            assert result.trusted.all()
            assert error(result, run.truth) < 0.008

    def test_a_film_far_too_thin_to_see(self, stack):
        run = planted.run(nm=0.01)
        options = {**run.hidden, "stack": "film 0.01 / SiO2 287 / Si"} if stack == "stated" else run.hidden
        assert_honest(rr.retrieve(WAVELENGTH, run.spectra, **options), run.truth, or_doubted="hardly shows")

    def test_an_index_matched_film(self, stack):
        truth = rr.material("SiO2").nk(WAVELENGTH) + 0.01 * np.arange(5)[:, None]
        *spectra, bare = noisy([planted.by_tmm(WAVELENGTH, [(nk, 10)], "SiO2") for nk in [*truth, truth[0]]])
        options = {"stack": "film 10 / SiO2"} if stack == "stated" else {}
        assert_honest(
            rr.retrieve(WAVELENGTH, spectra, bare=bare, baseline="SiO2", **options),
            truth,
            or_doubted="hardly shows",
        )


@pytest.mark.parametrize("growth", [0, 0.02, 0.1, -0.08])
def test_the_thickness_may_be_let_change(run, growth, tmp_path):
    grown = 25 * (1 + growth * np.arange(5))
    layers = zip(run.truth, grown, strict=True)
    spectra = noisy([planted.by_tmm(WAVELENGTH, [pair, ("SiO2", 287)]) for pair in layers])
    result = rr.load(rr.save(rr.retrieve(WAVELENGTH, spectra, vary_thickness=True, **run.stated), tmp_path))
    assert result.trusted.all()
    assert error(result, run.truth) < 0.01
    assert_honest(result, run.truth)
    assert np.all(abs(result.thicknesses - grown) < np.minimum(3 * result.thicknesses_std, 0.6))
    assert "thickness_nm" in (tmp_path / "states.csv").read_text()


def test_a_changing_thickness_needs_a_stack(run):
    with pytest.raises(rr.InputError, match="vary_thickness needs a stack"):
        rr.retrieve(WAVELENGTH, run.spectra, vary_thickness=True, **run.hidden)


@pytest.mark.parametrize("nm", [1, 8, 25])
def test_one_spectrum_alone_gives_a_physical_film_with_honest_bands(nm):
    run = planted.run(nm=nm)
    result = rr.retrieve(WAVELENGTH, run.spectra[0], stack=f"film {nm} / SiO2 287 / Si", na=0)
    assert_honest(result, run.truth[0])
    assert result.k[0, -1] < 1  # inside the gap
