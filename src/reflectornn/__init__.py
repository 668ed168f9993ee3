"""A film's optical constants, with error bands, from reflectance spectra taken while it changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reflectornn.analysis.bose_einstein import fit_bose_einstein
    from reflectornn.api.analyses import (
        bose_einstein,
        correlation,
        excitons,
        kramers_kronig,
        scores,
        sensitivity,
    )
    from reflectornn.api.channel import Channel
    from reflectornn.api.counts import to_reflectance
    from reflectornn.api.file_channels import read_channels
    from reflectornn.api.joint import retrieve_joint
    from reflectornn.api.optics import material, psi_delta, reflectance, transmittance
    from reflectornn.api.planning import next_measurements, plan
    from reflectornn.api.retrieve import Tracker, retrieve
    from reflectornn.errors import InputError
    from reflectornn.from_files import retrieve_files
    from reflectornn.live.ocean import Ocean
    from reflectornn.live.run import view, watch
    from reflectornn.maps.run import retrieve_map
    from reflectornn.measurement.material_files import read_material
    from reflectornn.measurement.readings import Reading
    from reflectornn.measurement.series import read_spectra
    from reflectornn.optics.library import materials
    from reflectornn.optics.materials import Material, Mixture
    from reflectornn.optics.stack import Film, Layer, Roughness, Stack
    from reflectornn.output.exports import export
    from reflectornn.output.folder import load, save
    from reflectornn.output.pictures import plot
    from reflectornn.retrieval.result import ChannelResult, Phase, Result, State

__all__ = [
    "Channel",
    "ChannelResult",
    "Film",
    "InputError",
    "Layer",
    "Material",
    "Mixture",
    "Ocean",
    "Phase",
    "Reading",
    "Result",
    "Roughness",
    "Stack",
    "State",
    "Tracker",
    "bose_einstein",
    "correlation",
    "excitons",
    "export",
    "fit_bose_einstein",
    "kramers_kronig",
    "load",
    "material",
    "materials",
    "next_measurements",
    "plan",
    "plot",
    "psi_delta",
    "read_channels",
    "read_material",
    "read_spectra",
    "reflectance",
    "retrieve",
    "retrieve_files",
    "retrieve_joint",
    "retrieve_map",
    "save",
    "scores",
    "sensitivity",
    "to_reflectance",
    "transmittance",
    "view",
    "watch",
]

# Each name is imported on first use, so that the command starts without SciPy or Matplotlib.
_HOMES = {
    "analysis.bose_einstein": ("fit_bose_einstein",),
    "api.analyses": ("bose_einstein", "correlation", "excitons", "kramers_kronig", "scores", "sensitivity"),
    "api.channel": ("Channel",),
    "api.counts": ("to_reflectance",),
    "api.file_channels": ("read_channels",),
    "api.joint": ("retrieve_joint",),
    "api.optics": ("material", "psi_delta", "reflectance", "transmittance"),
    "api.planning": ("next_measurements", "plan"),
    "api.retrieve": ("Tracker", "retrieve"),
    "errors": ("InputError",),
    "from_files": ("retrieve_files",),
    "live.ocean": ("Ocean",),
    "live.run": ("view", "watch"),
    "maps.run": ("retrieve_map",),
    "measurement.readings": ("Reading",),
    "measurement.material_files": ("read_material",),
    "measurement.series": ("read_spectra",),
    "optics.library": ("materials",),
    "optics.materials": ("Material", "Mixture"),
    "optics.stack": ("Film", "Layer", "Roughness", "Stack"),
    "output.exports": ("export",),
    "output.folder": ("load", "save"),
    "output.pictures": ("plot",),
    "retrieval.result": ("ChannelResult", "Phase", "Result", "State"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
