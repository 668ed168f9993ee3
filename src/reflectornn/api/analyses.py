"""The paper's analyses of a result."""

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.analysis.bose_einstein import BoseEinstein, fit_bose_einstein
from reflectornn.analysis.causality import KramersKronig, check_kramers_kronig
from reflectornn.analysis.excitons import Excitons, find_excitons
from reflectornn.analysis.residuals import continuous, difference, measured_and_modelled
from reflectornn.analysis.scores import Scores, score
from reflectornn.analysis.sensitivity import MOST_POINTS, Correlation, Sensitivity, correlate, map_sensitivity
from reflectornn.api.inputs import FEWEST_PIXELS
from reflectornn.api.optics import material
from reflectornn.api.retrieve import Tracker
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.spikes import find_spikes
from reflectornn.networks.inference import Network
from reflectornn.optics.materials import Material, MaterialLike, Mixture
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import light
from reflectornn.retrieval.varying import index_varies, last_good

ZERO_IN_KELVIN = {"k": 0.0, "kelvin": 0.0, "c": 273.15, "celsius": 273.15}
RERUN_TOLERANCE = 3.0  # in the result's deviations; a rerun is not smoothed, as the result was


def excitons(result: Result, window: tuple[float, float] | None = None) -> Excitons:
    """Find the exciton lines of each trusted state: energy, width and strength, with error bars.

    `window` is the range of energies, in eV, in which to look.
    """
    if not index_varies(_checked(result)):  # one state shows all that there is
        result = replace(result, trusted=result.trusted & (np.arange(len(result.n)) == last_good(result)))
    return find_excitons(result if window is None else _cropped(result, window))


def bose_einstein(
    result: Result,
    line: str = "A",
    kelvin: ArrayLike | None = None,
    window: tuple[float, float] | None = None,
) -> BoseEinstein:
    """Fit the Bose-Einstein law to one exciton line's energy against temperature.

    `kelvin` gives each state's temperature. It is needed unless the stimulus is in K or C.
    """
    _check_index_varies(result, "no line shifts with temperature")
    if kelvin is None:
        unit = re.sub(r"[°º\s]|deg(rees?)?", "", result.stimulus_unit.lower().replace("℃", "c"))
        if unit not in ZERO_IN_KELVIN:
            given = f"is in {result.stimulus_unit!r}" if result.stimulus_unit else "has no unit"
            raise InputError(
                f"The result's stimulus {given}, not K or C. Give each state's temperature as kelvin."
            )
        kelvin = result.stimulus + ZERO_IN_KELVIN[unit]
    if as_numbers(kelvin, "kelvin").shape != result.stimulus.shape:
        raise InputError(f"kelvin must hold a temperature for each of the {len(result.n)} states.")
    lines = excitons(result, window)
    if (found := lines.get(str(line).strip().upper())) is None:
        raise InputError(f"This result has no line {line}. Its lines are: {', '.join(lines) or 'none'}.")
    return fit_bose_einstein(kelvin, found.energy, found.energy_std)


def kramers_kronig(result: Result) -> KramersKronig:
    """Compare each state's k with the k that its n implies, allowing for absorption outside the window."""
    return check_kramers_kronig(_checked(result))


def sensitivity(result: Result, state: int | None = None, model: str | Path | None = None) -> Sensitivity:
    """Find how a state's n responds to a 2% change of its spectrum at each wavelength.

    `state` is by default the trusted one that has changed most. `model` is the one that made the result.
    """
    _check_index_varies(result, "no state's n answers a nudge of its own spectrum")
    first, settings = result.settings["baseline_state"], result.settings
    if result.channels:
        raise InputError(
            "A sensitivity map reruns one series of spectra, but this is a joint result. If a channel holds "
            "a series of R or T, retrieve it alone, with this result as its baseline, and map that."
        )
    if result.phases:
        raise InputError(
            "A sensitivity map nudges one state's spectrum, but this result's n and k are those of a mixture "
            "of two phases, which all its states decide together."
        )
    state = _state_to_nudge(result, first, state)
    if model is None and settings["model"] and settings["model"] not in _shipped_commands():
        raise InputError(
            f"This result was made by the model of `{settings['model']}`. Give its file as model."
        )
    # Spike removal would take each nudge for a spike. It is off, so the real ones are left out here.
    spectra, bare = result.used_spectra, result.bare
    if bare is not None and settings.get("despike"):
        bare = np.where(find_spikes(result.wavelength, bare), np.nan, bare)

    def bare_at(place: int) -> Array | None:
        return bare[place] if bare is not None and len(bare) > 1 else None

    tracker = Tracker(
        result.wavelength,
        spectra[first],
        **{name: settings[name] for name in ("na", "quantity", "method")},
        bare=bare,
        despike=False,
        baseline=result.baseline,
        baseline_std=result.baseline_std,
        stack=result.stack or settings["stack"],
        baseline_state=first,
        stimulus=result.stimulus[first :: 1 if state >= first else -1],
        model=model,
        **{
            name: settings[name]
            for name in ("vary_thickness", "dispersion", "free_scale", "angle", "polarisation")
            if name in settings
        },
        noise=None if result.noise is None else result.noise[first % len(result.noise)],
    )
    for place in range(first, state, 1 if state > first else -1)[1:]:
        tracker.update(spectra[place], bare_at(place))
    tracker.coasts = False  # or the plain spectrum and the nudged ones would be fitted differently

    def retrieve_n(spectrum: Array) -> Array:
        return copy.copy(tracker).update(spectrum, bare_at(state)).n

    apart = np.linalg.norm(retrieve_n(spectra[state]) - result.n[state])
    if apart > RERUN_TOLERANCE * np.linalg.norm(result.n_std[state]):
        raise InputError(
            f"The stored inputs no longer give this result's state {state}. Give the model that made it, "
            "or retrieve it again."
        )
    found = map_sensitivity(result.wavelength, spectra[state], settings["quantity"], state, retrieve_n)
    if settings["quantity"] == "counts" and result.bare is not None:
        found = replace(
            found, bare=np.interp(found.wavelength, result.wavelength, result.bare[state % len(result.bare)])
        )
    return replace(found, state_name=result.name_of(state))


