"""`reflectornn live`, `view` and `capture`: an experiment as it happens."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reflectornn.cli.experiment_options import gathered, with_experiment
from reflectornn.cli.options import Axis, Format, Overwrite, Saved
from reflectornn.cli.retrieve import print_summary
from reflectornn.errors import InputError, needing
from reflectornn.experiment_file import OUTPUT_KEYS
from reflectornn.files import check_new, replacing

SOURCES, PAGE = "Other sources", "The page"
Host = Annotated[
    str, Option(help="0.0.0.0 shows the page to other computers, at a secret address.", rich_help_panel=PAGE)
]
Port = Annotated[
    int | None,
    Option(
        min=0, max=65535, help="The page's port. By default 5077, or any that is free.", rich_help_panel=PAGE
    ),
]
Browser = Annotated[bool, Option(help="Open the page in the browser.", rich_help_panel=PAGE)]
Serial = Annotated[
    str | None,
    Option(help="The spectrometer's serial number, if there are several.", rich_help_panel=SOURCES),
]
Average = Annotated[
    int, Option(min=1, help="How many exposures to average per spectrum.", rich_help_panel=SOURCES)
]
Linearise = Annotated[
    bool | None,
    Option(
        help="Correct the spectrometer's non-linearity. By default, frames match the references.",
        rich_help_panel=SOURCES,
    ),
]


@with_experiment("stimulus", "states", hidden=["thicknesses"])
def live(
    source: Annotated[
        Path | None, Argument(help="A folder, a pattern or a growing file; or an experiment's TOML file.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="The folder for the recording and the results.", show_default="results"
        ),
    ] = None,
    demo: Annotated[
        bool, Option("--demo", help="Use a simulated heating stage.", rich_help_panel=SOURCES)
    ] = False,
    growth: Annotated[
        bool, Option("--growth", help="With --demo, simulate a growing film.", rich_help_panel=SOURCES)
    ] = False,
    replay: Annotated[
        bool, Option("--replay", help="Replay SOURCE, which is a saved series.", rich_help_panel=SOURCES)
    ] = False,
    rate: Annotated[
        float, Option(min=1e-3, help="The frames per second of a demo or a replay.", rich_help_panel=SOURCES)
    ] = 10,
    ocean: Annotated[
        bool, Option("--ocean", help="Read an Ocean spectrometer at --exposure.", rich_help_panel=SOURCES)
    ] = False,
    serial: Serial = None,
    average: Average = 1,
    linearise: Linearise = None,
    frames: Annotated[int | None, Option(min=1, help="Finish once this many spectra are recorded.")] = None,
    page: Annotated[bool, Option(help="Serve the live page.", rich_help_panel=PAGE)] = True,
    host: Host = "127.0.0.1",
    port: Port = None,
    browser: Browser = True,
    format: Format = None,
    axis: Axis = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Follow an experiment in a browser as it happens. Ctrl-C finishes it; the same command resumes it."""
    options, _ = gathered([source] if source else [], output=output, format=format, axis=axis, **options)
    from reflectornn.api.experiment import refuse_joint

    refuse_joint(options, "A live run")
    series = options.pop("series", [])
    series = series if isinstance(series, list) else [series]
    if demo + replay + ocean > 1 or (len(series) != 1 and not (demo or ocean or (replay and series))):
        raise InputError(
            "Give one source: a folder or a file to watch, a series with --replay, --ocean or --demo."
        )
    if growth and not demo:
        raise InputError(
            "--growth goes with --demo. To follow a film of your own, give "
            "--no-vary-index and --vary-thickness."
        )
    from reflectornn.live.run import watch

    if page:
        with needing("live", "The page"):
            import_module("bokeh")  # before the demo writes anything

    feed: Any
    origin = None
    if growth:
        feed, origin = _growth_demo(options, rate), "the demo of growth"
    elif demo:
        feed, origin = _demo(options, rate), "the demo"
    elif replay:
        feed, origin = _replay(series, options, rate), f"a replay of {series[0].resolve()}"
    else:
        feed = _ocean(options.pop("exposure", None), average, serial, linearise) if ocean else series[0]
    folder, tell = Path(options.pop("output", "results")), partial(print, flush=True)
    serving: dict[str, Any] = {"page": page, "host": host, "port": port, "browser": browser}
    print_summary(
        watch(
            feed, folder, frames=frames, origin=origin, overwrite=overwrite, tell=tell, **serving, **options
        )
    )
    print(f"Wrote the results to {folder}. To look at them again, run: reflectornn view {folder}")


