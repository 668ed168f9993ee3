"""What a picture can be written as, known without importing Matplotlib."""

PICTURE_FORMATS = ("png", "svg", "pdf")
AXES = ("nm", "ev")
