"""Whatever is typed or saved, each reader gives a result or a clear error, in bounded memory."""

import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_columns import blocks, long
from test_formats import MAPS, MATERIALS, jcamp

import reflectornn as rr
from reflectornn.api.experiment import Experiment, describe
from reflectornn.api.preparation import input_files, prepare
from reflectornn.api.stated import sample_options
from reflectornn.experiment_file import OUTPUT_KEYS, read_experiment
from reflectornn.maps.cube import open_cube

WAVELENGTH = np.linspace(450, 750, 20)
NUMBERS = st.sampled_from(
    ["0", "1", "-1", "0.5", "1,5", "285", "1e9", "1e999", "1e-320", "nan", "inf", "2+1j", "9" * 400]
)
WORDS = st.sampled_from(
    [
        "film",
        "Si",
        "SiO2",
        "hBN",
        "uniaxial",
        "roughness",
        "immersion",
        "backside",
        "resolution",
        "nm",
        "a.csv",
        ":",
        "é",
        "\0",
    ]
)
thorough = settings(max_examples=250)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("any")
    np.savetxt(place / "series.csv", np.c_[WAVELENGTH, 0.3 + 0.1 * np.sin(WAVELENGTH)], delimiter=",")
    rr.reflectance(WAVELENGTH, "hBN 5 uniaxial / SiO2 5 / Si")  # the library is loaded once
    return place


@contextmanager
def gives_a_result_or_a_clear_error():
    tracemalloc.start()
    try:
        with suppress(rr.InputError):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(0, 4))):
        at, piece = draw(st.integers(0, len(text))), draw(NUMBERS | st.sampled_from([*',;\t \n"#%.-e|', ""]))
        text = text[:at] + piece + text[at + draw(st.integers(0, 12)) :]
    return text


@thorough
@given(damaged("nm,20 C,50 C\n" + "".join(f"{x:.1f},0.31,0.32\n" for x in WAVELENGTH)) | st.text(max_size=60))
def test_a_table_of_spectra(folder, text):
    (path := folder / "table.csv").write_text(text, encoding="utf-8")
    with gives_a_result_or_a_clear_error():
        spectra = rr.read_spectra(path)
        assert spectra.values.shape[1:] == spectra.wavelength.shape
        assert np.all(np.diff(spectra.wavelength) > 0)
        assert np.isfinite(spectra.wavelength).all()
    with gives_a_result_or_a_clear_error():
        rr.read_material(path, quantity="nk")


@settings(max_examples=40)
@given(st.binary(max_size=200), st.sampled_from(["csv", "xlsx", "sif", "spe", "sqlite", "mat", "npz", "npy"]))
def test_bytes_under_any_name(folder, content, suffix):
    (path := folder / f"bytes.{suffix}").write_bytes(content)
    with gives_a_result_or_a_clear_error():
        rr.read_spectra(path)
    assert path.read_bytes() == content


@settings(max_examples=80)
@given(
    st.sampled_from(
        [
            "gate_V,nm,R\n" + long("{gate},{nm},{r}"),
            blocks("Gate = {} V\nnm,R\n"),
            jcamp("400B0%S0K\n510B2Kl\n530B1"),
            *MATERIALS.values(),
            *MAPS.values(),
        ]
    ).flatmap(damaged)
)
def test_any_other_layout(folder, text):
    (path := folder / "other.txt").write_text(text, encoding="utf-8")
    with suppress(rr.InputError):
        assert np.all(np.diff(rr.read_spectra(path).wavelength) > 0)
    with suppress(rr.InputError):
        assert (material := rr.read_material(path)).nk(material.range).real.min() >= 0
    with suppress(rr.InputError):
        assert (cube := open_cube(path, None, None, None)).read(0).shape[-1] == len(cube.wavelength)


@thorough
@given(
    damaged("x,y,T,500,600,700\n" + "".join(f"{x},{y},{t},0.1,0.2,0.3\n" for x, y, t in np.ndindex(3, 2, 2)))
)
def test_a_table_of_a_scan(folder, text):
    (path := folder / "scan.csv").write_text(text, encoding="utf-8")
    with gives_a_result_or_a_clear_error():
        cube = open_cube(path, None, None, None)
        assert cube.read(slice(None)).shape[-1] == len(cube.wavelength)


@thorough
@given(
    damaged("immersion oil / hBN 10 uniaxial / roughness 1 / film 0.65 / SiO2 285 / Si; resolution 30")
    | st.lists(WORDS | NUMBERS | st.sampled_from(["/", "/", ";"]), max_size=9).map(" ".join)
)
def test_a_stack(folder, text):
    with gives_a_result_or_a_clear_error():
        reflectance = rr.reflectance(WAVELENGTH, text, 3 + 1j if "film" in text else None)
        assert np.all((reflectance >= 0) & (reflectance < 1.001))


@pytest.mark.parametrize("piece", [" ", "1", "/", "1 ", "a uniaxial ", "Si 1 / "])
def test_the_longest_stack_text(piece):
    with pytest.raises(rr.InputError):
        rr.reflectance(WAVELENGTH, "film" + piece * (99_000 // len(piece)) + "! / Si")


VALUES = st.recursive(
    NUMBERS
    | (WORDS | NUMBERS | st.sampled_from(["series.csv", "", ".", "*", "counts"])).map("'{}'".format)
    | st.sampled_from(["true", "1979-05-27", "{a = 1}"]),
    lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
    max_leaves=3,
)


@settings(max_examples=400)
@given(
    st.dictionaries(
        st.sampled_from([*Experiment.model_fields, *OUTPUT_KEYS, "format_version"]), VALUES, max_size=2
    )
)
def test_an_experiment_file(folder, changes):
    keys = {"series": "'series.csv'", "stack": "'film 5 / Si'", **changes}
    (path := folder / "experiment.toml").write_text(
        "\n".join(f"{key} = {value}" for key, value in keys.items()), "utf-8"
    )
    with gives_a_result_or_a_clear_error():
        experiment = describe({key: x for key, x in read_experiment(path).items() if key not in OUTPUT_KEYS})
        sample_options(experiment)
        assert prepare(experiment, input_files(experiment)).spectra.ndim == 2
