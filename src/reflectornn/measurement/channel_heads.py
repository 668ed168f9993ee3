"""Reads the quantity, the angle and the polarisation from a column's heading."""

import re
from functools import lru_cache

from reflectornn.measurement.heads import quantity_in
from reflectornn.measurement.quantities import ABSOLUTE

_PSI, _DELTA = r"psi|\u03c8", r"delta|del|\u0394|\u2206"
_ANGLES = {
    "psi": re.compile(rf"(?<![a-z])(?:(?:{_DELTA}|d)[ _]?)?(?:{_PSI})(?![a-z])", re.IGNORECASE),
    "delta": re.compile(rf"(?<![a-z])d?(?:{_DELTA})(?![a-z]|[ _]?[rtnk](?![a-z]))", re.IGNORECASE),
}
_SMALL_CHANGE = re.compile(rf"\W*(?:{_DELTA}|d)[ _]?(?:{_PSI}|{_DELTA})(?![a-z])", re.IGNORECASE)
_DEVIATION = re.compile(
    r"(?<![a-z])[rt]?(err(ors?)?|std(ev|dev|err)?|sd|sigma|\u03c3|unc(ert[a-z]*)?|\u00b1|fehler)(?![a-z])",
    re.IGNORECASE,
)
TRIGONOMETRIC = re.compile(rf"(?<![a-z])(tan\W*_?(?:{_PSI})|cos\W*_?(?:{_DELTA}))", re.IGNORECASE)
RADIANS = re.compile(r"(?<![a-z])rad(ians?)?(?![a-z])", re.IGNORECASE)
DEGREES = re.compile(r"[(\[_/ ] ?(deg(rees?)?|\u00b0)[)\]]?(?![a-z])", re.IGNORECASE)
# "Ts" may as well be a temperature, and "RT" the room's.
_LETTER = re.compile(
    r"\W*[spu]?([rt])_?[sp]?(?:exp|meas)?(?![a-z/]|\s*=|_?0(?![\d.]| ?[a-z\u00b0]))", re.IGNORECASE
)
_POLARISED = re.compile(
    r"(?<![a-z])(?:([sp])[ _-]?pol[a-z]*|(?:[rt]|refl[a-z]*|trans[a-z]*)[ _(]*([sp])"
    r"|(?-i:([sp])[RT])|(?-i:T([EM])))(?![a-z])",
    re.IGNORECASE,
)
_DEG, _NUMBER = r"(?:\u00b0|deg(?:rees?)?)", r"(\d+(?:[.,]\d+)?)"
_ANGLE_WORD = (
    r"(?<![a-z])(?:aoi|(?:angle[ _]of[ _])?incid[a-z]*(?:[ _]angle)?|angle|theta|\u03b8|(?:einfalls)?winkel)"
)
_NAMED_ANGLE = re.compile(
    rf"{_ANGLE_WORD}(?:[ _(\[]*{_DEG}[)\]]?)?[\s=:_;,\"]*{_NUMBER}(?: ?{_DEG})?", re.IGNORECASE
)
_IN_DEGREES = re.compile(rf"(?<![\d.]){_NUMBER}[ _]?{_DEG}(?![a-z]|[ _]?[cf](?![a-z]))", re.IGNORECASE)
ANGLE_COLUMN = re.compile(rf"\W*(?:{_ANGLE_WORD}|phi)(?:[\W_]*{_DEG})?\W*", re.IGNORECASE)
INCIDENCE = re.compile(r"(?<![a-z])(aoi|incid|einfall)", re.IGNORECASE)


@lru_cache(4096)
def direct_quantity(head: str) -> str | None:
    """Return which of R, T, psi and delta a heading names. It accepts shorter forms than `quantity_in`."""
    words = _spaced(head)
    if (stated := quantity_in(words)) not in (None, *ABSOLUTE):
        return None
    if angle := next((name for name, pattern in _ANGLES.items() if pattern.search(words)), None):
        return angle
    letter = _LETTER.match(head)
    return stated or (letter and {"r": "reflectance", "t": "transmittance"}[letter[1].lower()])


def is_deviation(head: str) -> bool:
    return bool(_SMALL_CHANGE.match(head) or _DEVIATION.search(_spaced(head)))


def polarisation_in(words: str) -> str | None:
    found = _POLARISED.search(words)
    return found and {"e": "s", "m": "p"}.get(letter := found[found.lastindex or 0].lower(), letter)


def split_angle(words: str) -> tuple[float | None, str]:
    """Return the angle in degrees that the words give, if any, and the remaining words."""
    if not (found := _NAMED_ANGLE.search(words) or _IN_DEGREES.search(words)):
        return None, words
    rest = re.sub(r"[(\[]\s*[)\]]", "", words.replace(found[0], "", 1))
    return float(found[1].replace(",", ".")), " ".join(rest.split()).strip("_@,")


def noted_angle(notes: list[str]) -> float | None:
    """Return the angle from a header line such as "Angle of incidence: 70", or None."""
    found = {x[1] for note in notes if (x := _NAMED_ANGLE.fullmatch(note.strip('#;,"\t ')))}
    return float(found.pop().replace(",", ".")) if len(found) == 1 else None


def _spaced(head: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", head)
