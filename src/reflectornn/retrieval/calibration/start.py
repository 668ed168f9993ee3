"""Starts a run: calibrates it, prepares the network if it applies, and finds doubts that all states share."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.instrument.exposure import GAIN
from reflectornn.model.measurement import Frame
from reflectornn.model.sample.overlayers import ICE
from reflectornn.model.sample.spot import OFF_FILM
from reflectornn.model.spectrum import Spectrum
from reflectornn.networks.inference import Proposer
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate, Estimator
from reflectornn.retrieval.budget.first_doubts import first_doubts
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.calibration.with_baseline import calibrate_with_baseline
from reflectornn.retrieval.calibration.without_baseline import calibrate_without_baseline
from reflectornn.retrieval.result import Parameter
from reflectornn.retrieval.setup import Setup

WITNESSES = 3


class Start(Estimator):
    def __init__(
        self,
        setup: Setup,
        frame: Frame,
        neighbours: Iterable[Frame] = (),
        calibration: Calibration | None = None,
    ) -> None:
        """`neighbours` are the frames that follow the first, if they are known yet."""
        self.setup, self.refusal = setup, setup.network_refusal()
        self.proposer = None if self.refusal else self._start_network(frame)
        if setup.method == "network" and self.refusal:
            raise InputError(f"The network cannot serve this run: {self.refusal}. Use the method 'hybrid'.")
        try:
            super().__init__(setup, (calibration or self._calibrate(frame, neighbours)).under_a_spot())
        except ArithmeticError as error:
            raise InputError(
                f"The starting spectrum cannot be fitted: {error}. Check it and the stack."
            ) from None
        self.doubts = first_doubts(setup, self.calibration, self.first) + self.first.doubts

    @property
    def method(self) -> str:
        return "physics" if self.setup.method == "hybrid" and self.proposer is None else self.setup.method

    def parameters(self, estimates: Sequence[Estimate], first: int) -> dict[str, Parameter]:
        """Return the fitted parameters. Only "physics" and "hybrid" include the film's and the gain.

        The other methods share only the fit of the first state, and describe the film in their own way.
        """
        readings, deviations = np.array([[x.readings, x.readings_std] for x in estimates]).swapaxes(0, 1)
        found = self.readouts.parameters(readings, deviations, first)
        for name in {OFF_FILM, ICE} - {mishap.block for x in estimates for mishap in x.mishaps}:
            found.pop(name, None)
        if self.method in ("hybrid", "physics"):
            return found
        of_film = {x.name for term in self.model.film.terms for x in term.readouts()}
        return {name: x for name, x in found.items() if name not in of_film | {GAIN}}

    def findings(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        """Return what the fit chose, and what it could and could not check."""
        calibration, has_baseline = self.calibration, self.setup.baseline is not None
        mishaps = [mishap.name for x in estimates if not x.doubts for mishap in x.mishaps]
        return {
            "film": self.model.film.kind if self.method in ("hybrid", "physics") else None,
            "rival": calibration.passed_over or None,
            "unstated": "; ".join(filter(None, dict.fromkeys([calibration.omission.name, *mishaps]))) or None,
            "stack_checked": has_baseline or len(calibration.measurement.frame) > 1,
            "baseline_prior": self.prior_deviation() if has_baseline else None,
        }

    def propose(self, spectrum: Spectrum, memory: Array | None) -> tuple[Array, Array, Array]:
        """Return the network's n + ik and bands for a spectrum, and its new memory."""
        assert self.proposer is not None
        return self.proposer.propose(spectrum.values * self._to_reflectance, memory)

    def _calibrate(self, frame: Frame, neighbours: Iterable[Frame]) -> Calibration:
        if self.setup.baseline is not None:
            return calibrate_with_baseline(self.setup, frame, self.proposer)
        bare = self.setup.without_film()
        spectra = [x[SPECTRUM] for x in islice(neighbours, WITNESSES)]
        witnesses = [{SPECTRUM: x} for x in spectra if not trust.frame_doubts(x, frame[SPECTRUM], bare)]
        return calibrate_without_baseline(self.setup, frame, witnesses)

    def _start_network(self, frame: Frame) -> Proposer:
        setup = self.setup
        assert setup.network is not None and setup.baseline is not None
        if BARE in frame:
            bare = frame[BARE].values
        else:
            assert setup.stack is not None
            bare = setup.stack.reflectance(None, setup.na or 0)
        self._to_reflectance = bare if setup.relative else 1.0
        first = frame[SPECTRUM].values * self._to_reflectance
        return Proposer(setup.network, setup.wavelength, setup.baseline, first, bare)
