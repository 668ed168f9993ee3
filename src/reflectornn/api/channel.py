"""One way of looking at the film, as the user states it."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from reflectornn.optics.stack import Stack


@dataclass(frozen=True, eq=False)
class Channel:
    """One measurement of the film, for `retrieve_joint`.

    Args:
        wavelength: In nm, in any order. Each channel has its own.
        spectra: A row for every state, or one row, which belongs to the starting state.
        sample: Channels of one name share their thicknesses. With no name, it is a sample of its own.
        instrument: Channels share one instrument and its flaws, unless these names differ.
        stack: The layers. It may be left out if another channel of this sample states them.
        bare: The spectrum without the film: one, or one for each state.
        quantity: As in `retrieve`; or "psi" or "delta", in degrees, as Woollam writes them.
        na: The objective's numerical aperture.
        angle: In degrees from the normal.
        polarisation: "s", "p", or None for unpolarised light.
        noise: The deviation of a pixel, in the spectra's units. By default it is estimated.
    """

    wavelength: ArrayLike
    spectra: ArrayLike
    _: KW_ONLY
    sample: str | None = None
    instrument: str | None = None
    stack: Stack | str | None = None
    bare: ArrayLike | None = None
    quantity: str = "reflectance"
    na: float | None = None
    angle: float = 0.0
    polarisation: str | None = None
    noise: ArrayLike | None = None
