"""Builds the pieces of a self-contained HTML page. All text is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest

from matplotlib.figure import Figure

from reflectornn.output.png import write_png

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc }
p { max-width: 52em }
img { max-width: 100% }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2em 0.8em; text-align: left; vertical-align: top }
th { border-bottom: 1px solid #888 }
tr:nth-child(even) { background: #f3f4f6 }
tr.marked { background: #fff1ee; color: #a00000 }
summary { cursor: pointer }
"""


def page(title: str, pieces: Iterable[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"{text('title', title)}<style>{STYLE}</style>"
    body = "\n".join([text("h1", title), *pieces])
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def text(tag: str, words: str) -> str:
    return f"<{tag}>{escape(words)}</{tag}>"


def table(
    heads: Sequence[str],
    rows: Iterable[Sequence[str]],
    warnings: Iterable[str] = (),
    marked: Iterable[bool] = (),
) -> str:
    """Return an HTML table. A row that has a warning is marked too, and shows the warning beneath it."""
    lines = [f"<tr>{''.join(text('th', x) for x in heads)}</tr>"] * any(heads)
    for row, warning, is_marked in zip_longest(rows, warnings, marked, fillvalue=""):
        cells = "".join(text("td", x) for x in row)
        beneath = f'<td colspan="{len(row)}">{escape(warning)}</td>'
        start = '<tr class="marked">' if warning or is_marked else "<tr>"
        lines += [f"{start}{x}</tr>" for x in (cells, *[beneath] * bool(warning))]
    return "<table>" + "\n".join(lines) + "</table>"


def folded(title: str, piece: str) -> str:
    """Return a section that stays folded until its title is clicked."""
    return f"<details>{text('summary', title)}{piece}</details>"


def picture(figure: Figure, description: str) -> str:
    write_png(figure, png := io.BytesIO(), dpi=100)
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'
