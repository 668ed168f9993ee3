"""Retrieves the places of one tile, which is one job for a worker."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.api.inputs import Run
from reflectornn.api.results import rate_row
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.alike import Waiting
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
from reflectornn.model.measurement import Frame
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.shared import THINNEST, SharedCalibration
from reflectornn.retrieval.processes.frame_estimates import VAGUEST_NM
from reflectornn.retrieval.processes.places import UNSEEN, Found, Mixtures, Neighbourhood, Thicknesses
from reflectornn.retrieval.processes.whole_run import WholeRun
from reflectornn.retrieval.rates import rates
from reflectornn.retrieval.tracking.series import numerics, run_series
from reflectornn.retrieval.tracking.shared_gains import FittedPlace, is_whole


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
    with numerics():
        if isinstance(plan.shared, Thicknesses):
            near = Neighbourhood(plan.shared)
            for place in np.ndindex(spectra.shape[:2]):
                with _failing(fields, place):
                    _with_one_index(near, plan, spectra[place], fields, place)
        else:
            _with_their_own_indices(plan.shared, plan, spectra, fields)
    return fields


@contextmanager
def _failing(fields: Fields, place: tuple) -> Iterator[None]:
    """An error fails this place alone."""
    try:
        yield
    except (InputError, ArithmeticError, ValueError) as error:
        fail(fields, place, _reason(error))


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


class _Place(NamedTuple):
    """This is a place that has a film."""

    at: tuple
    frames: list[Frame]
    guesses: list[float]  # at its thickness

    @property
    def spectra(self) -> list[Spectrum]:
        return [x[SPECTRUM] for x in self.frames]


def _with_their_own_indices(shared: SharedCalibration, plan: Plan, spectra: Array, fields: Fields) -> None:
    """A few places are fitted in full, and those that are like one of them share its gains."""
    places = []
    for at in np.ndindex(spectra.shape[:2]):
        with _failing(fields, at):
            if not (place := _filmed(shared, plan, spectra[at], at)):
                mark_bare(fields, at)
            elif len(place.guesses) == 1 and is_whole(place.spectra) and not plan.mixes:
                places.append(place)
            else:
                _in_full(shared, plan, place, fields)
    if not places:
        return
    values = np.array([[x.values for x in place.spectra] for place in places])
    nm, waiting = np.array([x.guesses[0] for x in places]), Waiting(values)
    for number, near in waiting:
        fitted = None
        with _failing(fields, places[number].at):
            fitted = _in_full(shared, plan, places[number], fields)
        if fitted and len(near) and fitted.is_plain:
            with suppress(ArithmeticError, ValueError):  # they then wait for a full fit
                found = {int(near[row]): x for row, x in fitted.follow(values[near], nm[near]).items()}
                _fill_with_indices(plan, shared, {places[x].at: found[x] for x in found}, fields, fitted)
                waiting.answered(list(found))


def _filmed(shared: SharedCalibration, plan: Plan, spectra: Array, at: tuple) -> _Place | None:
    """Return the place with its frames, or None if it is bare."""
    run = plan.run
    rows = run.without_spikes(spectra, plan.bare)
    run.check_level(rows[plan.first], plan.bare)
    first = run.first_frame(rows[plan.first], plan.bare, fit_bare=False)
    if (guesses := shared.table.likeliest(first[SPECTRUM]))[0] < THINNEST:
        gain = first[SPECTRUM].gain_over(shared.table.bare)
        if trust.fit_doubts(first[SPECTRUM], gain * shared.table.bare) or trust.gain_doubts(gain, ""):
            raise InputError("This place is neither the film nor the bare stack.")
        return None
    frames = [
        first if state == plan.first else run.frame(row, plan.bare, False, run.noise_at(0))
        for state, row in enumerate(rows)
    ]
    return _Place(at, frames, np.maximum(guesses, THINNEST).tolist())


def _in_full(shared: SharedCalibration, plan: Plan, place: _Place, fields: Fields) -> FittedPlace | None:
    """Fit one place. Return its fit, unless it was by the map's process."""
    frame_at = place.frames.__getitem__
    whole = WholeRun(frame_at, plan.first, plan.stimulus)
    if plan.mixes and (estimates := plan.mixes.follow(whole, place.guesses)):
        _fill_with_indices(plan, None, {place.at: dict(enumerate(estimates))}, fields)
        return None
    if doubts := (start := shared.start(frame_at(plan.first), place.guesses)).doubts:
        raise InputError(" ".join(doubts))
    # No pass back: it would take a third longer, and the shared calibration leaves it little to mend.
    steps = {plan.first: start.step}
    states = dict(run_series(start, frame_at, plan.first, plan.stimulus, smooth=False, steps=steps))
    _fill_with_indices(plan, shared, {place.at: states}, fields)
    return FittedPlace(start, plan.first, steps, states)


def _fill_with_indices(
    plan: Plan,
    shared: SharedCalibration | None,
    places: dict[tuple, dict[int, Estimate]],
    fields: Fields,
    like: FittedPlace | None = None,
) -> None:
    """The thicknesses' bars gain the error of `shared`. `like` is a place whose excitons lie near theirs."""
    for place, states in places.items():
        for at, state in states.items():
            here, (index, deviation) = (*place, at), plan.run.on_pixels(state.index, state.deviation)
            fields["n"][here], fields["k"][here] = index.real, index.imag
            fields["n_std"][here], fields["k_std"][here] = deviation.real, deviation.imag
            if plan.resonance and not (state.doubts or like):
                fields["exciton"][here] = plan.resonance.energy(state.index)
        _fill(
            plan, {at: shared.with_its_error(x) if shared else x for at, x in states.items()}, fields, place
        )
    if plan.resonance and like and places:
        for at, own in like.estimates.items():
            indices = np.array([states[at].index for states in places.values()])
            fields["exciton"][*np.transpose(list(places)), at] = plan.resonance.energies_near(
                own.index, indices
            )


def _fill(plan: Plan, states: dict[int, Estimate], fields: Fields, place: tuple) -> None:
    """Write all the fields of a place but n, k and the exciton."""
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
