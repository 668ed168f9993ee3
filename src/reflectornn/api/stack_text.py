"""A stack from its text."""

import re
from typing import Any

from reflectornn.api.mixture_text import NUMBER, OPENING, depths, parse_mixture
from reflectornn.errors import InputError, suggest
from reflectornn.optics.materials import MaterialLike
from reflectornn.optics.stack import ANY_THICKNESS, Film, Layer, Roughness, Stack, Thickness

EXAMPLE = "'hBN 10 / film 0.65 / SiO2 285 / Si'"
CLAUSES = ("backside", "resolution")
LONGEST = 100_000  # characters
# A slash divides layers if it has a space on each side or follows a thickness. Any other is in a path.
_TIGHT_SLASH = re.compile(
    r"(\s(?:=\s*)?[-+]?\.?\d[\d.,]*(?:\s*[-\u2013]\s*[\d.,]+)?\s*(?:nm)?|\s\?|\suniaxial"
    r"|^\s*immersion\s+[\w.]+(?!/\S*\.[a-z]{2,5}\s+/))\s*/",
    re.IGNORECASE,
)
_LAYER = re.compile(
    rf"(?P<name>.*?\S)(?:\s+(?P<low>{NUMBER})\s*(?:nm)?\s*(?:[-\u2013]|to)\s*|\s*(?P<fixed>=)\s*|\s+)"
    rf"(?P<nm>[-+]?{NUMBER}|\?)\s*(?:nm)?",
    re.IGNORECASE,
)
_UNIAXIAL = re.compile(r"(.*\S)\s+uniaxial(?:\s+(.+))?", re.IGNORECASE)
# Inside a mixture these marks divide nothing, so characters for private use stand in for them.
_HIDE, _SHOW = str.maketrans(";/", "\ue000\ue001"), str.maketrans("\ue000\ue001", ";/")


def numbers_in(text: Any) -> Any:
    """A list as people type it: "1 2.5", "1,2.5", "1, 2.5" or "1; 2,5". Anything but text passes as it is."""
    if not isinstance(text, str):
        return text.tolist() if hasattr(text, "tolist") else text
    words = re.sub(r";|,\s|(?<=\d)[-:](?=\d)", " ", text).split()
    return words[0].split(",") if len(words) == 1 else [word.replace(",", ".") for word in words]


def parse_stack(text: str) -> Stack:
    if len(text) > LONGEST:
        raise InputError(f"The stack's text is longer than the limit of {LONGEST:,} characters.")
    text, *clauses = re.split(r";(?![^(]*\))", _with_mixtures_whole(text))  # but for those in a formula
    parts = re.split(r"\s/\s", _TIGHT_SLASH.sub(r"\1 / ", text))
    *upper, substrate = (part.strip().translate(_SHOW) for part in parts)
    immersion: MaterialLike = 1.0
    if upper and (medium := re.fullmatch(r"immersion\s+(.+)", upper[0], re.IGNORECASE)):
        immersion, upper = medium[1], upper[1:]
    layers = [_layer(part) for part in upper]
    if not substrate or _LAYER.fullmatch(substrate):
        raise InputError(
            f"A stack ends with its substrate, which has no thickness, as in {EXAMPLE}; "
            f"this one ends with {substrate!r}."
        )
    settings: dict[str, Any] = {}
    for clause in filter(None, map(str.strip, clauses)):
        name, value = _named_number(clause, "is not a setting and a number, as in '; resolution 1.5'")
        if name.lower() not in CLAUSES:
            raise InputError(
                f"After a semicolon, a stack takes {' or '.join(CLAUSES)}, not "
                f"{name!r}.{suggest(name, CLAUSES)}"
            )
        settings[name.lower()] = value
    return Stack(layers, substrate, immersion, **settings).with_materials(parse_mixture)


def _with_mixtures_whole(text: str) -> str:
    depth, done, pieces = depths(text), 0, []
    while opening := OPENING.search(text, done):
        start = opening.end() - 1
        try:
            end = depth.index(depth[start] - 1, start)
        except ValueError:
            raise InputError(f"In the stack, the bracket after {opening[1]!r} is never closed.") from None
        pieces += [text[done:start], text[start:end].translate(_HIDE)]
        done = end
    return "".join(pieces) + text[done:]


def _layer(part: str) -> Layer | Film | Roughness:
    uniaxial = _UNIAXIAL.fullmatch(part)
    name, nm = _named_number(
        uniaxial[1] if uniaxial else part, f"needs a material and then its thickness in nm, as in {EXAMPLE}"
    )
    if name.lower() in ("rough", "roughness") and not uniaxial:
        return Roughness(nm)
    if name.lower() != "film":
        return Layer(name, nm, uniaxial and (uniaxial[2] or True))
    if uniaxial and not uniaxial[2]:
        raise InputError("A uniaxial film needs its index along the normal, as in 'film 25 uniaxial 2.6'.")
    return Film(nm, uniaxial[2] if uniaxial else None)


def _named_number(part: str, fault: str) -> tuple[str, Thickness]:
    if not (found := _LAYER.fullmatch(part)) or (found["nm"] == "?" and (found["low"] or found["fixed"])):
        raise InputError(f"In the stack, {part!r} {fault}.")
    if found["nm"] == "?":
        return found["name"], ANY_THICKNESS
    ends = [x for x in (found["low"], found["nm"]) if x]
    if any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", x) for x in ends):
        raise InputError(
            f"In the stack, the comma in {part!r} may mark decimals or thousands. Leave it out, or use a "
            "point."
        )
    low, high = (float(x.replace(",", ".")) for x in (ends[0], ends[-1]))
    return found["name"], (low, high) if found["low"] or found["fixed"] else high
