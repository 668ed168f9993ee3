"""One calibration for many places on a sample, whose films differ in thickness and a little in kind."""

from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.blur import Blur
from reflectornn.retrieval.calibration import GOOD_BASELINE, RIVAL_MARGIN, Calibration, first_prior
from reflectornn.retrieval.film import PIXELS_PER_KNOT, FilmModel
from reflectornn.retrieval.hidden import window_scale
from reflectornn.retrieval.model import GAIN_SPREAD, Measurement, Model
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.solver import Kind, infer
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.surroundings import Responder, Seen, Surroundings

TRIAL_NM = np.r_[0, np.geomspace(0.08, 6, 24), np.arange(7, 400)]  # for a window centred at 566 nm
THINNEST = 0.15  # nm: half of any monolayer
CLOSE_SECOND = 1.5  # a thickness whose misfit is within this factor of the best's is fitted too
LOG_NM_SPREAD = 0.3
# A film whose eps changes by less than this share from pixel to pixel gets fewer knots, for speed.
SMOOTH, WIDE_KNOTS = 0.05, 10
# Strain shifts a film's lines, and doping bleaches them. Log variances over those of a typical step:
LOCAL_DIFFERENCES = {
    "shift together": -0.5,
    "all shift": -1.5,
    "shift": -4.0,
    "bleach": -4.0,
    "broaden": -3.5,
}


@dataclass
class SettledStack:
    """Surroundings in which only the film's thickness is unknown."""

    wavelength: Array
    blur: Blur
    respond: Responder
    bare: Array
    mean: Array
    covariance: Array
    leeway: Array

    @classmethod
    def of(cls, surroundings: Surroundings, unknowns: Array) -> "SettledStack":
        return cls(
            surroundings.wavelength,
            surroundings.blur,
            surroundings.settled(unknowns),
            surroundings.see(unknowns, None).spectrum,
            unknowns[:1],
            LOG_NM_SPREAD**2 * np.eye(1),
            np.array([np.inf]),
        )

    def kinds(self) -> list[Kind]:
        return []

    def drift(self) -> Kind:
        return Kind("drift", slice(0, 0), np.eye(0), 1.0)

    def settled(self, unknowns: Array) -> Responder:
        return self.respond

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        if film is None:
            return Seen(self.bare, 0 * self.bare, lambda: 0 * self.bare[:, None])
        nm = float(np.exp(min(unknowns[0], 12)))
        reflectance, by_eps, by_nm = self.respond(film, nm)
        return Seen(self.blur(reflectance), by_eps, lambda: self.blur(nm * by_nm[:, None]))

    def doubts(self, unknowns: Array) -> list[str]:
        return []


class ThicknessScan:
    """The spectra of one film at every thickness, from none up."""

    def __init__(self, stack: SettledStack, eps: Array, relative: bool) -> None:
        self.nm = TRIAL_NM * window_scale(stack.wavelength)
        spectra = np.array([stack.bare, *(stack.blur(stack.respond(eps, nm)[0]) for nm in self.nm[1:])])
        self._spectra = spectra / np.maximum(stack.bare, 1e-6) if relative else spectra

    def likeliest(self, spectrum: Spectrum) -> list[float]:
        """One or two thicknesses, the best first."""
        weights = spectrum.noise**-2.0
        own = spectrum.values**2 @ weights
        overlap, size = self._spectra @ (weights * spectrum.values), self._spectra**2 @ weights
        # Where the film is not quite this one, the misfit is no noise, and a gain must cost more to match.
        unfitted = max((own - overlap**2 / size).min() / spectrum.known.sum(), 1)
        stiffness = unfitted / GAIN_SPREAD**2
        misfit = own + stiffness - (overlap + stiffness) ** 2 / (size + stiffness)
        padded = np.r_[np.inf, misfit, np.inf]
        dips = np.flatnonzero(
            (misfit <= padded[:-2]) & (misfit < padded[2:]) & (misfit <= CLOSE_SECOND * misfit.min())
        )
        return self.nm[dips[np.argsort(misfit[dips])[:2]]].tolist() or [0.0]


class SharedCalibration:
    """The stack and the film of one calibrated place, as the start of every other."""

    def __init__(self, reference: Start) -> None:
        model, unknowns, first = reference.model, reference.calibration.fit.unknowns, reference.first
        self.stack = SettledStack.of(model.surroundings, unknowns[model.stack])
        self.setup: Setup = replace(reference.setup, baseline=reference.index, method="physics", network=None)
        lines = unknowns[model.sample][: len(model.film.first_lines)]
        energy, eps = model.film.energy, reference.index**2
        is_smooth = abs(np.diff(eps)).max() < SMOOTH * abs(eps).mean()
        self.film = FilmModel.of(energy, lines, eps, WIDE_KNOTS if is_smooth else PIXELS_PER_KNOT)
        self.scan = ThicknessScan(self.stack, reference.index**2, self.setup.relative)
        self.thickness_share = (
            first.thickness_std / first.thickness
        )  # an error that all places have in common
        self._deviation, self._slope = abs(first.deviation), reference.calibration.rival_slope
        self._model = Model(self.stack, self.film, self.setup.relative, self.setup.vary_thickness)
        prior = first_prior(self._model, GOOD_BASELINE)
        kinds = [x._replace(spread=2.0) if x.name in LOCAL_DIFFERENCES else x for x in prior.kinds]
        self._prior = replace(prior, kinds=kinds, expected=prior.expected | LOCAL_DIFFERENCES)
        # What the model missed at the reference, it misses everywhere.
        for ours, theirs in ((self._model.colour, model.colour), (self._model.flaw, model.flaw)):
            self._prior.mean[ours] = unknowns[theirs]

    def start(self, frame: Frame) -> Start | None:
        """None if there is no film here."""
        thicknesses = self.scan.likeliest(frame.spectrum)
        if thicknesses[0] < THINNEST:
            return None
        measurement, fits = Measurement(self._model, frame.spectrum, None), []
        for nm in np.maximum(thicknesses, THINNEST):
            prior = replace(self._prior, mean=np.r_[np.log(nm), self._prior.mean[1:]])
            fits.append(infer(measurement, prior, prior.mean, 15))
        start = Start(
            self.setup, frame, calibration=Calibration(measurement, min(fits), self._deviation, self._slope)
        )
        nm = [self._model.thickness(fit.unknowns) for fit in sorted(fits)]
        if abs(nm[-1] - nm[0]) > 0.1 * nm[0] and max(fits).surprise < min(fits).surprise + RIVAL_MARGIN:
            start.doubts.append(
                f"A film of {nm[-1]:.3g} nm fits this place as well. A wider range would tell."
            )
        return start
