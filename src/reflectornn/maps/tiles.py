"""A worker's job: the places of one tile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.api.inputs import Run
from reflectornn.api.results import rate_row
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.fields import (
    ALWAYS,
    FILM,
    INDEX,
    RATE,
    SHARE,
    THICKNESSES,
    Fields,
    blank,
    fail,
    mark_bare,
)
from reflectornn.model.channel import SPECTRUM
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.shared import THINNEST, SharedCalibration
from reflectornn.retrieval.processes.frame_estimates import VAGUEST_NM
from reflectornn.retrieval.processes.places import UNSEEN, Found, Mixtures, Neighbourhood, Thicknesses
from reflectornn.retrieval.processes.whole_run import WholeRun
from reflectornn.retrieval.rates import rates
from reflectornn.retrieval.tracking.series import numerics, run_series


@dataclass(frozen=True)
class Plan:
    """Its places share either one n and k, or a calibration and perhaps a process that `mixes`."""

    run: Run
    shared: Thicknesses | SharedCalibration
    bare: Array | None
    first: int  # the baseline's state
    stimulus: Array
    along: Array  # which a rate is taken
    resonance: Resonance | None = None
    mixes: Mixtures | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        has_rate, has_share = self.run.setup.vary_thickness, self.mixes is not None
        if isinstance(self.shared, Thicknesses):
            return *THICKNESSES, "rival_thickness", *RATE * has_rate, *ALWAYS
        varying = *THICKNESSES * (has_rate or has_share), *RATE * has_rate, *SHARE * has_share
        return *INDEX, "exciton", *varying, *ALWAYS


def solve_tile(plan: Plan, spectra: Array) -> Fields:
    fields, spectra = blank(spectra.shape, plan.fields), np.where(np.isfinite(spectra), spectra, np.nan)
    solve: Callable[[Plan, Array, Fields, tuple], None] = (
        partial(_with_one_index, Neighbourhood(plan.shared))
        if isinstance(plan.shared, Thicknesses)
        else partial(_with_its_own_index, plan.shared)
    )
    with numerics():
        for place in np.ndindex(spectra.shape[:2]):
            try:
                solve(plan, spectra[place], fields, place)
            except (InputError, ArithmeticError, ValueError) as error:
                fail(fields, place, _reason(error))
    return fields


def _reason(error: Exception) -> str:
    is_ours = isinstance(error, InputError)
    return str(error) if is_ours else f"The fit failed here ({error}). Check this place's spectra."


def _with_one_index(near: Neighbourhood, plan: Plan, spectra: Array, fields: Fields, place: tuple) -> None:
    """A state that no thickness explains has a reason and no numbers. A place of only those has failed."""
    states: dict[int, Estimate] = {}
    for at in range(len(spectra)):
        try:
            found = _one_state(near, plan, spectra, at)
            states[at], fields["rival_thickness"][(*place, at)] = found
        except (InputError, ArithmeticError, ValueError) as error:
            fields["reasons"][(*place, at)] = _reason(error)
    if not states:
        raise InputError(fields["reasons"][(*place, plan.first)])
    if doubts := near.thicknesses.doubts:
        _fill(plan, {at: replace(x, doubts=x.doubts or doubts) for at, x in states.items()}, fields, place)
        return
    _fill(plan, states, fields, place)
    nm, deviation = (fields[name][place][list(states)] for name in THICKNESSES)
    shows = nm / np.fmax(UNSEEN * deviation, THINNEST)
    # Of many states, a few will stand out by chance.
    if np.median(shows) < 1 and shows.max() < 2 and not np.median(deviation) > VAGUEST_NM:
        most = np.max(nm + UNSEEN * deviation)
        for name in ("thickness", "thicknesses"):  # the bar must reach what was fitted
            fields[f"{name}_std"][place] = np.hypot(fields[name][place], fields[f"{name}_std"][place])
        reason = f"No film shows here. If there is one, it is under {most:.2g} nm."
        mark_bare(fields, place, reason if np.isfinite(most) else "")


def _one_state(near: Neighbourhood, plan: Plan, spectra: Array, at: int) -> Found:
    run, bare, noise = plan.run, plan.bare, plan.run.noise_at(0)
    if found := near.quickly(run.frame(spectra[at], bare, False, noise)[SPECTRUM]):
        return found
    others = [spectra[x] for x in (at - 1, at + 1) if 0 <= x < len(spectra)]
    run.check_level(values := run.one_without_spikes(spectra[at], bare, others), bare)
    frame = run.frame(values, bare, False, noise)
    if frame[SPECTRUM].known.mean() < trust.FEWEST_KNOWN:
        raise InputError(trust.MOSTLY_MISSING)
    if not frame[SPECTRUM].is_lit:
        raise InputError("This spectrum holds no light above its noise.")
    return near.fully(frame, at)


def _with_its_own_index(
    shared: SharedCalibration, plan: Plan, spectra: Array, fields: Fields, place: tuple
) -> None:
    run = plan.run
    rows = run.without_spikes(spectra, plan.bare)
    run.check_level(rows[plan.first], plan.bare)
    frame = run.first_frame(rows[plan.first], plan.bare, fit_bare=False)
    if (guesses := shared.table.likeliest(frame[SPECTRUM]))[0] < THINNEST:
        gain = frame[SPECTRUM].gain_over(shared.table.bare)
        if trust.fit_doubts(frame[SPECTRUM], gain * shared.table.bare) or trust.gain_doubts(gain, ""):
            raise InputError("This place is neither the film nor the bare stack.")
        mark_bare(fields, place)
        return
    guesses = np.maximum(guesses, THINNEST).tolist()
    frames = [run.frame(row, plan.bare, False, run.noise_at(0)) for row in rows]
    whole = WholeRun(frames.__getitem__, plan.first, plan.stimulus)
    if plan.mixes and (estimates := plan.mixes.follow(whole, guesses)):
        states = dict(enumerate(estimates))
    else:
        if doubts := (start := shared.start(frame, guesses)).doubts:
            raise InputError(" ".join(doubts))
        # No pass back: it would take a third longer, and the shared calibration leaves it little to mend.
        states = {
            at: replace(
                x,
                thickness_std=np.hypot(x.thickness_std, shared.thickness_share * x.thickness),
                thickness_noise=x.thickness_std,
            )
            for at, x in run_series(start, frames.__getitem__, plan.first, plan.stimulus, smooth=False)
        }
    for at, state in states.items():
        here, (index, deviation) = (*place, at), run.on_pixels(state.index, state.deviation)
        fields["n"][here], fields["k"][here] = index.real, index.imag
        fields["n_std"][here], fields["k_std"][here] = deviation.real, deviation.imag
        if plan.resonance and not state.doubts:
            fields["exciton"][here] = plan.resonance.energy(state.index)
    _fill(plan, states, fields, place)


def _fill(plan: Plan, states: dict[int, Estimate], fields: Fields, place: tuple) -> None:
    """All but n and k."""
    for at, state in states.items():
        here = (*place, at)
        fields["trusted"][here], fields["reasons"][here] = not state.doubts, " ".join(state.doubts)
        numbers = state.thickness, state.thickness_std, state.share, state.share_std
        for name, number in zip((*THICKNESSES, *SHARE), numbers, strict=True):
            if name in fields:
                fields[name][here] = number
    if first := states.get(plan.first):
        fields["thickness"][place], fields["thickness_std"][place] = first.thickness, first.thickness_std
    if "rate" in fields and (good := sorted(at for at, x in states.items() if not x.doubts)):
        rows = np.array([rate_row(plan.along[at], states[at]) for at in good])
        fields["rate"][place][good], fields["rate_std"][place][good] = rates(rows)
    fields["status"][place] = FILM
