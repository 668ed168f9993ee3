"""`reflectornn demo`: simulates a run, writes it as files, and retrieves from them."""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from reflectornn.cli.retrieve import retrieve_files, save_and_report
from reflectornn.errors import InputError

INPUTS = ("series.csv", "bare.csv", "baseline.csv")


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="The folder; by default a new one.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files already in the folder.")] = False,
) -> None:
    """Simulate MoS2 being heated, write its files as templates for your own, and retrieve n and k."""
    import numpy as np

    from reflectornn.metrics import pcc, ras
    from reflectornn.output.folder import FILES, check_free
    from reflectornn.simulation.demo import simulate_heating

    fresh = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = output or next(path for path in fresh if not path.exists())
    check_free(folder, overwrite, (*INPUTS, *FILES))
    print("Simulated, not measured: 25 nm of MoS2 on 287 nm of SiO2 on Si, heated from 20 to 140 C.")
    run = simulate_heating()
    series, bare, baseline = (folder / name for name in INPUTS)
    tables = {
        series: {f"{celsius:g} C": row for celsius, row in zip(run.celsius, run.reflectance, strict=True)},
        bare: {"reflectance": run.bare},
        baseline: {"n": run.nk[0].real, "k": run.nk[0].imag},
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, columns in tables.items():
            rows, header = (
                np.transpose([run.wavelength, *columns.values()]),
                ",".join(["wavelength_nm", *columns]),
            )
            np.savetxt(path, rows, "%.6g", ",", header=header, comments="")
    except OSError as error:
        raise InputError(f"The demo cannot be written to {folder}: {error.strerror}.") from None
    print(f"Wrote {', '.join(INPUTS)} to {folder}. Lay out your own files alike, and run:\n")
    print("  reflectornn retrieve series.csv --bare bare.csv --baseline baseline.csv -o results\n")

    result = retrieve_files(series, bare, baseline=baseline)
    result.settings["note"] = "Simulated data"
    save_and_report(result, folder, overwrite)
    print("\nAgainst the simulated truth, at 50-140 C:")
    for name, found, truth in (("n", result.n, run.nk.real), ("k", result.k, run.nk.imag)):
        print(
            f"  {name}: RAS {ras(found[1:], truth[1:]):.4f}, PCC {pcc(found[1:], truth[1:]):.4f} "
            f"(the baseline unchanged would score RAS {ras(truth[0], truth[1:]):.4f})"
        )
