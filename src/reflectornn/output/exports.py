"""Exports one state's optical constants in formats that other programs load."""

import json
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.measurement.quantities import ELLIPSOMETRIC, choose
from reflectornn.optics.oscillators import HC
from reflectornn.output.plotted import has_change
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import assumes_isotropy
from reflectornn.retrieval.varying import index_varies, last_good, thickness_varies


class Constants(NamedTuple):
    """Holds the optical constants to export, and their description."""

    name: str
    doubt: str | None  # why they are not trusted
    about: str  # follows "in-plane values"
    columns: dict[str, Array]  # n and k first


def export(
    result: Result,
    path: str | Path,
    state: int | None = None,
    *,
    stimulus: float | None = None,
    phase: int | str | None = None,
    format: str | None = None,
    untrusted: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write the n and k of one state, chosen by its number or its stimulus; or those of a `phase`, 1 or 2.

    `format` is by default that of the suffix: "yaml" (.yml) for refractiveindex.info, "completeease"
    (.mat), "columns" (.txt), or "table" (.csv), which adds bands, eps, the sheet conductivity and the change.
    """
    path = Path(path)
    if not isinstance(result, Result):
        raise InputError(f"export takes a Result, from retrieve or load, not a {type(result).__name__}.")
    if format is None and path.suffix.lower() not in BY_SUFFIX:
        raise InputError(f"Name the file {', '.join(BY_SUFFIX)}, or give the format: {', '.join(FORMATS)}.")
    write = FORMATS[choose(format or BY_SUFFIX[path.suffix.lower()], list(FORMATS), "format")]
    if phase is not None and (state, stimulus) != (None, None):
        raise InputError("Choose a phase or a state, not both.")
    found = (
        _of_state(result, _chosen_state(result, state, stimulus))
        if phase is None
        else _of_phase(result, phase)
    )
    if found.doubt is not None and not untrusted:
        raise InputError(
            f"{found.name} is not trusted, and another program would not know. {found.doubt} "
            "To export it all the same, give the option untrusted."
        )
    with replacing(path, overwrite) as partial:
        partial.write_text(write(result, found), encoding="utf-8")
    return path


def _chosen_state(result: Result, state: object, stimulus: float | None) -> int:
    count = len(result.n)
    if stimulus is not None and state is None:
        matches = np.flatnonzero(np.isclose(result.stimulus, stimulus, 1e-6, 1e-12))
        if len(matches) == 1:
            return int(matches[0])
        nearest = result.stimulus[np.nan_to_num(abs(result.stimulus - stimulus), nan=np.inf).argmin()]
        instead = (
            f"Choose one as state: {', '.join(map(str, matches[:9]))}"
            if len(matches)
            else f"The nearest is {nearest:g}"
        )
        raise InputError(f"{len(matches)} states have the stimulus {stimulus:g}. {instead}.")
    if state is None and stimulus is None and (count == 1 or not index_varies(result)):
        return last_good(result)
    if stimulus is not None or not isinstance(state, Integral) or not -count <= int(state) < count:
        raise InputError(f"Choose either a state, from 0 to {count - 1}, or a stimulus.")
    return int(state) % count


def _of_state(result: Result, state: int) -> Constants:
    columns = {name: getattr(result, name)[state] for name in ("n", "k", "n_std", "k_std")}
    # Where only the thickness was measured, a sheet conductivity would say no more than that does.
    sheet = [("sheet_conductivity", "sheet_conductivity{}{}_S")] * index_varies(result)
    for source, name in [("eps", "eps{}{}"), *sheet]:
        for end in ("", "_std"):
            values = getattr(result, source + end)[state]
            columns |= {name.format(1, end): values.real, name.format(2, end): values.imag}
    if has_change(result) or len(result.n) == 1:
        columns |= {name: getattr(result, name)[state] for name in ("dn", "dk", "dn_std", "dk_std")}
    nm = (
        result.thicknesses[state]
        if result.thicknesses is not None and thickness_varies(result)
        else result.thickness
    )
    joint = f" in the first of {len(result.channels)} channels" * (len(result.channels) > 1)
    doubt = None if result.trusted[state] else result.reasons[state]
    return Constants(
        f"State {result.name_of(state)}", doubt, f" for a film {nm:.4g} nm thick{joint}", columns
    )


def _of_phase(result: Result, chosen: int | str) -> Constants:
    if not result.phases:
        raise InputError("Only a film that swelled or changed phase has phases. Choose a state.")
    by_name = {name: x for at, x in enumerate(result.phases, 1) for name in (str(at), x.name)}
    phase = by_name[choose(chosen, list(by_name), "phase")]
    columns = {name: getattr(phase, name) for name in ("n", "k", "n_std", "k_std")}
    return Constants(f"The {phase.name}", None if result.trusted.any() else result.reasons[0], "", columns)


def _about(result: Result, found: Constants) -> str:
    doubt = "" if found.doubt is None else "NOT TRUSTED. "
    simulated = f"{result.settings['note']}. " if result.settings.get("note") else ""
    kind = "isotropic" if assumes_isotropy(result) else "in-plane"
    return f"{doubt}{simulated}{found.name}: {kind} values{found.about}, by reflectornn"


def _sources(result: Result) -> str:
    """Name the measurements, as in "reflectance and transmittance".

    Ratios, contrasts and counts all count as reflectance.
    """
    quantities = [x.quantity for x in result.channels] or [result.settings["quantity"]]
    kinds = {"transmittance": "transmittance"} | dict.fromkeys(ELLIPSOMETRIC, "ellipsometric")
    *others, last = dict.fromkeys(kinds.get(x, "reflectance") for x in quantities)
    return f"{', '.join(others)} and {last}" if others else last


def _rows(columns: list[Array], separator: str, indent: str = "") -> str:
    return "".join(indent + separator.join(f"{x:.8g}" for x in row) + "\n" for row in np.transpose(columns))


def _yaml(result: Result, found: Constants) -> str:
    rows = _rows([result.wavelength / 1000, found.columns["n"], found.columns["k"]], " ", " " * 8)
    return (
        f'REFERENCES: "Retrieved from {_sources(result)} spectra"\n'
        f"COMMENTS: {json.dumps(_about(result, found))}\n"
        f"DATA:\n  - type: tabulated nk\n    data: |\n{rows}"
    )


def _completeease(result: Result, found: Constants) -> str:
    return f"{_about(result, found)}\nnm\nNK\n" + _rows(
        [result.wavelength, found.columns["n"], found.columns["k"]], "\t"
    )


def _columns(result: Result, found: Constants) -> str:
    rows = _rows([result.wavelength, found.columns["n"], found.columns["k"]], "\t")
    return f"# {_about(result, found)}\n# wavelength_nm\tn\tk\n{rows}"


def _table(result: Result, found: Constants) -> str:
    columns = {"wavelength_nm": result.wavelength, "energy_eV": HC / result.wavelength} | found.columns
    about = _about(result, found).translate(str.maketrans(',;"', "   "))  # so that it stays in one cell
    return f"# {about}\n{','.join(columns)}\n" + _rows(list(columns.values()), ",")


FORMATS: dict[str, Callable[[Result, Constants], str]] = {
    "yaml": _yaml,
    "completeease": _completeease,
    "columns": _columns,
    "table": _table,
}
BY_SUFFIX = {".yml": "yaml", ".yaml": "yaml", ".mat": "completeease", ".txt": "columns", ".csv": "table"}
