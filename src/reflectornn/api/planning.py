"""What to measure next: by how much each added measurement would shrink the bands of n and k."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from reflectornn.api import optics
from reflectornn.api.additions import POINTS, USUAL_NOISE, Planned, additions
from reflectornn.api.channel import Channel
from reflectornn.api.channel_set import ChannelSet
from reflectornn.api.inputs import Run
from reflectornn.api.options import Options
from reflectornn.api.replay import channels_of
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.noise import bridged, scatter
from reflectornn.measurement.quantities import ABSOLUTE
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.sample.stated import UNKNOWN_NA
from reflectornn.optics.materials import MaterialLike
from reflectornn.optics.oscillators import HC, refractive_index
from reflectornn.optics.stack import Stack
from reflectornn.optics.view import DEGREES, DELTA, PSI
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.families import CLEAR_K
from reflectornn.retrieval.joint.candidates import MOST_LEADERS, PRECISION
from reflectornn.retrieval.joint.forecast import forecast
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.starts.line_fitting import fit_table
from reflectornn.retrieval.tracking.series import numerics

WIDE, WORTH_IT = 0.02, 0.8  # a share of n + ik; a share of the bands that an addition leaves
USUAL_PIXELS = 400


class Addition(NamedTuple):
    kind: str  # "thickness", "oxide", "T", "angle", "ellipsometer", "window" or "bare"
    words: str
    deviation: float  # that is forecast with it


@dataclass(frozen=True, repr=False)
class Plan:
    """Each deviation is the rms of the starting state's n_std + i k_std, as a share of n + ik.

    `additions` has the best of each kind, and the one that helps most comes first.
    """

    deviation: float
    additions: list[Addition]

    def __repr__(self) -> str:
        rows = [f"  {x.deviation:6.1%}  with {x.words}" for x in self.additions]
        return "\n".join(["The deviation of n + ik:", f"  {self.deviation:6.1%}  as it is", *rows])


def plan(
    stack: Stack | str,
    material: MaterialLike,
    *,
    window: tuple[float, float] = (400, 800),
    quantity: str = "reflectance",
    na: float | None = None,
    angle: float = 0.0,
    polarisation: str | None = None,
    bare: bool = True,
    noise: float | None = None,
) -> Plan:
    """Forecast the bands that one spectrum would give with no baseline, and with each added measurement.

    Args:
        material: A rough guess at the film.
        window: The shortest and the longest wavelength, in nm.
        quantity: As in `retrieve`; or "psi", for psi and delta.
        bare: Whether the reflectance without the film will be measured too.
        noise: The deviation of a pixel, in a spectrum of 400 pixels. By default 0.002.
    """
    ends = as_numbers(window, "window")
    if ends.shape != (2,) or not 0 < ends[0] < ends[1] < np.inf:
        raise InputError(f"window must be two wavelengths in nm, the shorter first, not {window!r}.")
    axis = np.linspace(ends[0], ends[1], USUAL_PIXELS)
    stated = Options(
        stack=stack, quantity=quantity, na=na, angle=angle, polarisation=polarisation, noise=noise
    )
    run = Run(axis, bare, stated, is_channel=True)
    assert run.stack is not None
    first = _planned(run, run.stack.film_nm, "1", None, bare and not run.view.is_ellipsometric)
    if noise is not None:
        first = replace(first, noise=float(np.median(noise)))
    planned = [first.in_a_beam(x, angle) for x in (PSI, DELTA)] if run.view.is_ellipsometric else [first]
    return _plan(planned, axis, optics.material(material).nk(axis))


def next_measurements(result: Result) -> Plan:
    """Forecast how much each added measurement would shrink the bands of a result with a stated stack."""
    if not isinstance(result, Result):
        raise InputError(f"This needs a Result, not {type(result).__name__}.")
    first, planned = result.settings["baseline_state"], []
    thicknesses = [x.thickness for x in result.channels] or [result.thickness]
    for at, (channel, nm) in enumerate(
        list(zip(channels_of(result), thicknesses, strict=True))[:MOST_LEADERS]
    ):
        light = {
            name: getattr(channel, name) for name in ("stack", "quantity", "na", "angle", "polarisation")
        }
        run = Run(channel.wavelength, channel.bare is not None, Options(**light), is_channel=True)
        rows, bare = (
            run.rows(channel.spectra, "spectra"),
            None if channel.bare is None else np.asarray(channel.bare)[0],
        )
        spectrum = bridged(run.conversion.to_model(rows[first % len(rows)], bare))
        noise = (
            np.median(scatter(spectrum))
            * DEGREES.get(channel.quantity, 1)
            * np.sqrt(USUAL_PIXELS / len(spectrum))
        )
        own = _planned(
            run,
            nm,
            channel.sample or str(at),
            channel.instrument,
            bare is not None and channel.quantity != "counts",
        )
        planned.append(replace(own, noise=max(float(noise), own.noise / 4)))
    found = _plan(planned, result.wavelength, result.n[first] + 1j * result.k[first])
    # A baseline says as much as one more channel of its own deviation would.
    before = result.settings.get("baseline_prior") or np.inf
    now, *then = (
        np.hypot(1 / x, 1 / before) for x in (found.deviation, *(x.deviation for x in found.additions))
    )
    deviation = _deviation(result)
    return Plan(
        deviation,
        [
            x._replace(deviation=float(deviation * now / y))
            for x, y in zip(found.additions, then, strict=True)
        ],
    )


@lru_cache(maxsize=1)  # the report and the terminal both ask
def advice(result: Result) -> str:
    """A sentence, if the starting state's bands are wide and one more measurement would shrink them."""
    if result.stack is None or result.settings.get("process") or _deviation(result) < WIDE:
        return ""
    with suppress(InputError, ArithmeticError):  # a fit that went astray may leave no film to forecast from
        found = next_measurements(result)
        if helpful := [x for x in found.additions if x.deviation < WORTH_IT * found.deviation][:3]:
            words = "; ".join(f"{x.words} (to about {x.deviation:.1%})" for x in helpful)
            return f"n + ik is uncertain by {found.deviation:.1%}. Any one of these would help: {words}."
    return ""


