from dataclasses import fields, replace

import numpy as np
import planted
import pytest
import xarray
from matplotlib import pyplot

import reflectornn as rr


@pytest.fixture(scope="module")
def result():
    run = planted.run()
    spectra = run.spectra.copy()
    spectra[2] = np.nan
    return rr.retrieve(
        planted.WAVELENGTH, spectra, **run.stated, stimulus=[20, 50, 80, 50, 20], stimulus_unit=r"$\bad{$"
    )


@pytest.mark.parametrize("absent", [{}, {"bare": None, "baseline": None}])
def test_a_saved_result_reopens_whole(result, tmp_path, absent):
    result = replace(result, **absent)
    reopened = rr.load(rr.save(result, tmp_path / "out"))
    for field in fields(result):
        np.testing.assert_equal(getattr(reopened, field.name), getattr(result, field.name))
    assert reopened.settings["stack"] == "film 25 / SiO2:Malitson 287 / Si:Franta-20C"
    assert reopened.settings["versions"]["reflectornn"] == rr.__version__


@pytest.mark.usefixtures("unrendered")
def test_the_table_holds_every_state(result, tmp_path):
    table = np.genfromtxt(
        rr.save(result, tmp_path) / "nk.csv", delimiter=",", names=True, dtype=None
    ).reshape(5, -1)
    assert table.dtype.names == ("state", "wavelength_nm", "n", "k", "n_std", "k_std", "trusted")
    for name in ("n", "k", "n_std", "k_std"):
        assert table[name] == pytest.approx(getattr(result, name), rel=1e-5)
    assert list(table["trusted"][:, 0]) == [True, True, False, True, True]


@pytest.mark.usefixtures("unrendered")
def test_nothing_is_overwritten_unasked(result, tmp_path):
    (tmp_path / "nk.csv").write_text("mine")
    with pytest.raises(rr.InputError, match="already holds nk"):
        rr.save(result, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert sorted(p.name for p in rr.save(result, tmp_path, overwrite=True).iterdir()) == [
        "nk.csv",
        "overview.png",
        "result.nc",
        "states.csv",
    ]


def test_a_failed_write_leaves_no_part_behind(result, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("reflectornn.output.pictures.write_picture", full_disk)
    with pytest.raises(rr.InputError, match="No space"):
        rr.save(result, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("unrendered")
def test_what_is_not_a_result_is_refused(result, tmp_path):
    newer = xarray.load_dataset(rr.save(result, tmp_path) / "result.nc").assign_attrs(format_version=99)
    newer.to_netcdf(tmp_path / "newer.nc")
    for name, cause in (("newer.nc", "upgrade"), ("nk.csv", "not a result"), ("absent", "no saved result")):
        with pytest.raises(rr.InputError, match=cause):
            rr.load(tmp_path / name)


def test_the_plot_draws_n_and_dashes_what_is_not_trusted(result):
    """The missing frame holds its neighbour's n, so it is only named. The way back is dotted."""
    figure = rr.plot(replace(result, trusted=result.trusted & (np.arange(5) != 1)))
    lines = next(axes for axes in figure.axes if axes.get_ylabel() == "n").lines
    assert np.array_equal([line.get_ydata() for line in lines], result.n[[0, 1, 3, 4]])
    assert [line.get_linestyle() for line in lines] == ["-", "--", ":", ":"]
    assert figure.legends[0].get_texts()[-1].get_text().endswith("nor\ntrusted:\nstate 2")
    pyplot.close(figure)
