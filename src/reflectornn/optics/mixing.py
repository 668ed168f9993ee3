"""Effective-medium rules give the permittivity of a host that contains a volume fraction of a guest.

In the equations, e, h and g are the permittivities of the mixture, the host and the guest. f is the guest's
volume fraction (`share`), and K is the screening factor, 1 / depolarisation factor - 1.
"""

from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import Value, refractive_index

SPHERES = 2.0  # the screening of round grains: 1 / depolarisation factor - 1


class Mixed(NamedTuple):
    """This holds a mixture's permittivity and its derivative with respect to each argument."""

    eps: Array
    by_host: Array
    by_guest: Array
    by_share: Array
    by_screening: Array


def bruggeman(host: Array, guest: Array, share: Value, screening: Value = SPHERES) -> Mixed:
    """Solve (1 - f) (h - e) / (h + K e) + f (g - e) / (g + K e) = 0, in which both materials are grains."""
    first, second = refractive_index(host), refractive_index(guest)
    of_host, of_guest = screening * (1 - share) - share, screening * share - (1 - share)
    # In this form (Jansson and Arwin) the principal root is the physical one, for metals too.
    ratio = first / second
    mean = of_host * ratio + of_guest / ratio
    root = np.sqrt(mean**2 + 4 * screening)
    if np.any(ratio.real <= 0):  # a metal with no loss, or in a fit a little less, lies on or past the cut
        lossy = np.maximum(ratio.real, 1e-9) + 1j * ratio.imag
        near = np.sqrt((of_host * lossy + of_guest / lossy) ** 2 + 4 * screening)
        root = np.where((root * near.conj()).real < 0, -root, root)
    eps, slope = first * second * (mean + root) / (2 * screening), first * second * root
    return Mixed(
        eps,
        (of_host * eps + guest) / slope,
        (of_guest * eps + host) / slope,
        (screening + 1) * eps * (guest - host) / slope,
        eps * (host + share * (guest - host) - eps) / slope,
    )


def maxwell_garnett(host: Array, guest: Array, share: Value, screening: Value = SPHERES) -> Mixed:
    """Solve (e - h) / (e + K h) = f (g - h) / (g + K h), in which the guest forms separate grains."""
    contrast = guest - host
    below = (screening + 1) * host + (1 - share) * contrast
    enhanced = (screening + 1) * host / below  # the field in a grain, over the mean field
    eps = host + share * contrast * enhanced
    return Mixed(
        eps,
        (eps - share * enhanced**2 * guest) / host,
        share * enhanced**2,
        enhanced * contrast * (guest + screening * host) / below,
        share * (1 - share) * host * (contrast / below) ** 2,
    )


RULES = {"bruggeman": bruggeman, "maxwell-garnett": maxwell_garnett}
