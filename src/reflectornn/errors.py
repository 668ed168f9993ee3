"""The one error that bad input raises, and words for it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the mend."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known words, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), spellings, n=4, cutoff=0.55)
    return f" Did you mean {' or '.join(spellings[name] for name in near)}?" if near else ""


@contextmanager
def needing(extra: str, work: str) -> Iterator[None]:
    """Around imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'{work} needs {error.name}. In the project\'s folder, run: pip install ".[{extra}]"'
        ) from None
