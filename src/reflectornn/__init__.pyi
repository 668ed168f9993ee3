"""The public names, which `lazy_loader` imports on first use."""

from .analysis.bose_einstein import fit_bose_einstein as fit_bose_einstein
from .api.analyses import bose_einstein as bose_einstein
from .api.analyses import correlation as correlation
from .api.analyses import excitons as excitons
from .api.analyses import kramers_kronig as kramers_kronig
from .api.analyses import scores as scores
from .api.analyses import sensitivity as sensitivity
from .api.channel import Channel as Channel
from .api.counts import to_reflectance as to_reflectance
from .api.file_channels import read_channels as read_channels
from .api.joint import retrieve_joint as retrieve_joint
from .api.optics import material as material
from .api.optics import psi_delta as psi_delta
from .api.optics import reflectance as reflectance
from .api.optics import transmittance as transmittance
from .api.planning import next_measurements as next_measurements
from .api.planning import plan as plan
from .api.retrieve import Tracker as Tracker
from .api.retrieve import retrieve as retrieve
from .errors import InputError as InputError
from .from_files import retrieve_files as retrieve_files
from .live.ocean import Ocean as Ocean
from .live.run import view as view
from .live.run import watch as watch
from .maps.run import retrieve_map as retrieve_map
from .measurement.material_files import read_material as read_material
from .measurement.readings import Reading as Reading
from .measurement.series import read_spectra as read_spectra
from .optics.library import materials as materials
from .optics.materials import Material as Material
from .optics.materials import Mixture as Mixture
from .optics.stack import Film as Film
from .optics.stack import Layer as Layer
from .optics.stack import Roughness as Roughness
from .optics.stack import Stack as Stack
from .output.exports import export as export
from .output.folder import load as load
from .output.folder import save as save
from .output.pictures import plot as plot
from .retrieval.result import ChannelResult as ChannelResult
from .retrieval.result import Phase as Phase
from .retrieval.result import Result as Result
from .retrieval.result import State as State

__version__: str
