"""What a retrieval needs to know of all that surrounds the film, whether stated or hidden."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from reflectornn.arrays import Array
from reflectornn.optics.blur import Blur
from reflectornn.retrieval.solver import Kind


class Seen(NamedTuple):
    """A modelled spectrum and its derivatives."""

    spectrum: Array
    by_eps: Array  # complex: a change x of the film's eps adds the real part of x times this, then blurred
    by_unknown: Callable[[], Array]  # (wavelength, unknown); worked out only if asked for


# From the film's eps and thickness to R before any blur, and its derivatives by each
Responder = Callable[[Array, float], tuple[Array, Array, Array]]


class Surroundings(Protocol):
    """The first unknown is always the log of the film's thickness in nm."""

    wavelength: Array
    mean: Array
    covariance: Array
    leeway: Array  # how far each unknown may still move once it is calibrated

    @property
    def blur(self) -> Blur: ...

    def kinds(self) -> list[Kind]:
        """How the unknowns may differ from their mean, beyond `covariance`."""

    def drift(self) -> Kind:
        """How they may change between states, if the bare spectrum shows that they do."""

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        """The reflectance with a film of this permittivity, or without the film."""

    def settled(self, unknowns: Array) -> Responder:
        """A quick model of the film alone, with all else fixed."""

    def doubts(self, unknowns: Array) -> list[str]:
        """Reasons not to believe fitted unknowns."""
