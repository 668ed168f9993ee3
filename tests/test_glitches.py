"""A few impossible frames cost only themselves."""

import lab
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import SAMPLE, spectrum
from planted import WAVELENGTH, error

import reflectornn as rr
from reflectornn.measurement.quantities import check_reflectance


def test_impossible_frames_do_not_refuse_a_series():
    factors = np.array([1, 3, 1, 100, 1, -1, 1])
    result = rr.retrieve(WAVELENGTH, [x * spectrum(at) for at, x in enumerate(factors)], **SAMPLE)
    assert result.trusted[factors == 1].all()
    assert not result.trusted[[1, 3, 5]].any()
    assert "as bright" in result.reasons[3]
    assert error(result, np.array([lab.truth(at) for at in range(7)])) < 0.003


@given(st.lists(st.sampled_from([1, 100, np.nan]), min_size=1, max_size=9))
def test_a_series_is_refused_if_most_of_its_spectra_are_impossible(factors):
    rows = np.outer(factors, spectrum(0))
    if factors.count(100) > factors.count(1):
        with pytest.raises(rr.InputError, match="percent"):
            check_reflectance(rows, "the spectra")
    else:
        check_reflectance(rows, "the spectra")
