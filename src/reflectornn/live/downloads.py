"""Yields the results so far as CSV text, one piece at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator
from io import StringIO

import numpy as np

from reflectornn.live.clock import Clock
from reflectornn.live.history import Scene, Snapshot
from reflectornn.live.probes import probes
from reflectornn.measurement.recording import Recording
from reflectornn.output.csv_tables import cell


def constants(scene: Scene) -> Iterator[str]:
    """Yield the states that the page holds, in the columns of `nk.csv`."""
    yield "state,wavelength_nm,n,k,n_std,k_std,trusted\n"
    for state in scene.snapshots:
        rows = np.transpose([scene.wavelength, *state.curves[2:]])
        yield f"{state.frame},%.10g,%.7g,%.7g,%.5g,%.5g,{state.trusted}\n" * len(rows) % tuple(rows.ravel())


def trends(scene: Scene, typed: str = "") -> Iterator[str]:
    """Yield a row of trends for each state. `typed` holds the wavelengths that the tab follows."""
    pixels = probes(typed, scene).pixels
    for at, state in enumerate(scene.snapshots):
        row = _trends_of(state, scene, pixels)
        yield (_line(row) if at == 0 else "") + _line(row.values())


def _trends_of(state: Snapshot, scene: Scene, pixels: list[int]) -> dict[str, object]:
    row: dict[str, object] = {
        "state": state.frame,
        "time_s": state.seconds,
        "stimulus": state.stimulus,
        "exciton_ev": state.exciton,
        "thickness_nm": state.thickness,
        "trusted": state.trusted,
        "thickness_std_nm": state.thickness_std,
        "stimulus_unit": scene.stimulus_unit,
    }
    if scene.rate_unit:
        row |= {"rate": state.rate, "rate_std": state.rate_std, "rate_unit": scene.rate_unit}
    if scene.phases:
        row |= {"share": state.share, "share_std": state.share_std}
    for pixel in pixels:
        values = {name: float(state.curve(name)[pixel]) for name in ("n", "k", "n_std", "k_std")}
        for part in "nk" if scene.index_varies else "":
            values[f"d{part}"] = values[part] - scene.start(part)[pixel] if state.trusted else np.nan
        row |= {f"{name}_{scene.wavelength[pixel]:.1f}_nm": x for name, x in values.items()}
    return row | {"reasons": state.reasons}


def spectra(recording: Recording, clock: Clock) -> Iterator[str]:
    """Yield a row for each recorded frame: its time, stimulus and spectrum. `retrieve` can read this."""
    if (usual := recording.usual) is None:
        return
    numbers, first = ",%.10g" * len(usual.wavelength) + "\n", next(recording.frames())
    has_time, heads = (
        np.isfinite(clock.between(first, first)),
        "".join(f",{x:.10g} nm" for x in usual.wavelength),
    )
    yield f"{'time_s' if has_time else 'frame'},stimulus,unit{heads}\n"
    for frame, reading in enumerate(recording.frames()):
        when = clock.between(first, reading) if has_time else frame
        unit = "" if reading.stimulus is None else clock.stimulus_unit or reading.stimulus_unit
        labels = _line([when, reading.stimulus, unit]).rstrip("\n")
        yield labels + numbers % tuple(reading.on_axis_of(usual).values)


def _line(row: Iterable[object]) -> str:
    csv.writer(text := StringIO(), lineterminator="\n").writerow(map(cell, row))
    return text.getvalue()


DOWNLOADS: dict[str, Callable[..., Iterator[str]]] = {"nk": constants, "trends": trends, "spectra": spectra}
