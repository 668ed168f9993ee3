"""Fits the Bose-Einstein law of an exciton's energy, E(T) = E(0) - 2 a / (exp(Theta / T) - 1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError

PHONON_KELVIN = (10.0, 3000.0)  # where Theta is sought
FINEST_EV = 1e-5  # no energy is taken as known better than this
LARGEST_ERROR = 0.25  # of a and of Theta, for them to count as determined
COLDEST = 0.5  # of Theta. Above this the law's bend is smaller than what it neglects, such as expansion.


@dataclass(frozen=True, eq=False)
class BoseEinstein:
    """Energies are in eV. Unless the data have `determined` them, the three parameters are NaN."""

    energy_at_zero: float
    energy_at_zero_std: float
    coupling: float  # a
    coupling_std: float
    phonon_kelvin: float  # Theta
    phonon_kelvin_std: float
    determined: bool
    reason: str  # why not
    slope: float  # the mean dE/dT over the range, in eV/K, which any range gives
    slope_std: float
    kelvin: Array
    energy: Array
    energy_std: Array
    best: tuple[float, float, float]  # the parameters of `curve`, determined or not

    def curve(self, kelvin: Array) -> Array:
        return _design(kelvin, self.best[2]) @ self.best[:2]

    def table(self) -> dict[str, Array]:
        names = ("energy_at_zero", "coupling", "phonon_kelvin", "slope")
        return {
            "parameter": np.array(names),
            "value": np.array([getattr(self, name) for name in names]),
            "std": np.array([getattr(self, f"{name}_std") for name in names]),
            "unit": np.array(["eV", "eV", "K", "eV/K"]),
        }

    def __repr__(self) -> str:
        slope = f"Mean slope: {1e3 * self.slope:.3f} +- {1e3 * self.slope_std:.3f} meV/K"
        if not self.determined:
            return f"{self.reason}\n{slope}"
        return (
            f"E(0) = {self.energy_at_zero:.4f} +- {self.energy_at_zero_std:.4f} eV, "
            f"a = {1e3 * self.coupling:.1f} +- {1e3 * self.coupling_std:.1f} meV, "
            f"Theta = {self.phonon_kelvin:.0f} +- {self.phonon_kelvin_std:.0f} K\n{slope}"
        )


def fit_bose_einstein(
    kelvin: ArrayLike, energy: ArrayLike, energy_std: ArrayLike | None = None
) -> BoseEinstein:
    """Fit the Bose-Einstein law to energies in eV against kelvin. Points with NaN are left out.

    With no `energy_std`, the scatter about the fit gives the errors. With it, they are still
    widened if the scatter is larger, and E(0) also gets the error that all the points may share.
    """
    kelvin, energy, stated = _points(kelvin, energy, energy_std)
    std = np.maximum(stated, FINEST_EV)

    def solve(theta: float) -> tuple[Array, float]:
        design = _design(kelvin, theta) / std[:, None]
        linear = np.linalg.lstsq(design, energy / std)[0]
        return linear, float(np.sum((design @ linear - energy / std) ** 2))

    thetas = np.geomspace(*PHONON_KELVIN, 200)
    costs = np.array([solve(theta)[1] for theta in thetas])
    bracket = thetas[np.clip(costs.argmin() + np.array([-1, 1]), 0, len(thetas) - 1)]
    theta = float(minimize_scalar(lambda x: solve(x)[1], bounds=bracket, method="bounded").x)
    (at_zero, coupling), cost = solve(theta)
    widening = max(1.0, cost / max(len(kelvin) - 3, 1))
    std = std * np.sqrt(widening)

    design = _design(kelvin, theta)
    phonons = -design[:, 1] / 2
    by_theta = 2 * coupling * phonons * (phonons + 1) / kelvin
    errors = _errors(np.c_[design, by_theta], std)
    errors[0] = np.hypot(errors[0], stated.min())
    allowed = np.r_[theta, thetas[costs < cost + 4 * widening]]  # within two deviations, however skewed
    loose = bool(
        max(errors[1] / (abs(coupling) + 1e-12), errors[2] / theta, np.log(allowed.max() / allowed.min()) / 4)
        > LARGEST_ERROR
    )
    reason = _why_not(kelvin, theta, loose)
    values = np.c_[[at_zero, coupling, theta], errors].ravel() * (np.nan if reason else 1)
    straight = np.c_[np.ones(len(kelvin)), kelvin]
    slope = np.linalg.lstsq(straight / std[:, None], energy / std)[0][1]
    e0, e0_std, a, a_std, phonon, phonon_std = map(float, values)
    return BoseEinstein(
        *(e0, e0_std, a, a_std, phonon, phonon_std, not reason, reason),
        *(float(slope), float(_errors(straight, std)[1]), kelvin, energy, std),
        best=(float(at_zero), float(coupling), theta),
    )


def _why_not(kelvin: Array, theta: float, loose: bool) -> str:
    span = f"{kelvin.min():.0f}-{kelvin.max():.0f} K"
    if len(np.unique(kelvin)) < 5:
        return "Three parameters and their errors need at least five temperatures. Measure at more."
    if loose or kelvin.min() > COLDEST * theta or not PHONON_KELVIN[0] * 1.1 < theta < PHONON_KELVIN[1] / 1.1:
        return (
            f"These energies, over {span}, cannot fix E(0), a and Theta: many sets of them fit alike. "
            "That takes a range from the flat, cold end of the curve to its straight part, such as 10-300 K."
        )
    return ""


def _points(kelvin: ArrayLike, energy: ArrayLike, energy_std: ArrayLike | None) -> Array:
    given = {"kelvin": kelvin, "energy": energy, "energy_std": 0.0 if energy_std is None else energy_std}
    temperature, *rest = (as_numbers(values, name) for name, values in given.items())
    if (
        temperature.ndim != 1
        or rest[0].shape != temperature.shape
        or rest[1].shape not in ((), rest[0].shape)
    ):
        raise InputError("The temperatures, the energies and their errors must be lists of one length.")
    points = np.array(np.broadcast_arrays(temperature, *rest))
    points = points[:, np.isfinite(points).all(0)]
    if np.any(points[0] <= 0) or np.any(points[2] < 0):
        raise InputError("Temperatures must be in kelvin, above 0, and errors cannot be negative.")
    if len(np.unique(points[0])) < 3:
        raise InputError("A fit against temperature needs the energy at three temperatures or more.")
    return points


def _design(kelvin: Array, theta: float) -> Array:
    return np.c_[np.ones(len(kelvin)), -2 / np.expm1(np.minimum(theta / kelvin, 300))]


def _errors(design: Array, std: Array) -> Array:
    weighted = design / std[:, None]
    sizes = np.linalg.norm(weighted, axis=0) + 1e-100
    _, singular, axes = np.linalg.svd(weighted / sizes, full_matrices=False)
    return np.linalg.norm(axes.T / np.maximum(singular, 1e-15), axis=1) / sizes
