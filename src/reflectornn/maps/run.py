"""Takes a whole scan from its cube to a folder of results."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from reflectornn.analysis.resonance import Resonance
from reflectornn.api.conversion import Converter
from reflectornn.api.experiment import Experiment, refuse_joint
from reflectornn.api.fingerprint import fingerprint, input_paths
from reflectornn.api.inputs import Run, state_number
from reflectornn.api.options import Options
from reflectornn.api.preparation import reference_files, series_quantity
from reflectornn.api.results import phases_of
from reflectornn.api.stated import sample_options
from reflectornn.api.times import time_of
from reflectornn.arrays import Array
from reflectornn.errors import InputError, needing
from reflectornn.files import holding, replacing
from reflectornn.from_files import open_experiment
from reflectornn.maps.cube import Cube, Tile, open_cube
from reflectornn.maps.fields import INDEX, Fields
from reflectornn.maps.one_index import solve_one_index
from reflectornn.maps.picture import write_maps
from reflectornn.maps.reference import share_calibration
from reflectornn.maps.tiles import Plan, solve_tile
from reflectornn.output.folder import check_free, check_inputs_kept
from reflectornn.retrieval.budget.bands import in_quadrature
from reflectornn.retrieval.processes.places import Mixtures, Thicknesses
from reflectornn.retrieval.processes.process import GROWTH, THICKNESS_ALONE
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.rates import rate_axis
from reflectornn.retrieval.result import Phase
from reflectornn.retrieval.tracking.series import numerics

STORE, PICTURE = "map.zarr", "maps.png"
MOST_ALONE = 20_000  # spectra of one n and k, which take less time than workers would save


def retrieve_map(
    cube: str | Path | xarray.DataArray,
    output: str | Path,
    *,
    variable: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], object] = lambda done, total: None,
    **options: Any,
) -> xarray.Dataset:
    """Retrieve every place of a scan, or go on with it. In a script, call this under a main guard.

    Args:
        cube: A netCDF file, a Zarr folder, a table with x and y columns, or an array with named dimensions.
        output: The folder for `map.zarr` and `maps.png`.
        variable: Which of a file's cubes to take, if it has several.
        scheduler: The address of a Dask scheduler. By default, `workers` local processes, one for each core;
            or none, for up to 20,000 spectra with `vary_index=False`.
        overwrite: Whether to replace a map of other inputs. One of the same inputs is always continued.
        progress: Gets the number of tiles that are done, and of all tiles; first, those that were kept.
        options: Those of `retrieve_files`. A stack's film thickness matters only if there is no baseline.
    """
    with needing("cluster", "A map"):
        from reflectornn.maps.cluster import connected, solved
        from reflectornn.maps.store import Store, open_map
    if not isinstance(cube, str | Path | xarray.DataArray):
        raise InputError(
            f"A cube is a path, or an xarray.DataArray with named dimensions, not a {type(cube).__name__}."
        )
    folder, source = Path(output), cube if isinstance(cube, xarray.DataArray) else Path(cube)
    refuse_joint(options, "A map")
    experiment = open_experiment({**options, "series": source if isinstance(source, Path) else folder})
    _check_place(folder, [source] if isinstance(source, Path) else [], experiment)
    with holding(folder / STORE):
        check_free(folder, overwrite or (folder / STORE).exists(), [PICTURE])
        data = open_cube(source, variable, experiment.unit, series_quantity(experiment), experiment.columns)
        data = replace(data, is_quick=not experiment.vary_index)
        first = state_number(experiment.baseline_state, data.data.shape[2])
        inputs = {**fingerprint(experiment, _contents(data)), "reflectornn's version": version("reflectornn")}
        store, tiles = Store(folder / STORE, inputs, overwrite), list(data.tiles())
        waiting = [tile for tile in tiles if not store.is_done(tile)]
        progress(kept := len(tiles) - len(waiting), len(tiles))
        if waiting:
            convert, plan, layout = _prepare(data, experiment, first)

            def read(tile: Tile) -> Array:
                return convert(data.read(*tile))

            is_brief = data.is_quick and np.prod(data.data.shape[:3]) <= MOST_ALONE
            with ExitStack() as stack:
                if is_brief and not (scheduler or workers):
                    answers: Iterator[tuple[Tile, Fields]] = ((x, solve_tile(plan, read(x))) for x in waiting)
                else:
                    answers = solved(stack.enter_context(connected(scheduler, workers)), plan, waiting, read)
                for count, (tile, fields) in enumerate(answers, 1):
                    if count == 1:  # an old map gives way only once the workers are known to work
                        store.begin(layout, plan.fields, data.tile_side, outdated=[PICTURE])
                    store.write(tile, fields)
                    progress(kept + count, len(tiles))
        found = open_map(folder / STORE)
        if not (folder / PICTURE).exists():
            with replacing(folder / PICTURE) as path:
                write_maps(found, first, path)
    return found


def _check_place(folder: Path, cube: list[Path], experiment: Experiment) -> None:
    check_free(folder, overwrite=True)
    check_inputs_kept(folder, (STORE, PICTURE), [*cube, *input_paths(experiment)])
    if any(folder.resolve().is_relative_to(path.resolve()) for path in cube):
        raise InputError(f"This would write inside the input {cube[0]}. Write somewhere else.")


def _contents(cube: Cube) -> Iterator[Array]:
    """Yield all that a map takes from its cube."""
    axes = [cube.data[name] for name in ("y", "x", "state")]
    yield from (cube.wavelength, *(axis.to_numpy() for axis in axes))
    yield np.array([str(cube.quantity), *(str(axis.attrs.get("units")) for axis in axes)])
    yield from (cube.read(*tile) for tile in cube.tiles())


def _prepare(cube: Cube, experiment: Experiment, first: int) -> tuple[Converter, Plan, xarray.Dataset]:
    """Calibrate the map. Return its converter, its plan, and a dataset of its axes and attributes."""
    corners = (cube.read(*tile)[0, 0, 0] for tile in cube.tiles())
    first_lit = next((x for x in corners if np.nansum(x) > 0), np.zeros(len(cube.wavelength)))
    convert = Converter(experiment, reference_files(experiment), cube.as_spectra(first_lit[None]))
    given, bare = sample_options(experiment), convert.options["bare"]
    run = Run(convert.wavelength, bare is not None, Options(quantity=convert.options["quantity"], **given))
    if run.setup.method not in ("hybrid", "physics"):
        raise InputError("A map takes the method 'hybrid' or 'physics'.")
    bare = run.bare_rows(bare)
    bare = None if bare is None else run.without_spikes(bare)[0]
    layout = _axes(cube, convert, experiment)
    labels, unit = layout["state"].values, str(layout["state"].attrs.get("units", ""))
    given_stimulus = labels.astype(float) if np.issubdtype(labels.dtype, np.number) else None
    stimulus = np.full(len(labels), np.nan) if given_stimulus is None else given_stimulus
    along, rate_unit = rate_axis(time_of(given_stimulus, unit), given_stimulus, unit, len(labels))
    with numerics():
        if run.setup.vary_index:
            shared, solution = share_calibration(cube, convert, run, bare, first, stimulus)
            (portable := copy(run)).setup = shared.setup  # without the network, which cannot be sent
            assert shared.setup.baseline is not None
            resonance = Resonance.lowest(shared.setup.wavelength, shared.setup.baseline)
            mixes = Mixtures(solution) if solution else None
            plan = Plan(portable, shared, bare, first, stimulus, along, resonance, mixes)
            process = solution.process.name if solution else ""
            layout = layout.assign(_phases(phases_of(run, solution)))
        else:
            solution = solve_one_index(cube, convert, run, bare, first, stimulus)
            plan = Plan(run, Thicknesses(solution), bare, first, stimulus, along)
            process = GROWTH if run.setup.vary_thickness else THICKNESS_ALONE
            layout = layout.assign(_one_index(run, solution))
    about = {
        "settings": json.dumps(experiment.in_words()),
        "method": "physics" if run.setup.network_refusal() else run.setup.method,
        "process": process,
        "rate_unit": rate_unit if run.setup.vary_thickness else "",
    }
    return convert, plan, layout.assign_attrs(about)


def _one_index(run: Run, solution: Solution) -> dict[str, Any]:
    index, deviation = run.on_pixels(solution.film[0], in_quadrature(*solution.film[1].values()))
    parts = index.real, index.imag, deviation.real, deviation.imag
    return {name: ("wavelength", x) for name, x in zip(INDEX, parts, strict=True)}


def _phases(phases: list[Phase]) -> dict[str, Any]:
    found = {f"phase_{name}": (("phase", "wavelength"), [getattr(x, name) for x in phases]) for name in INDEX}
    return {"phase": np.array([x.name for x in phases], object), **found} if phases else {}


def _axes(cube: Cube, convert: Converter, experiment: Experiment) -> xarray.Dataset:
    axes = {name: cube.data[name].variable.to_base_variable().copy() for name in ("y", "x", "state")}
    if experiment.stimulus is not None:
        if len(experiment.stimulus) != len(axes["state"]):
            raise InputError(f"stimulus must hold one number for each of the {len(axes['state'])} states.")
        axes["state"] = xarray.Variable("state", experiment.stimulus)
    if experiment.stimulus_unit:
        axes["state"].attrs["units"] = experiment.stimulus_unit
    axes["wavelength"] = xarray.Variable("wavelength", convert.wavelength, {"units": "nm"})
    return xarray.Dataset(coords=axes).drop_encoding()
