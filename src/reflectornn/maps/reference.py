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
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.dispersion.film import Film
from reflectornn.model.measurement import Frame
from reflectornn.model.sample.settled import SettledStack
from reflectornn.model.sample.stated import StatedStack
from reflectornn.retrieval.budget.trust import FEWEST_KNOWN, rms
from reflectornn.retrieval.calibration.shared import THINNEST, SharedCalibration
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.choice import FEWEST_FOR_PHASES
from reflectornn.retrieval.processes.places import Mixtures
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.whole_run import WholeRun
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.places import ThicknessTable, thickest

CANDIDATES, WITHOUT_BASELINE = 12, 3
SMOOTHING, ABOVE_NOISE = 9, 2.5
AS_GOOD = 1.5  # bands within this factor of the narrowest


def share_calibration(
    cube: Cube, convert: Converter, run: Run, bare: Array | None, state: int, stimulus: Array
) -> tuple[SharedCalibration, Solution | None]:
    """Of several places with a film, it takes the one whose spectrum agrees best with the baseline.

    Also the process, if there is one, that explains the place that changes most.
    """
    contrast = contrasts(cube, convert, run, bare, state).ravel()
    filmed = np.flatnonzero(contrast > 0)
    if not len(filmed):
        raise InputError("No place in the cube differs from the bare spectrum by more than its noise.")
    filmed = filmed[np.argsort(contrast[filmed])]
    # With no baseline, the stated thickness is taken to be that of the commonest film.
    shares = (
        np.linspace(0.1, 0.97, CANDIDATES)
        if run.baseline is not None
        else 0.5 + 0.03 * np.arange(WITHOUT_BASELINE)
    )
    places = filmed[np.unique((shares * len(filmed)).astype(int))]
    series = [convert(cube.read(*divmod(int(place), cube.data.shape[1]))) for place in places]
    run.adapt(np.array([rows[state] for rows in series]), None if bare is None else bare[None])
    setup, table, starts, series_of, reasons = run.setup, None, [], {}, []
    for rows in (run.without_spikes(x, bare) for x in series):
        try:
            run.check_level(rows, bare)
            later = (run.frame(row, bare, False, run.noise_at(0)) for row in rows[state + 1 :])
            frame = run.first_frame(rows[state], bare)
            table = table or _nominal_table(setup, frame)
            start = Start(_at_its_thickness(setup, table, frame), frame, later)
        except InputError as error:
            reasons.append(str(error))
            continue
        reasons += (doubts := start.doubts + start.first.doubts)
        starts += [] if doubts else [start]
        series_of[start] = rows
    if not starts:
        raise InputError(f"No place in the cube could calibrate the stack. {reasons[len(reasons) // 2]}")
    doubt = [
        rms(x.first.deviation) + (0 if setup.baseline is None else rms(x.index - setup.baseline))
        for x in starts
    ]
    best = [x for x, own in zip(starts, doubt, strict=True) if own <= AS_GOOD * min(doubt)][-1]
    shared = SharedCalibration(best, thickest(setup))
    if not setup.vary_thickness and len(stimulus) < FEWEST_FOR_PHASES:
        return shared, None
    runs = {x: whole_run(run, series_of[x], bare, state, stimulus) for x in starts}
    changed = max(starts, key=lambda x: travel(runs[x]))
    solution = runs[changed].from_start(changed)[0] if len(stimulus) > 1 else None
    return shared, solution if solution and Mixtures.can_move(solution) else None


def whole_run(run: Run, rows: Array, bare: Array | None, first: int, stimulus: Array) -> WholeRun:
    """Return the run of one place, with the bare spectrum in its starting state."""
    frames = [run.frame(row, bare, at == first, run.noise_at(0)) for at, row in enumerate(rows)]
    return WholeRun(frames.__getitem__, first, stimulus, smooth=False)


def travel(whole: WholeRun) -> float:
    """Return how far a place's spectrum moves, without its glitches."""
    return whole.key_frames().kept[-1].arc


def _nominal_table(setup: Setup, frame: Frame) -> ThicknessTable | None:
    """Return a table of the baseline on the stack as stated, if there are both."""
    if setup.stack is None or setup.baseline is None:
        return None
    eps = setup.baseline**2
    stated, film = (
        StatedStack(setup.stack.restated(setup.stack.film_nm), setup.na, eps),
        Film(setup.energy, table=eps),
    )
    point, _ = fit_bare(setup.measurement(frame, stated, film))
    model = setup.measurement(frame, SettledStack(stated, point), film).model
    return ThicknessTable(model, model.layout.point(point.named()), eps, thickest(setup))


def _at_its_thickness(setup: Setup, table: ThicknessTable | None, frame: Frame) -> Setup:
    if table is None or setup.stack is None:
        return setup
    return replace(setup, stack=setup.stack.restated(max(table.likeliest(frame[SPECTRUM])[0], THINNEST)))


def contrasts(cube: Cube, convert: Converter, run: Run, bare: Array | None, state: int) -> Array:
    """Return how far each place's shape lies from the bare spectrum's, beyond noise. A dark place has 0."""
    setup, contrast = run.setup, np.zeros(cube.data.shape[:2])
    shape = setup.without_film() if setup.relative or bare is None else bridged(bare)
    for tile in cube.tiles():
        values = run.conversion.to_model(convert(cube.read(*tile, state)), bare)
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        gain = values @ shape / (known @ shape**2 + 1e-30)
        rest = values - known * shape * gain[..., None]
        noise = np.median(abs(np.diff(rest)), -1) / np.sqrt(SMOOTHING)
        beyond = uniform_filter1d(rest, SMOOTHING).std(-1) - ABOVE_NOISE * noise
        contrast[tile] = np.where(
            (gain > 0.02 * (not setup.free_scale)) & (known.mean(-1) > FEWEST_KNOWN), beyond, 0
        )
    return contrast
