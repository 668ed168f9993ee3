"""Stores a stack as plain data. Its layout is JSON, in which each material is a row number in a table.

A mixture is its rule, its share and the numbers of its parts.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.materials import Material, Mixture
from reflectornn.optics.stack import Film, Layer, Roughness, Stack

_LAYER_KINDS = {kind.__name__: kind for kind in (Layer, Film, Roughness)}


def pack_stack(stack: Stack, wavelength: Array) -> tuple[str, list[str], Array]:
    """Return the layout, each material's name, and n + ik of shape (material, wavelength)."""
    media: list[Material] = []

    def number(material: Material) -> int:
        media.append(material)
        return len(media) - 1

    numbered = stack.with_materials(number)
    layers = [{"kind": type(layer).__name__, **vars(layer)} for layer in numbered.layers]
    return (
        json.dumps({**vars(numbered), "layers": layers}, default=_plain),
        [material.name for material in media],
        np.array([material.nk(wavelength) for material in media]),
    )


def unpack_stack(layout: str, names: Sequence[str] | Array, index: Array, wavelength: Array) -> Stack:
    outer = json.loads(layout, object_hook=lambda x: Mixture(**x) if "guest" in x else x)
    layers = [_LAYER_KINDS[layer.pop("kind")](**layer) for layer in outer.pop("layers")]
    return Stack(layers, **outer).with_materials(
        lambda row: Material(wavelength, index[row], str(names[row]))
    )


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, Mixture) else float(value)
