"""`reflectornn demo`: simulates a run, writes it as files, and retrieves from them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

import reflectornn as rr
from reflectornn.cli.retrieve import print_summary
from reflectornn.files import write_together, writing

STACK, NA = "film 25 / SiO2 287 / Si", 0.3
INPUTS = ("series.csv", "bare.csv", "baseline.csv")


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="The folder; by default a new one.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files already in the folder.")] = False,
) -> None:
    """Simulate MoS2 being heated, write its files as templates for your own, and retrieve n and k."""
    from reflectornn.output.folder import reserving, result_files

    fresh = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = output or next(path for path in fresh if not path.exists())
    with reserving(folder, (*INPUTS, *result_files()), overwrite):
        _simulate_and_retrieve(folder)


def _simulate_and_retrieve(folder: Path) -> None:
    import numpy as np

    from reflectornn.metrics import pcc, ras
    from reflectornn.output.earlier_files import outdated_by
    from reflectornn.output.folder import result_files, result_writers
    from reflectornn.simulation.heating import PAPER_CELSIUS, heat
    from reflectornn.simulation.instrument import measure
    from reflectornn.simulation.samples import WAVELENGTH

    print("Simulated, not measured: 25 nm of MoS2 on 287 nm of SiO2 on Si, heated from 20 to 140 C.")
    truth = heat(rr.material("MoS2"), PAPER_CELSIUS, WAVELENGTH)
    clean = np.vstack([rr.reflectance(WAVELENGTH, STACK, film, NA) for film in (truth, None)])
    *spectra, without_film = measure(clean, np.random.default_rng(0))
    tables = (
        {f"{celsius:g} C": row for celsius, row in zip(PAPER_CELSIUS, spectra, strict=True)},
        {"reflectance": without_film},
        {"n": truth[0].real, "k": truth[0].imag},
    )
    inputs: dict[str, Callable[[Path], None]] = {
        name: partial(
            np.savetxt,
            X=np.transpose([WAVELENGTH, *columns.values()]),
            fmt="%.6g",
            delimiter=",",
            header=",".join(["wavelength_nm", *columns]),
            comments="",
        )
        for name, columns in zip(INPUTS, tables, strict=True)
    }
    # The inputs reach the folder only together with their result.
    with writing(folder), TemporaryDirectory(prefix=".demo-", dir=folder) as aside:
        write_together(Path(aside), inputs)
        series, bare, baseline = (Path(aside, name) for name in INPUTS)
        result = rr.retrieve_files(series, bare=bare, baseline=baseline)
    result.settings["note"] = "Simulated data"
    writers = {**inputs, **result_writers(result)}
    write_together(folder, writers, outdated_by(folder, writers))
    print(f"Wrote {', '.join(INPUTS)} to {folder}. Lay out your own files alike, and run:\n")
    print("  reflectornn retrieve series.csv --bare bare.csv --baseline baseline.csv -o results\n")
    print_summary(result)
    print(f"Wrote {', '.join(result_files())} to {folder}")
    print("\nAgainst the simulated truth, at 50-140 C:")
    for name, found, true in (("n", result.n, truth.real), ("k", result.k, truth.imag)):
        print(
            f"  {name}: RAS {ras(found[1:], true[1:]):.4f}, PCC {pcc(found[1:], true[1:]):.4f} "
            f"(the baseline unchanged would score RAS {ras(true[0], true[1:]):.4f})"
        )
