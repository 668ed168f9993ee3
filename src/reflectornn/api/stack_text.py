"""A stack from its text."""

import re

from reflectornn.errors import InputError, suggest
from reflectornn.optics.materials import MaterialLike
from reflectornn.optics.stack import Film, Layer, Roughness, Stack

EXAMPLE = "'hBN 10 / film 0.65 / SiO2 285 / Si'"
CLAUSES = ("backside", "resolution")
LONGEST = 100_000  # characters
# A slash divides layers if it has a space on each side or follows a thickness. Any other is in a path.
_TIGHT_SLASH = re.compile(r"(\s[-+]?[\d.,]+\s*(?:nm)?|^\s*immersion\s+[\w.]+|\suniaxial)\s*/", re.IGNORECASE)
_LAYER = re.compile(r"(.*\S)\s+([-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?:nm)?", re.IGNORECASE)
_UNIAXIAL = re.compile(r"(.*\S)\s+uniaxial(?:\s+(.+))?", re.IGNORECASE)


def parse_stack(text: str) -> Stack:
    if len(text) > LONGEST:
        raise InputError(f"The stack's text is longer than the limit of {LONGEST:,} characters.")
    text, *clauses = text.split(";")
    *upper, substrate = (part.strip() for part in re.split(r"\s/\s", _TIGHT_SLASH.sub(r"\1 / ", text)))
    immersion: MaterialLike = 1.0
    if upper and (medium := re.fullmatch(r"immersion\s+(.+)", upper[0], re.IGNORECASE)):
        immersion, upper = medium[1], upper[1:]
    layers = [_layer(part) for part in upper]
    if not substrate or _LAYER.fullmatch(substrate):
        raise InputError(
            f"A stack ends with its substrate, which has no thickness, as in {EXAMPLE}; "
            f"this one ends with {substrate!r}."
        )
    settings = {}
    for clause in filter(None, map(str.strip, clauses)):
        name, value = _named_number(clause, "is not a setting and a number, as in '; resolution 1.5'")
        if name.lower() not in CLAUSES:
            raise InputError(
                f"After a semicolon, a stack takes {' or '.join(CLAUSES)}, not "
                f"{name!r}.{suggest(name, CLAUSES)}"
            )
        settings[name.lower()] = value
    return Stack(layers, substrate, immersion, **settings)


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


def _named_number(part: str, fault: str) -> tuple[str, float]:
    if not (found := _LAYER.fullmatch(part)):
        raise InputError(f"In the stack, {part!r} {fault}.")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[2]):
        raise InputError(
            f"In the stack, the comma in {part!r} may mark decimals or thousands. Leave it out, or use a "
            "point."
        )
    return found[1], float(found[2].replace(",", "."))
