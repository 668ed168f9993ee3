"""These are what one would use instead. They are not dependencies: pip install pyelli tmm-faster"""

import elli
import numpy as np
import tmm_faster
from scipy.optimize import least_squares
from timing import SETTINGS, Heating

import reflectornn as rr

# eps_inf and the gap, then the amplitude, energy and width of each of five Tauc-Lorentz oscillators
GUESS = np.r_[
    2.5, 1.4, np.ravel([[25, 1.63, 0.06], [20, 2.1, 0.25], [30, 2.45, 0.35], [50, 2.9, 0.5], [80, 4.2, 1.5]])
]
LOW, HIGH = np.r_[1, 0.3, [0, 1.45, 0.01] * 5], np.r_[20, 1.6, [3000, 9, 2.8] * 5]


def pyelli_fit(run: Heating) -> tuple[np.ndarray, list[float]]:
    """The paper's conventional fit, told the true stack: n + ik, and the seconds for each state."""
    axis = run.wavelength
    oxide, silicon = (
        elli.Table(lbda=axis, n=rr.material(name).nk(axis)).get_mat() for name in ("SiO2", "Si")
    )

    def film(point: np.ndarray) -> elli.IsotropicMaterial:
        lines = elli.TaucLorentz(Eg=point[1])
        for line in point[2:17].reshape(5, 3):
            lines.add(*line)
        return (lines + elli.EpsilonInf(point[0])).get_mat()

    def index(point: np.ndarray) -> np.ndarray:
        return np.sqrt(film(point).get_tensor(axis)[:, 0, 0])

    def miss(point: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        layers = [elli.Layer(film(point), run.nm), elli.Layer(oxide, run.oxide_nm)]
        seen = elli.Structure(elli.AIR, layers, silicon).evaluate(axis, 0, solver=elli.Solver2x2)
        return point[-1] * seen.R - spectrum

    marks = [SETTINGS.clock()]
    points = [
        least_squares(
            lambda x: (index(x) - run.truth[0]).view(float), GUESS, bounds=(LOW, HIGH), max_nfev=80
        ).x
    ]
    for spectrum in run.spectra[1:]:
        marks.append(SETTINGS.clock())
        bounds = np.r_[LOW, 0.95], np.r_[HIGH, 1.05]
        points.append(least_squares(miss, np.r_[points[0], 1], bounds=bounds, max_nfev=40, args=[spectrum]).x)
    marks.append(SETTINGS.clock())
    return np.array([index(point) for point in points]), np.diff(marks).tolist()


def tmm_faster_spectra(wavelength: np.ndarray, films: np.ndarray, nm: list[float], under: list) -> np.ndarray:
    media, thicknesses = np.ones((len(wavelength), 2 + len(under)), complex), [np.inf, *nm, np.inf]
    media[:, 2:], spectra = np.transpose(under), []
    for film in films:
        media[:, 1] = film
        spectra.append(tmm_faster.calc_coherent(media, thicknesses, [0.0], wavelength)["R_s"][:, 0])
    return np.array(spectra)
