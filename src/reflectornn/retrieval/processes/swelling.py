"""Fits a film that takes up a solvent. Its thickness and its n change together, since the volumes add."""

from dataclasses import replace

import numpy as np

from reflectornn.estimation.parameters import Block, Readout
from reflectornn.estimation.prior import RARE, independent
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.dispersion.baseline_error import TableError
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.dispersion.film import Film, as_parts
from reflectornn.model.dispersion.mixture import SCREENING, SHARE, Mixture, Uptake
from reflectornn.model.instrument.chain import (
    MODEL_ERROR,
    MODEL_ERROR_SPREAD,
    MODEL_ERROR_TERMS,
    STRAY,
    STRAY_DRIFTS,
)
from reflectornn.model.model import Model
from reflectornn.model.sample.omissions import SPREAD, Uneven
from reflectornn.model.sample.sample import THICKNESS, Extension
from reflectornn.model.sample.stated import EPS_FACTORS, StatedStack
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.calibration.calibration import MISSES, Calibration
from reflectornn.retrieval.calibration.omissions import UNEVEN
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import AmountTable
from reflectornn.retrieval.processes.key_frames import KeyFrames, thinned
from reflectornn.retrieval.processes.process import (
    STRAY_COLOUR_DRIFTS,
    SWELLING,
    Course,
    Process,
    Variation,
    one,
)
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import thickness_grid
from reflectornn.retrieval.tracking.steps import LEAD

MOST_KEYS = 20
SWELLS = (0.2, 6.0)  # the least and the most that is sought, over the starting thickness
# Solvents have an n of 1.3 to 1.5. A long tail reaches the vacuum that a film takes up as it expands.
USUAL_SOLVENT, SOLVENT_SPREAD, SOLVENT_TAIL = 1.38, 0.045, 1.5
MISTS, MIST = "stray light that follows the swelling", 0.03
SOLVENT_ERROR = 0.015  # of a stated one's eps - 1
OTHER_RULES = 1.0  # the spread of the log of the screening, which covers the usual mixing rules
REACH = 0.3  # of the log of a thickness
SWOLLEN, FIRST_SPREAD = 0.1, 0.01  # the log of a thickness; a share of it
STRAINED = 1.0  # a log weight
EXCESSES, UNEVEN_EXCESSES = "excess", "uneven excess"
EXCESS, UNEVEN_EXCESS = 0.05, 0.003  # by which a share may differ from what the thickness says


def solve_swelling(setup: Setup, calibration: Calibration, frames: KeyFrames) -> Solution:
    keys, nm = thinned(frames.kept, MOST_KEYS, [frames.starting]), calibration.fit.point.number(THICKNESS)
    model, at = films.without_spot(calibration.model), keys.index(frames.first)
    process = _process(setup, calibration, model)
    start = films.around_the_film(calibration) | {THICKNESS: np.log([nm])}
    table = AmountTable(process, process.model.layout.point(start), frames.first.frame)
    amounts = np.where(np.arange(len(keys)) == at, 0.0, table.along([x.frame for x in keys]))
    weights = calibration.fit.weights | dict.fromkeys((STRAY_DRIFTS, STRAY_COLOUR_DRIFTS), LEAD)
    fits = [SeriesFit.of(process, keys, amounts, start, weights, at, [at]).finished()]
    # A film that swells unevenly has fainter fringes, as one of lower n would.
    if isinstance(model.sample, StatedStack) and abs(amounts).max() > SWOLLEN and _is_strained(fits[0]):
        spread = Block(SPREAD, np.log([FIRST_SPREAD]), 1.0, transform=POSITIVE)
        uneven = _process(setup, calibration, model.with_sample(Extension(Uneven(model.sample), spread)))
        grows = Variation("uneven swelling", one(SPREAD, 1.0), Course.WITH_AMOUNT, 0.5)
        # Roughness, or a solvent that gathers at some depth, errs differently in each frame.
        rough = Variation(
            "optics that change",
            {MODEL_ERROR: MODEL_ERROR_SPREAD * np.eye(MODEL_ERROR_TERMS)},
            Course.FRESH,
            RARE,
        )
        uneven = replace(uneven, variations=[*uneven.variations, grows, rough], unstated=UNEVEN.name)
        found = SeriesFit.of(uneven, keys, amounts, start, weights, at, [at])
        fits.append(replace(found, fit=found.fit.handicapped(UNEVEN.deviance)))
    return Solution(setup, min(fits, key=lambda x: x.fit).finished(), inherited=calibration.rival_index)


def _is_strained(fit: SeriesFit) -> bool:
    weights = fit.fit.weights
    is_odd = (
        max(weights.get(name, 0.0) for name in (INDEX, EXCESSES, UNEVEN_EXCESSES, EPS_FACTORS)) > STRAINED
    )
    return is_odd or not fit.fit.converged or np.median(fit.misfits) > MISSES


def _process(setup: Setup, calibration: Calibration, model: Model) -> Process:
    nm, energy, shown = calibration.fit.point.number(THICKNESS), setup.energy, tuple[Readout, ...]()
    if model.layout.blocks[THICKNESS].transform is not POSITIVE:
        model = films.with_thickness(model, Block(THICKNESS, np.log([nm]), REACH, transform=POSITIVE))
    components = [independent(SCREENING, SCREENING, OTHER_RULES, 0.3)]
    if setup.solvent is None:
        term = Clear(energy, USUAL_SOLVENT, known=True)
        solvent, shown = term.as_film(), (Readout(f"solvent's n at {HC / term.middle:.0f} nm", INDEX),)
        components += [
            independent(INDEX, INDEX, SOLVENT_SPREAD, SOLVENT_TAIL, least=0.0, most=3.5),
            independent(POLE, POLE, 0.5, 0.3),
        ]
    else:
        eps = setup.solvent**2
        solvent = Film(
            energy, [TableError(as_parts(SOLVENT_ERROR * (eps[:, None] - 1)), "solvent error")], eps
        )
    host, share = films.as_calibrated(calibration), Block(SHARE, np.zeros(1), transform=Uptake())
    film = Film(energy, [Mixture(host, solvent, share, ("film", "solvent"), shown=shown)], kind=host.kind)
    ends, index = (SWELLS[0] * nm, SWELLS[1] * nm), float(abs(calibration.index).mean())
    grid = np.log(thickness_grid(ends, setup.wavelength[0], index, fine=0.35) / nm)
    variations = [
        # Vapour mists a cell's window, and so can pass for a fall of n.
        Variation(MISTS, one(STRAY, MIST), Course.WITH_AMOUNT, 2.0, -2.0),
        Variation(EXCESSES, one(SHARE, EXCESS), Course.WITH_AMOUNT, 1.5, -2.0, 2.0),
        Variation(UNEVEN_EXCESSES, one(SHARE, UNEVEN_EXCESS), Course.WANDERING, 2.5, most=3.0),
    ]
    return Process(
        SWELLING,
        model.with_film(film),
        (THICKNESS, SHARE),
        grid,
        REACH,
        components,
        variations,
        unstated=calibration.omission.name,
        origin=np.log(nm),
    )
