import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import distributed
import lab
import numpy as np
import planted
import pytest
import xarray
import zarr
from planted import WAVELENGTH

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.maps import run as map_run
from reflectornn.maps.cluster import connected
from reflectornn.maps.cube import open_cube
from reflectornn.maps.fields import BARE, FAILED, FILM, PENDING, WORKERS_DIED
from reflectornn.maps.store import open_map

NM = np.array([[0, 0, 0.7, 3], [0, 12, 12, 25], [25, 25, 60, 60]])
SHIFT = 0.02 * np.array([[0, 0, 0.5, -0.5], [0, 0, 1, -1], [0.3, -0.3, 0.6, 0]])  # eV, as from strain
FILMED = NM > 0
QUIET = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def truth(place):
    strained = 1239.841984 / (1239.841984 / WAVELENGTH - SHIFT[place])
    return np.array([planted.film(progress, strained) for progress in (0, 0.3, 0.6)])


@pytest.fixture(scope="module")
def cube():
    rng = np.random.default_rng(0)
    clean = [
        [planted.by_tmm(WAVELENGTH, [(nk, NM[at]), ("SiO2", 287)]) for nk in truth(at)]
        for at in np.ndindex(3, 4)
    ]
    values = np.reshape(clean, (3, 4, 3, -1)) * rng.uniform(0.99, 1.01, (3, 4, 3, 1))
    axes = {"y": [0, 0.5, 1], "x": [0, 0.5, 1, 1.5], "celsius": [20, 50, 80], "wavelength": WAVELENGTH}
    return xarray.DataArray(values + rng.normal(0, 0.001, values.shape), axes, name="reflectance")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    np.savetxt(folder / "bare.csv", np.c_[WAVELENGTH, planted.run().bare])
    np.savetxt(
        folder / "film.csv", np.c_[WAVELENGTH, planted.film(0).real, planted.film(0).imag], header="nm n k"
    )
    return {"bare": folder / "bare.csv", "baseline": folder / "film.csv"}


@pytest.fixture(scope="module")
def cluster():
    """A real scheduler, and workers in processes of their own, on loopback."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(distributed.LocalCluster(n_workers=0, host="127.0.0.1", **QUIET))
        words = [
            "-m",
            "dask",
            "worker",
            scheduler.scheduler_address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
        ]
        workers = [
            subprocess.Popen(
                [sys.executable, *words, "--no-nanny", "--no-dashboard"], stderr=subprocess.DEVNULL
            )
            for _ in range(2)
        ]
        for worker in workers:
            stack.enter_context(worker)
            stack.callback(worker.kill)
        lab.until(lambda: len(scheduler.scheduler.workers) == 2)
        yield scheduler.scheduler_address, workers


def assert_recovered(found, where=FILMED):
    assert (found["status"].values[where] == FILM).all()
    assert found["trusted"].values[where].all()
    miss = abs(found["thickness"].values - NM)[where]
    assert np.all(miss < 0.1 + 0.01 * NM[where])
    assert np.all(miss < 4 * found["thickness_std"].values[where])
    assert found["exciton"].values[where, 0] == pytest.approx(1.88 + SHIFT[where], abs=0.002)
    for place in zip(*np.nonzero(where), strict=True):
        one = found.isel(y=place[0], x=place[1]).load()
        assert planted.cover(one, truth(place)) > 0.85
        assert planted.error(one, truth(place)) < (0.01 if NM[place] > 5 else 0.05)


def test_the_command_recovers_thickness_and_strain_with_the_stack_hidden(cube, sample, tmp_path):
    spoilt = cube.copy()
    spoilt[2, 0], spoilt[0, 0] = np.nan, np.random.default_rng(0).random((3, 240))
    spoilt.to_netcdf(tmp_path / "scan.nc", engine="h5netcdf")
    words = ["map", "scan.nc", "--bare", sample["bare"], "--baseline", sample["baseline"], "-o", "out"]
    with lab.command(tmp_path, *words) as process:
        said = process.stdout.read()
    assert process.returncode == 0, said
    assert "8 film, 2 bare, 2 failed" in said
    assert "Traceback" not in said
    found = xarray.open_zarr(tmp_path / "out/map.zarr")
    assert list(found["status"].values[:, 0]) == [FAILED, BARE, FAILED]
    assert "lacks most of its pixels" in found["reasons"].values[2, 0, 0]
    assert list(found["state"].values) == [20, 50, 80]
    assert_recovered(found, FILMED & np.isfinite(spoilt.values).all((2, 3)))
    assert (tmp_path / "out/maps.png").stat().st_size > 10_000


def test_a_stopped_map_goes_on_and_outlives_a_killed_worker(cube, sample, cluster, tmp_path):
    address, workers = cluster
    options = {"scheduler": address, "stack": "film 20 / SiO2 282 / Si", "na": 0, **sample}

    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rr.retrieve_map(cube, tmp_path, progress=interrupt, **options)
    assert (xarray.open_zarr(tmp_path / "map.zarr")["status"].values == PENDING).sum() == 8
    counts = []

    def kill_one(done, total):
        counts.append(done)
        if done == 5:
            os.kill(workers[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    found = rr.retrieve_map(cube, tmp_path, progress=kill_one, overwrite=True, **options)
    assert counts == list(range(4, 13))
    assert (found["status"].values[~FILMED] == BARE).all()
    assert_recovered(found)
    for other_cube, change in ((cube, {"na": 0.1}), (cube * 1.001, {})):
        with pytest.raises(rr.InputError, match="other data or settings"):
            rr.retrieve_map(other_cube, tmp_path, **{**options, **change})


@pytest.fixture
def small(cube, sample, cluster, tmp_path, monkeypatch):
    """A finished map of two places in `out`, and the options that made it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(map_run, "write_maps", lambda found, first, path: path.write_text(str(found.attrs)))
    cube[2:, 1:3, :1].to_netcdf("scan.nc", engine="h5netcdf")
    options = {name: shutil.copy(path, path.name) for name, path in sample.items()}
    options |= {"scheduler": cluster[0], "stack": "film 25 / SiO2 287 / Si", "na": 0}
    rr.retrieve_map("scan.nc", "out", **options)
    return options


