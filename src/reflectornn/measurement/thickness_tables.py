"""Reads a table of the film's thickness in each sample, and matches its rows to the spectra."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from reflectornn.errors import InputError
from reflectornn.measurement.heads import role_of
from reflectornn.optics.stack import ANY_THICKNESS, Thickness
from reflectornn.tables.cells import SEPARATORS, Row, split
from reflectornn.tables.lines import Line, check_size, read_lines
from reflectornn.tables.table import COMMA_HINT
from reflectornn.tables.transposed import NAMES_AXIS

MOST_BYTES, MOST_LISTED = 200_000, 5
THINNEST = 0.25  # nm. If all are below this, their unit is another
_UNITS = {
    r"nm|nanomet(?:er|re)s?": 1.0,
    r"[u\u03bc]m|microns?|micromet(?:er|re)s?": 1e3,
    r"\u00e5|[a\u00e5]ng(?:str(?:o|\u00f6|oe)ms?)?|(?<=[(\[_\d ])(?-i:A)(?=[)\]]|$)": 0.1,
    r"(?<=[(\[])mm(?=[)\]])": 1e6,
    r"(?<=[(\[])m(?=[)\]])": 1e9,
}
_UNIT = "|".join(_UNITS)
_NUMBER = r"(?:\d[\d.,]*|\.\d+)(?:e[-+]?\d+)?"
_VALUE = re.compile(
    rf"(?:~ ?)?(?P<fixed>= ?)?(?P<low>{_NUMBER}) ?(?:{_UNIT})?(?: ?(?:-|to) ?(?P<high>{_NUMBER})"
    rf"| ?(?:\u00b1|\+/?-) ?{_NUMBER})? ?(?:{_UNIT})?|\?",
    re.IGNORECASE,
)
_THICKNESS = re.compile(r"thick|height|dicke|h\u00f6he|paisseur|espesor|厚|^\W*[dth](?![a-z])", re.IGNORECASE)
_OTHER_LAYER = re.compile(r"oxide|sio2|spacer|substrate|rough", re.IGNORECASE)
_NAMES = re.compile(r"name|flake|sample|file|column|label|terrace|probe|(?<![a-z])id(?![a-z])", re.IGNORECASE)
_ENDS = [
    re.compile(rf"(?<![a-z])({x})(?![a-z])", re.IGNORECASE)
    for x in ("min|low(er)?|from", "max|high|upper|to")
]
_SUFFIX = re.compile(r"\.(txt|csv|tsv|dat|asc|xlsx?|sif|spe|jdx|dpt|prn)$")


@dataclass(frozen=True)
class Thicknesses:
    path: Path
    nm: list[Thickness]
    names: list[str] | None

    def rows_for(self, spectra: list[str], spare: Collection[str] | None) -> list[int]:
        """Return each spectrum's row, matched by its heading or file name, or by position if there are no
        names.

        A row that is left over must match one of the `spare` headings. If `spare` is None, any row may be
        left over.
        """
        if self.names is None:
            if len(self.nm) != len(spectra):
                raise InputError(
                    f"{self.path} has {len(self.nm)} thicknesses, but there are {len(spectra)} spectra. "
                    "Give one for each, in their order, or add a column of their names."
                )
            return list(range(len(spectra)))
        if not all(spectra):
            raise InputError(
                f"{self.path} names its rows, but the spectra have no headers. Label them, or leave out the "
                "names, to match them by position."
            )
        found = [self._rows_named_in(head) for head in spectra]
        used = Counter(row for rows in found for row in rows)
        if missing := [head for head, rows in zip(spectra, found, strict=True) if not rows]:
            rest = [name for at, name in enumerate(self.names) if at not in used]
            hint = f" No spectrum is named {_listed(rest)}." if rest else ""
            raise InputError(f"{self.path} has no row for {_listed(missing)}.{hint}")
        if unclear := [
            x for x, rows in zip(spectra, found, strict=True) if len(rows) > 1 or used[rows[0]] > 1
        ]:
            raise InputError(
                f"{self.path} must have exactly one row of its own for each of {_listed(unclear)}."
            )
        excused = {row for head in spare or () for row in self._rows_named_in(head)}
        extra = [name for at, name in enumerate(self.names) if at not in used and at not in excused]
        if extra and spare is not None:
            raise InputError(f"{self.path} has a row for {_listed(extra)}, but there is no such spectrum.")
        return [rows[0] for rows in found]

    def _rows_named_in(self, head: str) -> list[int]:
        """Return the rows with the longest name that a heading holds, as "Flake 3 R (%)" holds flake_03."""
        words = _plain(head)
        lengths = [len(name) * (name in words) for name in map(_plain, self.names or ())]
        return [at for at, length in enumerate(lengths) if length and length == max(lengths)]


def holds_thicknesses(path: Path) -> bool:
    """Whether a file's headings name a thickness, and no spectral axis."""
    try:
        heads, rows = _heads_and_rows(path, _lines(path))
        named = any(
            re.search("thick|height", heads[at], re.IGNORECASE) for at in _value_columns(path, heads, rows)
        )
    except InputError:
        return False
    return named and not any(NAMES_AXIS.search(x) for x in heads)


