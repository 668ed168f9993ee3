"""Lays out pictures that are written once, and measures each label only once.

Matplotlib's constrained layout measures every tick label about ten times, which takes as long as drawing the
picture. This one knows only what a result's pictures hold: a grid of panels with colour bars, a legend on
the right, a title, and subfigures in a column. It fixes the ticks, so it does not suit a figure that is
zoomed or added to.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, ScaledTranslation

from reflectornn.arrays import Array

PAD, BAR_GAP, BAR_WIDTH = 0.06, 0.25, 0.16  # in inches
USUAL_MARGINS = (0.6, 0.3, 0.1, 0.3)  # left, bottom, right and top, in inches


class OnePassLayout(LayoutEngine):
    _adjust_compatible = _colorbar_gridspec = False  # which Matplotlib asks each engine to declare

    def execute(self, figure: Figure) -> None:
        _lay_out(figure, figure.bbox.frozen())


def _lay_out(figure: Any, region: Bbox) -> None:
    """Fit a figure or a subfigure into a region, in pixels."""
    (left, bottom, right, top), pad = region.extents, PAD * figure.dpi
    if figure.get_suptitle():
        title = next(x for x in figure.texts if x.get_text() == figure.get_suptitle())
        title.set_y(1 - pad / region.height)
        top = title.get_window_extent().y0
    right = min([right, *(legend.get_window_extent().x0 for legend in figure.legends)])
    if figure.subfigs:
        ratios = [part.bbox_relative.height for part in figure.subfigs]
        edges = top - (top - bottom) * np.cumsum([0, *ratios]) / sum(ratios)
        for part, upper, lower in zip(figure.subfigs, edges, edges[1:], strict=False):
            box = Bbox.from_extents(left, lower, right, upper)
            part.bbox_relative.set(box.transformed(figure.transSubfigure.inverted()))
            _lay_out(part, box)
    elif panels := [axes for axes in figure.axes if axes.get_subplotspec()]:
        room = Bbox.from_extents(left, bottom, right, top)
        # Ticks are chosen for a panel's size, so it needs about the right one before they are measured.
        _place(panels, room, figure.dpi * np.tile(USUAL_MARGINS, (len(panels), 1)))
        _place(panels, room, np.array([_margins(axes) for axes in panels]))


def _place(panels: list[Any], room: Bbox, margins: Array) -> None:
    """Give each row and column of the grid the widest margins of its panels."""
    figure, grid = panels[0].figure, panels[0].get_gridspec()
    rows, columns = np.transpose([divmod(x.get_subplotspec().num1, grid.ncols) for x in panels])
    left, bottom, right, top = margins.T + PAD * figure.dpi
    across = _spans(room.width, grid.get_width_ratios(), columns, left, right)
    down = _spans(room.height, grid.get_height_ratios(), rows, top, bottom)
    for axes, (x0, x1), (y1, y0) in zip(panels, room.x0 + across[columns], room.y1 - down[rows], strict=True):
        start = x1 + BAR_GAP * figure.dpi
        ends = {axes: (x0, x1), **dict.fromkeys(_bars(axes), (start, start + BAR_WIDTH * figure.dpi))}
        for each, (first, last) in ends.items():
            each.set_box_aspect(None)
            each.set_position(
                Bbox.from_extents(first, y0, last, y1).transformed(figure.transSubfigure.inverted())
            )


def _spans(length: float, ratios: Array, places: Array, before: Array, after: Array) -> Array:
    """Return where each row or column starts and ends. They share the space that the margins leave."""
    lead, trail = ([x[places == at].max() for at in range(len(ratios))] for x in (before, after))
    sizes = (length - sum(lead) - sum(trail)) * np.divide(ratios, sum(ratios))
    return np.cumsum(np.c_[lead, sizes, trail]).reshape(-1, 3)[:, :2]


def _margins(axes: Axes) -> Array:
    """Return how far a panel's text and colour bar reach beyond it: left, bottom, right and top."""
    boxes = [axes.bbox, *(_measured(x) for x in (axes.xaxis, axes.yaxis, *(x.yaxis for x in _bars(axes))))]
    boxes += [text.get_window_extent() for text in axes.texts]
    if axes.get_title():
        offset = axes.yaxis.get_offset_text()  # such as "1e-5", above which the title must stand
        lift = offset.get_window_extent().height * 72 / axes.figure.dpi if offset.get_text() else 0
        font = axes.title.get_fontproperties().copy()
        axes.set_title(axes.get_title(), y=1, pad=6 + lift, fontproperties=font)
        title = axes.title.get_window_extent()
        boxes.append(Bbox.from_extents(axes.bbox.x0, title.y0, axes.bbox.x1, title.y1))
    return abs(np.subtract(Bbox.union([x for x in boxes if x]).extents, axes.bbox.extents))


def _measured(axis: Any) -> Bbox | None:
    """Return the box around an axis's text. Fix its ticks and label, so that drawing measures nothing."""
    ticks, (low, high) = axis.get_majorticklocs(), sorted(axis.get_view_interval())
    axis.set_major_locator(FixedLocator(ticks[abs(ticks - ticks.clip(low, high)) <= 1e-10 * (high - low)]))
    box, axes, dpi = axis.get_tightbbox(for_layout_only=True), axis.axes, axis.figure.dpi
    anchor = {"bottom": (0.5, 0), "left": (0, 0.5), "right": (1, 0.5)}[axis.get_label_position()]
    place = axis.label.get_transform().transform(axis.label.get_position())
    dx, dy = (place - axes.transAxes.transform(anchor)) / dpi
    axis.set_label_coords(*anchor, axes.transAxes + ScaledTranslation(dx, dy, axis.figure.dpi_scale_trans))
    return box


def _bars(axes: Axes) -> list[Axes]:
    return [mesh.colorbar.ax for mesh in axes.collections if mesh.colorbar]
