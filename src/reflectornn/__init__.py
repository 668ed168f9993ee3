"""A film's optical constants, with error bands, from reflectance spectra taken while it changes."""

from importlib.metadata import version

import lazy_loader

__version__ = version(__name__)
# Each name in __init__.pyi is imported on first use, so that the command starts without SciPy or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
