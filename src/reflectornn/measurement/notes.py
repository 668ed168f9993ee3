"""Reads what the lines of a file's header say about its values and its exposure."""

import re

_ON_VALUES = re.compile(
    r"\W*(?:y[ _-]?(?:axis)?[ _]?(?:units?|mode|kind|label)|data ?(?:type|units?|mode)|axis ?unit\[0\]"
    r"|(?:photometric|measuring|ordinate) (?:mode|value|type))(.*)|\s*(%[rt])\W*",
    re.IGNORECASE,
)
_EXPOSURE = re.compile(
    r"\W*(?:(?:integration|acq\.)[ _]?time|exposure(?:[ _]?time)?)\W*?(?:[(\[_](\w+)[)\]]?)?"
    r"\W+(\d[\d.,]*(?:e[+-]?\d+)?)\s?([a-z\u03bc]*)",
    re.IGNORECASE,
)
_SUMMED_FRAMES = re.compile(r"\W*number of accumulations\W+(\d+)", re.IGNORECASE)
_SECONDS = {"min": 60.0, "mic": 1e-6, "m": 1e-3, "u": 1e-6, "\u03bc": 1e-6}


def noted_values(notes: list[str]) -> str:
    return " ".join(x[1] or x[2] or "" for note in notes if (x := _ON_VALUES.fullmatch(note)))


def noted_exposure(notes: list[str]) -> float | None:
    """Return the exposure in seconds, summed over all accumulated frames, or None if it is not given."""
    found = next(filter(None, map(_EXPOSURE.match, notes)), None)
    if found is None or not re.fullmatch(r"\d+[.,]?\d*(e.*)?", found[2], re.IGNORECASE):
        return None
    frames = next(filter(None, map(_SUMMED_FRAMES.match, notes)), None)
    unit = (found[1] or found[3]).lower()
    seconds = float(found[2].replace(",", ".")) * _SECONDS.get(unit[:3], _SECONDS.get(unit[:1], 1))
    return seconds * (int(frames[1]) if frames else 1) or None