def _deviation(result: Result) -> float:
    first = result.settings["baseline_state"]
    return rms(result.n_std[first] + 1j * result.k_std[first]) / rms(result.n[first] + 1j * result.k[first])


def _planned(run: Run, nm: float, sample: str, instrument: str | None, has_bare: bool) -> Planned:
    assert run.stack is not None
    view, quantity = run.view, run.conversion.quantity
    return Planned(
        (float(run.wavelength[0]), float(run.wavelength[-1])),
        run.stack.tabulated,
        nm,
        sample,
        USUAL_NOISE[view.measured],
        quantity if quantity in ABSOLUTE else "ratio",
        run.setup.na,
        view.angle,
        view.polarisation,
        instrument,
        has_bare,
    )


def _plan(planned: Sequence[Planned], wavelength: Array, index: Array) -> Plan:
    with numerics():
        film = _Film(wavelength, index)
        deviation, found = film.deviation(planned), list[Addition]()
        for kind, words, channels in additions(planned):
            with suppress(InputError):  # such as an oxide or a glass that has no table for these wavelengths
                found.append(Addition(kind, words, min(film.deviation(channels), deviation)))
    best = {x.kind: x for x in sorted(found, key=lambda x: -x.deviation)}
    return Plan(deviation, sorted(best.values(), key=lambda x: x.deviation))


class _Film:
    """Lines that draw a table, and so go on beyond its ends."""

    def __init__(self, wavelength: Array, index: Array) -> None:
        self._lines, self._ends = (
            fit_table(HC / wavelength, index**2, precision=PRECISION),
            wavelength[[0, -1]],
        )
        self._clear = Clear.like(HC / wavelength, index.real**2) if index.imag.max() < CLEAR_K else None

    def eps(self, wavelength: Array) -> Array:
        if self._clear is None:
            return lines.permittivity(self._lines, HC / wavelength)
        pole, energy = self._clear.pole_ev, HC / wavelength
        return 1 + (self._clear.index**2 - 1) * (pole**2 - self._clear.middle**2) / (pole**2 - energy**2) + 0j

    def deviation(self, planned: Sequence[Planned]) -> float:
        """Within the table's own window."""
        stated = ChannelSet([self._measured(x) for x in planned], Options(method="physics", despike=False), 0)
        setup, nm = stated.film_setup(), [planned[at].nm for at in stated.order]
        found = forecast(
            stated.looks, nm, setup, self.eps(setup.wavelength), None if self._clear else self._lines
        )
        axis = stated.looks[0].setup.wavelength
        inside = (axis >= self._ends[0]) & (axis <= self._ends[1])
        return rms(found.deviation[inside]) / rms(found.index[inside])

    def _measured(self, planned: Planned) -> Channel:
        axis, view = planned.wavelength, optics.view_of(planned.quantity, planned.angle, planned.polarisation)
        na = planned.na if planned.na is not None else 0.0 if view.is_beam else UNKNOWN_NA
        seen, bare = (
            DEGREES.get(view.measured, 1) * optics.seen(axis, planned.real_stack, film, na, view)
            for film in (refractive_index(self.eps(axis)), None)
        )
        names = ("sample", "instrument", "stack", "quantity", "na", "angle", "polarisation")
        return Channel(
            axis,
            seen / bare if planned.quantity == "ratio" else seen,
            bare=bare if planned.has_bare else None,
            noise=planned.noise * np.sqrt(POINTS / USUAL_PIXELS),
            **{name: getattr(planned, name) for name in names},
        )
