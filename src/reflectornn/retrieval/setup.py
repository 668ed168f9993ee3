"""A setup holds everything that is fixed during a run, and builds the model from it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from reflectornn.arrays import Array
from reflectornn.model.channel import BARE, SPECTRUM, Channel, Observable
from reflectornn.model.detector import Detector
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.free_form import PIXELS_PER_KNOT, FreeForm
from reflectornn.model.instrument.chain import DEEPEST, Instrument
from reflectornn.model.instrument.ellipsometer import Ellipsometer
from reflectornn.model.instrument.exposure import Exposure
from reflectornn.model.instrument.spectrometer import Spectrometer
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import Sample
from reflectornn.networks.inference import Network
from reflectornn.optics.mixtures import MixedMaterial
from reflectornn.optics.oscillators import HC
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.stack import is_range
from reflectornn.optics.view import REFLECTANCE, View

WRONGEST_DARK = 0.1  # of R0
BEAM_STRAY = 0.006  # with no objective, there is seldom more stray light
SHARP_NM = 1.0  # a resolution that the network's own pixels would hide


@dataclass(frozen=True)
class Setup:
    """These are the inputs and options of a run. Each array has a value for each of the detector's bins."""

    detector: Detector
    baseline: Array | None  # n + ik
    stack: SampledStack | None  # None if hidden
    na: float | None  # None if unknown
    relative: bool  # whether the spectra are R / R0
    method: str
    network: Network | None
    vary_thickness: bool = False
    dispersion: str = "auto"
    free_scale: bool = False
    baseline_std: Array | None = None  # n_std + i k_std, if the user states it
    is_borrowed: bool = False  # whether the baseline is another sample's, of no stated deviation
    vary_index: bool = True
    solvent: Array | None = None  # n + ik
    mixture: MixedMaterial | None = None  # the baseline, if it is one

    @property
    def wavelength(self) -> Array:
        return self.detector.bins.wavelength

    @property
    def energy(self) -> Array:
        return HC / self.wavelength

    @property
    def view(self) -> View:
        return View() if self.stack is None else self.stack.view

    @property
    def given(self) -> str:
        """This names what the user stated about the sample, for use in messages."""
        stated = {"the baseline": self.baseline, "the stack": self.stack}
        return ", ".join(name for name, x in stated.items() if x is not None)

    def free_form(self, pixels_per_knot: int = PIXELS_PER_KNOT) -> FreeForm:
        knots = len(self.detector.bins.pixels) // pixels_per_knot
        shown = min(len(self.wavelength), self.detector.detail or len(self.wavelength))
        return FreeForm.of(self.energy, min(knots, shown // 2))

    def measurement(self, frame: Frame, sample: Sample, film: Film, shifts: bool = True) -> Measurement:
        """Join a frame to the model of its film, sample and instrument.

        `shifts` says whether the film is known well enough to fit a shift of the wavelength axis.
        """
        wavelength, resolution = self.wavelength, self.stack.tabulated.resolution if self.stack else 0.0
        spectrometer = Spectrometer(
            wavelength, resolution, self.detector.smoothing_nm2, self.detector.bins.variance, shifts
        )
        # A ratio was divided by R0 and the stray light together, so the one cannot have cancelled the other.
        deepest = (
            WRONGEST_DARK * self.stack.reflectance(None, 0) + 1e-6
            if self.relative and self.stack
            else DEEPEST
        )
        view, unchecked = self.view, self.baseline is None and BARE not in frame
        darkest = min(self._darkest(frame), BEAM_STRAY if view.is_beam else np.inf)
        instrument = (
            Ellipsometer(wavelength, spectrometer, view.measured)
            if view.is_ellipsometric
            else Instrument(wavelength, spectrometer, darkest, deepest, unchecked)
        )
        observed = {
            SPECTRUM: ("", Observable.RATIO if self.relative else Observable.ABSOLUTE),
            BARE: ("bare ", Observable.BARE),
        }
        channels = {
            name: Channel(
                sample,
                observable,
                instrument,
                Exposure(wavelength, prefix, self.relative, self.free_scale, view),
                view,
            )
            for name, (prefix, observable) in observed.items()
        }
        return Measurement(Model(film, channels), frame)

    def without_film(self) -> Array:
        """Return the approximate spectrum of the stated stack without the film."""
        assert self.stack is not None
        return np.ones(len(self.wavelength)) if self.relative else self.stack.reflectance(None, self.na or 0)

    def _darkest(self, frame: Frame) -> float:
        """Return an upper limit on the stray light, which is the lowest level in the spectra."""
        spectra = {name: uniform_filter1d(x.values, 5) for name, x in frame.items()}
        if self.relative and self.stack is not None:  # the ratio is (R + s) / (R0 + s), and R >= 0
            ratio = spectra[SPECTRUM].clip(0, 0.99)
            spectra[SPECTRUM] = self.stack.reflectance(None, 0) * ratio / (1 - ratio)
        return float(min(x.min() for x in spectra.values()))

    def network_refusal(self) -> str:
        """Return the reason why the network cannot be used for this run, or "" if it can."""
        stack = self.stack
        if self.network is None:
            return "it was not asked for"
        if self.vary_thickness:
            return "it was trained on films of fixed thickness"
        if self.baseline is None:
            return "it needs a baseline"
        if self.free_scale:
            return "it needs the spectra's scale"
        if self.view.measured != REFLECTANCE or self.view.angle:
            return "it was trained on reflectance along the normal"
        if stack is not None and stack.is_covered:
            return "it was trained with nothing but air above the film"
        if stack is not None and (not stack.is_plain or stack.tabulated.resolution > SHARP_NM):
            return "it was trained with no back side and no blur"
        return self.network.refusal(
            self.wavelength,
            self.baseline,
            stack.film_nm if stack and not is_range(stack.stated_nm[stack.film_at or 0]) else None,
            self.na or 0,
        )
