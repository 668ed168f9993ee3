"""Models clear layers on top of the sample that no stack states. A model has them if it has their blocks."""

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.optics.transfer import Response, Slab

ICE, CAP, CAP_EPS = OVERLAYERS = "ice", "unstated cap", "unstated cap's eps"
ICE_EPS = 1.31**2


def overlayers(point: Point) -> list[Slab]:
    """Return the overlayers, top first. Ice counts from the first state, so it is negative if some left."""
    blocks = point.layout.blocks
    ice: list[Slab] = [(ICE_EPS, point.number(ICE))] if ICE in blocks else []
    return ice + ([(point.number(CAP_EPS), point.number(CAP))] if CAP in blocks else [])


def apart(point: Point, response: Response) -> tuple[Response, dict[str, Array]]:
    """Return the response of the slabs under the overlayers, and the derivatives by the overlayers."""
    names = [name for name in (ICE, CAP) if name in point.layout.blocks]
    count, slopes = len(names), dict(zip(names, response.by_nm, strict=False))
    if CAP in slopes:
        slopes[CAP_EPS] = response.by_eps[count - 1].real
    return response._replace(by_eps=response.by_eps[count:], by_nm=response.by_nm[count:]), slopes
