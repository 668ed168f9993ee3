"""A sample that was fitted at one place serves as a fast model of places where only the film differs."""

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.sample.sample import ALL, THICKNESS, Reflected, Responder, Sample

LOG_NM_SPREAD = 0.3


class SettledStack:
    is_in_air = False

    def __init__(self, sample: Sample, point: Point) -> None:
        self.wavelength, self._respond = sample.wavelength, sample.responder(point)
        self._sample, self._point = sample, point
        self._bare = sample.reflect(point, None).reflectance
        self.blocks = [
            Block(THICKNESS, POSITIVE.raw(point[THICKNESS]), LOG_NM_SPREAD, Dynamics.DRIVEN, POSITIVE)
        ]

    def components(self) -> list[Component]:
        return []

    def drift(self) -> list[Component]:
        return []

    def responder(self, point: Point, pixels: Array | slice = ALL, most_angles: int = 100) -> Responder:
        return self._sample.responder(self._point, pixels, most_angles)

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        if film is None:
            return Reflected(self._bare, 0 * self._bare, dict)
        reflectance, by_eps, by_nm = self._respond(film, point.number(THICKNESS))
        return Reflected(reflectance, by_eps, lambda: {THICKNESS: by_nm})

    def readouts(self) -> list[Readout]:
        return [Readout(THICKNESS, THICKNESS, "nm")]

    def doubts(self, point: Point) -> list[str]:
        return []
