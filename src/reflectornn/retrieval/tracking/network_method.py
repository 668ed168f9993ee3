"""Implements the method "network"."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.bands import in_quadrature
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking.follower import Follower
from reflectornn.retrieval.tracking.steps import Step


class NetworkFollower(Follower):
    """Returns the network's own answer. The physics only checks it, by modelling its spectrum."""

    def __init__(self, start: Start) -> None:
        super().__init__(start)
        setup = start.setup
        assert setup.network is not None and setup.baseline is not None
        refusal = setup.network.refusal(setup.wavelength, setup.baseline, self.latest.thickness, 0)
        if refusal and not start.doubts:
            raise InputError(f"The network cannot serve this run: {refusal}. Use the method 'hybrid'.")
        # The network takes the baseline as it is, so what the calibration would correct stays an error.
        self._baseline_deviation = in_quadrature(self.latest.deviation, start.index - setup.baseline)
        self.latest = replace(self.latest, index=setup.baseline, deviation=self._baseline_deviation)

    def _solve(self, frame: Frame, stimulus: float) -> tuple[Estimate, Step, Array | None]:
        spectrum = frame[SPECTRUM]
        index, deviation, memory = self.start.propose(spectrum, self._memory)
        budget = {"network": rms(deviation), "calibration": rms(self._baseline_deviation)}
        of_change = in_quadrature(deviation, self.start.causes.misreading(index))
        deviation = in_quadrature(deviation, self._baseline_deviation)
        modelled, by_eps, _ = self.step.measurement.signal(self.step.track.belief.point, index**2)
        gain = spectrum.gain_over(modelled)
        by_index = 2 * index * by_eps
        explicable = 2 * rms(np.hypot(by_index.real * deviation.real, by_index.imag * deviation.imag))
        doubts = trust.fit_doubts(spectrum, gain * modelled, allowance=explicable)
        doubts += trust.gain_doubts(gain, "this spectrum") + trust.index_doubts(index, deviation)
        return (
            replace(
                self.latest,
                index=index,
                deviation=deviation,
                change_deviation=of_change,
                budget=budget,
                modelled=gain * modelled,
                doubts=doubts,
            ),
            self.step,
            memory,
        )
