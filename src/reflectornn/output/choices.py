"""What a picture can be written as, known without importing Matplotlib."""

PICTURE_FORMATS = ("png", "svg", "pdf")
AXES = ("nm", "ev")
QUANTITY_LABELS = {
    "reflectance": "Reflectance",
    "ratio": "R / R₀",
    "contrast": "Contrast (R - R₀) / R₀",
    "counts": "Counts",
}
