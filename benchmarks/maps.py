"""A terraced, strained flake with no bare place, the stack hidden: python benchmarks/maps.py [FOLDER]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray
from timing import command, heads, row

from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.simulation.scans import Scan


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
    heads(
        "Cube",
        "Workers",
        "Seconds",
        "MB, largest process",
        "Trusted",
        "Error of thickness",
        "Error of strain shift",
    )
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()
        mapped(place, 20, 2)
        two, one = (mapped(place, 64, workers) for workers in (2, 1))
        print(f"\nTwo workers are {one / two:.2f} times as fast as one.")
