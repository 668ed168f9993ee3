"""`reflectornn demo`: simulates a run, writes it as files, and retrieves from them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import reflectornn as rr
from reflectornn.cli.retrieve import print_summary
from reflectornn.files import write_together, writing

if TYPE_CHECKING:
    from reflectornn.arrays import Array

STACK, NA = "film 25 / SiO2 287 / Si", 0.3
INPUTS = ("series.csv", "bare.csv", "baseline.csv")
GROWN, GROWTH_STACK, FRAMES, INTERVAL, RATE = "Si3N4", "film 0-500 / Si", 31, 10.0, 1.0  # s; nm/s at first


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="The folder; by default a new one.")] = None,
    growth: Annotated[
        bool, Option("--growth", help="Simulate an unknown film growing on silicon instead.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files already in the folder.")] = False,
) -> None:
    """Simulate MoS2 being heated, write its files as templates for your own, and retrieve n and k."""
    from reflectornn.output.folder import reserving, result_files

    fresh = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = output or next(path for path in fresh if not path.exists())
    with reserving(folder, (*INPUTS[: 1 if growth else None], *result_files()), overwrite):
        (_growth if growth else _heating)(folder)


def _heating(folder: Path) -> None:
    import numpy as np

    from reflectornn.metrics import pcc, ras
    from reflectornn.simulation.heating import PAPER_CELSIUS, heat
    from reflectornn.simulation.instrument import measure
    from reflectornn.simulation.samples import WAVELENGTH

    print("Simulated, not measured: 25 nm of MoS2 on 287 nm of SiO2 on Si, heated from 20 to 140 C.")
    truth = heat(rr.material("MoS2"), PAPER_CELSIUS, WAVELENGTH)
    clean = np.vstack([rr.reflectance(WAVELENGTH, STACK, film, NA) for film in (truth, None)])
    *spectra, without_film = measure(clean, np.random.default_rng(0))
    tables = [
        {f"{celsius:g} C": row for celsius, row in zip(PAPER_CELSIUS, spectra, strict=True)},
        {"reflectance": without_film},
        {"n": truth[0].real, "k": truth[0].imag},
    ]
    result = _retrieve(folder, WAVELENGTH, tables, "--bare bare.csv --baseline baseline.csv")
    print("\nAgainst the simulated truth, at 50-140 C:")
    for name, found, true in (("n", result.n, truth.real), ("k", result.k, truth.imag)):
        print(
            f"  {name}: RAS {ras(found[1:], true[1:]):.4f}, PCC {pcc(found[1:], true[1:]):.4f} "
            f"(the baseline unchanged would score RAS {ras(true[0], true[1:]):.4f})"
        )


def _growth(folder: Path) -> None:
    import numpy as np

    from reflectornn.simulation.instrument import SPECTROPHOTOMETER, measure_flawed
    from reflectornn.simulation.samples import WAVELENGTH

    seconds, index = INTERVAL * np.arange(FRAMES), rr.material(GROWN).nk(WAVELENGTH)
    progress = seconds / seconds[-1]
    nm = RATE * seconds * (1 - progress / 4)  # the source runs down
    print(f"Simulated, not measured: {GROWN} growing on Si, from 0 to {nm[-1]:g} nm in {seconds[-1]:g} s.")
    clean = np.vstack([rr.reflectance(WAVELENGTH, f"film {x or 1} / Si", index if x else None) for x in nm])
    spectra = measure_flawed(clean, WAVELENGTH, progress, np.random.default_rng(0), SPECTROPHOTOMETER)
    result = _retrieve(
        folder,
        WAVELENGTH,
        [{f"{at:g} s": row for at, row in zip(seconds, spectra, strict=True)}],
        f'--stack "{GROWTH_STACK}" --na 0 --no-vary-index --vary-thickness',
        stack=GROWTH_STACK,
        na=0,
        vary_index=False,
        vary_thickness=True,
    )
    print("\nAgainst the simulated truth, the largest errors:")
    print(f"  thickness: {abs(np.asarray(result.thicknesses) - nm).max():.2g} nm")
    print(f"  n: {abs(result.n - index.real).max():.2g}")


def _retrieve(
    folder: Path, wavelength: Array, tables: list[dict[str, Array]], typed: str, **options: Any
) -> rr.Result:
    """`tables` are the columns of the first of INPUTS, and `typed` is what a user would give as options."""
    import numpy as np

    from reflectornn.output.earlier_files import outdated_by
    from reflectornn.output.folder import files_of, result_writers

    inputs: dict[str, Callable[[Path], None]] = {
        name: partial(
            np.savetxt,
            X=np.transpose([wavelength, *columns.values()]),
            fmt="%.6g",
            delimiter=",",
            header=",".join(["wavelength_nm", *columns]),
            comments="",
        )
        for name, columns in zip(INPUTS, tables, strict=False)
    }
    # The inputs reach the folder only together with their result.
    with writing(folder), TemporaryDirectory(prefix=".demo-", dir=folder) as aside:
        write_together(Path(aside), inputs)
        result = rr.retrieve_files(**{Path(name).stem: Path(aside, name) for name in inputs} | options)
    result.settings["note"] = "Simulated data"
    writers = {**inputs, **result_writers(result)}
    write_together(folder, writers, outdated_by(folder, writers))
    print(f"Wrote {', '.join(inputs)} to {folder}. Lay out your own files alike, and run:\n")
    print(f"  reflectornn retrieve series.csv {typed} -o results\n")
    print_summary(result)
    print(f"Wrote {', '.join(files_of(result))} to {folder}")
    return result
