"""Writes a figure as a PNG."""

import zlib
from pathlib import Path
from typing import BinaryIO

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def write_png(figure: Figure, target: Path | BinaryIO, dpi: float) -> None:
    figure.set_dpi(dpi)
    FigureCanvasAgg(figure)
    with matplotlib.rc_context({"text.hinting": "none"}):  # hinting takes a tenth of the time
        if layout := figure.get_layout_engine():  # savefig would walk through the whole drawing twice
            layout.execute(figure)
            figure.set_layout_engine(None)
        # Run lengths pack a plot nearly as small as the default does, in a third of the time.
        figure.savefig(target, format="png", dpi=dpi, pil_kwargs={"compress_type": zlib.Z_RLE})
