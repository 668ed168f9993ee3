"""What an experiment states of its sample, as the keywords of `retrieve`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from reflectornn.api.experiment import Experiment
from reflectornn.api.optics import is_path
from reflectornn.api.options import NAMES
from reflectornn.api.saved_baseline import SavedBaseline
from reflectornn.api.stack_text import parse_stack
from reflectornn.errors import InputError
from reflectornn.measurement.material_files import read_material
from reflectornn.optics.stack import Stack


def sample_options(experiment: Experiment) -> dict[str, Any]:
    """The keywords of `retrieve` and `Tracker` that do not come from the spectra."""
    given = {name: getattr(experiment, name) for name in NAMES if name != "quantity"}
    given |= {"baseline": _baseline(experiment), "stack": stated_stack(experiment)}
    return {name: value for name, value in given.items() if value is not None}


def _baseline(experiment: Experiment) -> Any:
    if isinstance(experiment.baseline, SavedBaseline):
        return experiment.baseline.result
    if not is_path(experiment.baseline):
        return experiment.baseline
    try:
        path = Path(str(experiment.baseline))
        return read_material(path, unit=experiment.baseline_unit, quantity=experiment.baseline_quantity)
    except InputError as error:
        named = str(error).replace("option unit", "option baseline_unit")
        raise InputError(named.replace("option quantity", "option baseline_quantity")) from None


def stated_stack(experiment: Experiment) -> Stack | None:
    changes = {name: x for name in ("resolution", "backside") if (x := getattr(experiment, name)) is not None}
    if experiment.stack is None:
        if changes:
            raise InputError(f"{next(iter(changes))} needs a stated stack.")
        return None
    return replace(
        parse_stack(experiment.stack) if isinstance(experiment.stack, str) else experiment.stack,
        **changes,
    )
