"""Fits an unknown film whose thickness changes, while its n and k stay the same."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import MISSES, needs_large_flaws
from reflectornn.retrieval.calibration.omissions import BACK_SIDE, NOTHING, back_side_is_unknown
from reflectornn.retrieval.calibration.without_baseline import has_clear_fringes
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.growth_search import (
    EXPLAINED,
    MOST_KEYS,
    GrowthSearch,
    is_thick,
)
from reflectornn.retrieval.processes.key_frames import KeyFrames, thinned
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.unknown_film import is_nearly_clear, likeliest
from reflectornn.retrieval.setup import Setup

HURRIED_KEYS = 12
OUT_OF_RANGE = 40.0  # in deviance
FINAL_WITHIN, OTHER_FILM = 1.6, 0.2  # times the best rough cost; a share of n + ik
NEVER_THIN = (
    "No spectrum is of the bare stack or near it, and other films could give these. Measure from the bare "
    "stack on, or give a baseline."
)


def solve_growth(setup: Setup, frames: KeyFrames, earlier: Solution | None, hurried: bool) -> Solution:
    """`earlier` is a solution for fewer of these frames.

    If it is `hurried`, it takes fewer frames, and does not try to tell apart films that fit roughly alike.
    """
    setup, most_keys = films.searching(setup), HURRIED_KEYS if hurried else MOST_KEYS
    if hurried:
        frames = replace(frames, kept=tuple(thinned(frames.kept, 2 * most_keys, [frames.starting])))
    keys, known = thinned(frames.kept, most_keys, [frames.starting]), list[Array]()
    if earlier is not None and not earlier.doubts:
        known = [earlier.film[0] ** 2]
        if is_thick(setup, known[0], earlier.best.amounts):
            return earlier.on(keys, keys.index(frames.first))
    omissions = [NOTHING, *[BACK_SIDE] * back_side_is_unknown(setup)]
    searches = [GrowthSearch(setup, frames, x, most_keys) for x in omissions]
    is_early = hurried and not known and searches[0].is_thin
    rough = [(search, x) for search in searches for x in search.rough_films(known, widely=not is_early)]
    if not rough:
        raise ArithmeticError("no film explains the spectra")
    search, best = min(rough, key=lambda x: x[1].cost)
    # Only fits to the same frames compare.
    rough = [
        (own, x)
        for own, x in rough
        if x.cost < FINAL_WITHIN * (best.cost + 0.05) and list(x.frames) == list(best.frames)
    ]
    is_open = not is_nearly_clear(best.eps) and any(
        rms(np.sqrt(x.eps / best.eps) - 1) > OTHER_FILM for _, x in rough
    )
    if is_early or (hurried and is_open):
        return Solution(setup, search.sketch(best), inherited=abs(best.eps) ** 0.5 / 4)
    rough += [(search, x) for x in search.twins(best, [x for _, x in rough])]
    fits, thickest = [fit.placed() for own, x in rough for fit in own.fits(x)], films.thickness_ends(setup)[1]
    fits = [
        replace(x, fit=x.fit.handicapped(OUT_OF_RANGE * (x.amounts.max() > 1.05 * thickest))) for x in fits
    ]
    fit, rivals, odds = likeliest(setup, fits, hurried)
    # Only from nothing is the search sure to find the film. Otherwise a wrong one may be the best it found.
    is_plain = best.cost < EXPLAINED and np.median(fit.misfits) < MISSES and not needs_large_flaws(fit.fit)
    is_found = search.is_from_nothing or (
        is_plain and has_clear_fringes(fit.indices[0], fit.amounts.max(), setup.wavelength)
    )
    solution = Solution(setup, fit, rivals, odds, inherited_doubts=[NEVER_THIN] * (not is_found))
    return solution if len(best.frames) == len(frames.kept) else solution.on(keys, keys.index(frames.first))
