"""The options that describe an experiment, which `retrieve`, `live` and `map` all take."""

from collections.abc import Callable, Sequence
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from reflectornn.cli.options import Layout, Unit
from reflectornn.experiment_file import read_experiment

SAMPLE, SPECTRA, COUNTS = "The sample", "The spectra", "Raw counts"
Columns = Annotated[
    str | None,
    Option(help='Which columns are the states, if that is unclear: "R1,R2", "R_*", "2-6" or all.'),
]


def _option(panel: str, words: str, *names: str) -> Any:
    return Option(*names, help=words, rich_help_panel=panel, show_default=False)


def _options(
    bare: Annotated[
        Path | None, _option(SAMPLE, "The spectrum without the film: one for all states, or one for each.")
    ] = None,
    baseline: Annotated[
        str | None, _option(SAMPLE, "The film's n, k in one state: a file, a library name or a saved result.")
    ] = None,
    baseline_std: Annotated[
        float | None, _option(SAMPLE, "The standard deviation of the baseline's n and k.")
    ] = None,
    baseline_state: Annotated[
        int | None, _option(SAMPLE, "The state to which the baseline belongs, counted from 0.")
    ] = None,
    baseline_unit: Annotated[
        str | None, _option(SAMPLE, "The unit of the baseline file's axis, if the file does not give it.")
    ] = None,
    baseline_quantity: Annotated[
        str | None, _option(SAMPLE, "What the baseline file holds, if it does not say: nk or eps.")
    ] = None,
    stack: Annotated[
        str | None, _option(SAMPLE, 'The layers from the top, in nm: "hBN 10 / film 10-60 / SiO2 =285 / Si".')
    ] = None,
    thicknesses: Annotated[
        Path | None,
        _option(
            SAMPLE, "A table of the film's thickness in each spectrum, which is then a sample of its own."
        ),
    ] = None,
    dispersion: Annotated[
        str | None, _option(SAMPLE, "The kind of film: clear, gapped, conductor, or auto (the default).")
    ] = None,
    vary_thickness: Annotated[
        bool | None,
        _option(SAMPLE, "Let the film grow, swell or shrink. It needs a stack.", "--vary-thickness"),
    ] = None,
    vary_index: Annotated[
        bool | None,
        _option(
            SAMPLE,
            "With --no-vary-index, all states have one n and k, and each has its own thickness.",
            "--vary-index/--no-vary-index",
        ),
    ] = None,
    solvent: Annotated[
        str | None, _option(SAMPLE, "The material that a swelling film takes up. By default it is fitted.")
    ] = None,
    backside: Annotated[
        float | None,
        _option(SAMPLE, "The fraction of a clear substrate's back reflection that is collected."),
    ] = None,
    quantity: Annotated[
        str | None,
        _option(
            SPECTRA,
            "What the spectra are, if the file does not say: reflectance, percent, transmittance, "
            "percent-transmittance, psi, delta, ratio, contrast, (R0-R)/R0, (R-R0)/R, "
            "(R-R0)/(R+R0) or counts.",
        ),
    ] = None,
    range: Annotated[str | None, _option(SPECTRA, "The wavelengths to keep, in nm: 420-780.")] = None,
    states: Annotated[
        str | None, _option(SPECTRA, 'The states to keep, counted from 0: 0, "0,2-4" or 2-last.')
    ] = None,
    stimulus: Annotated[
        str | None,
        _option(SPECTRA, 'The value in each state, if no column or file name gives it: "20 50 80".'),
    ] = None,
    stimulus_unit: Annotated[
        str | None, _option(SPECTRA, "The stimulus's unit. If the names hold several values, it chooses one.")
    ] = None,
    noise: Annotated[
        str | None,
        _option(SPECTRA, "A pixel's standard deviation, as a fraction. By default it is estimated."),
    ] = None,
    free_scale: Annotated[
        bool | None,
        _option(SPECTRA, "The spectra are known only up to a factor. It needs a stack.", "--free-scale"),
    ] = None,
    na: Annotated[
        float | None, _option(SPECTRA, "The objective's numerical aperture. By default it is fitted.")
    ] = None,
    angle: Annotated[
        float | None,
        _option(SPECTRA, "The angle of incidence, in degrees from the normal. It needs a stack."),
    ] = None,
    polarisation: Annotated[
        str | None,
        _option(
            SPECTRA,
            "The polarisation: s or p. By default the light is unpolarised.",
            "--polarisation",
            "--polarization",
        ),
    ] = None,
    resolution: Annotated[
        float | None, _option(SPECTRA, "The resolution, as a full width in nm. By default it is fitted.")
    ] = None,
    despike: Annotated[
        bool | None,
        _option(SPECTRA, "Leave out cosmic spikes. This is the default.", "--despike/--no-despike"),
    ] = None,
    mirror: Annotated[Path | None, _option(COUNTS, "The counts from a reference mirror.")] = None,
    mirror_reflectance: Annotated[
        str | None,
        _option(COUNTS, "The mirror's reflectance: a material (Ag by default), a fraction or a file."),
    ] = None,
    open_beam: Annotated[
        Path | None, _option(COUNTS, "The counts with no sample, which are the reference for transmittance.")
    ] = None,
    dark: Annotated[
        Path | None, _option(COUNTS, "The dark frame of the series, and by default of the others.")
    ] = None,
    bare_dark: Annotated[Path | None, _option(COUNTS, "The bare spectrum's own dark frame.")] = None,
    mirror_dark: Annotated[Path | None, _option(COUNTS, "The mirror's own dark frame.")] = None,
    exposure: Annotated[
        float | None, _option(COUNTS, "The exposure of the series, in seconds, if the files do not give it.")
    ] = None,
    bare_exposure: Annotated[
        float | None, _option(COUNTS, "The bare spectrum's exposure, if it differs.")
    ] = None,
    mirror_exposure: Annotated[float | None, _option(COUNTS, "The mirror's exposure, if it differs.")] = None,
    dark_scaling: Annotated[
        str | None, _option(COUNTS, "How the dark counts depend on the exposure: constant or proportional.")
    ] = None,
    saturation: Annotated[
        float | None, _option(COUNTS, "The counts at which the detector saturates.")
    ] = None,
    unit: Unit = None,
    layout: Layout = None,
    columns: Columns = None,
    method: Annotated[
        str | None, Option(help="The method: hybrid (the default), physics, network or tauc-lorentz.")
    ] = None,
    model: Annotated[Path | None, Option(help="A model from `reflectornn train`.")] = None,
) -> None:
    """Only its signature is used."""


def with_experiment(*but: str, hidden: Sequence[str] = ()) -> Callable[[Any], Any]:
    """Gives a command those options, `but` some, in place of its `**options`.

    It takes those that are `hidden` only to say what to do instead.
    """
    unlisted = Annotated[str | None, Option(hidden=True)]

    def extended(command: Any) -> Any:
        own = [x for x in signature(command).parameters.values() if x.kind != Parameter.VAR_KEYWORD]
        every = own + [x for x in signature(_options).parameters.values() if x.name not in but]
        every = [x.replace(annotation=unlisted) if x.name in hidden else x for x in every]
        command.__signature__ = signature(command).replace(parameters=every)
        command.__annotations__ = {x.name: x.annotation for x in every}
        return command

    return extended


def gathered(series: list[Path], **options: Any) -> tuple[dict[str, Any], str]:
    """The options that were given, over those of an experiment file if `series` is one; and their origin."""
    given = {name: value for name, value in options.items() if value is not None}
    if len(series) == 1 and series[0].suffix.lower() == ".toml":
        stated = read_experiment(series[0])
        for table in stated.get("channel", ()):
            for name in given.keys() & table.keys():
                del table[name]
        return stated | given, str(series[0])
    return {"series": series, **given}, "the options"
