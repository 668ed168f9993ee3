"""A mixture from its text."""

import re
from itertools import accumulate
from typing import Any

from reflectornn.errors import InputError
from reflectornn.optics.materials import ANY_SHARE, MOST_PARTS, TOO_MANY_PARTS, Mixture, Share

NUMBER = r"(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?"
ENDS_AS_A_FILE = r"\.[A-Za-z]{2,5}$"
OPENING = re.compile(r"\b(bruggeman|maxwell[-\u2013_ ]?garnett)\s*\(", re.IGNORECASE)
LONGEST = 4000  # characters
_SHARE = re.compile(
    rf"(?:(?P<low>{NUMBER})\s*(?P<both>%)?\s*(?:[-\u2013]|to)\s*|(?P<fixed>=)\s*)?"
    rf"(?P<high>{NUMBER})\s*(?P<percent>%)?",
    re.IGNORECASE,
)


def is_mixture_text(source: object) -> bool:
    text = source.strip() if isinstance(source, str) else ""
    return bool(OPENING.match(text)) and not re.search(ENDS_AS_A_FILE, text)


def parse_mixture(source: Any) -> Any:
    """Text such as "bruggeman(SiO2, air, 0.3)" as a Mixture. Any other material passes as it is."""
    if not is_mixture_text(source):
        return source
    text = source.strip()
    if len(text) > LONGEST:
        raise InputError(f"A mixture's text is longer than the limit of {LONGEST:,} characters.")
    if len(OPENING.findall(text)) >= MOST_PARTS:
        raise InputError(TOO_MANY_PARTS)
    rule, _, rest = text.partition("(")
    words = _arguments(rest[:-1]) if rest.endswith(")") else []
    if len(words) != 3 or not all(words):
        raise InputError(
            f"{text!r} must be a host, a guest and the guest's share in brackets, as in 'bruggeman(SiO2, "
            "air, 0.3)'. If they hold commas, put semicolons between the three."
        )
    return Mixture(parse_mixture(words[0]), parse_mixture(words[1]), _share(words[2], text), rule)


def depths(text: str) -> list[int]:
    """How many brackets are open after each character."""
    return list(accumulate((x == "(") - (x == ")") for x in text))


def _arguments(text: str) -> list[str]:
    depth = depths(text)
    if not depth or depth[-1] or min(depth) < 0:
        return []

    def split(mark: str) -> list[str]:
        cuts = [x.start() for x in re.finditer(mark, text) if not depth[x.start()]]
        return [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]

    if len(words := split(";")) > 1:
        return words
    # Between digits a comma marks decimals, unless no comma has a space after it and three parts need it.
    words = split(r"(?<!\d),|,(?!\d)")
    return words if len(words) == 3 or len(split(r",\s")) > 1 else split(",")


def _share(word: str, text: str) -> Share:
    if word == "?":
        return ANY_SHARE
    if not (found := _SHARE.fullmatch(word)) or (found["both"] and not found["percent"]):
        raise InputError(f"In {text!r}, {word!r} is not a share such as 0.3, 30%, 0.1-0.5, =0.3 or ?.")
    low, high = (
        float(x.replace(",", ".")) / (100 if found["percent"] else 1)
        for x in (found["low"] or found["high"], found["high"])
    )
    return (low, high) if found["low"] or found["fixed"] else high
