"""One state's optical constants, in forms that other programs load."""

import json
from collections.abc import Callable
from numbers import Integral
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.measurement.quantities import ELLIPSOMETRIC, choose
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import assumes_isotropy


def export(
    result: Result,
    path: str | Path,
    state: int | None = None,
    *,
    stimulus: float | None = None,
    format: str | None = None,
    untrusted: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write the n and k of one state, chosen by its number or its stimulus.

    `format` is by default that of the suffix: "yaml" (.yml) for refractiveindex.info, "completeease"
    (.mat), "columns" (.txt), or "table" (.csv), which adds bands, eps, the sheet conductivity and the change.
    """
    path = Path(path)
    if not isinstance(result, Result):
        raise InputError(f"export takes a Result, from retrieve or load, not a {type(result).__name__}.")
    if format is None and path.suffix.lower() not in BY_SUFFIX:
        raise InputError(f"Name the file {', '.join(BY_SUFFIX)}, or give the format: {', '.join(FORMATS)}.")
    write = FORMATS[choose(format or BY_SUFFIX[path.suffix.lower()], list(FORMATS), "format")]
    state = _chosen_state(result, state, stimulus)
    if not result.trusted[state] and not untrusted:
        raise InputError(
            f"State {state} is not trusted, and another program would not know. {result.reasons[state]} "
            "To export it all the same, give the option untrusted."
        )
    with replacing(path, overwrite) as partial:
        partial.write_text(write(result, state), encoding="utf-8")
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
    state = 0 if state is None and count == 1 else state
    if stimulus is not None or not isinstance(state, Integral) or not -count <= int(state) < count:
        raise InputError(f"Choose either a state, from 0 to {count - 1}, or a stimulus.")
    return int(state) % count


def _about(result: Result, state: int) -> str:
    doubt = "" if result.trusted[state] else "NOT TRUSTED. "
    simulated = f"{result.settings['note']}. " if result.settings.get("note") else ""
    kind = "isotropic" if assumes_isotropy(result) else "in-plane"
    joint = f" in the first of {len(result.channels)} channels" * (len(result.channels) > 1)
    return (
        f"{doubt}{simulated}State {result.name_of(state)}: {kind} values for a film "
        f"{result.thickness:.4g} nm thick{joint}, by reflectornn"
    )


def _sources(result: Result) -> str:
    """Such as "reflectance and transmittance". Ratios, contrasts and counts are all of reflected light."""
    quantities = [x.quantity for x in result.channels] or [result.settings["quantity"]]
    kinds = {"transmittance": "transmittance"} | dict.fromkeys(ELLIPSOMETRIC, "ellipsometric")
    *others, last = dict.fromkeys(kinds.get(x, "reflectance") for x in quantities)
    return f"{', '.join(others)} and {last}" if others else last


def _rows(columns: list[Array], separator: str, indent: str = "") -> str:
    return "".join(indent + separator.join(f"{x:.8g}" for x in row) + "\n" for row in np.transpose(columns))


def _yaml(result: Result, state: int) -> str:
    rows = _rows([result.wavelength / 1000, result.n[state], result.k[state]], " ", " " * 8)
    return (
        f'REFERENCES: "Retrieved from {_sources(result)} spectra"\n'
        f"COMMENTS: {json.dumps(_about(result, state))}\n"
        f"DATA:\n  - type: tabulated nk\n    data: |\n{rows}"
    )


def _completeease(result: Result, state: int) -> str:
    return f"{_about(result, state)}\nnm\nNK\n" + _rows(
        [result.wavelength, result.n[state], result.k[state]], "\t"
    )


def _columns(result: Result, state: int) -> str:
    rows = _rows([result.wavelength, result.n[state], result.k[state]], "\t")
    return f"# {_about(result, state)}\n# wavelength_nm\tn\tk\n{rows}"


def _table(result: Result, state: int) -> str:
    columns = {"wavelength_nm": result.wavelength, "energy_eV": HC / result.wavelength}
    columns |= {name: getattr(result, name)[state] for name in ("n", "k", "n_std", "k_std")}
    for source, name in (("eps", "eps{}{}"), ("sheet_conductivity", "sheet_conductivity{}{}_S")):
        for end in ("", "_std"):
            values = getattr(result, source + end)[state]
            columns |= {name.format(1, end): values.real, name.format(2, end): values.imag}
    columns |= {name: getattr(result, name)[state] for name in ("dn", "dk", "dn_std", "dk_std")}
    about = _about(result, state).translate(str.maketrans(',;"', "   "))  # so that it stays in one cell
    return f"# {about}\n{','.join(columns)}\n" + _rows(list(columns.values()), ",")


FORMATS: dict[str, Callable[[Result, int], str]] = {
    "yaml": _yaml,
    "completeease": _completeease,
    "columns": _columns,
    "table": _table,
}
BY_SUFFIX = {".yml": "yaml", ".yaml": "yaml", ".mat": "completeease", ".txt": "columns", ".csv": "table"}