def test_a_rerun_keeps_a_map_only_if_every_input_is_the_same(small, capsys):
    def said(*words):
        app(
            ["map", "scan.nc", "-o", "out", *(f"--{x}={y}" for x, y in small.items()), *words],
            standalone_mode=False,
        )
        return capsys.readouterr().out

    def files():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    before = files()
    assert "nothing was retrieved" in said() and "Wrote" not in said("--overwrite")
    Path("other").mkdir()
    np.savetxt("other/bare.csv", np.loadtxt("bare.csv") * [1, 1.01])
    with pytest.raises(rr.InputError, match="differs in bare"):
        said("--bare", "other/bare.csv")
    moved = xarray.load_dataset("scan.nc")["reflectance"].assign_coords(x=[5, 6])
    with pytest.raises(rr.InputError, match="differs in spectra"):
        rr.retrieve_map(moved, "out", **small)
    np.savetxt("film.csv", np.loadtxt("film.csv") * [1, 1.002, 1], header="nm n k")
    with pytest.raises(rr.InputError, match="differs in baseline"):
        said()
    with pytest.raises(rr.InputError, match="No Dask scheduler"):
        said("--overwrite", "--scheduler", "nonsense://")
    assert files() == before

    def second_map(done, total):
        with ThreadPoolExecutor(1) as pool:
            error = pool.submit(rr.retrieve_map, "scan.nc", "out", overwrite=True, **small).exception()
        assert "Another run is writing" in str(error)
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rr.retrieve_map("scan.nc", "out", overwrite=True, progress=second_map, **small)
    assert not Path("out/maps.png").exists()
    assert "keeping 1 of the 2 tiles" in said("--overwrite")
    assert files()[Path("out/map.zarr/n/0.0.0.0")] != before[Path("out/map.zarr/n/0.0.0.0")]


def test_tiles_whose_workers_died_are_tried_again(small):
    group, counts = zarr.open_group("out/map.zarr", mode="r+"), []
    group["status"][0, 1], group["reasons"][0, 1, 0] = FAILED, WORKERS_DIED
    found = rr.retrieve_map("scan.nc", "out", progress=lambda done, _: counts.append(done), **small)
    assert counts == [1, 2]
    assert (found["status"].values == FILM).all()


@pytest.mark.parametrize(
    ("version", "words"), [(1, "did not note its inputs"), (2, "differs in"), (3, "differs in")]
)
def test_a_stored_map_opens_and_is_not_taken_for_this_one(cube, sample, tmp_path, version, words):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"map-{version}.zip", tmp_path / "map.zarr")
    with pytest.raises(rr.InputError, match=f"{words}.* ask to overwrite"):
        rr.retrieve_map(cube, tmp_path, **sample)
    found = open_map(tmp_path / "map.zarr")
    assert found.attrs["format_version"] == version
    assert found["thickness"].values[0] == pytest.approx([0, 25], abs=0.1)


def test_a_map_is_not_written_over_or_into_its_inputs(cube, sample, tmp_path):
    cube.to_zarr(scan := tmp_path / "map.zarr", zarr_format=2)
    inside = {**sample, "bare": shutil.copy(sample["bare"], scan)}
    for source, output, options in ((scan, tmp_path, sample), (scan, scan, sample), (cube, tmp_path, inside)):
        with pytest.raises(rr.InputError, match="the input"):
            rr.retrieve_map(source, output, overwrite=True, **options)


