import numpy as np
import pytest
import tmm
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr
from reflectornn.optics.transfer import Cone

WAVELENGTH = np.array([410.0, 560.0, 790.0])
indices = st.builds(complex, st.floats(0.2, 5), st.just(0.0) | st.floats(1e-3, 3))
layers = st.lists(st.tuples(indices, st.floats(0, 150)), max_size=4)


def through_objective(media, nm, wavelength, na):
    """`tmm`, averaged over a pupil that is evenly filled, and so even in sin(angle)^2."""
    nodes, weights = np.polynomial.legendre.leggauss(40 if na else 1)
    angles = np.arcsin(np.sqrt((nodes + 1) / 2) * na / media[0])
    return (
        weights @ [tmm.unpolarized_RT(media, [np.inf, *nm, np.inf], x, wavelength)["R"] for x in angles] / 2
    )


@given(layers, indices, layers, indices)
def test_any_stack_equals_tmm(above, film, below, substrate):
    stack = rr.Stack([*(rr.Layer(*x) for x in above), rr.Film(12), *(rr.Layer(*x) for x in below)], substrate)
    for given_film, whole in ((film, [*above, (film, 12), *below]), (None, above + below)):
        media, nm = [1, *(n for n, _ in whole), substrate], [d for _, d in whole]
        expected = [through_objective(media, nm, w, 0) for w in WAVELENGTH]
        assert rr.reflectance(WAVELENGTH, stack, given_film) == pytest.approx(expected, abs=1e-10, rel=0)


@pytest.mark.parametrize(("medium", "na"), [(1.0, 0.3), (1.0, 0.9), (1.33, 1.1), (1.52, 1.3)])
def test_an_objective_and_immersion_equal_tmm(medium, na):
    text = f"immersion {medium} / 2.1 10 / film 5 / 1.46 285 / 3.9+0.02j"
    media = [medium, 2.1, 4 + 1j, 1.46, 3.9 + 0.02j]
    expected = [through_objective(media, [10, 5, 285], w, na) for w in WAVELENGTH]
    assert rr.reflectance(WAVELENGTH, text, 4 + 1j, na=na) == pytest.approx(expected, abs=1e-10, rel=0)


def test_an_opaque_layer_reflects_as_its_bulk():
    gold = rr.material("Au").nk(WAVELENGTH)
    assert rr.reflectance(WAVELENGTH, "Au 1e7 / SiO2 90 / Si") == pytest.approx(
        abs((1 - gold) / (1 + gold)) ** 2
    )


def test_films_batch_over_any_leading_axes():
    films = np.random.default_rng(0).uniform(1, 4, (70, 100, 3)) + 0.3j
    batch = rr.reflectance(WAVELENGTH, "hBN 5 / film 9 / Si", films, na=0.4)
    assert batch.shape == films.shape
    assert batch[69, 42] == pytest.approx(
        rr.reflectance(WAVELENGTH, "hBN 5 / film 9 / Si", films[69, 42], na=0.4)
    )


@pytest.mark.parametrize("na", [0, 0.7])
def test_analytic_derivatives_equal_differences(na):
    cone, slabs = Cone.of(WAVELENGTH, na), [(4 + 0j, 12.0), (15 + 6j, 8.0), (2.1 + 0j, 90.0)]
    below = cone.admittance(15 + 0.2j)[1]
    response = cone.response(slabs, below)
    for at, (eps, nm) in enumerate(slabs):
        for by_eps, by_nm in ((1e-7, 0), (1e-7j, 0), (0, 1e-7)):
            nudged = cone.through([*slabs[:at], (eps + by_eps, nm + by_nm), *slabs[at + 1 :]], below)
            predicted = (response.by_eps[at] * by_eps).real + response.by_nm[at] * by_nm
            assert cone.reflectance(nudged) - response.reflectance == pytest.approx(
                predicted, rel=1e-4, abs=1e-14
            )


@pytest.mark.parametrize(
    "text", ["HBN 10/Film 0,65/sio2 285 nm/si", " hBN 10nm / film .65 /fused silica 285/ silicon "]
)
def test_a_stack_may_be_typed_loosely(text):
    stack = rr.Stack([rr.Layer("hBN", 10), rr.Film(0.65), rr.Layer("SiO2", 285)], substrate="Si")
    assert np.array_equal(rr.reflectance(WAVELENGTH, text, "MoS2"), rr.reflectance(WAVELENGTH, stack, "MoS2"))


def test_a_stack_may_name_a_file(tmp_path):
    path = tmp_path / "my data" / "oxide.csv"
    path.parent.mkdir()
    path.write_text("nm,n,k\n300,1.5,0\n900,1.5,0\n")
    assert rr.reflectance(WAVELENGTH, f"{path} 90 / {path}") == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("stack", "options", "cause"),
    [
        ("hBN / film 1 / Si", {}, "thickness"),
        ("film 1 / SiO2 285", {}, "substrate"),
        ("film 1 / film 2 / Si", {}, "only one film"),
        ("SiO2 -3 / Si", {}, "not below 0"),
        ("SiO2 1,000 / Si", {}, "thousands"),
        ("SiO2 90 / Si", {"film": 2}, "no place"),
        ("film 1 / Si", {"film": 2 - 1j}, "n - ik"),
        ("film 1 / Si", {"film": np.ones(7)}, "last axis"),
        ("film 1 / Si", {"na": 1.2}, "immersion"),
        ("immersion Au / Si", {}, "clear"),
    ],
)
def test_a_bad_stack_names_its_fault(stack, options, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.reflectance(WAVELENGTH, stack, **options)
