"""`reflectornn map`: a scan, on all cores or on a cluster."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reflectornn.cli.experiment_options import gathered, with_experiment
from reflectornn.cli.options import Overwrite
from reflectornn.experiment_file import OUTPUT_KEYS


@with_experiment("layout", "states", hidden=["thicknesses"])
def map(
    cube: Annotated[
        Path,
        Argument(
            help="The scan: netCDF, Zarr, or a table with x and y columns; or an experiment's TOML file."
        ),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The folder for map.zarr and maps.png.", show_default="results"),
    ] = None,
    variable: Annotated[str | None, Option(help="Which cube to take, if the file has several.")] = None,
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler's address, in place of local cores.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="The number of local processes. By default, one for each core.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Retrieve thickness, n and k at every place of a scan. Run it again to resume after an interruption."""
    from rich.console import Console
    from rich.progress import Progress

    from reflectornn.maps.fields import STATUSES
    from reflectornn.maps.run import PICTURE, STORE, retrieve_map

    options, _ = gathered([cube], output=output, **options)
    series, folder = options.pop("series", cube), options.pop("output", "results")
    options = {name: value for name, value in options.items() if name not in OUTPUT_KEYS}
    counts: list[int] = []
    had_picture = Path(folder, PICTURE).exists()
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Calibrating", total=None)

        def show(done: int, total: int) -> None:
            counts.append(done)
            if len(counts) > 1:
                bar.update(task, completed=done, total=total, description="Retrieving")

        found = retrieve_map(
            series[0] if isinstance(series, list) else series,
            folder,
            variable=variable,
            scheduler=scheduler,
            workers=workers,
            overwrite=overwrite,
            progress=show,
            **options,
        )
    status = found["status"].values
    print("Places:", ", ".join(f"{(status == at).sum():,} {name}" for at, name in enumerate(STATUSES) if at))
    trusted, filmed = int(found["trusted"].all("state").sum()), (status == STATUSES.index("film")).sum()
    print(
        f"Trusted in every state: {trusted:,} of the {filmed:,} with a film. {STORE} has the reason for "
        "each doubt."
    )
    if "share" in found:
        mixed = int(found["share"].notnull().any("state").sum())
        print(f"A {found.attrs['process']} explains {mixed:,} of them. Any others were tracked freely.")
    kept, total = counts[0], counts[-1]
    if kept == total:
        drawn = "" if had_picture else f" {PICTURE} was missing, and has been drawn."
        print(f"{Path(folder, STORE)} already holds this map, so nothing was retrieved.{drawn}")
    else:
        resumed = f", keeping {kept:,} of the {total:,} tiles from an earlier run" * bool(kept)
        print(f"Wrote {STORE} and {PICTURE} to {folder}{resumed}")
