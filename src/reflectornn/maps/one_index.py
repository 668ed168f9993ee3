"""Chooses the spectra from which a map of one n and k is calibrated."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from reflectornn.api.conversion import Converter
from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.cube import Cube
from reflectornn.maps.reference import CANDIDATES, contrasts, travel, whole_run
from reflectornn.retrieval.budget.bands import in_quadrature
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.choice import with_one_index
from reflectornn.retrieval.processes.key_frames import Key, KeyFrames
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.setup import Setup

# Of the spectra in order of contrast. Each attempt starts from its middle one.
SHARES = np.linspace(0.1, 0.9, 5) + np.array([[0], [0.07], [-0.07]])
WITNESSES = (0.9, 0.5, 0.25, 0.7)  # of the candidates, in order of how far their spectra move
AGREES = 3.0  # in deviations
UNCALIBRATED = "No place in the cube could calibrate the stack."


def solve_one_index(
    cube: Cube, convert: Converter, run: Run, bare: Array | None, first: int, stimulus: Array
) -> Solution:
    """An unknown film that grows is found from all states of a place; any other, from several places."""
    is_grown = run.baseline is None and run.setup.vary_thickness
    states = np.unique([first, 0, len(stimulus) // 2, len(stimulus) - 1])
    if run.baseline is None and not is_grown:  # the stated thickness is that of the starting state
        states = np.array([first])
    contrast = np.stack([contrasts(cube, convert, run, bare, int(at)) for at in states], -1)
    contrast = contrast.max(-1, keepdims=True) if is_grown else contrast
    # A film may be too thin to stand out anywhere.
    filmed = np.flatnonzero(contrast > 0 if (contrast > 0).any() else contrast)
    if not len(filmed):
        raise InputError("No place in the cube holds a spectrum with light in most of its pixels.")
    filmed = filmed[np.argsort(contrast.flat[filmed])]

    def read(share: float) -> Array:
        row, column, at = map(int, np.unravel_index(filmed[int(share * len(filmed))], contrast.shape))
        return convert(cube.read(row, column) if is_grown else cube.read(row, column, int(states[at])))

    shares: Array = np.linspace(0.1, 0.9, CANDIDATES) if is_grown else SHARES
    rows = np.array([read(x) for x in shares] if is_grown else [[read(x) for x in some] for some in shares])
    usual = rows[len(rows) // 2] if is_grown else rows[0]
    run.adapt(usual, None if bare is None else bare[None])
    run.check_level(usual, bare)
    if not is_grown:
        return _from_places(run, (_as_keys(run, x, bare) for x in rows))
    runs = [whole_run(run, run.without_spikes(x, bare), bare, first, stimulus) for x in rows]
    runs.sort(key=travel)
    return _from_growth(run.setup, (runs[int(x * len(runs))].key_frames() for x in WITNESSES))


def _from_places(run: Run, attempts: Iterable[KeyFrames]) -> Solution:
    setup, reasons = run.setup, list[str]()
    if run.baseline is not None:  # the places are no run, and a nominal thickness is that of none of them
        setup = films.searching(replace(setup, vary_thickness=False))
    for frames in attempts:
        try:
            solution = with_one_index(setup, frames)
            good = tuple(solution.best.keys[at] for at in solution.good)
            if frames.first in good and 2 < len(good) < len(frames.kept):
                solution = with_one_index(setup, replace(frames, kept=good))  # without the odd places
        except InputError as error:
            reasons.append(str(error))
            continue
        if not solution.doubts:
            return solution
        reasons += solution.doubts
    raise InputError(f"{UNCALIBRATED} {reasons[0]}")


def _from_growth(setup: Setup, attempts: Iterable[KeyFrames]) -> Solution:
    """Return the sharper of the first two fits that agree, since all places would inherit a mistake."""
    found, reasons = list[Solution](), list[str]()
    for frames in attempts:
        try:
            solution = with_one_index(setup, frames)
        except InputError as error:
            reasons.append(str(error))
            continue
        if solution.doubts:
            reasons += solution.doubts
            continue
        for other in found:
            if rms(solution.film[0] - other.film[0]) < AGREES * np.hypot(_band(solution), _band(other)):
                return min(other, solution, key=_band)
        found.append(solution)
    if len(found) > 1:
        indices = " or ".join(f"{x.film[0].real.mean():.2f}" for x in found)
        raise InputError(f"The places disagree on the film: its n is {indices}. Give a baseline.")
    if not found:
        raise InputError(f"{UNCALIBRATED} {reasons[0]}")
    return found[0]


def _band(solution: Solution) -> float:
    return rms(in_quadrature(*solution.film[1].values()))


def _as_keys(run: Run, rows: Array, bare: Array | None) -> KeyFrames:
    """In a small map a spectrum may come up twice, and must not count twice."""
    middle, keys = len(rows) // 2, []
    for at, row in enumerate(rows):
        earlier = rows[[*range(at), middle]]
        if at == middle or not any(np.array_equal(row, x, equal_nan=True) for x in earlier):
            frame = run.frame(run.one_without_spikes(row, bare, []), bare, at == middle, run.noise_at(0))
            keys.append(Key(frame, at))
    return KeyFrames(middle, tuple(keys))