def read_thicknesses(path: Path) -> Thicknesses:
    """Read numbers, or ranges such as 10-60. They are in nm, unless the heading or the cell gives a unit."""
    heads, rows = _heads_and_rows(path, _lines(path))
    columns = _value_columns(path, heads, rows)
    nm = [_thickness(path, line, [(heads[at], cells[at]) for at in columns]) for line, cells in rows]
    if all(isinstance(x, float) and x < THINNEST for x in nm) and not _size(" ".join(heads)):
        raise InputError(f"The thicknesses in {path} are too small for nm. Label them, as in thickness_um.")
    others = [at for at in range(len(heads)) if at not in columns and all(cells[at] for _, cells in rows)]
    named = [at for at in others if _NAMES.search(heads[at])] or [
        at for at in others if at < columns[0] and not _size(heads[at])
    ]
    # A column of words comes before one that only counts the rows.
    at = min(named, key=lambda at: all(cells[at].isdigit() for _, cells in rows), default=None)
    if at is None and any(_NAMES.search(head) for place, head in enumerate(heads) if place not in columns):
        raise InputError(f"In {path}, some rows have no name. Name all, or none.")
    return Thicknesses(path, nm, None if at is None else [cells[at] for _, cells in rows])


def _lines(path: Path) -> list[Line]:
    if check_size(path) > MOST_BYTES:
        raise InputError(f"{path} is too large for a table of thicknesses, which has a row for each sample.")
    return read_lines(path)


