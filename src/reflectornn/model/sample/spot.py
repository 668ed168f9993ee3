"""Models what may happen during a run: the spot moves partly off the film, or ice grows."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.model.sample.overlayers import ICE
from reflectornn.model.sample.sample import Extension, Reflected, Sample

OFF_FILM = "share off the film"  # it is negative where the spot finds more film than at first


class Spot(Extension):
    """The reflectance is R = (1 - f) R_film + f R0, with the share f off the film, and R0 at `first`."""

    def __init__(self, sample: Sample, first: Point) -> None:
        self._bare = sample.reflect(first, None).reflectance
        own = Block(OFF_FILM, np.zeros(1), dynamics=Dynamics.DRIFTING)
        super().__init__(sample, own, *[replace(own, name=ICE)] * sample.is_in_air)

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        on = self.sample.reflect(point, film)
        if film is None:
            return on
        off, missing = point.number(OFF_FILM), self._bare - on.reflectance

        def by_block() -> dict[str, Array]:
            return {name: (1 - off) * x for name, x in on.by_block().items()} | {OFF_FILM: missing}

        return Reflected(on.reflectance + off * missing, (1 - off) * on.by_eps, by_block)

    def readouts(self) -> list[Readout]:
        return [*self.sample.readouts(), Readout(OFF_FILM, OFF_FILM), Readout(ICE, ICE, "nm")]
