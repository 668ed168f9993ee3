"""This module repeats the paper's experiments and analyses, on simulations of its samples."""

from dataclasses import replace
from typing import Any

import numpy as np

from reflectornn.analysis.bose_einstein import fit_bose_einstein
from reflectornn.analysis.causality import rebuild_k
from reflectornn.analysis.excitons import Excitons, find_excitons
from reflectornn.analysis.sensitivity import map_sensitivity
from reflectornn.api.analyses import sensitivity
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.metrics import agreement, pcc
from reflectornn.networks.trainable import Trainable
from reflectornn.retrieval.result import Result
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study.models import predict
from reflectornn.study.paper import BOSE_EINSTEIN
from reflectornn.study.simulated import example
from reflectornn.study.stand_ins import StandIn, cooled, stand_ins

LINES = {"MoS2 A": (1, "A"), "MoS2 B": (1, "B"), "WS2 A": (2, "A")}  # the stand-in's number, and the line
SENSITIVITY_SAMPLE = 1
SAME_LINE_EV = 0.08


def score_stand_ins(model: Trainable) -> dict[str, Any]:
    samples, results = stand_ins(), [sample.retrieve() for sample in stand_ins()]
    answers = [_answers(model, sample, result) for sample, result in zip(samples, results, strict=True)]
    part: dict[str, Any] = {"samples": {}}
    for sample, found in zip(samples, answers, strict=True):
        conventional = sample.retrieve("tauc-lorentz")
        later = {
            who: x[1:] for who, x in {**found, "tauc-lorentz": conventional.n + 1j * conventional.k}.items()
        }
        shown = {who: later[who] for who in ("published", "default")}
        part["samples"][sample.name] = {
            "scores": {
                who: {**agreement(x, sample.truth[1:]), "causality": pcc(rebuild_k(WAVELENGTH, x), x.imag)}
                for who, x in later.items()
            },
            "example": example(sample.spectra, sample.bare, sample.truth, shown),
            "rebuilt": {who: rebuild_k(WAVELENGTH, x[-1:])[0].round(4) for who, x in shown.items()},
        }
    lines = {at: _lines(results[at], samples[at].truth, answers[at]) for at in {x for x, _ in LINES.values()}}
    part["lines"] = {name: _follow(results[at], lines[at], line) for name, (at, line) in LINES.items()}
    cold = cooled()
    result = cold.retrieve()
    part["lines"]["planted A"] = _follow(
        result, _lines(result, cold.truth, _answers(model, cold, result)), "A"
    )
    part["sensitivity"] = _sensitivities(model, samples[SENSITIVITY_SAMPLE], results[SENSITIVITY_SAMPLE])
    return part


def _answers(model: Trainable, sample: StandIn, result: Result) -> dict[str, Array]:
    published = predict(model, sample.truth[:1], sample.spectra[None], sample.bare[None])[0]
    return {
        "published": np.vstack([sample.truth[0], published]),
        "default": result.n + 1j * result.k,
        "control": np.broadcast_to(sample.truth[0], sample.truth.shape),
    }


def _lines(result: Result, truth: Array, answers: dict[str, Array]) -> dict[str, Excitons]:
    """Find the excitons in each method's answer in the same way, using the default method's bands."""
    return {
        who: find_excitons(replace(result, n=x.real, k=x.imag, trusted=np.ones(len(x), bool)))
        for who, x in {"truth": truth, **answers}.items()
    }


def _follow(result: Result, lines: dict[str, Excitons], name: str) -> dict[str, Any]:
    """Return the energies of one line in each method's answer."""
    start = lines["truth"][name].energy[0]
    followed: dict[str, dict[str, Any]] = {}
    for who, found in lines.items():
        line = min(found.values(), key=lambda x: np.nan_to_num(abs(x.energy[0] - start), nan=SAME_LINE_EV))
        followed[who] = {"energy": line.energy, "energy_std": line.energy_std, "law": None}
        try:
            fit = fit_bose_einstein(result.stimulus, line.energy, line.energy_std)
        except InputError:  # it lost the line
            continue
        followed[who]["curve"] = fit.curve(result.stimulus)
        if fit.determined:
            followed[who]["law"] = {
                key: [getattr(fit, key), getattr(fit, f"{key}_std")] for key in BOSE_EINSTEIN
            }
    return {"kelvin": result.stimulus, **followed}


def _sensitivities(model: Trainable, sample: StandIn, result: Result) -> dict[str, Any]:
    last = len(sample.spectra) - 1

    def published_n(spectrum: Array) -> Array:
        spectra = np.vstack([sample.spectra[:last], spectrum])
        return predict(model, sample.truth[:1], spectra[None], sample.bare[None])[0, -1].real

    maps = {
        "published": map_sensitivity(WAVELENGTH, sample.spectra[last], "reflectance", last, published_n),
        "default": sensitivity(result, last),
    }
    return {
        who: {"importance": x.importance, "top": x.top, "spectrum": x.spectrum, "n": x.n}
        for who, x in maps.items()
    }
