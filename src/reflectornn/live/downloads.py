"""What there is so far, as CSV text, a piece at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator
from io import StringIO

import numpy as np

from reflectornn.live.clock import Clock
from reflectornn.live.history import Scene
from reflectornn.live.probes import probes
from reflectornn.measurement.recording import Recording


def constants(scene: Scene) -> Iterator[str]:
    """In the columns of `nk.csv`, for the states that the page holds."""
    yield "state,wavelength_nm,n,k,n_std,k_std,trusted\n"
    for state in scene.snapshots:
        rows = np.transpose([scene.wavelength, *state.curves[2:]])
        yield f"{state.frame},%.10g,%.7g,%.7g,%.5g,%.5g,{state.trusted}\n" * len(rows) % tuple(rows.ravel())


def trends(scene: Scene, typed: str = "") -> Iterator[str]:
    """`typed` holds the wavelengths that the tab follows."""
    states = scene.snapshots
    fields = {"state": "frame", "time_s": "seconds", "stimulus": "stimulus", "exciton_ev": "exciton"}
    fields |= {"thickness_nm": "thickness", "trusted": "trusted", "thickness_std_nm": "thickness_std"}
    fields |= {
        x: x
        for x in ["rate", "rate_std"] * bool(scene.rate_unit) + ["share", "share_std"] * bool(scene.phases)
    }
    columns = {head: [getattr(x, name) for x in states] for head, name in fields.items()}
    for pixel in probes(typed, scene).pixels:
        where = f"{scene.wavelength[pixel]:.1f}_nm"
        for name in ("n", "n_std", "k", "k_std"):
            columns[f"{name}_{where}"] = [float(x.curve(name)[pixel]) for x in states]
        for part in "nk" * scene.index_varies:
            start = scene.start(part)[pixel]
            columns[f"d{part}_{where}"] = [
                x.curve(part)[pixel] - start if x.trusted else np.nan for x in states
            ]
    units = {"unit": scene.stimulus_unit, **({"rate_unit": scene.rate_unit} if scene.rate_unit else {})}
    columns |= {head: [unit] * len(states) for head, unit in units.items()}
    columns["reasons"] = [x.reasons for x in states]
    yield _as_text(list(columns), *zip(*columns.values(), strict=True))


def spectra(recording: Recording, clock: Clock) -> Iterator[str]:
    """Every frame as it was recorded, one to a row, after its time and stimulus. `retrieve` reads it."""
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
        labels = _as_text([when, reading.stimulus, clock.stimulus_unit or reading.stimulus_unit]).rstrip("\n")
        yield labels + numbers % tuple(reading.on_axis_of(usual).values)


def _as_text(*rows: Iterable[object]) -> str:
    csv.writer(text := StringIO(), lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):  # which a spreadsheet must not take for a formula
        return "'" * value.lstrip().startswith(tuple("=+-@")) + value
    return f"{value:.8g}".replace("nan", "") if isinstance(value, float) else value


DOWNLOADS: dict[str, Callable[..., Iterator[str]]] = {"nk": constants, "trends": trends, "spectra": spectra}
