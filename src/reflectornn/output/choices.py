"""Lists the formats, axes and labels of pictures, without importing Matplotlib."""

from typing import Any

PICTURE_FORMATS = ("png", "svg", "pdf")
AXES = ("nm", "ev")
QUANTITY_LABELS = {
    "reflectance": "Reflectance",
    "transmittance": "Transmittance",
    "psi": "Ψ (°)",
    "delta": "Δ (°)",
    "ratio": "R / R₀",
    "contrast": "Contrast (R - R₀) / R₀",
    "(R0-R)/R0": "Contrast (R₀ - R) / R₀",
    "(R-R0)/R": "Contrast (R - R₀) / R",
    "(R-R0)/(R+R0)": "Contrast (R - R₀) / (R + R₀)",
    "counts": "Counts",
}
STYLE: dict[str, Any] = {"format": "png", "axis": "nm", "report": True}  # of a command's results, by default
