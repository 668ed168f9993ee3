"""Holds what the checks learn about a draft. Each fault is stored under the key that caused it."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from reflectornn.api.channel import Channel
from reflectornn.api.experiment import Experiment
from reflectornn.app.fields import KEYS, ROLES
from reflectornn.errors import InputError
from reflectornn.measurement.spectra import Spectra
from reflectornn.optics.materials import Material

NO_PLACE = "In the options, "  # says nothing, beside a field
_MEND = re.compile(r"\boption \w+(?: or \w+)?|\b(?:the|that) quantity")
_WORD = re.compile(r"(?<![\w/\\.-])\w+(?![\w/\\-]|\.\w)")  # that is no part of a path


@dataclass
class Findings:
    """Holds the findings for one channel's table. Each part is filled in as far as the faults allow."""

    experiment: Experiment = field(init=False)  # of the fields that are sound
    faults: dict[str, str] = field(default_factory=dict)  # by key
    words: dict[str, str] = field(default_factory=dict)  # by role, what was read
    questions: dict[str, dict[str, str]] = field(default_factory=dict)  # by role, and then by key
    notes: list[str] = field(default_factory=list)  # what was done to the spectra
    spectra: dict[str, list[Spectra]] = field(default_factory=dict)  # by role, as read
    baseline: Material | None = None
    channels: list[Channel] = field(default_factory=list)
    state_names: list[str] = field(default_factory=list)

    @contextmanager
    def blaming(self, key: str, unless_named: Collection[str] = ()) -> Iterator[None]:
        """Record an InputError under its key. An option that it suggests is asked for beside the file."""
        try:
            yield
        except InputError as error:
            message = str(error).removeprefix(NO_PLACE)
            key = cause_of(message, unless_named) or key
            self.faults.setdefault(key, message)
            if key in ROLES:
                mends, asked = _keys_in(" ".join(_MEND.findall(message))), self.questions.setdefault(key, {})
                asked |= {x: "" for x in mends if x not in (*ROLES, "range", *asked)}  # range always shows


def cause_of(message: str, keys: Collection[str]) -> str | None:
    """Return the first of the keys that a message's first sentence names."""
    return next((key for key in _keys_in(re.split(r"\.\s", message)[0]) if key in keys), None)


def _keys_in(words: str) -> list[str]:
    return [x for x in _WORD.findall(words.lower()) if x in KEYS]
