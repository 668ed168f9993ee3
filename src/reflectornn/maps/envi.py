"""A cube from an ENVI header and the file of numbers beside it, through the `spectral` library."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import xarray

from reflectornn.errors import InputError
from reflectornn.maps.recognition import ENVI_SUFFIXES
from reflectornn.tables.lines import plain_text, read_text


def cube_from_envi(path: Path, header: Path) -> xarray.DataArray:
    """The numbers stay on the disk. Its attributes say how they are scaled, and which are blank."""
    from spectral.io import envi

    names = (header.stem + case(suffix) for suffix in ENVI_SUFFIXES for case in (str.lower, str.upper))
    beside = [path] if path != header else [x for name in names if (x := header.with_name(name)).is_file()]
    if not beside:
        raise InputError(f"{header} has no file of numbers beside it, such as {header.stem}.dat.")
    text = plain_text(read_text(header)).strip().replace("\u03bc", "u")
    try:
        # The library would read the header in the system's own encoding, and warns of capitals in it.
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            (copy := Path(folder, "copy.hdr")).write_text(text, "ascii", "replace")
            image = envi.open(str(copy), str(beside[0].resolve()))
        image.fid.close()
        about, needed = image.metadata, image.offset + image.sample_size * np.prod(image.shape, dtype=float)
        if about["interleave"] not in ("bsq", "bil", "bip", "BSQ", "BIL", "BIP"):
            raise ValueError(f"its interleave must be bsq, bil or bip, not {about['interleave']}")
        if (size := beside[0].stat().st_size) != needed:
            raise ValueError(f"{beside[0].name} has {size:,} bytes, where the header needs {needed:,.0f}")
        wavelength = [float(x) for x in about.get("wavelength", ()) if x]
        if len(wavelength) != image.nbands:
            raise ValueError(f"it lists {len(wavelength)} wavelengths for its {image.nbands} bands")
        if any(float(x) != 1 for x in about.get("data gain values", ())) or any(
            map(float, about.get("data offset values", ()))
        ):
            raise ValueError("its bands have gains or offsets, which must be applied first")
        attributes = {
            "divisor": image.scale_factor,
            "blank": float(about.get("data ignore value", "nan")),
            "bad_bands": [at for at, good in enumerate(about.get("bbl", ())) if not float(good)],
        }
        if "reflectance scale factor" in about:
            attributes["quantity"] = "reflectance"
        axis = ("wavelength", wavelength, {"units": about.get("wavelength units", "")})
        numbers = image.open_memmap(interleave="bip")
        return xarray.DataArray(numbers, {"wavelength": axis}, ("y", "x", "wavelength"), attrs=attributes)
    except Exception as error:  # the library's errors share no base class
        raise InputError(f"{header} cannot be read as ENVI: {str(error).rstrip('.')}.") from None
