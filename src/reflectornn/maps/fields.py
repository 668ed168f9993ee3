"""What a map holds for each place."""

from collections.abc import Iterable

import numpy as np

from reflectornn.arrays import Array

STATUSES = ("pending", "film", "bare", "failed")
PENDING, FILM, BARE, FAILED = range(4)
WORKERS_DIED = "Every worker that took this place died. Was it short of memory?"
INDEX, THICKNESSES = ("n", "k", "n_std", "k_std"), ("thicknesses", "thicknesses_std")
RATE, SHARE = ("rate", "rate_std"), ("share", "share_std")
# The status is last, since it marks the tile as done.
ALWAYS = ("thickness", "thickness_std", "trusted", "reasons", "status")
# Each field's dimensions after y and x, its type, and what it holds where there is no film
FIELDS: dict[str, tuple[tuple[str, ...], type, object]] = {
    **dict.fromkeys(INDEX, (("state", "wavelength"), np.float32, np.nan)),
    **dict.fromkeys(("thickness", "thickness_std"), ((), np.float32, np.nan)),
    **dict.fromkeys(
        ("exciton", "rival_thickness", *THICKNESSES, *RATE, *SHARE), (("state",), np.float32, np.nan)
    ),
    "trusted": (("state",), bool, False),
    "reasons": (("state",), object, ""),
    "status": ((), np.int8, PENDING),
}

Fields = dict[str, Array]


def blank(shape: tuple[int, ...], names: Iterable[str]) -> Fields:
    sizes, fields = dict(zip(("state", "wavelength"), shape[2:], strict=True)), Fields()
    for name in names:
        dimensions, kind, nothing = FIELDS[name]
        fields[name] = np.full((*shape[:2], *map(sizes.__getitem__, dimensions)), nothing, kind)
    return fields


def fail(fields: Fields, place: tuple, reason: str) -> None:
    fields["status"][place], fields["reasons"][place], fields["trusted"][place] = FAILED, reason, False


def mark_bare(fields: Fields, place: tuple, reason: str = "") -> None:
    fields["status"][place], fields["reasons"][place] = BARE, reason or "There is no film here."
    fields["trusted"][place] = False
    for name in fields.keys() & {"thickness", "thicknesses"}:
        fields[name][place] = 0