def _heads_and_rows(path: Path, lines: list[Line]) -> tuple[list[str], list[Row]]:
    """Return the headings and the rows. Titles above the headings and footers below the rows are skipped."""
    numbered = [line for _, line in lines if re.search(r"[\d?]", line)]
    separator = next(
        (x for x in SEPARATORS if 2 * sum(x in y.strip() for y in numbered) > len(numbered)), "\t"
    )
    if (
        separator in ", "
        and all(map(_VALUE.fullmatch, numbered))
        and separator not in lines[0][1].replace(" (", "")
    ):
        separator = "\t"  # one column, with decimal commas or units
    every = [(at, _cells(line, separator)) for at, line in lines]
    valued = [place for place, (_, cells) in enumerate(every) if any(map(_VALUE.fullmatch, cells))]
    titles = [place for place in range(len(every) - 1) if place not in valued and _is_header(every[place][1])]
    valued = [place for place in valued if not titles or place > titles[0]]
    if not valued:
        raise InputError(f"{path} holds no thicknesses. It needs a row for each sample: its name, then nm.")
    above, rows = [cells for _, cells in every[: valued[0]]], every[valued[0] : valued[-1] + 1]
    width = max(len(cells) for _, cells in rows)
    header = [cells for cells in above[-2:] if len(cells) > 1 or width == 1]
    headed = len(header[-1]) if header else min(len(cells) for _, cells in rows)
    if separator == "," and any(x.isdigit() for _, cells in rows for x in cells[headed:]):
        raise InputError(f"{path}: some rows have more numbers than it has columns. {COMMA_HINT}")
    width = max(width, headed)
    if len(header) == 2 and not all(_size(x) or len(x) < 2 for x in header[1]):  # not a row of units
        header = header[1:]
    heads = [" ".join(cells[at] for cells in header if at < len(cells)).strip() for at in range(width)]
    return heads, [
        (at, cells + [""] * (width - len(cells))) for at, cells in rows if cells[0][:1] != "#" or cells[1:]
    ]


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any(map(_THICKNESS.search, cells))


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":  # "25 nm", "10 - 60" and "flake 3" are one cell each
        line = re.sub(rf"(?i)\s+(?=[(\[]|(?:{_UNIT})(?!\S))|\s+(?=-\s)|(?<=\s-)\s+", "\0", line.strip("# "))
        line = re.sub(r"(?<=[^\W\d]) (?=\d+\s+\S+$)", "\0", line, count=1) if line[:1].isalpha() else line
    cells = [cell.replace("\0", " ") for cell in split(line, separator)]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _value_columns(path: Path, heads: list[str], rows: list[Row]) -> list[int]:
    """Return the column of the thickness, or the two columns of its lower and upper end."""
    valued = [
        at for at in range(len(heads)) if 2 * sum(bool(_VALUE.fullmatch(x[at])) for _, x in rows) >= len(rows)
    ]
    ends = [[at for at in valued if pattern.search(heads[at])] for pattern in _ENDS]
    if list(map(len, ends)) == [1, 1] and ends[0] != ends[1]:
        return ends[0] + ends[1]
    plain = [at for at in valued if role_of(heads[at]) != "error" and not _OTHER_LAYER.search(heads[at])]
    unnamed = [at for at in plain if not _NAMES.search(heads[at]) and (at or len(heads) == 1)]
    for some in (
        [at for at in plain if _THICKNESS.search(heads[at])],
        [at for at in plain if _size(heads[at])],
        unnamed,
        plain,
    ):
        if len(some) == 1:
            return some
        if some:
            break
    raise InputError(
        f"{path} does not make clear which column holds the film's thickness. Label one thickness_nm, or two "
        f"min_nm and max_nm. {COMMA_HINT}"
    )


def _thickness(path: Path, line: int, cells: list[tuple[str, str]]) -> Thickness:
    """Parse a thickness or a range from one or two `cells`, each paired with its heading."""
    ends, fixed = list[float](), False
    for head, cell in cells:
        if not (found := _VALUE.fullmatch(cell)):
            raise InputError(f"{path}, line {line}: {cell[:40]!r} is not a thickness, such as 25 or 10-60.")
        if cell == "?":
            return ANY_THICKNESS
        size, fixed = _size(cell) or _size(head) or _size(cells[-1][0]) or 1.0, bool(found["fixed"])
        for number in filter(None, (found["low"], found["high"])):
            if re.fullmatch(r"[1-9]\d{0,2},\d{3}|.*[.,].*[.,].*", number):
                raise InputError(
                    f"{path}, line {line}: the comma in {cell!r} may mark decimals or thousands. Use only a "
                    "decimal point."
                )
            ends.append(round(float(number.replace(",", ".")) * size, 9))
    if not 0 < ends[-1] < float("inf") or ends != sorted(ends):
        raise InputError(
            f"{path}, line {line}: a thickness must be above 0, and a range starts with its lower end."
        )
    return (ends[0], ends[-1]) if len(ends) > 1 or fixed else ends[0]


def _size(words: str) -> float | None:
    """Return the size in nm of the unit that the words name, or None."""
    found = (nm for unit, nm in _UNITS.items() if re.search(rf"(?i)(?<![a-z])(?:{unit})(?![a-z])", words))
    return next(found, None)


def _plain(name: str) -> str:
    """Reduce a name to its words and numbers, without letter case, separators and leading zeros."""
    parts = re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", _SUFFIX.sub("", name.casefold().strip()))
    return f" {' '.join(re.sub(r'^0+(?=[0-9])', '', part) for part in parts)} "


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)
    return ", ".join(map(repr, names[:MOST_LISTED])) + more
