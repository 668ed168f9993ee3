"""`retrieve_joint`: one n and k from several samples, angles and instruments."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.channel import Channel
from reflectornn.api.channel_set import ChannelSet
from reflectornn.api.joint_results import on_first_channel, with_channels
from reflectornn.api.joint_start import started_jointly
from reflectornn.api.options import Baseline, Options
from reflectornn.api.results import result_of
from reflectornn.api.series import for_each_state
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import choose
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.tracking.series import numerics


def retrieve_joint(
    channels: Sequence[Channel],
    *,
    baseline: Baseline | None = None,
    baseline_std: float | complex | None = None,
    baseline_state: int = 0,
    stimulus: ArrayLike | None = None,
    stimulus_unit: str = "",
    dispersion: str = "auto",
    despike: bool = True,
    vary_thickness: bool = False,
    free_scale: bool = False,
    method: str = "hybrid",
) -> Result:
    """Retrieve the film's n and k, with error bands, from all the channels at once. It needs no baseline.

    The result is on the first channel's wavelengths, with that channel's thicknesses. `result.channels` has
    each channel's data, fit and thicknesses. A channel with one spectrum belongs to `baseline_state`.
    The other keywords are those of `retrieve`.
    """
    if any(isinstance(x, np.ndarray | list | tuple) for x in (baseline, baseline_std)):
        raise InputError(
            "Each channel has its own wavelengths, so give the baseline as Material(wavelength, nk) or a "
            "Result, and baseline_std as one number."
        )
    choose(
        method, ("hybrid", "physics"), "In a joint retrieval, method"
    )  # the network knows one channel only
    options = Options(
        baseline,
        baseline_std,
        dispersion=dispersion,
        despike=despike,
        vary_thickness=vary_thickness,
        free_scale=free_scale,
        method="physics",
    )
    with numerics():
        stated = ChannelSet(channels, options, baseline_state)
        labels, (start, found) = for_each_state(stimulus, stated.states), started_jointly(stated)
        estimates = stated.followed.with_level_doubts(
            stated.followed.whole(stated.frame_at, stated.first, labels).tracked(start)
        )
    result = result_of(stated.followed, start, None, estimates, stated.first, labels, stimulus_unit)
    return on_first_channel(with_channels(result, stated, start, estimates, found), stated.order[0])
