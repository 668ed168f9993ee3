"""This module defines the error that bad input raises, and helps to word its messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message names the cause and says how to correct it."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known words, or "" if none is close."""
    spellings = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), spellings, n=4, cutoff=0.55)
    return f" Did you mean {' or '.join(spellings[name] for name in near)}?" if near else ""


@contextmanager
def needing(extra: str, work: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice to install the optional `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'{work} needs {error.name}. In the project\'s folder, run: pip install ".[{extra}]"'
        ) from None
