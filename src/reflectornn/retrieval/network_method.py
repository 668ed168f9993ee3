"""The method "network"."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.retrieval import trust
from reflectornn.retrieval.bands import in_quadrature
from reflectornn.retrieval.estimates import Estimate, Step
from reflectornn.retrieval.follower import Follower
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.trust import rms


class NetworkFollower(Follower):
    """The network's own answer. The physics only checks it, by modelling its spectrum."""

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

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        model, unknowns, spectrum = self.model, self.step.belief.mean, frame.spectrum
        index, deviation, memory = self.start.propose(spectrum, self._memory)
        deviation = in_quadrature(deviation, self._baseline_deviation)
        modelled, by_eps, _ = model.see(unknowns, index**2)
        gain = spectrum.gain_over(modelled)
        by_index = 2 * index * by_eps
        explicable = 2 * rms(np.hypot(by_index.real * deviation.real, by_index.imag * deviation.imag))
        doubts = trust.fit_doubts(spectrum, gain * modelled, allowance=explicable)
        doubts += trust.gain_doubts(gain, "this spectrum") + trust.index_doubts(index, deviation)
        return (
            replace(self.latest, index=index, deviation=deviation, modelled=gain * modelled, doubts=doubts),
            self.step,
            memory,
        )
