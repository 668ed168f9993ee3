"""`reflectornn inspect` and `reflectornn materials`: a look at the inputs before a retrieval."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import reflectornn as rr
from reflectornn.cli.experiment_options import Columns
from reflectornn.cli.options import Layout, Overwrite, Unit
from reflectornn.cli.publish import write_figure

if TYPE_CHECKING:
    from reflectornn.maps.cube import Cube
    from reflectornn.measurement.spectra import Spectra

MOST_PLOTTED, MOST_VALUES_SHOWN = 10, 5_000_000


def inspect(
    files: Annotated[
        list[Path],
        Argument(help="A file, a folder or a pattern: spectra, a map, a recording, n and k, or thicknesses."),
    ],
    quantity: Annotated[
        str | None, Option(help="What the file holds, if it does not say: as for retrieve, or nk or eps.")
    ] = None,
    unit: Unit = None,
    layout: Layout = None,
    columns: Columns = None,
    variable: Annotated[str | None, Option(help="Which cube to take, if the file has several.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The picture; by default a new inspect.png.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show and plot what is read from a file."""
    from reflectornn.maps.recognition import holds_a_cube
    from reflectornn.measurement.channel_files import read_by_channel
    from reflectornn.measurement.constant_heads import PAIRS
    from reflectornn.measurement.file_sets import find_files
    from reflectornn.measurement.material_files import holds_a_material
    from reflectornn.measurement.thickness_tables import holds_thicknesses

    found: rr.Material | Spectra | tuple[Spectra, ...]
    if len(files) == 1 and layout is None and holds_a_cube(files[0]):
        from reflectornn.maps.cube import open_cube

        found = _some_places(open_cube(files[0], variable, unit, quantity, columns))
    elif len(files) == 1 and holds_thicknesses(files[0]):
        return _describe_thicknesses(files[0])
    elif len(files) == 1 and (quantity.lower() in PAIRS if quantity else holds_a_material(files[0])):
        found = rr.read_material(files[0], unit=unit, quantity=quantity)
        print(f"Optical constants, {found.range[0]:g}-{found.range[1]:g} nm")
        for wavelength, index in zip(found.range, found.nk(found.range), strict=True):
            print(f"At {wavelength:g} nm: n = {index.real:.6g}, k = {index.imag:.6g}")
    else:
        parts = read_by_channel(
            find_files(files), unit=unit, quantity=quantity, layout=layout, columns=columns
        )
        found = parts[0] if len(parts) == 1 else tuple(parts)
        _describe_channels(parts)
    fresh = (Path("inspect.png" if number == 1 else f"inspect-{number}.png") for number in count(1))
    write_figure(found, output or next(path for path in fresh if not path.exists()), overwrite, inputs=files)


def materials(
    words: Annotated[
        list[str] | None, Argument(help="What to look for; by default the common names.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw n and k of the first ten into this PNG, SVG or PDF.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Search the library of materials (refractiveindex.info), and show each table's range and source."""
    entries = rr.materials(" ".join(words or []))
    names = [x.name + (f" (= {x.common_name})" if x.common_name else "") for x in entries]
    width = max(map(len, names))
    for name, entry in zip(names, entries, strict=True):
        span = "k only" if entry.range is None else "{:.5g}-{:.6g} nm".format(*entry.range)
        print(f"{name:{width}}  {span:>20}  {entry.source}")
    if plot is not None:
        write_figure([rr.material(x.name) for x in entries if x.range][:MOST_PLOTTED], plot, overwrite)


def _some_places(cube: Cube) -> Spectra:
    """Describes the map by its places, or by an even choice of them if it is large."""
    import numpy as np

    rows, columns, states, _ = cube.data.shape
    print(f"Map: {columns:,} x {rows:,} places (x by y), in {states:,} state{'s' * (states > 1)}")
    step = int(np.ceil(np.sqrt(cube.data.size / MOST_VALUES_SHOWN)))
    if step > 1:
        print(f"Below: one place in {step} along x and y.")
    spectra = cube.as_spectra(cube.read(*[slice(None, None, step)] * 2).reshape(-1, len(cube.wavelength)))
    _describe(spectra)
    return spectra


def _describe_thicknesses(path: Path) -> None:
    from reflectornn.measurement.thickness_tables import read_thicknesses
    from reflectornn.optics.stack import thickness_text

    table = read_thicknesses(path)
    print(f"Thicknesses: {len(table.nm)}, matched to spectra by {'name' if table.names else 'position'}")
    for name, nm in zip(table.names or count(1), table.nm, strict=False):
        print(f"{name}: {thickness_text(nm)} nm")


def _describe_channels(parts: list[Spectra]) -> None:
    from dataclasses import replace

    if len(parts) == 1:
        return _describe(parts[0])
    print(f"Channels: {len(parts)}. With --stack they are fitted jointly, as one sample.")
    if parts[0].unread:
        print("Not read:", _listed(parts[0].unread))
    for part in parts:
        print()
        _describe(replace(part, unread=[]))


def _describe(spectra: Spectra) -> None:
    import numpy as np

    from reflectornn.measurement.quantities import ELLIPSOMETRIC, HIGHEST

    wavelength, values = spectra.wavelength, spectra.values
    known = values[np.isfinite(values)]
    print(f"Spectra: {len(values):,}, of {len(wavelength):,} pixels, {wavelength[0]:g}-{wavelength[-1]:g} nm")
    if spectra.quantity_known:
        print(
            f"Quantity: {spectra.quantity}"
            + ", as a fraction" * (spectra.quantity in ("reflectance", "transmittance"))
            + ", in degrees" * (spectra.quantity in ELLIPSOMETRIC)
        )
    elif known.size and np.median(known) > HIGHEST:
        print("Quantity: not stated, and too large for a fraction. Give --quantity percent, or counts.")
    else:
        print("Quantity: not stated. It is taken as reflectance unless you give --quantity.")
    if spectra.angle is not None:
        print(f"Angle: {spectra.angle:g} degrees")
    elif spectra.polarisation or spectra.quantity in ELLIPSOMETRIC:
        print("Angle: not stated. Give --angle.")
    if spectra.polarisation:
        print("Polarisation:", spectra.polarisation)
    if spectra.noise is not None:
        print(f"Noise: the file's own errors, with a median of {np.median(spectra.noise):.3g}")
    if spectra.names == ["", ""]:
        print("If these are optical constants, give --quantity nk or eps.")
    if known.size:
        print(f"Values: {known.min():.6g} to {known.max():.6g}, with a median of {np.median(known):.6g}")
    if known.size < values.size:
        print(f"Blank pixels: {values.size - known.size:,}")
    if any(spectra.names):
        print("From:", _listed(spectra.names))
    if spectra.unread:
        print("Not states:", _listed(spectra.unread))
    if spectra.stimulus is not None:
        print("Stimulus:", _listed([f"{x:g}" for x in spectra.stimulus]), spectra.stimulus_unit)
    if spectra.dark_subtracted:
        print("Dark: already taken off")
    if spectra.counted_for is not None:
        print("Exposure: the counts are for each second")
    elif spectra.exposure is not None:
        print("Exposure:", _listed([f"{x:g}" for x in np.unique(spectra.exposure)]), "s")


def _listed(words: list[str]) -> str:
    return ", ".join(words if len(words) < 10 else [*words[:5], "...", *words[-2:]])
