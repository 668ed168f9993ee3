"""Maps of thickness, of the exciton's energy and of its shift."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from reflectornn.maps.tiles import BARE

BARE_COLOUR, DOUBT_COLOUR = "#e9e9e9", "#ff00c8"


def write_maps(found: xarray.Dataset, first: int, path: Path) -> None:
    last = 0 if first == found.sizes["state"] - 1 else found.sizes["state"] - 1
    (trusted, trusted_last), (exciton, exciton_last) = (
        found[x][..., [first, last]].transpose("state", ...).values for x in ("trusted", "exciton")
    )
    panels = [("Thickness (nm)", found["thickness"].values, trusted, "viridis")]
    if np.isfinite(exciton).any():
        panels.append((f"Exciton in state {first} (eV)", exciton, trusted, "cividis"))
        if last != first:
            panels.append(
                (
                    f"Its shift by state {last} (meV)",
                    1e3 * (exciton_last - exciton),
                    trusted & trusted_last,
                    "YlOrBr_r",
                )
            )
    figure, bare = (
        Figure(figsize=(4.8 * len(panels), 4.6), layout="constrained"),
        found["status"].values == BARE,
    )
    grid: Any = found["x"].values, found["y"].values
    for axes, (title, values, good, colours) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        shown = np.where(good, values, np.nan)
        low, high = np.nanpercentile(shown, [0.5, 99.5]) if np.isfinite(shown).any() else (0, 1)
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
    keys = [Patch(color=BARE_COLOUR, label="bare"), Patch(color=DOUBT_COLOUR, label="not trusted, or failed")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
