"""Finds materials by name in the refractiveindex.info database (CC0) that ships with `refractiveindex`."""

from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.optics.common_names import (
    AMBIGUOUS,
    AXIAL,
    DEFAULTS,
    MICA,
    MICA_CAUCHY,
    MICA_RANGE,
    MICA_SOURCE,
    SEQUELS,
    SYNONYMS,
)
from reflectornn.optics.formulas import Formula
from reflectornn.optics.materials import Material, constant_material

MOST_ENTRIES, MOST_OFFERS = 200, 8
COMMON = {**DEFAULTS, **{word: DEFAULTS[target] for word, target in SYNONYMS.items()}}


class Entry(NamedTuple):
    name: str  # book:page
    common_name: str  # if it is the default page of one
    range: tuple[float, float] | None  # in nm; None for a page without n
    source: str  # its authors and year, and what they measured


class PageMaterial(Material):
    """This is one page of the database, evaluated by its own table or formula."""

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


class LibraryPage(PageMaterial):
    """This page can suggest other pages of its book, for wavelengths that it does not cover."""

    def __init__(self, match: Any) -> None:
        super().__init__(_address(match), match.material)
        self._match = match

    def _alternatives(self, low: float, high: float) -> str:
        own = self._match
        # One book holds diamond, graphite and graphene; in the others, a divider only sorts the samples.
        kin = [
            x
            for x in _catalogue()
            if x.book == own.book
            and x.page.endswith("-e") == own.page.endswith("-e")
            and (x.divider == own.divider or own.book != "C")
        ]
        kin.sort(key=lambda x: x.divider != own.divider)
        covering = (_address(x) for x in kin if (ends := _range(x)) and ends[0] <= low and high <= ends[1])
        offers = list(islice(covering, MOST_OFFERS))
        return f" These pages do: {', '.join(offers)}." if offers else " No page of the library does."


class Continued(Material):
    """Continues a page past its red end with a second page, shifted so that n and k have no step."""

    def __init__(self, page: Material, sequel: Material) -> None:
        self.page, self.sequel, self._joint = page, sequel, page.range[1]
        self.name, self.range = page.name, (page.range[0], sequel.range[1])
        self._shift = page.nk(self._joint) - sequel.nk(self._joint)

    def name_over(self, wavelength: Array) -> str:
        return (
            f"{self.name}+{self.sequel.name.partition(':')[2]}"
            if wavelength.max() > self._joint
            else self.name
        )

    def contents(self) -> bytes:
        return self.page.contents() + self.sequel.contents()

    def _evaluate(self, wavelength: Array) -> Array:
        beyond = self.sequel.nk(np.maximum(wavelength, self._joint)) + self._shift
        beyond = beyond.real + 1j * np.maximum(beyond.imag, 0)
        return np.where(wavelength > self._joint, beyond, self.page.nk(np.minimum(wavelength, self._joint)))

    def _alternatives(self, low: float, high: float) -> str:
        return self.page._alternatives(low, high)


class Mica(Formula):
    def __init__(self) -> None:
        super().__init__("cauchy", list(map(str, MICA_CAUCHY)))
        self._formula, self.name, self.range = self.name, MICA, MICA_RANGE

    def _alternatives(self, low: float, high: float) -> str:
        return f" To extrapolate its law all the same, write {self._formula}."


@cache
def library_material(name: str) -> Material:
    """Find a material by a common name such as "fused silica", as "book:page", or as "book:page+page".

    The last form joins two pages.
    """
    if _plain(name) in ("air", "vacuum"):
        return constant_material(1.0)
    default = _default(name)
    if _plain(default or name) == MICA:
        return Mica()
    if default in SEQUELS:
        return Continued(_page(default), _page(SEQUELS[default]))
    first, joined, second = (default or name).partition("+")
    if not (joined and ":" in first):
        return _page(default or name)
    page, sequel = _page(first), _page(f"{first.partition(':')[0]}:{second}")
    if not sequel.range[0] <= page.range[1] < sequel.range[1]:
        raise InputError(
            f"{sequel.name} does not go on from the red end of {page.name}, {page.range[1]:g} nm."
        )
    return Continued(page, sequel)


