"""Finds which optical constant a column's heading names, and for which direction."""

import re

from reflectornn.measurement.heads import role_of

PAIRS = {"nk": ("n", "k"), "eps": ("eps1", "eps2")}
_EPS = r"(?:e|eps|epsilon|\u03b5)"
_CONSTANTS = {
    "n": r"n|(refractive )?index( of refraction)?( n)?|re(al)? n|n re(al)?|折射率 ?n?|屈折率 ?n?",
    "k": r"k|kappa|\u03ba|extinction( coeff\w*)?( k)?|im(ag)? n|n im(ag)?|消[光衰][系係]数 ?k?",
    "eps1": rf"{_EPS} ?(1|re(al)?)|re(al)? {_EPS}",
    "eps2": rf"{_EPS} ?(2|im(ag)?)|im(ag)? {_EPS}",
}
_SYMBOL = rf"(?:^|(?<= ))(n|k|{_EPS} ?[12]) ?"
_IN_PLANE = re.compile(rf"{_SYMBOL}(?:o|ord|xy|xx?|yy?|ab|ip)\b|\b(?:ord(?:inary)?|in ?plane|o ray)\b")
_OUT_OF_PLANE = re.compile(
    rf"{_SYMBOL}(?:eo?|ext?|zz?|c|oo?p)\b|\b(?:ex(?:t|tra)? ?ord(?:inary)?|out ?of ?plane|e ray)\b"
)
_NOTED_PAIR = re.compile(r"\W*(?:units\W+\w+\W+)?(?:(n\W*k)|e1\W*e2)\W*", re.IGNORECASE)  # as Woollam's


def constant_in(head: str) -> str | None:
    """Return "n", "k", "eps1", "eps2" or None.

    CompleteEASE adds the layer's name to each, as in "n, Si" and "e1 Gen-Osc".
    """
    if role_of(head) == "error" or head.lower() == "no.":
        return None
    words = _IN_PLANE.sub(r"\1", _OUT_OF_PLANE.sub(r"\1", _spaced(head.partition(",")[0]))).strip()
    layered = re.match(r"(n|k|e1|e2) ", words) if re.match(r"\w+ ", head) else None
    for name in (words, layered[1] if layered else "", words.rpartition(" ")[2] * (role_of(head) is None)):
        if found := [constant for constant, pattern in _CONSTANTS.items() if re.fullmatch(pattern, name)]:
            return found[0]
    return None


def in_plane(names: list[str]) -> list[int]:
    """Return the indices of the columns that are not out-of-plane, or all indices if every column is."""
    across = [bool(_OUT_OF_PLANE.search(_spaced(name))) for name in names]
    return [at for at in range(len(names)) if not across[at] or all(across)]


def noted_pair(notes: list[str]) -> str | None:
    found = next(filter(None, map(_NOTED_PAIR.fullmatch, notes)), None)
    return found and ("nk" if found[1] else "eps")


def _spaced(head: str) -> str:
    return re.sub(r"[\W_]+", " ", head).strip().lower()
