"""A file of each format version, as a release wrote it, still opens whole. Released names still work."""

import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import planted
import pytest
import typer
import xarray

import reflectornn as rr
from reflectornn.api.experiment import Experiment
from reflectornn.cli import app
from reflectornn.experiment_file import OUTPUT_KEYS, read_experiment
from reflectornn.maps.store import open_map
from reflectornn.networks.inference import Network
from reflectornn.output.netcdf import write_netcdf

STORED = Path(__file__).with_name("stored")


def test_a_result_of_version_1():
    stored = rr.load(STORED / "result-1.nc")
    assert planted.error(stored, np.array([planted.film(step, stored.wavelength) for step in (0, 1)])) < 0.01
    assert (list(stored.stimulus), stored.stimulus_unit) == ([20, 140], "C")


def test_a_result_of_version_2():
    result = rr.load(STORED / "result-2.nc")
    assert (list(result.stimulus), result.stimulus_unit) == ([4, 77], "K")
    assert np.argwhere(result.left_out["missing"]).tolist() == [[1, 9]]
    assert rr.reflectance(result.wavelength, result.stack, 3 + 0.2j, 0.3) == pytest.approx(result.spectra[0])


def test_a_result_of_version_3():
    result = rr.load(STORED / "result-3.nc")
    assert result.thicknesses == pytest.approx([25, 27], abs=0.2)
    assert planted.error(result, np.array([planted.film(x, result.wavelength) for x in (0, 0.5)])) < 0.01


def test_a_result_of_version_4():
    result = rr.load(STORED / "result-4.nc")
    assert result.parameters["stray light"].values == pytest.approx(0.05, abs=0.005)
    assert result.parameters["film thickness"].unit == "nm"
    assert [layer.nm for layer in result.stack.layers] == [(10, 60), (287, 287)]
    assert (result.noise[0, 0], result.budget["noise"].shape) == (0.001, (2,))
    assert planted.error(result, np.array([planted.film(x, result.wavelength) for x in (0, 0.5)])) < 0.01


def test_older_results_get_bands_of_change_as_if_their_states_were_independent():
    result = rr.load(STORED / "result-4.nc")
    assert result.dn_std == pytest.approx(np.array([0 * result.n[0], np.hypot(*result.n_std)]))


def test_a_result_of_version_5():
    result = rr.load(STORED / "result-5.nc")
    truth = np.array([planted.film(x, result.wavelength) for x in (0, 0.5)])
    assert np.mean(abs(result.dk - (truth - truth[0]).imag) <= 1.96 * result.dk_std) > 0.9
    assert np.median(result.dn_std[1]) < np.median(result.n_std[1])
    assert (result.settings["quantity"], result.stack.backside) == ("(R0-R)/R0", None)


def test_a_joint_result_of_version_5():
    series, delta = rr.load(STORED / "result-5-joint.nc").channels
    assert (series.spectra.shape, series.sample, series.noise) == ((2, 24), "é/1", None)
    assert (delta.instrument, delta.angle, delta.noise[0, 0]) == ("M-2000", 70, 0.1)
    film = planted.film(0, delta.wavelength)
    assert rr.psi_delta(delta.wavelength, delta.stack, film, angle=70)[1] == pytest.approx(delta.spectra[0])


def test_a_result_of_version_6():
    result = rr.load(STORED / "result-6.nc")
    assert (list(result.time), result.rate_unit) == ([0, 10, 20, 30], "nm/s")
    assert result.thicknesses == pytest.approx([300, 330, 360, 390], rel=0.01)
    assert result.rate == pytest.approx(3, abs=0.1)
    assert result.share == pytest.approx(1 - 300 / result.thicknesses, abs=0.02)
    assert [(x.name, round(x.n.mean(), 2)) for x in result.phases] == [("film", 1.55), ("solvent", 1.33)]