@cache
def _page(name: str) -> LibraryPage:
    book, _, page = name.partition(":")
    # Exact case first: Co is cobalt and CO is a gas.
    pages = [match for match in _catalogue() if match.book == book] or [
        match for match in _catalogue() if _plain(match.book) == _plain(book)
    ]
    if not pages:
        known = [*(match.book for match in _catalogue()), *COMMON]
        raise InputError(f"There is no material or file named {name!r}.{suggest(book, known)}")
    chosen = [match for match in pages if not page or _plain(match.page) == _plain(page)]
    offers = ", ".join(map(_address, pages[:40]))
    # In capitals, a symbol may be an abbreviation: HF is an acid, and PR a photoresist.
    is_abbreviation = book.isupper() and book != pages[0].book and len(book) <= 3
    if not page and len({x.book for x in pages}) == 1 and (pages[0].book in AMBIGUOUS or is_abbreviation):
        other = AMBIGUOUS.get(pages[0].book, "something else")
        raise InputError(f"{name!r} may mean {other}. For {pages[0].book_name}, write {offers}.")
    if len(chosen) != 1:
        raise InputError(f"{name!r} does not single out one table of the library. Choose from {offers}.")
    return LibraryPage(chosen[0])


def axial_partner(material: Material) -> Material:
    """Return the library's out-of-plane table of a crystal, given its in-plane table."""
    if isinstance(material, Continued):
        return Continued(axial_partner(material.page), axial_partner(material.sequel))
    if not isinstance(material, LibraryPage) or not material.name.endswith("-o"):
        raise InputError(
            f"The library has no table of {material.name} along its axis. State one, as in 'hBN 10 uniaxial "
            "1.7'."
        )
    return _page(AXIAL.get(material.name, material.name[:-1] + "e"))


def materials(words: str = "") -> list[Entry]:
    """List the library's pages that match all the words, the best first. With no words, list common ones."""
    import refractiveindex

    common, default = {page: name for name, page in DEFAULTS.items()}, _default(words)
    pages = {_address(match): match for match in _catalogue()}
    if not words.strip():
        names = list(common)
    else:
        found = [_address(match) for match in refractiveindex.search(words.replace(":", " "))]
        siblings = [name for name in pages if default and name.split(":")[0] == default.split(":")[0]]
        names = [name for name in (*pages, MICA) if _plain(name) == _plain(words)] or list(
            dict.fromkeys([default, *siblings] if default else found)
        )
    if not names:
        books = [*COMMON, *(name.split(":")[0] for name in pages)]
        raise InputError(f"The library has nothing named {words!r}.{suggest(words, books)}")
    if len(names) > MOST_ENTRIES:
        books = list(dict.fromkeys(name.split(":")[0] for name in names))
        raise InputError(
            f"{words!r} matches {len(names):,} pages. Narrow it, as to one of: {', '.join(books[:15])}."
        )

    def entry(name: str) -> Entry:
        if name == MICA:
            return Entry(name, common[name], MICA_RANGE, MICA_SOURCE)
        match = pages[name]
        span, source = _range(match), f"{match.book_name}. " * (match.book in AMBIGUOUS) + match.name
        if name in SEQUELS and (default or not words.strip()):
            span = library_material(common[name]).range
            source += f". As {common[name]}, it goes on with {SEQUELS[name]}"
        return Entry(name, common.get(name, ""), span, source)

    return list(map(entry, names))


def _default(name: str) -> str | None:
    return next((page for word, page in COMMON.items() if _plain(word) == _plain(name)), None)


@cache
def _catalogue() -> list[Any]:
    import refractiveindex  # half a second, which runs without a library name need not pay

    return list(refractiveindex.search())


def _range(match: Any) -> tuple[float, float] | None:
    try:
        return PageMaterial(_address(match), match.material).range
    except InputError:
        return None


def _address(match: Any) -> str:
    return f"{match.book}:{match.page}"


@cache
def _plain(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in " -_")
