"""Draws maps of thickness, and of what else varies: a rate, a share, or the exciton's energy."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from reflectornn.arrays import Array
from reflectornn.maps.fields import BARE
from reflectornn.output.lettering import set_fonts
from reflectornn.retrieval.processes.places import UNSEEN
from reflectornn.retrieval.processes.process import TRANSITION

BARE_COLOUR, DOUBT_COLOUR = "#e9e9e9", "#ff00c8"
FEWEST = 0.1  # the share of places at which a starting thickness must show, to be drawn


class Panel(NamedTuple):
    title: str
    values: Array
    trusted: Array
    colours: str
    lowest: float | None = None  # of its colours, if that is not left to the values


def panels_of(found: xarray.Dataset, first: int) -> list[Panel]:
    count = found.sizes["state"]
    last, trusted = 0 if first == count - 1 else count - 1, found["trusted"].values

    def of_state(title: str, name: str, at: int, colours: str, unit: str = "") -> Panel:
        values, where = found[name][..., at].values, f" in state {at}" * (count > 1)
        good = trusted[..., at] & np.isfinite(values)
        lowest = 0 if name == "share" else None
        return Panel(title + where + f" ({unit})" * bool(unit), values, good, colours, lowest)

    if "thicknesses" not in found:
        panels = [Panel("Thickness (nm)", found["thickness"].values, trusted[..., first], "viridis")]
    else:
        panels = [of_state("Thickness", "thicknesses", first, "viridis", "nm")]
        if count > 1 and found.attrs["process"] != TRANSITION:
            change = abs(found["thicknesses"] - found["thickness"])
            far = _farthest(change, trusted, last)
            shows = (found["thickness"] > UNSEEN * found["thickness_std"]).sum() > FEWEST * trusted[
                ..., first
            ].sum()
            # Before a growth there is nothing to see but noise.
            panels = [*panels * bool(shows), of_state("Thickness", "thicknesses", far, "viridis", "nm")]
    if "share" in found:
        title = f"Share of the {found['phase'].values[1]}"
        panels.append(of_state(title, "share", far := _farthest(found["share"], trusted, last), "magma"))
        if found.attrs["process"] == TRANSITION:  # halfway, the places that switch first stand out
            shares = _mean(found["share"], trusted)
            half = int(np.nan_to_num(abs(shares - shares[far] / 2), nan=np.inf).argmin())
            panels.insert(1, of_state(title, "share", half, "magma"))
    elif "rate" in found and count > 1:
        rate = found["rate"].mean("state").values
        panels.append(Panel(f"Mean rate ({found.attrs['rate_unit']})", rate, np.isfinite(rate), "cividis"))
    if "exciton" in found and "share" not in found:
        exciton, exciton_last = (found["exciton"][..., at].values for at in (first, last))
        if np.isfinite(exciton).any():
            panels.append(Panel(f"Exciton in state {first} (eV)", exciton, trusted[..., first], "cividis"))
            shift, both = 1e3 * (exciton_last - exciton), trusted[..., first] & trusted[..., last]
            panels += [Panel(f"Its shift by state {last} (meV)", shift, both, "YlOrBr_r")] * (last != first)
    return panels


def _mean(values: xarray.DataArray, trusted: Array) -> Array:
    """Return each state's mean over its trusted places."""
    return values.where(trusted).mean(("y", "x")).values


def _farthest(values: xarray.DataArray, trusted: Array, otherwise: int) -> int:
    means = np.nan_to_num(_mean(values, trusted))
    return int(means.argmax()) if means.max() > 0 else otherwise


def write_maps(found: xarray.Dataset, first: int, path: Path) -> None:
    panels = panels_of(found, first)
    figure, bare = (
        Figure(figsize=(4.8 * len(panels), 4.6), layout="constrained"),
        found["status"].values == BARE,
    )
    grid: Any = found["x"].values, found["y"].values
    for axes, (title, values, good, colours, lowest) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        shown = np.where(good, values, np.nan)
        low, high = np.nanpercentile(shown, [0.5, 99.5]) if np.isfinite(shown).any() else (0, 1)
        low = low if lowest is None else min(lowest, low)
        style: dict[str, Any] = {"shading": "nearest", "rasterized": True}
        axes.pcolormesh(
            *grid,
            np.where(good, np.nan, ~bare),
            cmap=ListedColormap([BARE_COLOUR, DOUBT_COLOUR]),
            vmin=0,
            vmax=1,
            **style,
        )
        mesh = axes.pcolormesh(*grid, shown, cmap=colormaps[colours], vmin=low, vmax=high, **style)
        figure.colorbar(mesh, ax=axes, shrink=0.85).formatter.set_useOffset(False)  # type: ignore[attr-defined]
        axes.set(title=title, aspect="equal" if min(bare.shape) * 8 > max(bare.shape) else "auto")
        for name, label in (("x", axes.set_xlabel), ("y", axes.set_ylabel)):
            label(f"{name} ({unit})" if (unit := found[name].attrs.get("units")) else name, parse_math=False)
    doubted = "not trusted, failed, or with no share" if "share" in found else "not trusted, or failed"
    keys = [Patch(color=BARE_COLOUR, label="bare"), Patch(color=DOUBT_COLOUR, label=doubted)]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    set_fonts(figure)
    figure.savefig(path, dpi=110)