@pytest.mark.parametrize("version", range(1, 6))
def test_an_older_result_has_no_process_and_can_be_saved_again(version, tmp_path):
    old = rr.load(STORED / f"result-{version}.nc")
    assert (old.time, old.rate, old.rate_unit, old.share, old.phases) == (None, None, "", None, [])
    write_netcdf(old, tmp_path / "result.nc")
    assert rr.load(tmp_path)._repr_html_() == old._repr_html_()


@pytest.mark.parametrize("name", ["1", "2", "3", "4", "5", "5-joint", "6"])
def test_a_result_that_is_opened_and_saved_again_keeps_every_array(name, tmp_path):
    write_netcdf(rr.load(STORED / f"result-{name}.nc"), tmp_path / "result.nc")
    old, new = (
        xarray.load_dataset(x, engine="h5netcdf")
        for x in (STORED / f"result-{name}.nc", tmp_path / "result.nc")
    )
    for key in old.variables:
        np.testing.assert_array_equal(new[key].values, old[key].values, err_msg=key)


def test_every_key_in_the_template_of_release_0_3_is_read(tmp_path):
    text = re.sub(r"(?m)^# (?=\w+ = )", "", (STORED / "experiment-1-template.toml").read_text("utf-8"))
    (tmp_path / "experiment.toml").write_text(text, "utf-8")
    options = read_experiment(tmp_path / "experiment.toml")
    assert {"format_version", *options} == set(re.findall(r"(?m)^(\w+) = ", text))
    experiment = Experiment(**{key: x for key, x in options.items() if key not in OUTPUT_KEYS})
    assert (experiment.mirror_exposure, experiment.vary_thickness) == (0.1, True)


def test_the_arguments_and_options_of_release_0_3_remain():
    released = json.loads((STORED / "names-0.3.json").read_text("utf-8"))
    for name, arguments in released["calls"].items():
        assert set(arguments) <= set(inspect.signature(getattr(rr, name)).parameters), name
    commands = typer.main.get_command(app).commands
    for name, options in released["commands"].items():
        assert set(options) <= {x for one in commands[name].params for x in one.opts + one.secondary_opts}, (
            name
        )


def test_a_recording_and_an_experiment_of_version_1():
    options = read_experiment(STORED / "experiment-1.toml")
    assert options.pop("output") == STORED / "results"
    spectra = rr.read_spectra(options["series"])
    assert (list(spectra.stimulus), spectra.stimulus_unit) == ([20, 80], "C")
    assert spectra.values[0] == pytest.approx(
        rr.reflectance(spectra.wavelength, options["stack"], planted.film(0, spectra.wavelength))
    )


def test_a_map_of_version_1(tmp_path):
    shutil.unpack_archive(STORED / "map-1.zip", tmp_path)
    found = open_map(tmp_path)
    assert found["thickness"].values[0] == pytest.approx([0, 25], abs=0.1)
    assert found["k"].values[0, 1, 0] == pytest.approx(
        planted.film(0, found["wavelength"].values).imag, abs=0.02
    )


def test_a_map_of_version_3(tmp_path):
    """Silica that grows by 2 nm/s, beside a bare place."""
    shutil.unpack_archive(STORED / "map-3.zip", tmp_path)
    found = open_map(tmp_path)
    assert found["thicknesses"].values[0, 1] == pytest.approx([25, 145, 265], abs=0.5)
    assert (found["rate"].values[0, 1], found["rate"].units) == (pytest.approx(2, abs=0.01), "nm/s")
    assert found["n"].values == pytest.approx(rr.material("SiO2").nk(found["wavelength"]).real, abs=0.002)


@pytest.mark.parametrize("version", [1, 2])
def test_a_model(version):
    path, run = STORED / f"model-{version}.zip", planted.run()
    assert Network.load(path).about["format_version"] == version
    result = rr.retrieve(planted.WAVELENGTH, run.spectra, model=path, **run.hidden)
    assert (result.method, result.settings["model"]) == ("hybrid", Network.load(path).about["command"])
    assert planted.error(result, run.truth) < 0.005
