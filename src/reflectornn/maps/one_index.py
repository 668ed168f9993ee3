"""Chooses the spectra from which a map of one n and k is calibrated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reflectornn.api.conversion import Converter
from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.cube import Cube
from reflectornn.maps.reference import CANDIDATES, contrasts, travel, whole_run
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.choice import with_one_index
from reflectornn.retrieval.processes.key_frames import Key, KeyFrames
from reflectornn.retrieval.processes.solution import Solution

ATTEMPTS = 3
# Of the spectra in order of contrast. Each attempt starts from its middle one, and shares none with another.
SHARES = np.linspace(0.1, 0.9, 5) + np.array([[0], [0.07], [-0.07]])


def solve_one_index(
    cube: Cube, convert: Converter, run: Run, bare: Array | None, first: int, stimulus: Array
) -> Solution:
    """An unknown film that grows is found where it changes most. Any other, at places of different thickness."""
    states = np.unique([first, 0, len(stimulus) // 2, len(stimulus) - 1])
    contrast = np.stack([contrasts(cube, convert, run, bare, int(at)) for at in states], -1)
    is_unknown = run.baseline is None and run.setup.vary_thickness
    # With no baseline, the stated thickness is that of the starting state.
    is_nominal = run.baseline is None and not is_unknown
    if is_unknown or is_nominal:
        contrast = contrast.max(-1, keepdims=True) if is_unknown else contrast[..., states == first]
        states = np.array([first])
    # A film may be too thin to stand out anywhere.
    filmed = np.flatnonzero(contrast > 0 if (contrast > 0).any() else contrast)
    if not len(filmed):
        raise InputError("No place in the cube holds a spectrum with light in most of its pixels.")
    filmed = filmed[np.argsort(contrast.flat[filmed])]

    def read(share: float, whole: bool) -> Array:
        row, column, at = map(int, np.unravel_index(filmed[int(share * len(filmed))], contrast.shape))
        return convert(cube.read(row, column) if whole else cube.read(row, column, int(states[at])))

    if is_unknown:
        series = [read(x, True) for x in np.linspace(0.1, 0.9, CANDIDATES)]
        run.adapt(series[-1], None if bare is None else bare[None])
        runs = [whole_run(run, run.without_spikes(x, bare), bare, first, stimulus) for x in series]
        run.check_level(series[len(series) // 2], bare)
        attempts: Iterator[KeyFrames] = (x.key_frames() for x in sorted(runs, key=travel)[::-1][:ATTEMPTS])
    else:
        rows = np.array([[read(x, False) for x in shares] for shares in SHARES])
        run.adapt(rows[0], None if bare is None else bare[None])
        run.check_level(rows[:, len(SHARES[0]) // 2], bare)
        attempts = (_as_keys(run, x, bare) for x in rows)
    setup = run.setup
    if run.baseline is not None:  # the places are no run, and a nominal thickness is that of none of them
        setup = films.searching(replace(setup, vary_thickness=False))
    reasons = []
    for frames in attempts:
        try:
            solution = with_one_index(setup, frames)
            good = tuple(solution.best.keys[at] for at in solution.good)
            if not is_unknown and frames.first in good and 2 < len(good) < len(frames.kept):
                solution = with_one_index(setup, replace(frames, kept=good))  # without the odd places
        except InputError as error:
            reasons.append(str(error))
            continue
        if not solution.doubts:
            return solution
        reasons += solution.doubts
    raise InputError(f"No place in the cube could calibrate the stack. {reasons[0]}")


def _as_keys(run: Run, rows: Array, bare: Array | None) -> KeyFrames:
    """In a small map a spectrum may come up twice, and must not count twice."""
    middle, keys = len(rows) // 2, []
    for at, row in enumerate(rows):
        earlier = rows[[*range(at), middle]]
        if at == middle or not any(np.array_equal(row, x, equal_nan=True) for x in earlier):
            frame = run.frame(run.one_without_spikes(row, bare, []), bare, at == middle, run.noise_at(0))
            keys.append(Key(frame, at))
    return KeyFrames(middle, tuple(keys))
