"""A film that takes up a solvent: its thickness and its n change together, since their volumes add."""

import numpy as np

from reflectornn.estimation.parameters import Block, Readout
from reflectornn.estimation.prior import independent
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.dispersion.baseline_error import TableError
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.dispersion.film import Film, as_parts
from reflectornn.model.dispersion.mixture import SCREENING, SHARE, Mixture, Uptake
from reflectornn.model.instrument.chain import STRAY, STRAY_DRIFTS
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import AmountTable
from reflectornn.retrieval.processes.key_frames import KeyFrames, thinned
from reflectornn.retrieval.processes.process import SWELLING, Course, Process, Variation, one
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
EXCESS, UNEVEN_EXCESS = 0.05, 0.003  # by which a share may differ from what the thickness says


def solve_swelling(setup: Setup, calibration: Calibration, frames: KeyFrames) -> Solution:
    keys, point = thinned(frames.kept, MOST_KEYS, [frames.starting]), calibration.fit.point
    nm, at = point.number(THICKNESS), keys.index(frames.first)
    model = films.without_spot(calibration.model)
    if model.layout.blocks[THICKNESS].transform is not POSITIVE:
        model = films.with_thickness(model, Block(THICKNESS, np.log([nm]), REACH, transform=POSITIVE))
    energy, components, shown = setup.energy, [], tuple[Readout, ...]()
    if setup.solvent is None:
        term = Clear(energy, USUAL_SOLVENT, known=True)
        solvent, shown = term.as_film(), (Readout(f"solvent's n at {HC / term.middle:.0f} nm", INDEX),)
        components = [
            independent(INDEX, INDEX, SOLVENT_SPREAD, SOLVENT_TAIL, least=0.0),
            independent(POLE, POLE, 0.5, 0.3),
        ]
    else:
        eps = setup.solvent**2
        solvent = Film(
            energy, [TableError(as_parts(SOLVENT_ERROR * (eps[:, None] - 1)), "solvent error")], eps
        )
    components.append(independent(SCREENING, SCREENING, OTHER_RULES, 0.3))
    host = films.as_calibrated(calibration)
    mixture = Mixture(
        host, solvent, Block(SHARE, np.zeros(1), transform=Uptake()), ("film", "solvent"), shown=shown
    )
    model = model.with_film(Film(energy, [mixture], kind=host.kind))
    index = float(abs(calibration.index).mean())
    grid = np.log(
        thickness_grid((SWELLS[0] * nm, SWELLS[1] * nm), setup.wavelength[0], index, fine=0.35) / nm
    )
    variations = [
        # Vapour mists a cell's window, and so can pass for a fall of n.
        Variation(MISTS, one(STRAY, MIST), Course.WITH_AMOUNT, 2.0, -2.0),
        Variation("excess", one(SHARE, EXCESS), Course.WITH_AMOUNT, 1.5, -2.0),
        Variation("uneven excess", one(SHARE, UNEVEN_EXCESS), Course.WANDERING, 2.5),
    ]
    process = Process(
        SWELLING,
        model,
        (SHARE, THICKNESS),
        grid,
        REACH,
        components,
        variations,
        unstated=calibration.omission.name,
    )
    start = films.around_the_film(calibration) | {THICKNESS: np.log([nm])}
    amounts = AmountTable(process, model.layout.point(start), frames.first.frame).along(
        [x.frame for x in keys]
    )
    amounts[at] = 0
    fit = SeriesFit.of(
        process, keys, amounts, start, calibration.fit.weights | {STRAY_DRIFTS: LEAD}, at, [at]
    )
    return Solution(setup, fit.finished(), inherited=calibration.rival_index)
