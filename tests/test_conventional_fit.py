import numpy as np
import planted
import pytest

import reflectornn as rr
from reflectornn.optics.oscillators import HC, tauc_lorentz

W = planted.WAVELENGTH


def fit(spectra, **options):
    return rr.retrieve(W, spectra, method="tauc-lorentz", **options)


def test_it_recovers_a_film_of_tauc_lorentz_lines():
    truth = np.sqrt(
        [
            3
            + tauc_lorentz(HC / W, 40, 2.0 - shift, 0.12, 1.5)
            + tauc_lorentz(HC / W, 60, 2.7, 0.4 + shift, 1.5)
            for shift in (0, 0.02, 0.04)
        ]
    )
    spectra = [planted.by_tmm(W, [(nk, 25), ("SiO2", 287)]) for nk in truth]
    result = fit(spectra, baseline=truth[0], stack=planted.STACK, na=0)
    assert result.method == "tauc-lorentz"
    assert result.trusted.all()
    assert planted.error(result, truth) < np.linalg.norm(truth - truth[0]) / np.linalg.norm(truth) / 3
    assert planted.cover(result, truth) > 0.9


def test_every_state_starts_from_the_baseline():
    run = planted.run()
    whole, skipping = (fit(run.spectra[rows], **run.stated) for rows in ([0, 1, 2, 3, 4], [0, 4]))
    assert np.array_equal(whole.n[-1], skipping.n[-1])
    assert planted.cover(whole, run.truth) > 0.9


def test_it_needs_a_stated_stack():
    with pytest.raises(rr.InputError, match="needs a stated stack"):
        fit(planted.run().spectra, **planted.run().hidden)
