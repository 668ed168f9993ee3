"""A cube from a MATLAB or NumPy file."""

from pathlib import Path

import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.header import name_and_unit
from reflectornn.tables.variables import axis_variable


def cube_from_variables(path: Path, variables: dict[str, Array], name: str) -> xarray.DataArray:
    """Its dimensions are known by the lengths of the vectors beside it. Otherwise y comes before x."""
    values = variables[name]
    axis = axis_variable(path, variables, set(values.shape))
    if values.ndim not in (3, 4) or values.shape.count(len(variables[axis])) > 1:
        raise InputError(
            f"{path}: the shape of {name}, {values.shape}, does not show which dimension is which. Save it "
            "as netCDF, with named dimensions."
        )
    spectral = values.shape.index(len(variables[axis]))
    places = [at for at in range(values.ndim) if at != spectral]
    lateral = {name_and_unit(x)[0].lower(): x for x, vector in variables.items() if vector.ndim == 1}
    lengths = [len(variables[lateral[x]]) if x in lateral else None for x in "yx"]
    if lengths[0] != lengths[1] and lengths[::-1] == [values.shape[at] for at in places[:2]]:
        places[:2] = places[1::-1]
    elif values.ndim == 4 and lengths != [values.shape[at] for at in places[:2]]:
        raise InputError(
            f"{path}: {name} needs vectors y and x for its first two dimensions, then the states."
        )
    dimensions = ("y", "x", "state")[: len(places)]
    cube = xarray.DataArray(values.transpose(*places, spectral), dims=(*dimensions, axis), name=name)
    coordinates = {
        x: (x, variables[lateral[x]], {"units": name_and_unit(lateral[x])[1]})
        for x, length in zip("yx", lengths, strict=True)
        if length == cube.sizes[x]
    }
    return cube.assign_coords({axis: variables[axis], **coordinates})
