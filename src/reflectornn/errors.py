"""The one error that bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the mend."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known words, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), spellings, n=4, cutoff=0.55)
    return f" Did you mean {' or '.join(spellings[name] for name in near)}?" if near else ""
