"""Results of films that grow, swell and switch, as if they had been fitted exactly."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import planted

import reflectornn as rr
from reflectornn.retrieval.result import Phase

W = np.linspace(420, 780, 60)
CLEAR = 1.45 + 6000 / W**2 + 0j
BLOCKED = "Was the beam blocked?"


def fitted(index, nm, stimulus=None, unit="", settings=(), **fields):
    count = max(len(np.atleast_2d(index)), np.size(nm))
    index, nm = np.broadcast_to(index, (count, len(W))), np.broadcast_to(nm, count).astype(float)
    stack = rr.Stack([rr.Film(100)], 3.9 + 0.02j).with_materials(lambda x: rr.Material(W, x + 0j * W, str(x)))
    # Airy's sum for one film at normal incidence
    top, bottom = (1 - index) / (1 + index), (index - 3.9 - 0.02j) / (index + 3.9 + 0.02j)
    echo = bottom * np.exp(4j * np.pi * index * nm[:, None] / W)
    fit, flat = abs((top + echo) / (1 + top * echo)) ** 2, np.ones(index.shape)
    usual = rr.load(Path(__file__).with_name("stored") / "result-5.nc").settings
    own = {"quantity": "reflectance", "stack": "film 100 / wafer", "baseline_prior": None, "preparation": []}
    result = rr.Result(
        W,
        np.arange(count, dtype=float) if stimulus is None else np.array(stimulus, float),
        *(index.real.copy(), index.imag.copy(), 0.004 * flat, 0.002 * flat, 0.001 * flat, 0.001 * flat),
        *(fit, np.ones(count, bool), [""] * count, nm[0], 0.25, "physics"),
        *(fit + np.random.default_rng(0).normal(0, 0.001, fit.shape), None, None),
        settings=usual | own | dict(settings),
        stimulus_unit=unit,
        stack=stack,
        thicknesses=nm,
        thicknesses_std=np.full(count, 0.25),
    )
    return replace(result, **fields)


def blocked(result, state):
    """As a retrieval marks it: the state before stands in, with bands as wide as its values."""
    names = ("n", "k", "fit", "thicknesses", "n_std", "k_std", "spectra", "trusted")
    new = {name: getattr(result, name).copy() for name in names}
    for name in names[:4]:
        new[name][state] = new[name][state - 1]
    new["n_std"][state] = new["k_std"][state] = np.hypot(new["n"][state], new["k"][state])
    new["spectra"][state], new["trusted"][state] = 0, False
    reasons = [BLOCKED if at == state else x for at, x in enumerate(result.reasons)]
    return replace(result, **new, reasons=reasons)


def reading():
    about = {"process": "thickness", "vary_index": False, "rival": "a film of 1450 nm"}
    return fitted(CLEAR, 1234.567, settings=about)


def growth(count=40):
    time = 5.0 * np.arange(count)
    rates = {"rate": 1.5 + time / 1000, "rate_std": np.full(count, 0.02), "rate_unit": "nm/s"}
    about = {"process": "growth", "vary_index": False, "vary_thickness": True}
    return fitted(CLEAR + 0.5, 1.5 * time + time**2 / 2000, settings=about, time=time, **rates)


def transition():
    """Midway at 68 C on the way up, and at 60 C on the way down."""
    celsius = np.r_[np.arange(40, 91, 5), np.arange(85, 39, -5)]
    share = 1 / (1 + np.exp((np.where(np.arange(21) <= 10, 68, 60) - celsius) / 3))
    ends = {"first phase": planted.film(0, W), "second phase": 2 + W / 1000 + 1j * W / 400}
    phases = [Phase(name, x.real, x.imag, 0.01 + 0 * W, 0.02 + 0 * W) for name, x in ends.items()]
    index = np.sqrt(np.c_[1 - share, share] @ np.array(list(ends.values())) ** 2)
    shares = {"share": share, "share_std": np.full(21, 0.01), "phases": phases}
    return fitted(index, 60, celsius, "C", {"process": "transition"}, **shares)


def heating(celsius, unit="C"):
    return fitted([planted.film((x - 20) / 120, W) for x in celsius], 25, celsius, unit)
