from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr
from reflectornn.analysis.resonance import Resonance
from reflectornn.cli import app
from reflectornn.output.netcdf import write_netcdf
from reflectornn.simulation.heating import heat

W = planted.WAVELENGTH
ENERGY = 1239.841984 / W
KELVIN = np.linspace(10, 400, 14)


def law(kelvin, at_zero=1.89, coupling=0.03, theta=250):
    return at_zero - 2 * coupling / (np.exp(theta / kelvin) - 1)


def film(*lines):
    """Lorentz lines of (strength, energy, width), under an ultraviolet band."""
    return np.sqrt(
        6 + sum(f * e**2 / (e**2 - ENERGY**2 - 1j * c * ENERGY) for f, e, c in [*lines, (6, 3.4, 0.7)])
    )


@cache
def heated(**options):
    run = planted.run()
    return rr.retrieve(
        W, run.spectra, stimulus=[20, 50, 80, 110, 140], stimulus_unit="°C", **run.stated, **options
    )


def holding(index, std=0.003, **fields):
    """A result with exactly this n + ik."""
    index = np.atleast_2d(index)
    flat, states = np.ones(index.shape), len(index)
    exact = {
        "n": index.real,
        "k": index.imag,
        "n_std": std * flat,
        "k_std": std * flat,
        "dn_std": std * flat,
        "dk_std": std * flat,
        "spectra": flat,
        "fit": flat,
    }
    labels = {"trusted": np.ones(states, bool), "reasons": [""] * states, "stimulus": np.arange(states)}
    return replace(heated(), **{**exact, **labels, **fields})


def test_planted_excitons_are_recovered_from_spectra_within_their_error_bars():
    lines, step = rr.excitons(heated()), np.array(planted.PROGRESS)
    assert list(lines) == ["A", "B"]
    truths = {
        "A": (1.88 - 0.04 * step, 0.08 + 0.03 * step, 0.35),
        "B": (2.08 - 0.03 * step, 0.16 + 0.02 * step, 0.6),
    }
    for name, values in truths.items():
        for field, truth, precision in zip(
            ("energy", "width", "strength"), values, (0.002, 0.08, 0.12), strict=True
        ):
            found, std = getattr(lines[name], field), getattr(lines[name], f"{field}_std")
            assert np.all(abs(found - truth) < 2 * std)
            assert np.all(std < precision * truth)


@given(st.floats(1.75, 2.3), st.floats(0.025, 0.15), st.floats(2, 20), st.floats(-0.03, 0.03))
def test_any_single_line_is_followed(energy, width, height, step):
    strength, path = height * width / energy, energy + step * np.arange(3)
    lines = rr.excitons(holding([film((strength, at, width)) for at in path]))
    assert list(lines) == ["A"]
    assert lines["A"].energy == pytest.approx(path, abs=0.02 * width)
    assert lines["A"].width == pytest.approx(width, rel=0.04)
    assert lines["A"].strength == pytest.approx(strength, rel=0.08)
    for field, true in (("energy", path), ("width", width), ("strength", strength)):
        assert np.all(abs(getattr(lines["A"], field) - true) < 2 * getattr(lines["A"], f"{field}_std"))


def test_lines_keep_their_names_as_one_fades_and_another_appears():
    shares = [1, 0.8, 0.5, 0.2, 0, 0, 0.5, 1]
    states = [film((0.3 * x, 1.9, 0.03), (0.2 * (1 - x), 1.82, 0.04), (0.5, 2.2, 0.1)) for x in shares]
    lines = rr.excitons(holding(states, trusted=np.arange(8) != 1))
    assert list(lines) == ["A", "B", "X1"]
    assert np.isfinite(lines["A"].energy).tolist() == [1, 0, 1, 1, 0, 0, 1, 1]
    assert np.isfinite(lines["X1"].energy).tolist() == [0, 0, 1, 1, 1, 1, 1, 0]
    assert np.nanmax(abs(lines["X1"].energy - 1.82)) < 0.001
    assert list(rr.excitons(holding(states), window=(2.0, 2.5))) == ["A"]


@pytest.mark.parametrize("name", ["WS2:Munkhbat-o", "WS2:Hsu-1L", "WS2:Zotev-o"])
def test_both_excitons_of_measured_ws2_are_found(name):
    index = rr.material(name).nk(W)
    found = np.array([x.energy[0] for x in rr.excitons(holding(index, std=0.03)).values()])
    crests = [ENERGY[np.argmax((index**2).imag * (abs(ENERGY - near) < 0.06))] for near in (2.0, 2.4)]
    assert found[0] == pytest.approx(crests[0], abs=0.005)
    assert abs(found - crests[1]).min() < 0.025


def test_a_faint_2s_line_is_found_beside_a_sharp_1s():
    lines = rr.excitons(holding(film((1.0, 1.725, 0.008), (0.02, 1.855, 0.012))))
    assert [x.energy[0] for x in lines.values()] == pytest.approx([1.725, 1.855], abs=0.0005)


