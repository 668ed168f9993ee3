"""The search for starts uses this rough likelihood of several channels, at a few shared wavelengths."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.ndimage import median_filter

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import Value
from reflectornn.retrieval.joint.looks import Look
from reflectornn.retrieval.starts.screen import Screen
from reflectornn.retrieval.starts.thickness_scan import Unknowns, thickness_grid

MOST_ANGLES = 2
TRIAL_K = np.r_[0, np.geomspace(1e-3, 3, 30)]
FINE = 0.25  # of the usual step in thickness


class Sight:
    """This is one channel, in bins that start at `edges`. All but the film is held at `held`."""

    def __init__(self, look: Look, held: Mapping[str, Array], edges: Array, roughness: float) -> None:
        point, sample = look.own_point(held), look.sample
        starts = np.searchsorted(look.setup.wavelength, edges)
        self.screen = Screen(look.alone, point, starts, roughness, any_film=True)
        self._stack = sample.refined(point).at(self.screen.pixels)
        self._cone = sample.cone(point, self._stack, 1)
        self._respond = sample.responder(point, self.screen.pixels, MOST_ANGLES)

    def residual(self, eps: Array, nm: Value) -> tuple[Array, Array]:
        """Return the residuals in units of the noise, and the factor that puts the model in those units."""
        return self.screen.residual(self._stack.with_film_nm(nm).seen_through(self._cone, eps))

    def linearised(self, eps: Array, nm: float) -> tuple[Array, Array, Array]:
        """Return the residual, and the derivatives by eps and by the thickness, in units of the noise."""
        seen, by_eps, by_nm = self._respond(eps, nm)
        residual, factor = self.screen.residual(seen)
        return residual, by_eps * factor, by_nm * factor


class Sights:
    """`pixels` are the places of the bins' middles among the film's wavelengths, but for a share that is
    `left_out` at the blue end.
    """

    def __init__(
        self,
        looks: Sequence[Look],
        held: Mapping[str, Array],
        wavelength: Array,
        count: int,
        roughness: float,
        left_out: float = 0.0,
    ) -> None:
        first = int(left_out * len(wavelength))
        starts = np.arange(first, len(wavelength), (len(wavelength) - first) // count // 2 * 2 + 1)
        self.pixels = starts + (np.diff(starts, append=len(wavelength)) - 1) // 2
        self.wavelength = wavelength[self.pixels]
        self.each = [Sight(x, held, wavelength[starts], roughness) for x in looks]
        self.thicknesses = list({x.thickness.name: x.thickness for x in looks}.values())
        self.owners = [[x.name for x in self.thicknesses].index(look.thickness.name) for look in looks]

    def of_sample(self, sample: int) -> list[Sight]:
        return [x for x, owner in zip(self.each, self.owners, strict=True) if owner == sample]

    def likeliest_nm(self, eps: Array) -> Array:
        """Return each sample's thickness, for a film of this eps on the film's wavelengths."""
        own, found = eps[self.pixels], []
        for sample, thickness in enumerate(self.thicknesses):
            nm = thickness_grid(
                thickness.ends, self.wavelength[0], float(np.sqrt(abs(own)).mean()), fine=FINE
            )
            misfit = sum(
                (x.screen.nuisance(x.residual(own, nm[:, None])[0].T) ** 2).sum(0)
                for x in self.of_sample(sample)
            )
            found.append(nm[np.argmin(misfit)])
        return np.array(found)

    def likeliest_k(self, n: Array, nm: Array) -> Array:
        """Return the k that fits best at each wavelength, given n there."""
        eps = (n + 1j * TRIAL_K[:, None]) ** 2
        misfits = sum(
            x.residual(eps, nm[owner])[0] ** 2 for x, owner in zip(self.each, self.owners, strict=True)
        )
        # Once a film is opaque, more absorption fits as well.
        return median_filter(TRIAL_K[np.argmax(misfits < np.min(misfits, 0) + 1, 0)], 5)

    def unknowns(self, nm: Array) -> Unknowns:
        return {x.name: x.block.transform.raw(nm[[at]]) for at, x in enumerate(self.thicknesses)}
