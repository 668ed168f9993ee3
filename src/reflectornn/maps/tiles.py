"""A worker's job: the places of one tile."""

from dataclasses import dataclass

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.retrieval import trust
from reflectornn.retrieval.series import follow, numerics
from reflectornn.retrieval.shared import SharedCalibration

STATUSES = ("pending", "film", "bare", "failed")
PENDING, FILM, BARE, FAILED = range(4)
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
        shape = np.ones(len(shared.stack.bare)) if shared.setup.relative else shared.stack.bare
        gain = frame.spectrum.gain_over(shape)
        if trust.fit_doubts(frame.spectrum, gain * shape) or trust.gain_doubts(gain, ""):
            raise InputError("This place is neither the film nor the bare stack.")
        fields["status"][place], fields["thickness"][place], fields["reasons"][place] = (
            BARE,
            0,
            "There is no film here.",
        )
        return
    if doubts := start.doubts + start.first.doubts:
        raise InputError(" ".join(doubts))
    # No pass back: it would take a third longer, and the shared calibration leaves it little to mend.
    states = {plan.first: start.first}
    for onward in (range(plan.first - 1, -1, -1), range(plan.first + 1, len(rows))):
        follower = follow(start, len(rows))
        for at in onward:
            frame = run.frame(rows[at], plan.bare, False)
            states[at] = follower.coast(frame.spectrum) or follower.update(frame)
    for at, state in states.items():
        doubts, here = state.doubts, (*place, at)
        fields["n"][here], fields["k"][here] = state.index.real.clip(0), state.index.imag.clip(0)
        fields["n_std"][here], fields["k_std"][here] = state.deviation.real, state.deviation.imag
        fields["trusted"][here], fields["reasons"][here] = not doubts, " ".join(doubts)
        if plan.resonance and not doubts:
            fields["exciton"][here] = plan.resonance.energy(state.index)
    first = states[plan.first]
    fields["thickness"][place], fields["status"][place] = first.thickness, FILM
    fields["thickness_std"][place] = np.hypot(first.thickness_std, shared.thickness_share * first.thickness)
