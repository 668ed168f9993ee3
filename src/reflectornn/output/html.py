"""The pieces of a self-contained page. All text is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc }
p { max-width: 52em }
img { max-width: 100% }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2em 0.8em; text-align: left; vertical-align: top }
th { border-bottom: 1px solid #888 }
tr:nth-child(even) { background: #f3f4f6 }
"""


def page(title: str, pieces: Iterable[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"{text('title', title)}<style>{STYLE}</style>"
    body = "\n".join([text("h1", title), *pieces])
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def text(tag: str, words: str) -> str:
    return f"<{tag}>{escape(words)}</{tag}>"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [("th", heads)] * any(heads) + [("td", row) for row in rows]
    return (
        "<table>"
        + "\n".join(f"<tr>{''.join(text(tag, x) for x in row)}</tr>" for tag, row in lines)
        + "</table>"
    )


def picture(figure: Figure, description: str) -> str:
    if layout := figure.get_layout_engine():  # savefig would walk through the whole drawing twice
        FigureCanvasAgg(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(png := io.BytesIO(), format="png", dpi=100, pil_kwargs={"compress_level": 3})
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'