def view(result: Saved, host: Host = "127.0.0.1", port: Port = None, browser: Browser = True) -> None:
    """Open a finished result in the page of a live run."""
    from reflectornn.live import run

    run.view(result, host=host, port=port, browser=browser)


def capture(
    file: Annotated[Path, Argument(help="The text file to write, such as dark.txt.")],
    exposure: Annotated[float, Option(help="The exposure, in seconds.")],
    average: Average = 10,
    serial: Serial = None,
    linearise: Linearise = None,
    overwrite: Overwrite = False,
) -> None:
    """Save one spectrum from an Ocean spectrometer: the dark, mirror or bare counts for a live run."""
    import numpy as np

    from reflectornn.measurement.bad_pixels import saturated

    check_new(file, overwrite)
    readings = iter(source := _ocean(exposure, average, serial, linearise))
    reading = next(readings)
    readings.close()
    header = (
        f"Integration Time (sec): {reading.exposure:g}\n{source.corrections.header()}\nwavelength_nm\tcounts"
    )
    with replacing(file, overwrite) as path:
        np.savetxt(path, np.c_[reading.wavelength, reading.values], "%.8g", "\t", header=header, comments="")
    clipped = saturated(reading.values[None], None)[0]
    level = (
        f"{clipped.sum():,} pixels are saturated"
        if clipped.any()
        else f"Its highest pixel has {reading.values.max():,.0f} counts"
    )
    print(f"Wrote {file}, {source.corrections}. {level}.")


def _ocean(exposure: float | None, average: int, serial: str | None, linearise: bool | None) -> Any:
    from reflectornn.live.ocean import Ocean

    if exposure is None:
        raise InputError("--ocean needs --exposure, in seconds.")
    return Ocean(exposure, average, serial, linearise)


def _replay(series: list[Path], options: dict[str, Any], rate: float) -> Any:
    from reflectornn.api.preparation import input_files, read_series, series_quantity
    from reflectornn.from_files import open_experiment
    from reflectornn.live.sources import Replay

    described = {name: x for name, x in options.items() if name not in OUTPUT_KEYS}
    experiment = open_experiment({**described, "series": series})
    return Replay(
        read_series(experiment, input_files(experiment)["series"], series_quantity(experiment)), rate
    )


def _demo(options: dict[str, Any], rate: float) -> Any:
    """It also sets the options that describe the sample, and writes its bare spectrum."""
    import numpy as np

    from reflectornn.live.sources import simulated
    from reflectornn.simulation import stage
    from reflectornn.simulation.samples import WAVELENGTH

    folder = options.setdefault("output", "live-demo")
    flake, bare = stage.HeatingStage(WAVELENGTH), Path(folder, "simulated-bare.csv")
    with replacing(bare) as path:
        np.savetxt(
            path,
            np.c_[WAVELENGTH, flake.bare()],
            "%.6g",
            ",",
            header="wavelength_nm,reflectance",
            comments="",
        )
    options.update({"bare": bare, "baseline": stage.FILM} | options)
    print(f"Simulated, not measured: {stage.STACK}, with MoS2 cycled between 20 and 140 C.")
    return partial(simulated, flake, rate)


def _growth_demo(options: dict[str, Any], rate: float) -> Any:
    from reflectornn.live.sources import growing
    from reflectornn.simulation import stage
    from reflectornn.simulation.samples import WAVELENGTH

    sample = {"stack": stage.GROWTH_STACK, "na": 0, "vary_index": False, "vary_thickness": True}
    options.update({"output": "live-growth", **sample} | options)
    print("Simulated, not measured: {stage.GROWN} grows on bare Si at 3, then 6 nm/s, and is etched away.")
    return partial(growing, stage.GrowthChamber(WAVELENGTH), rate)
