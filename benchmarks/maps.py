"""Times maps: of a terraced, strained flake with the stack hidden, and of thickness, growth and swelling."""

import os
import time

import numpy as np
import xarray
from timing import command, cover, heads, main, row, scratch, swollen, write

import reflectornn as rr
from reflectornn.optics.transfer import Cone
from reflectornn.simulation.instrument import measure
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.simulation.scans import Scan


def on_silicon(eps: np.ndarray, nm: np.ndarray) -> xarray.DataArray:
    """`nm` is (y, x, state), and `eps` has a row for each state."""
    cone = Cone.of(WAVELENGTH)
    wafer = cone.onto([], rr.material("Si").nk(WAVELENGTH) ** 2)
    clean = [cone.reflectance(cone.through([(eps[at[-1]], nm[at])], wafer)) for at in np.ndindex(nm.shape)]
    return as_cube(measure(np.array(clean), np.random.default_rng(0), 0.01).reshape(*nm.shape, -1))


def as_cube(values: np.ndarray) -> xarray.DataArray:
    return xarray.DataArray(
        values, {"wavelength": WAVELENGTH}, ("y", "x", "state", "wavelength"), "reflectance"
    )


def dome(side: int, edge: float, top: float) -> np.ndarray:
    y, x = np.mgrid[:side, :side, :1][:2] / side - 0.5
    return edge + (top - edge) * np.exp(-6 * (x**2 + y**2))


def of_process(name: str, eps: np.ndarray, nm: np.ndarray, **options: object) -> None:
    heads("Map", "Cube", "Seconds", "CPU seconds", "Trusted", "Median error", "Within two bars")
    cube, start, before = on_silicon(eps, nm), time.perf_counter(), os.times()
    with scratch() as folder:
        found = rr.retrieve_map(cube, folder, na=0, **options)
        taken, cpu = time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])
        found.load()
    trusted = found["trusted"].values
    errors, bars = abs(found["thicknesses"].values - nm)[trusted], found["thicknesses_std"].values[trusted]
    row(
        name,
        " x ".join(map(str, cube.shape)),
        f"{taken:.1f}",
        f"{cpu:.1f}",
        f"{trusted[nm.any(-1)].mean():.1%}",
        f"{np.median(errors):.2f} nm",
        f"{np.mean(errors < 2 * bars):.1%}",
    )


def thickness() -> None:
    """Time maps of the thickness of a known film."""
    nitride = rr.material("Si3N4").nk(WAVELENGTH)[None] ** 2
    known = {"baseline": "Si3N4", "stack": "film ? / Si", "vary_index": False}
    of_process(
        "Thickness, a tenth bare", nitride, dome(64, 300, 1800) * (np.arange(64) < 58)[:, None], **known
    )
    anywhere = 10_000 ** np.random.default_rng(0).random((64, 64, 1))
    of_process("Thickness, 1 nm to 10 um at random", nitride, anywhere, **known)


def processes() -> None:
    """Time maps of growth and of swelling."""
    nitride, polymer, water = (rr.material(x).nk(WAVELENGTH) ** 2 for x in ("Si3N4", "PMMA", "water"))
    progress = np.linspace(0, 1, 20)
    grown = {"stack": "film 0-600 / Si", "vary_index": False, "vary_thickness": True}
    of_process("Growth of an unknown film", np.tile(nitride, (20, 1)), dome(16, 150, 300) * progress, **grown)
    share, swelling = 0.5 * progress, {"baseline": "PMMA", "stack": "film 300 / Si", "solvent": "water"}
    of_process("Swelling", swollen(polymer, water, share), dome(8, 150, 400) / (1 - share), **swelling)


def mapped(scan: Scan, workers: int, what: str = "") -> None:
    heads(
        "Cube",
        "Workers",
        "Seconds",
        "MB, largest process",
        "Trusted",
        "Error of thickness",
        "Error of strain shift",
        "Within the bands",
    )
    cube = as_cube(scan.spectra())
    with scratch() as folder:
        cube.to_netcdf(path := folder / "scan.nc", engine="h5netcdf")
        bare = write(folder / "bare.csv", "nm,R", WAVELENGTH, scan.bare())
        options = ["--bare", bare, "--baseline", "MoS2", "--workers", workers, "-o", folder / "out"]
        taken, megabytes = command("map", path, *options)
        found = xarray.open_dataset(folder / "out/map.zarr", engine="zarr").load()
    nm, strain = found["thickness"].values - scan.nm, found["exciton"].values[..., 0] - scan.shift
    truth = np.reshape([scan.truth(*at) for at in np.ndindex(scan.nm.shape)], cube.shape)
    row(
        " x ".join(map(str, cube.shape)) + what,
        str(workers),
        f"{taken:.0f}",
        f"{megabytes:.0f}",
        f"{found['trusted'].values.mean():.1%}",
        f"{np.sqrt(np.nanmean(nm**2)):.2f} nm",
        f"{1e3 * np.nanstd(strain):.2f} meV of {1e3 * scan.shift.std():.1f}",
        f"{cover(found, truth):.1%}",
    )


def flake() -> None:
    """Time the command on a flake of 64 x 64 places with four terraces."""
    mapped(Scan(64, WAVELENGTH), 2)


def wedge() -> None:
    """Time the same for 32 x 32 places, with no two alike in thickness."""
    scan = Scan(32, WAVELENGTH)
    scan.nm = dome(32, 8, 45)[..., 0] * np.random.default_rng(1).normal(1, 0.02, scan.nm.shape)
    mapped(scan, 2, ", a rough dome")


def one_worker() -> None:
    """Time the flake with one worker."""
    mapped(Scan(64, WAVELENGTH), 1)


if __name__ == "__main__":
    main(__doc__, [flake, thickness, processes], [wedge, one_worker])
