"""Guesses a hidden stack by trying bare silicon, bare glass, and silicon under one clear layer."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.instrument.chain import STRAY
from reflectornn.model.sample.hidden import ECHOES, HiddenStack
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.optics.oscillators import HC, lorentz
from reflectornn.optics.transfer import Cone

POINTS = 100
LAYER_EPS, LAYER_NM = np.array([1.46, 1.76, 2.02]) ** 2, np.arange(0, 1100, 6.0)
GLASS_EPS = np.array([1.46, 1.52, 1.77]) ** 2
GAIN_SPREAD, STRAY_SPREAD = 0.03, 0.05
ROUGHNESS = 0.01  # of a reflectance, by which the right wafer may miss
FITS = 9.0  # chi-squared for each point
KEPT = 10


def search_wafers(
    stack: HiddenStack, index: Array, spectrum: Array, bare: Array, trial_nm: Array
) -> list[dict[str, Array]]:
    """Return a list with the best start. It is empty if no such wafer comes near both spectra."""
    every = slice(None, None, max(1, len(bare) // POINTS))
    cone = Cone.of(stack.wavelength[every])
    admittances = _admittances(cone)
    of_bare = _misfits(cone.reflectance(admittances), bare[every])[0]
    wafers = [at for at in np.argsort(of_bare)[:KEPT] if of_bare[at] < FITS]
    if not wafers:
        return []
    under, nm = admittances[wafers, None], trial_nm * stack.scale
    with_film = cone.reflectance(cone.through([(index[every] ** 2, nm[:, None])], under))
    both = np.concatenate(np.broadcast_arrays(with_film, cone.reflectance(under)), -1)
    misfits, strays = _misfits(both.reshape(-1, both.shape[-1]), np.r_[spectrum[every], bare[every]])
    if not misfits[best := misfits.argmin()] < FITS:
        return []
    wafer, at = divmod(best, len(nm))
    reflection = np.interp(stack.wavelength, cone.wavelength, cone.mean(cone.amplitude(under[wafer, 0])))
    return [{THICKNESS: np.log(nm[[at]]), ECHOES: stack.amplitudes(reflection, 0.03), STRAY: strays[[best]]}]


def _admittances(cone: Cone) -> Array:
    # One oscillator is near enough to silicon for a start, and needs no table.
    silicon = 1 + lorentz(HC / cone.wavelength, 10.6, 3.85, 0.12)
    layers = [(np.repeat(LAYER_EPS, len(LAYER_NM))[:, None], np.tile(LAYER_NM, len(LAYER_EPS))[:, None])]
    return np.concatenate([cone.onto(layers, silicon), cone.admittance(GLASS_EPS[:, None] + 0 * silicon)[1]])


def _misfits(reflectances: Array, values: Array) -> tuple[Array, Array]:
    """Fit a gain and stray light to each row. Return its chi-squared per point, and that stray light."""
    residual, count = values - reflectances, len(values)
    pull = np.stack([np.vecdot(reflectances, residual), residual.sum(1)], 1)
    normal = np.empty((len(pull), 2, 2))
    normal[:, 0, 0] = np.vecdot(reflectances, reflectances) + (ROUGHNESS / GAIN_SPREAD) ** 2
    normal[:, 1, 1] = count + (ROUGHNESS / STRAY_SPREAD) ** 2
    normal[:, 0, 1] = normal[:, 1, 0] = reflectances.sum(1)
    amounts = np.linalg.solve(normal, pull[..., None])[..., 0]
    return (np.vecdot(residual, residual) - np.vecdot(pull, amounts)) / (count * ROUGHNESS**2), amounts[:, 1]
