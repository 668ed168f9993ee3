"""This module models the heating of a measured semiconductor, whose lines redshift and broaden."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.optics.kramers_kronig import kramers_kronig
from reflectornn.optics.materials import Material
from reflectornn.optics.oscillators import HC, refractive_index

PAPER_CELSIUS = np.array([20.0, 50, 80, 110, 140])
COUPLING_EV, PHONON_KELVIN = 0.030, 250.0  # the paper's Bose-Einstein fit for the A exciton of MoS2
BLUR_EV, DAMPING_EV = 0.025, 0.012  # at 100 K above the first temperature
STEP_EV = 0.002


def redshift(kelvin: Array) -> Array:
    """Return how far, in eV, a line lies below its energy at 0 K."""
    return 2 * COUPLING_EV / np.expm1(PHONON_KELVIN / kelvin)


def heat(material: Material, celsius: Array, wavelength: Array, tails: bool = False) -> Array:
    """Return n + ik at each temperature. The material's table belongs to the first, which is the coldest.

    Lines are blurred by a Gaussian or, with `tails`, by a Lorentzian that reaches into the gap.
    """
    nodes = np.arange(HC / min(material.range[1], 3000), HC / max(material.range[0], 200), STEP_EV)
    absorption, energy = (material.nk(HC / nodes) ** 2).imag, HC / wavelength
    shifts = redshift(celsius + 273.15)
    changes = []
    for shift, rise in zip(shifts - shifts[0], celsius - celsius[0], strict=True):
        blurred = gaussian_filter1d(
            absorption, BLUR_EV * np.sqrt(rise / 100) / STEP_EV + 1e-6, mode="nearest"
        )
        if tails:
            kernel = 1 / ((nodes[:, None] - nodes) ** 2 + (DAMPING_EV * rise / 100 + 1e-9) ** 2)
            blurred = kernel @ absorption / kernel.sum(1)
        changes.append(np.interp(nodes + shift, nodes, blurred) - absorption)
    real = kramers_kronig(nodes, np.transpose(changes), energy).T
    imaginary = np.array([np.interp(energy, nodes, change) for change in changes])
    eps = material.nk(wavelength) ** 2 + real + 1j * imaginary
    return refractive_index(eps.real + 1j * eps.imag.clip(0))