@pytest.mark.parametrize("name", ["MoS2", "WS2:Zotev-o", "WSe2"])
def test_a_page_and_a_map_measure_the_lowest_line_as_excitons_does(name):
    """Measured lines are not Lorentzian, so another measure would differ by several meV."""
    axis = np.linspace(420, 840, len(W))
    states = heat(rr.material(name), np.array([20.0, 80, 140]), axis)
    quick, line = Resonance.lowest(axis, states[0]), rr.excitons(holding(states, wavelength=axis))["A"]
    assert [quick.energy(x) for x in states] == pytest.approx(line.energy, abs=0.0003)
    assert line.shift[-1] == pytest.approx(-0.0237, abs=0.005)


def test_the_quick_measure_follows_a_line_far_but_takes_no_trion_for_it():
    quick = Resonance.lowest(W, film((0.3, 1.9, 0.012)))
    assert quick.energy(film((0.3, 1.81, 0.05))) == pytest.approx(1.81, abs=0.001)
    assert np.isnan(quick.energy(film((0.08, 1.87, 0.012))))
    assert np.isnan(quick.energy(film()))
    assert Resonance.lowest(W, 1.5 + 0j * W) is None


def test_a_film_without_lines_shows_none(tmp_path):
    wiggles = np.random.default_rng(0).normal(0, 0.002, (2, len(W)))
    lines = rr.excitons(holding(film() + wiggles * 1j))
    assert not lines
    assert (rr.save(lines, tmp_path) / "excitons.png").exists()


def test_the_bose_einstein_law_is_recovered_from_spectra_of_10_to_400_kelvin():
    truth = np.array([film((0.3, law(t), 0.05 + t / 1e4), (0.5, law(t) + 0.2, 0.12)) for t in KELVIN])
    clean = np.vstack([rr.reflectance(W, planted.STACK, x) for x in (truth, None)])
    *spectra, bare = clean + np.random.default_rng(1).normal(0, 0.001, clean.shape)
    fit = rr.bose_einstein(
        rr.retrieve(W, spectra, bare=bare, baseline=truth[0], stimulus=KELVIN, stimulus_unit="K")
    )
    assert fit.determined
    for name, true, precision in (
        ("energy_at_zero", 1.89, 0.001),
        ("coupling", 0.03, 0.003),
        ("phonon_kelvin", 250, 20),
    ):
        assert abs(getattr(fit, name) - true) < 2 * getattr(fit, f"{name}_std") < 2 * precision


def test_its_error_bars_match_the_scatter_of_repeated_runs():
    noise = np.random.default_rng(0).normal(0, 3e-4, (60, len(KELVIN)))
    fits = [rr.fit_bose_einstein(KELVIN, law(KELVIN) + x) for x in noise]
    for name, true in (("coupling", 0.03), ("phonon_kelvin", 250)):
        errors = [(getattr(fit, name) - true) / getattr(fit, f"{name}_std") for fit in fits]
        assert 0.8 < np.sqrt(np.mean(np.square(errors))) < 1.4


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-3])
@pytest.mark.parametrize(
    "kelvin", [np.linspace(293, 413, 5), np.linspace(293, 413, 200), np.linspace(4, 25, 12)]
)
def test_a_range_that_cannot_fix_the_law_says_so(kelvin, noise):
    fit = rr.fit_bose_einstein(kelvin, law(kelvin) + np.random.default_rng(2).normal(0, noise, len(kelvin)))
    assert not fit.determined
    assert "cannot fix" in fit.reason
    assert np.isnan([fit.energy_at_zero, fit.coupling, fit.phonon_kelvin]).all()


def test_celsius_is_converted_and_the_slope_is_still_given():
    fit = rr.bose_einstein(heated())
    assert fit.kelvin[0] == pytest.approx(293.15)
    assert not fit.determined
    assert fit.slope == pytest.approx(-0.04 / 120, abs=2 * fit.slope_std)


@given(st.floats(0.3, 5), st.floats(0.04, 0.8), st.floats(0.05, 3), st.floats(0, 4))
def test_causal_films_pass_the_kramers_kronig_check_wherever_they_absorb(energy, width, strength, plasma):
    index = np.sqrt(film((strength * width, energy, width)) ** 2 - plasma**2 / (ENERGY * (ENERGY + 0.2j)))
    check = rr.kramers_kronig(holding(index, std=0))
    assert check.consistent.all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.real + 1.3j * x.imag,
        lambda x: x.real + 1j * np.interp(W + 6, W, x.imag),
        lambda x: x + (W - 600) / 300,
    ],
)
def test_acausal_films_fail_it(spoil):
    assert rr.kramers_kronig(holding([planted.film(0), spoil(planted.film(0))])).consistent.tolist() == [
        True,
        False,
    ]


def test_k_is_rebuilt_from_n_and_not_copied():
    true = planted.film(0)
    bump = 0.2 * np.exp(-(((W - 560) / 6) ** 2)) * np.sin((W - 560) / 3)
    assert abs(rr.kramers_kronig(holding(true + 1j * bump)).rebuilt - true.imag).max() < 0.1 * bump.max()