def test_a_scheduler_with_no_workers_is_not_waited_for_in_silence(caplog):
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", **QUIET) as empty,
        connected(empty.scheduler_address, None),
    ):
        lab.until(lambda: f"dask worker {empty.scheduler_address}" in caplog.text, 10)


def test_contrast_with_no_baseline(cube, cluster, tmp_path):
    contrast = (cube[1:2, :3] / planted.by_tmm(WAVELENGTH, [("SiO2", 287)]) - 1).rename("contrast")
    found = rr.retrieve_map(contrast, tmp_path, scheduler=cluster[0], stack="film 12 / SiO2 287 / Si", na=0)
    assert list(found["status"].values[0]) == [BARE, FILM, FILM]
    assert np.diff(found["exciton"].values[0, 1:, 0]) == pytest.approx(0.02, abs=0.002)


def test_preparing_needs_no_more_memory_for_a_larger_cube(cube, sample, tmp_path, monkeypatch):
    peaks = []
    monkeypatch.setattr("reflectornn.maps.reference.CANDIDATES", 2)  # fits are slow while memory is traced
    for repeats in (4, 4, 16):
        tiled = np.tile(cube.values, (4 * 4, repeats * 3, 1, 1))
        path = tmp_path / f"{len(peaks)}.nc"
        xarray.DataArray(tiled, {"wavelength": WAVELENGTH}, cube.dims).to_netcdf(path, engine="h5netcdf")
        tracemalloc.start()
        opened, experiment = (
            open_cube(path, None, None, None),
            map_run.open_experiment({"series": path, **sample}),
        )
        map_run.fingerprint(experiment, map_run._contents(opened))
        map_run._prepare(opened, experiment, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 0.2 * tiled.nbytes


def written(cube, path, form):
    rows = [
        (x, y, t, cube.sel(x=x, y=y, celsius=t).values)
        for t in (20, 50, 80)
        for y in cube.y.values
        for x in cube.x.values
    ]
    if form == "zarr":
        energy = ("wavelength", 1239.841984 / WAVELENGTH, {"units": "eV"})
        turned = (
            (100 * cube)
            .assign_coords(wavelength=energy)
            .rename(wavelength="Energy", x="X")
            .assign_attrs(units="%")
        )
        turned.transpose("Energy", "celsius", "X", "y").to_zarr(path, zarr_format=2)
    elif form == "long":
        lines = [
            f"{w:.8f}\t{y}\t{x}\t{t}\t{r:.8f}"
            for x, y, t, values in rows
            for w, r in zip(WAVELENGTH, values, strict=True)
        ]
        path.write_text("\n".join(["Wavelength (nm)\tY (um)\tX (um)\tT\tR", *lines]))
    else:
        jitter = np.random.default_rng(0).normal(0, 0.004 * (form == "jittered"), (len(rows), 2))
        lines = [
            ["x", "y", "T", *WAVELENGTH],
            *([x + dx, y + dy, t, *r] for (x, y, t, r), (dx, dy) in zip(rows, jitter, strict=True)),
        ]
        text = "\n".join(",".join(map(str, line)) for line in lines)
        path.write_text("A scan\n\n" + text.replace(",", ";").replace(".", ",") if form == "commas" else text)
    return path


@pytest.mark.parametrize("form", ["zarr", "long", "wide", "commas", "jittered"])
def test_every_form_gives_the_same_cube(cube, tmp_path, form):
    opened = open_cube(
        written(cube, tmp_path / f"scan.{'zarr' if form == 'zarr' else 'csv'}", form), None, None, None
    )
    assert opened.wavelength == pytest.approx(WAVELENGTH)
    assert opened.read(slice(None)) == pytest.approx(cube.values, abs=1e-7)
    assert opened.data["x"].values == pytest.approx(cube["x"].values, abs=0.01)
    assert list(opened.data["state"].values) == [20, 50, 80]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda cube: cube.values, "named dimensions"),
        (lambda cube: cube.rename(x="column"), "dimensions y, x and wavelength"),
        (lambda cube: cube.drop_vars("wavelength"), "no values"),
        (lambda cube: cube[:1, :2], "differs from the bare"),
        (lambda cube: cube * 100, "percent"),
    ],
)
def test_a_bad_cube_is_refused_and_nothing_is_written(cube, sample, tmp_path, spoil, words):
    with pytest.raises(rr.InputError, match=words):
        rr.retrieve_map(spoil(cube), tmp_path / "out", **sample)
    assert not (tmp_path / "out").exists()