def correlation(results: Result | Iterable[Result]) -> Correlation:
    """Return Pearson's r between the spectrum and n, for each pair of wavelengths, over trusted states."""
    results = [_checked(x) for x in (results if isinstance(results, Iterable) else [results])]
    if len(results) == 1:
        _check_index_varies(results[0], "there is nothing to correlate without results of other films")
    if (count := sum(int(x.trusted.sum()) for x in results)) < 3:
        raise InputError(
            f"A correlation needs at least three trusted states, and these results hold {count}."
        )
    if len(kinds := {light(x.settings) for x in results}) > 1:
        raise InputError(
            f"The results must be of one quantity, angle and polarisation, not {'; '.join(sorted(kinds))}."
        )
    low, high = max(x.wavelength[0] for x in results), min(x.wavelength[-1] for x in results)
    shared = results[0].wavelength[(low <= results[0].wavelength) & (results[0].wavelength <= high)]
    if len(shared) < 2:
        raise InputError("The results share no range of wavelengths.")
    shared = shared[:: (len(shared) - 1) // MOST_POINTS + 1]
    spectra, n = np.concatenate([_trusted_on(shared, x) for x in results], axis=1)
    if results[0].settings["quantity"] == "delta":  # all on the branch nearest to their mean direction
        middle = np.angle(np.exp(1j * np.radians(spectra)).sum(0), deg=True)
        spectra = middle + difference(spectra, middle, "delta")
    return correlate(shared, spectra, n)


def scores(result: Result, truth: ArrayLike | Sequence[MaterialLike]) -> Scores:
    """Score a result by PCC and RAS against the true n + ik, beside those of the baseline unchanged.

    `truth` is an array (state, wavelength) on `result.wavelength`, or a material for each state.
    The state of a given baseline is not scored, and `truth` may leave it out.
    """
    states = np.arange(len(_checked(result).n))
    if isinstance(truth, Material | Mixture | str | Path):
        truth = [truth]
    if isinstance(truth, Sequence) and all(isinstance(x, Material | Mixture | str | Path) for x in truth):
        truth = np.array([material(x).nk(result.wavelength) for x in truth])
    true = np.atleast_2d(as_numbers(truth, "truth", complex))  # type: ignore[arg-type]
    scored = (
        states
        if result.baseline is None or len(states) == 1
        else np.delete(states, result.settings["baseline_state"])
    )
    if true.shape not in (result.n.shape, result.n[scored].shape) or not np.isfinite(true).all():
        raise InputError(
            f"truth must hold a finite n + ik for each of the {len(states)} states, at the result's "
            f"{len(result.wavelength)} wavelengths, but it has shape {true.shape}."
        )
    return score(result, scored, true[scored] if len(true) == len(states) else true)


def _trusted_on(shared: Array, result: Result) -> Array:
    """The spectra, with the fit in their gaps, and n: of shape (2, trusted state, wavelength)."""
    (axis, used, fit), quantity = measured_and_modelled(result), result.settings["quantity"]
    filled = np.where(np.isnan(used), fit, used)[result.trusted]
    spectra = [np.interp(shared, axis, continuous(row, quantity)) for row in filled]
    n = [np.interp(shared, result.wavelength, row) for row in result.n[result.trusted]]
    return np.reshape([spectra, n], (2, -1, len(shared)))


def _checked(result: object) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"This takes a Result, from retrieve or load, not a {type(result).__name__}.")
    return result


def _check_index_varies(result: Result, consequence: str) -> None:
    if not index_varies(_checked(result)):
        raise InputError(
            f"All states of this result share one n and k (vary_index is off), so {consequence}."
        )


def _cropped(result: Result, window: ArrayLike) -> Result:
    energy, ends = HC / result.wavelength, as_numbers(window, "window")
    kept = (ends.min() <= energy) & (energy <= ends.max()) if ends.shape == (2,) else np.zeros(1, bool)
    if kept.sum() < FEWEST_PIXELS:
        raise InputError(
            f"window must be two energies in eV with at least {FEWEST_PIXELS} pixels between them. "
            f"This result spans {energy[-1]:.3g}-{energy[0]:.3g} eV."
        )
    left_out = {name: mask[:, kept] for name, mask in result.left_out.items()}
    fields = {
        name: getattr(result, name)[:, kept]
        for name in ("n", "k", "n_std", "k_std", "dn_std", "dk_std", "fit", "spectra")
    }
    return replace(
        result, wavelength=result.wavelength[kept], bare=None, baseline=None, left_out=left_out, **fields
    )


def _state_to_nudge(result: Result, first: int, state: object) -> int:
    others = [int(at) for at in np.flatnonzero(result.trusted) if at != first]
    if not others:
        raise InputError("A sensitivity map needs a trusted state besides the starting one.")
    if state is None:
        return max(others, key=lambda at: float(np.linalg.norm(result.n[at] - result.n[first])))
    if not isinstance(state, Integral) or int(state) not in others:
        raise InputError(
            f"state must be a trusted state, from 0 to {len(result.n) - 1}, other than the starting one "
            f"({first})."
        )
    return int(state)


def _shipped_commands() -> list[str]:
    about = Network.load().about
    return [about["command"], *about.get("earlier_commands", ())]
