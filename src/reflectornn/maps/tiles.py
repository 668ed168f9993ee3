"""A worker's job: the places of one tile."""

from dataclasses import dataclass

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.model.channel import SPECTRUM
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.calibration.shared import SharedCalibration
from reflectornn.retrieval.tracking.series import numerics, run_series

STATUSES = ("pending", "film", "bare", "failed")
PENDING, FILM, BARE, FAILED = range(4)
WORKERS_DIED = "Every worker that took this place died. Was it short of memory?"
# Each field's dimensions after y and x, its type, and what it holds where there is no film
FIELDS: dict[str, tuple[tuple[str, ...], type, object]] = {
    **dict.fromkeys(("n", "k", "n_std", "k_std"), (("state", "wavelength"), np.float32, np.nan)),
    **dict.fromkeys(("thickness", "thickness_std"), ((), np.float32, np.nan)),
    "exciton": (("state",), np.float32, np.nan),
    "trusted": (("state",), bool, False),
    "reasons": (("state",), object, ""),
    "status": ((), np.int8, PENDING),  # last, since it marks the tile as done
}

Fields = dict[str, Array]


@dataclass(frozen=True)
class Plan:
    run: Run
    shared: SharedCalibration
    resonance: Resonance | None
    bare: Array | None
    first: int  # the baseline's state
    stimulus: Array


def blank(shape: tuple[int, ...]) -> Fields:
    sizes = dict(zip(("state", "wavelength"), shape[2:], strict=True))
    return {
        name: np.full((*shape[:2], *map(sizes.__getitem__, dimensions)), nothing, kind)
        for name, (dimensions, kind, nothing) in FIELDS.items()
    }


def fail(fields: Fields, place: tuple, reason: str) -> None:
    fields["status"][place], fields["reasons"][place], fields["trusted"][place] = FAILED, reason, False


def solve_tile(plan: Plan, spectra: Array) -> Fields:
    fields = blank(spectra.shape)
    with numerics():
        for place in np.ndindex(spectra.shape[:2]):
            try:
                _solve_place(plan, spectra[place], fields, place)
            except InputError as error:
                fail(fields, place, str(error))
            except (ArithmeticError, ValueError) as error:
                fail(fields, place, f"The fit failed here ({error}). Check this place's spectra.")
    return fields


def _solve_place(plan: Plan, spectra: Array, fields: Fields, place: tuple) -> None:
    run, shared = plan.run, plan.shared
    rows = run.without_spikes(np.where(np.isfinite(spectra), spectra, np.nan), plan.bare)
    run.check_level(rows[plan.first], plan.bare)
    frame = run.first_frame(rows[plan.first], plan.bare, fit_bare=False)
    if (start := shared.start(frame)) is None:
        gain = frame[SPECTRUM].gain_over(shared.table.bare)
        if trust.fit_doubts(frame[SPECTRUM], gain * shared.table.bare) or trust.gain_doubts(gain, ""):
            raise InputError("This place is neither the film nor the bare stack.")
        fields["status"][place], fields["thickness"][place], fields["reasons"][place] = (
            BARE,
            0,
            "There is no film here.",
        )
        return
    if doubts := start.doubts:
        raise InputError(" ".join(doubts))
    # No pass back: it would take a third longer, and the shared calibration leaves it little to mend.
    frames = [run.frame(row, plan.bare, False, run.noise_at(0)) for row in rows]
    states = dict(run_series(start, frames.__getitem__, plan.first, plan.stimulus, smooth=False))
    for at, state in states.items():
        doubts, here, (index, deviation) = (
            state.doubts,
            (*place, at),
            run.on_pixels(state.index, state.deviation),
        )
        fields["n"][here], fields["k"][here] = index.real, index.imag
        fields["n_std"][here], fields["k_std"][here] = deviation.real, deviation.imag
        fields["trusted"][here], fields["reasons"][here] = not doubts, " ".join(doubts)
        if plan.resonance and not doubts:
            fields["exciton"][here] = plan.resonance.energy(state.index)
    first = states[plan.first]
    fields["thickness"][place], fields["status"][place] = first.thickness, FILM
    fields["thickness_std"][place] = np.hypot(first.thickness_std, shared.thickness_share * first.thickness)
