"""A recipe holds the ranges from which random samples are drawn."""

import math
from dataclasses import asdict, dataclass, replace

from reflectornn.simulation.instrument import Range


@dataclass(frozen=True)
class Recipe:
    """Draws are uniform, or log-uniform where marked. A share is a probability. Defaults follow the paper."""

    # The film's Tauc-Lorentz oscillators
    oscillators: tuple[int, int] = (2, 6)
    centre_ev: Range = (1.6, 4.0)
    width_ev: Range = (0.05, 1.0)  # log
    gap_over_centre: Range = (0.4, 0.9)
    peak_eps2: Range = (1.0, 25.0)  # log
    eps_inf: Range = (1.0, 8.0)
    film_nm: Range = (2.0, 100.0)
    thin_share: float = 0.0  # films whose thickness is drawn on a log scale instead
    drude_share: float = 0.0
    plasma_ev: Range = (0.5, 6.0)
    damping_ev: Range = (0.05, 1.0)  # log

    # The largest relative change of each parameter by the fourth step
    energy_change: float = 0.08
    amplitude_change: float = 0.4
    width_change: float = 0.5
    change_scale: Range = (1.0, 1.0)  # log
    together_share: float = 0.0  # films whose lines all move alike, as under heat
    new_line_share: float = 0.0
    uneven_share: float = 0.0  # series with uneven steps, some of which turn back

    # What lies under the film
    layers: tuple[int, int] = (0, 3)
    layer_index: Range = (1.35, 2.5)
    layer_nm: Range = (10.0, 500.0)
    dbr_share: float = 0.2
    dbr_centre_nm: Range = (600.0, 600.0)
    silicon_share: float = 0.5
    metal_share: float = 0.0
    clear_substrate_index: Range = (1.44, 1.56)
    imperfect_share: float = 0.0  # samples with a rough top or a defect layer under the film
    rough_share: float = 0.5  # of those

    # The instrument
    gain: Range = (0.95, 1.05)
    noisy_share: float = 0.0
    noise: Range = (2e-4, 6e-3)  # log
    na: Range = (0.0, 0.0)
    flawed_share: float = 0.0  # runs under a microscope with stray light, colour errors and the like


PAPER = Recipe()

WIDE = Recipe(
    oscillators=(1, 7),
    centre_ev=(1.3, 4.8),
    width_ev=(0.02, 1.8),
    gap_over_centre=(0.1, 0.93),
    peak_eps2=(0.7, 35.0),
    eps_inf=(1.0, 10.0),
    film_nm=(0.5, 120.0),
    thin_share=0.3,
    drude_share=0.12,
    change_scale=(0.08, 1.3),
    together_share=0.5,
    new_line_share=0.15,
    uneven_share=0.6,
    dbr_share=0.15,
    dbr_centre_nm=(470.0, 730.0),
    silicon_share=0.6,
    metal_share=0.08,
    clear_substrate_index=(1.38, 1.9),
    imperfect_share=0.2,
    noisy_share=0.85,
)

FOCUSED = replace(WIDE, na=(0.1, 0.7))

FLAWED = replace(FOCUSED, flawed_share=0.75)

# Fewer, weaker and bluer lines, since only a film that lets light through shows that it is thick
THICK = replace(
    FOCUSED,
    oscillators=(1, 4),
    centre_ev=(1.8, 5.5),
    peak_eps2=(0.2, 25.0),
    eps_inf=(1.0, 6.0),
    film_nm=(100.0, 500.0),
    drude_share=0.03,
    change_scale=(0.08, 0.8),
    na=(0.01, 0.5),
    flawed_share=0.6,
)

# The least and the most of each field that is not a share or merely positive
_BOUNDS = {
    "oscillators": (1, 20),
    "layers": (0, 9),
    "gap_over_centre": (0, 0.99),
    "na": (0, 0.95),
    "plasma_ev": (0, 100),
    **dict.fromkeys(("layer_index", "clear_substrate_index"), (1, 5)),
    **dict.fromkeys(("energy_change", "amplitude_change", "width_change"), (0, 3)),
}


def check_recipe(recipe: Recipe) -> None:
    for name, value in asdict(recipe).items():
        low, high = value if isinstance(value, tuple) else (value, value)
        least, most = _BOUNDS.get(name, (0, 1) if name.endswith("_share") else (1e-6, 1e5))
        if not least <= low <= high <= most:
            order = ", with the lower end first" if isinstance(value, tuple) else ""
            raise ValueError(f"{name} must lie between {least:g} and {most:g}{order}")


def rescaled(recipe: Recipe, scale: float) -> Recipe:
    """Return the recipe that gives the same optics at wavelengths `scale` times as long."""
    if math.isclose(scale, 1):
        return recipe
    factors = {"nm": scale, "ev": 1 / scale}
    changes: dict = {
        name: tuple(factors[name[-2:]] * end for end in ends)
        for name, ends in asdict(recipe).items()
        if name.endswith(("_nm", "_ev"))
    }
    return replace(recipe, **changes)
