"""Materials by name, from the refractiveindex.info database (CC0) that ships with `refractiveindex`."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.optics.materials import Material, constant_material

# Room temperature, a wide range, and the in-plane (ordinary) index of the bulk for layered crystals.
DEFAULTS = {
    "Si": "Si:Franta-20C",
    "SiO2": "SiO2:Malitson",
    "Si3N4": "Si3N4:Luke",
    "Al2O3": "Al2O3:Boidin",
    "sapphire": "Al2O3:Malitson-o",
    "quartz": "SiO2:Ghosh-o",
    "TiO2": "TiO2:Sarkar",
    "HfO2": "HfO2:Al-Kuhaili",
    "glass": "soda-lime:Rubin-clear",
    "BK7": "SCHOTT-optical:N-BK7",
    "ITO": "In2O3-SnO2:Minenkov-glass",
    "hBN": "BN:Zotev-o",
    "graphite": "C:Djurisic-o",
    "graphene": "C:Weber",
    "diamond": "C:Phillip",
    "PDMS": "polydimethylsiloxane:Gupta",
    "PMMA": "poly_methyl_methacrylate:Zhang-Tomson",
    "water": "H2O:Hale",
    "oil": "Cargille:BK7_matching_liquid",
    "Au": "Au:Olmon-ev",
    "Ag": "Ag:Yang",
    "Al": "Al:Rakic",
    "Cu": "Cu:Johnson",
    "Cr": "Cr:Johnson",
    "Ti": "Ti:Johnson",
    "Pt": "Pt:Tselin",
    "Ge": "Ge:Nunley",
    "GaAs": "GaAs:Papatryfonos",
    "MoS2": "MoS2:Ermolaev-o",
    "WS2": "WS2:Munkhbat-o",
    "WSe2": "WSe2:Munkhbat-o",
    "MoSe2": "MoSe2:Munkhbat-o",
    "MoTe2": "MoTe2:Munkhbat-o",
}
SYNONYMS = {
    "silicon": "Si",
    "fused silica": "SiO2",
    "silica": "SiO2",
    "fused quartz": "SiO2",
    "alumina": "Al2O3",
    "BN": "hBN",
    "H2O": "water",
    "gold": "Au",
    "silver": "Ag",
    "aluminium": "Al",
    "aluminum": "Al",
    "copper": "Cu",
}
MOST_ENTRIES = 200
AXIAL = {"C:Djurisic-o": "C:Song-cHOPG-e"}  # its own partner ends at 590 nm


class Entry(NamedTuple):
    name: str  # book:page
    common_name: str  # if it is the default page of one
    range: tuple[float, float] | None  # in nm; None for a page without n
    source: str  # its authors and year, and what they measured


class PageMaterial(Material):
    """One page of the database, evaluated by its own table or formula."""

    def __init__(self, name: str, load: Callable[[], Any]) -> None:
        self.name = name
        try:
            with np.errstate(all="ignore"):
                self._page = load()
                low, high = self._page.get_wl_range()
                self.range = (float(low), float(high))
                if not np.isfinite(self._evaluate(np.array([np.sqrt(low * high)]))).all():
                    raise ValueError("it gives no number in the middle of its range")
        except Exception as error:  # the package raises bare Exception for a page without n
            fault = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
            raise InputError(f"{name} cannot be used as a page of refractiveindex.info: {fault}.") from None

    def contents(self) -> bytes:
        with np.errstate(all="ignore"):  # single precision, so that every computer rounds alike
            return self._evaluate(np.linspace(*self.range, 2**14)[1:-1]).astype(np.complex64).tobytes()

    def _evaluate(self, wavelength: Array) -> Array:
        index = np.sqrt(self._page.get_epsilon(wavelength) + 0j)
        return index.real + 1j * np.maximum(index.imag, 0) + np.zeros(wavelength.shape)


@cache
def library_material(name: str) -> Material:
    """A common name such as "fused silica", or any page of the database as "book:page"."""
    if _plain(name) in ("air", "vacuum"):
        return constant_material(1.0)
    common = {**DEFAULTS, **{word: DEFAULTS[target] for word, target in SYNONYMS.items()}}
    address = next((page for word, page in common.items() if _plain(word) == _plain(name)), name)
    book, _, page = address.partition(":")

    import refractiveindex  # half a second, which runs without a library name need not pay

    catalogue = refractiveindex.search()
    # Exact case first: Co is cobalt and CO is a gas.
    pages = [match for match in catalogue if match.book == book] or [
        match for match in catalogue if _plain(match.book) == _plain(book)
    ]
    if not pages:
        known = [*(match.book for match in catalogue), *common]
        raise InputError(f"There is no material or file named {name!r}.{suggest(book, known)}")
    chosen = [match for match in pages if not page or _plain(match.page) == _plain(page)]
    if len(chosen) != 1:
        offers = ", ".join(f"{match.book}:{match.page}" for match in pages[:40])
        raise InputError(f"{name!r} does not single out one table of the library. Choose from {offers}.")
    return PageMaterial(_address(chosen[0]), chosen[0].material)


def axial_partner(material: Material) -> Material:
    """The library's table along the axis of a crystal, given its table in the plane."""
    if not isinstance(material, PageMaterial) or not material.name.endswith("-o"):
        raise InputError(
            f"The library has no table of {material.name} along its axis. State one, as in 'hBN 10 uniaxial "
            "1.7'."
        )
    return library_material(AXIAL.get(material.name, material.name[:-1] + "e"))


def materials(words: str = "") -> list[Entry]:
    """The pages that hold all the words, the likeliest first; with none, those of the common names."""
    import refractiveindex

    common = {page: name for name, page in DEFAULTS.items()}
    known = {**DEFAULTS, **{word: DEFAULTS[target] for word, target in SYNONYMS.items()}}
    default = next((page for name, page in known.items() if _plain(name) == _plain(words)), None)
    pages = {_address(match): match for match in refractiveindex.search()}
    if not words.strip():
        names = list(common)
    else:
        found = [_address(match) for match in refractiveindex.search(words.replace(":", " "))]
        siblings = [name for name in pages if default and name.split(":")[0] == default.split(":")[0]]
        names = [name for name in pages if _plain(name) == _plain(words)] or list(
            dict.fromkeys([default, *siblings] if default else found)
        )
    if not names:
        books = [*known, *(name.split(":")[0] for name in pages)]
        raise InputError(f"The library has nothing named {words!r}.{suggest(words, books)}")
    if len(names) > MOST_ENTRIES:
        books = list(dict.fromkeys(name.split(":")[0] for name in names))
        raise InputError(
            f"{words!r} matches {len(names):,} pages. Narrow it, as to one of: {', '.join(books[:15])}."
        )
    return [Entry(name, common.get(name, ""), _range(pages[name]), pages[name].name) for name in names]


def _range(match: Any) -> tuple[float, float] | None:
    try:
        return PageMaterial(_address(match), match.material).range
    except InputError:
        return None


def _address(match: Any) -> str:
    return f"{match.book}:{match.page}"


def _plain(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in " -_")
