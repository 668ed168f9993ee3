"""In a thick (incoherent) layer, multiple reflections add as intensities, not as amplitudes.

Between two thick media, coherent slabs have amplitudes r and t, and r' and t' from below. Let them lie on a
thick layer whose round trip multiplies the amplitude by u. If the stack under that layer reflects X' and
transmits T', then the whole reflects X and transmits T:

    X = <r> + <t t'> <u> X' / (1 - <r'> <u> X'),      T = |t|^2 |u| T' / (1 - <r'> <u> X').

<a> is |a|^2 for each polarisation. For an ellipsometer it also has a_s conj(a_p), which holds the phase.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.transfer import Cone, Medium, Slab, round_trip
from reflectornn.optics.view import PSI, TRANSMITTANCE, View

Products = Callable[[Array], Array]
Amplitudes = Callable[[range, Array, Array], tuple[Array, Array]]  # of the slabs at some places


def observe(
    cone: Cone,
    view: View,
    slabs: Sequence[Slab],
    under: Medium,
    thick: Mapping[int, float],
    amplitudes: Amplitudes | None = None,
) -> Array:
    """Return the quantity that `view` measures.

    `thick` maps the position of each incoherent slab to the collected fraction of its multiple reflections.
    `amplitudes` stands in for the cone's own way to find r and t^2.
    """

    def of_slabs(places: range, above: Array, below: Array) -> tuple[Array, Array]:
        return cone.amplitudes([slabs[at] for at in places], above, below)

    products = _coherences if view.is_ellipsometric else _powers
    if thick or amplitudes or view.measured == TRANSMITTANCE:
        returned, passed = _through(cone, slabs, under, thick, products, amplitudes or of_slabs)
    else:  # what passes is not needed
        returned = products(cone.amplitude(cone.through(slabs, cone.admittance(under)[1])))
    if view.measured == TRANSMITTANCE:
        return cone.mean(passed * cone.admittance(under)[1].real / cone.outside.real)
    if not view.is_ellipsometric:
        return cone.mean(returned)
    of_s, of_p, of_both = np.moveaxis(returned[..., 0, :], -2, 0)
    if view.measured == PSI:
        return np.arctan2(np.sqrt(of_p.real), np.sqrt(of_s.real)) / (np.pi / 2)
    # Woollam's r_p has the other sign than the tangential field's, and its time runs the other way.
    return 1 + np.angle(of_both) / np.pi


def _through(
    cone: Cone,
    slabs: Sequence[Slab],
    under: Medium,
    thick: Mapping[int, float],
    products: Products,
    amplitudes: Amplitudes,
) -> tuple[Array, Array]:
    """Return X and T of the equations above, for each ray."""
    places = sorted(thick)
    normals, inner = (
        zip(*(cone.admittance(slabs[at][0]) for at in places), strict=True) if places else ((), ())
    )
    media, bounds = [cone.outside, *inner, cone.admittance(under)[1]], [-1, *places, len(slabs)]
    reflected, squared = amplitudes(range(bounds[-2] + 1, len(slabs)), media[-2], media[-1])
    returned, passed = products(reflected), abs(squared)
    for at in reversed(range(len(places))):
        coherent, above, below = range(bounds[at] + 1, places[at]), media[at], media[at + 1]
        reflected, squared = amplitudes(coherent, above, below)
        trip, share = round_trip(normals[at], cone.path(slabs[places[at]][1])), thick[places[at]]
        echo = products(trip + 0 * below) * returned
        echoes = 1 / (1 + 1e-15 - products(amplitudes(coherent[::-1], below, above)[0]) * echo)
        returned = products(reflected) + share * products(squared * below / above) * echo * echoes
        if products is _powers:
            passed = abs(squared * trip) * passed * (1 + share * (echoes - 1))
    return returned, passed


def _powers(amplitude: Array) -> Array:
    return amplitude.real**2 + amplitude.imag**2


def _coherences(amplitude: Array) -> Array:
    return amplitude[..., [0, 1, 0], :, :] * amplitude[..., [0, 1, 1], :, :].conj()
