"""Tells a file's blocks of numbers from each other, and from short tables of peaks or settings."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.tables.cells import NUMBER, split
from reflectornn.tables.lines import Line
from reflectornn.tables.transposed import SHORTEST_AXIS

_COMMENT = re.compile(r'[ "]*(#(?![A-Z/0]+[!?]?[\t;,| ])|% |//)')  # but not a spreadsheet's error
NEAR = 10  # steps of the axis: a piece that starts within this of another's end goes on with it


class Block(NamedTuple):
    above: list[Line]
    rows: list[Line]


@dataclass
class _Piece:
    """A piece is an unbroken run of rows of numbers, or several runs that continue each other."""

    above: list[Line]
    rows: list[Line]
    axis: Array  # its first column
    width: int


def find_blocks(above: list[Line], body: list[Line], separator: str) -> tuple[list[Block], list[Line]]:
    """Return the blocks of `body` and the lines below them. A damaged row stays in, so an error names it."""
    number = r'"?([-+]?[.,]?\d[\d.,]{0,40}?(?:[eE][-+]?\d+)?)"?'
    starts_row = re.compile(
        rf"\s*{number}\s+(?:[-+.\d#]|[nN][aA]|[iI]nf)" if separator == " " else rf" *{number} *[{separator}]"
    ).match
    pieces: list[_Piece] = []
    seen, gap = {line for _, line in above}, list(above)
    for is_row, group in groupby(body, lambda line: bool(starts_row(line[1]))):
        if not is_row:
            gap += group
            continue
        rows = list(group)
        axis = np.array([_value(found[1]) for _, line in rows if (found := starts_row(line))])
        widths = [len(split(x.rstrip(" \t" + separator), separator)) for _, x in rows[:: len(rows) // 5 + 1]]
        piece = _Piece(gap, rows, axis, min(widths))  # a few rows may have a note beside them
        unread = [x for x in gap if not _COMMENT.match(x[1]) and x[1] not in seen]
        if pieces and _goes_on(pieces[-1], piece, interrupted=bool(unread)):
            pieces[-1].rows += [x for x in unread if _may_be_a_row(x[1], separator)] + rows
            pieces[-1].axis = np.r_[pieces[-1].axis, axis]
        else:
            pieces.append(piece)
        gap = []
    if not pieces or gap or len(pieces[0].above) > len(above) or not _are_blocks(pieces):
        return [Block(above, [line for line in body if not _COMMENT.match(line[1])])], []
    main, blocks = max(pieces, key=lambda piece: len(piece.rows)), []
    for piece in pieces:
        gap += piece.above
        alike = piece.width == main.width and (
            len(piece.rows) >= SHORTEST_AXIS or piece.axis[0] == main.axis[0]
        )
        if alike or len(piece.rows) >= len(main.rows) / 2:
            blocks.append(Block(gap, piece.rows))
            gap = []
        else:
            gap += piece.rows
    return blocks, gap


def block_titles(blocks: list[Block], heads: list[list[str]], separator: str) -> list[str]:
    """Return each block's title: what differs among the lines above the blocks, and is not in `heads`."""
    depth = min(len(block.above) for block in blocks[1:])
    aboves = [[line for _, line in block.above[-depth:]] for block in blocks]
    common, titles = set(aboves[0]).intersection(*aboves), []
    for above, own in zip(aboves, heads, strict=True):
        lines = [line.replace(separator, " ").strip('#"[] ').split() for line in above if line not in common]
        headed = set(" ".join(own).replace(separator, " ").split())
        titles.append(" ".join(word for words in lines if not set(words) <= headed for word in words))
    return titles


def _may_be_a_row(line: str, separator: str) -> bool:
    cells = [cell for cell in split(line, separator) if cell]
    return any(map(str.isdigit, line)) and (len(cells) > 1 or bool(NUMBER.fullmatch(cells[0])))


def _value(cell: str) -> float:
    """Parse a number with either decimal mark, accurately enough to compare axes."""
    plain = cell.replace(",", ".")
    return float(plain.replace(".", "", plain.count(".") - 1))


def _goes_on(before: _Piece, piece: _Piece, interrupted: bool) -> bool:
    shorter, longer = sorted((before.axis, piece.axis), key=len)
    overlap = min(shorter.max(), longer.max()) - max(shorter.min(), longer.min())
    if before.width != piece.width or overlap >= min(np.ptp(shorter), np.ptp(longer)) / 2:
        return False
    return not interrupted or len(longer) == 1 or -overlap <= NEAR * abs(np.diff(longer)).max()


def _are_blocks(pieces: list[_Piece]) -> bool:
    """Whether the pieces are separate blocks. Unsorted rows are one table, wherever comments cut it."""
    steps = np.diff(max(pieces, key=lambda piece: len(piece.rows)).axis)
    return (
        len(pieces) == 1 or min(int(np.sum(x)) for x in (steps > 0, steps < 0)) <= len(steps) / SHORTEST_AXIS
    )