@pytest.mark.usefixtures("unrendered")
def test_the_sensitivity_map_is_what_retrieving_nudged_spectra_gives(tmp_path):
    run, oxide = planted.run(), rr.Material(W, rr.material("SiO2").nk(W), "in no file")
    options = {
        "baseline": run.truth[0],
        "stack": rr.Stack([rr.Film(25), rr.Layer(oxide, 287)], "Si"),
        "na": 0,
    }

    def retrieve(spectra):
        return rr.retrieve(W, spectra / run.bare - 1, quantity="contrast", method="network", **options)

    found = rr.sensitivity(rr.load(rr.save(retrieve(run.spectra), tmp_path)))
    assert (found.state, found.top.sum()) == (4, len(W) // 10)
    for pixel in (30, 170):
        nudged = run.spectra.copy()
        nudged[4, pixel] *= 1.02
        change = abs(retrieve(nudged).n[4] - retrieve(run.spectra).n[4]).mean()
        assert found.importance[pixel] == pytest.approx(change, rel=1e-3)
        assert change > 1e-5


def test_the_correlation_matrix_is_pearsons_over_all_trusted_states():
    spectra, n = np.random.default_rng(3).random((2, 9, len(W)))
    results = [holding(n[part] + 0j, spectra=spectra[part]) for part in (np.s_[:4], np.s_[4:])]
    results[1].trusted[-1] = False
    assert rr.correlation(results).matrix == pytest.approx(
        np.corrcoef(spectra[:-1].T, n[:-1].T)[: len(W), len(W) :]
    )


def test_scores_stand_beside_the_control():
    truth = planted.run().truth
    scores = rr.scores(holding(truth + 0.1), truth)
    n, k, moved = truth[1:].real, truth[1:].imag, truth[1:] - truth[0]
    assert [scores.ours[key] for key in ("ras_n", "ras_k", "pcc_n")] == pytest.approx(
        [1 - 0.1 / n.mean(), 1, 1]
    )
    assert scores.ours["ras"] == pytest.approx(1 - 0.1 / np.sqrt(2) / np.mean([n, k]))
    assert scores.control["ras_k"] == pytest.approx(1 - np.sqrt(np.mean(moved.imag**2)) / k.mean())
    assert scores.control["pcc_n"] == pytest.approx(np.mean([np.corrcoef(truth[0].real, x)[0, 1] for x in n]))
    assert rr.scores(holding(truth + 0.1), [rr.Material(W, x) for x in truth[1:]]).ours == pytest.approx(
        scores.ours
    )


@pytest.mark.parametrize(
    ("analyse", "cause"),
    [
        (lambda: rr.excitons("results"), "takes a Result"),
        (lambda: rr.excitons(heated(), window=(500, 700)), "two energies in eV"),
        (lambda: rr.excitons(holding(film(), trusted=np.zeros(1, bool))), "No state"),
        (lambda: rr.bose_einstein(heated(), "Z"), "lines are: A, B"),
        (lambda: rr.bose_einstein(replace(heated(), stimulus_unit="V")), "not K or C"),
        (lambda: rr.bose_einstein(heated(), kelvin=[1, 2]), "each of the 5 states"),
        (lambda: rr.fit_bose_einstein([-20, 0, 20], [1.9, 1.8, 1.7]), "in kelvin"),
        (lambda: rr.sensitivity(heated(), state=0), "other than the starting one"),
        (lambda: rr.sensitivity(replace(heated(), n=heated().n + 1)), "no longer give"),
        (lambda: rr.correlation(holding(film())), "at least three"),
        (lambda: rr.scores(heated(), planted.run().truth[:2]), "each of the 5 states"),
    ],
)
def test_bad_input_is_named(analyse, cause):
    with pytest.raises(rr.InputError, match=cause):
        analyse()


def test_a_result_of_the_first_format_can_be_analysed():
    result = rr.load(Path(__file__).with_name("stored") / "result-1.nc")
    assert result.stack is None
    assert rr.sensitivity(result).importance.min() > 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["excitons"], "C): 1.8"),
        (["bose-einstein", "--line", "b", "--kelvin", "10,5 50 100 200 300"], "meV/K"),
        (["kramers-kronig"], "in 5 of 5 states"),
        (["sensitivity", "--state", "2"], "top 10%"),
        (["correlation"], "Over 5 spectra"),
        (["scores", *["MoS2"] * 4], "control"),
    ],
)
def test_each_command_draws_its_figure_and_replaces_nothing(tmp_path, capsys, words, said):
    write_netcdf(heated(method="network"), tmp_path / "result.nc")
    app(command := [words[0], str(tmp_path), *words[1:]], standalone_mode=False)
    printed, errors = capsys.readouterr()
    assert (said in printed, errors.strip()) == (True, "")
    assert (tmp_path / f"{words[0]}.png").stat().st_size > 20_000
    assert len((tmp_path / f"{words[0]}.csv").read_text().splitlines()) > 4
    with pytest.raises(rr.InputError, match="already holds"):
        app(command, standalone_mode=False)
