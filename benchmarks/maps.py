"""python benchmarks/maps.py [FOLDER]

Maps of thickness alone, of growth and of swelling; then a terraced, strained flake with the stack hidden.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray
from timing import command, heads, row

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
    values = measure(np.array(clean), np.random.default_rng(0), 0.01).reshape(*nm.shape, -1)
    return xarray.DataArray(
        values, {"wavelength": WAVELENGTH}, ("y", "x", "state", "wavelength"), "reflectance"
    )


def dome(side: int, edge: float, top: float) -> np.ndarray:
    y, x = np.mgrid[:side, :side, :1][:2] / side - 0.5
    return edge + (top - edge) * np.exp(-6 * (x**2 + y**2))


def of_process(folder: Path, name: str, eps: np.ndarray, nm: np.ndarray, **options: object) -> None:
    cube, start, before = on_silicon(eps, nm), time.perf_counter(), os.times()
    found = rr.retrieve_map(cube, tempfile.mkdtemp(dir=folder), na=0, **options)
    taken, cpu = time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])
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


def processes(folder: Path) -> None:
    heads("Map", "Cube", "Seconds", "CPU seconds", "Trusted", "Median error", "Within two bars")
    nitride, polymer, water = (rr.material(x).nk(WAVELENGTH) ** 2 for x in ("Si3N4", "PMMA", "water"))
    known = {"baseline": "Si3N4", "stack": "film ? / Si", "vary_index": False}
    of_process(
        folder,
        "Thickness, a tenth bare",
        nitride[None],
        dome(64, 300, 1800) * (np.arange(64) < 58)[:, None],
        **known,
    )
    anywhere = 10_000 ** np.random.default_rng(0).random((64, 64, 1))
    of_process(folder, "Thickness, 1 nm to 10 um at random", nitride[None], anywhere, **known)
    progress = np.linspace(0, 1, 20)
    grown = {"stack": "film 0-600 / Si", "vary_index": False, "vary_thickness": True}
    of_process(
        folder, "Growth of an unknown film", np.tile(nitride, (20, 1)), dome(16, 150, 300) * progress, **grown
    )
    share = 0.5 * progress
    dry, wet = ((x - 1) / (x + 2) for x in (polymer, water))
    mixed = dry + share[:, None] * (wet - dry)  # by the rule of Lorentz and Lorenz
    swelling = {"baseline": "PMMA", "stack": "film 300 / Si", "solvent": "water"}
    of_process(folder, "Swelling", (1 + 2 * mixed) / (1 - mixed), dome(8, 150, 400) / (1 - share), **swelling)


def mapped(folder: Path, side: int, workers: int) -> float:
    scan, name = Scan(side, WAVELENGTH), folder / f"{side}-{workers}"
    cube = xarray.DataArray(
        scan.spectra(), {"wavelength": WAVELENGTH}, ("y", "x", "state", "wavelength"), "reflectance"
    )
    cube.to_netcdf(name.with_suffix(".nc"), engine="h5netcdf")
    np.savetxt(bare := folder / "bare.csv", np.c_[WAVELENGTH, scan.bare()], delimiter=",")
    options = ["--bare", bare, "--baseline", "MoS2", "--workers", workers, "-o", name, "--overwrite"]
    taken, megabytes = command("map", name.with_suffix(".nc"), *options)
    found = xarray.open_zarr(name / "map.zarr")
    thickness, strain = found["thickness"].values - scan.nm, found["exciton"].values[..., 0] - scan.shift
    row(
        f"{side} x {side} x 5 x 400",
        str(workers),
        f"{taken:.0f}",
        f"{megabytes:.0f}",
        f"{found['trusted'].values.mean():.1%}",
        f"{np.sqrt(np.nanmean(thickness**2)):.2f} nm",
        f"{1e3 * np.nanstd(strain):.2f} meV of {1e3 * scan.shift.std():.1f}",
    )
    return taken


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()
        processes(place)
        heads(
            "Cube",
            "Workers",
            "Seconds",
            "MB, largest process",
            "Trusted",
            "Error of thickness",
            "Error of strain shift",
        )
        mapped(place, 20, 2)
        two, one = (mapped(place, 64, workers) for workers in (2, 1))
        print(f"\nTwo workers are {one / two:.2f} times as fast as one.")
