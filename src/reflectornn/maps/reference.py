"""Chooses the place at which a map's stack is calibrated."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from reflectornn.api.conversion import Converter
from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.cube import Cube
from reflectornn.measurement.noise import bridged
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.shared import THINNEST, SettledStack, SharedCalibration, ThicknessScan
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.stated import StatedStack
from reflectornn.retrieval.trust import FEWEST_KNOWN, rms

CANDIDATES, WITHOUT_BASELINE = 12, 3
SMOOTHING, ABOVE_NOISE = 9, 2.5
AS_GOOD = 1.5  # bands within this factor of the narrowest


def share_calibration(
    cube: Cube, convert: Converter, run: Run, bare: Array | None, state: int
) -> SharedCalibration:
    """Of several places with a film, it takes the one whose spectrum agrees best with the baseline."""
    contrast = _contrasts(cube, convert, run, bare, state).ravel()
    filmed = np.flatnonzero(contrast > 0)
    if not len(filmed):
        raise InputError("No place in the cube differs from the bare spectrum by more than its noise.")
    filmed, setup = filmed[np.argsort(contrast[filmed])], run.setup
    # With no baseline, the stated thickness is taken to be that of the commonest film.
    shares = (
        np.linspace(0.1, 0.97, CANDIDATES)
        if setup.baseline is not None
        else 0.5 + 0.03 * np.arange(WITHOUT_BASELINE)
    )
    scan = None
    if setup.stack is not None and setup.baseline is not None:
        nominal = StatedStack(setup.stack, setup.na, setup.baseline**2)
        scan = ThicknessScan(SettledStack.of(nominal, nominal.mean), setup.baseline**2, setup.relative)
    starts, reasons = [], []
    for place in np.unique((shares * len(filmed)).astype(int)):
        rows = run.without_spikes(convert(cube.read(*divmod(int(filmed[place]), cube.data.shape[1]))), bare)
        try:
            run.check_level(rows, bare)
            later = (run.frame(row, bare, False) for row in rows[state + 1 :])
            frame = run.first_frame(rows[state], bare)
            start = Start(_at_its_thickness(run, scan, frame), frame, later)
        except InputError as error:
            reasons.append(str(error))
            continue
        reasons += (doubts := start.doubts + start.first.doubts)
        starts += [] if doubts else [start]
    if not starts:
        raise InputError(f"No place in the cube could calibrate the stack. {reasons[len(reasons) // 2]}")
    doubt = [
        rms(x.first.deviation) + (0 if setup.baseline is None else rms(x.index - setup.baseline))
        for x in starts
    ]
    return SharedCalibration(
        [x for x, own in zip(starts, doubt, strict=True) if own <= AS_GOOD * min(doubt)][-1]
    )


def _at_its_thickness(run: Run, scan: ThicknessScan | None, frame: Frame) -> Setup:
    if scan is None or run.setup.stack is None:
        return run.setup
    return replace(
        run.setup, stack=run.setup.stack.with_film_nm(max(scan.likeliest(frame.spectrum)[0], THINNEST))
    )


def _contrasts(cube: Cube, convert: Converter, run: Run, bare: Array | None, state: int) -> Array:
    """How far the shape of each place's spectrum lies from the bare one's, beyond the noise."""
    setup, contrast = run.setup, np.zeros(cube.data.shape[:2])
    if setup.relative:
        shape = np.ones(len(setup.wavelength))
    else:
        shape = bare if bare is not None else setup.stack.reflectance(None, setup.na or 0)  # type: ignore[union-attr]
    shape = bridged(shape)
    for tile in cube.tiles():
        values = run.conversion.to_model(convert(cube.read(*tile, state)), bare)
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        gain = values @ shape / (known @ shape**2 + 1e-30)
        rest = values - known * shape * gain[..., None]
        noise = np.median(abs(np.diff(rest)), -1) / np.sqrt(SMOOTHING)
        beyond = uniform_filter1d(rest, SMOOTHING).std(-1) - ABOVE_NOISE * noise
        contrast[tile] = np.where((gain > 0.02) & (known.mean(-1) > FEWEST_KNOWN), beyond, 0)
    return contrast
