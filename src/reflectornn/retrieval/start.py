"""The start of a run: its calibration, the network if it can serve, and doubts that all states inherit."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.networks.inference import Proposer
from reflectornn.retrieval import trust
from reflectornn.retrieval.calibration import Calibration, calibrate
from reflectornn.retrieval.estimates import Estimator
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.spectrum import Spectrum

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
        super().__init__(
            setup, calibration or calibrate(setup, frame, self.proposer, _witnesses(setup, frame, neighbours))
        )
        self.doubts = trust.calibration_doubts(setup, frame, self.calibration)
        deviation = self.first.deviation
        if setup.baseline is None:
            phase = 2 * np.pi * self.index * self.first.thickness / setup.wavelength
            self.doubts += trust.ambiguity_doubts(self.index, deviation, phase)
        else:
            self.doubts += trust.baseline_doubts(
                setup.baseline, self.index, deviation, self.model.film.offset
            )

    @property
    def method(self) -> str:
        return "physics" if self.setup.method == "hybrid" and self.proposer is None else self.setup.method

    def propose(self, spectrum: Spectrum, memory: Array | None) -> tuple[Array, Array, Array]:
        """The network's n + ik and bands for a spectrum, and its new memory."""
        assert self.proposer is not None
        return self.proposer.propose(spectrum.values * self._to_reflectance, memory)

    def _start_network(self, frame: Frame) -> Proposer:
        setup = self.setup
        assert setup.network is not None and setup.baseline is not None
        if frame.bare is not None:
            bare = frame.bare.values
        else:
            assert setup.stack is not None
            bare = setup.stack.reflectance(None, setup.na or 0)
        self._to_reflectance = bare if setup.relative else 1.0
        first = frame.spectrum.values * self._to_reflectance
        return Proposer(setup.network, setup.wavelength, setup.baseline, first, bare)


def _witnesses(setup: Setup, first: Frame, neighbours: Iterable[Frame]) -> list[Frame]:
    """The next few frames, but for glitches. Only a film with no baseline needs them."""
    if setup.baseline is not None or setup.stack is None:
        return []
    bare = np.ones(len(setup.wavelength)) if setup.relative else setup.stack.reflectance(None, 0)
    return [
        x for x in islice(neighbours, WITNESSES) if not trust.frame_doubts(x.spectrum, first.spectrum, bare)
    ]
