import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr

CLEAN = "wavelength_nm,20 C,-5.5 C\n400.5,0.25,0.5\n500,0.125,0.75\n1600.25,0.5,1e-2\n"
AXIS, VALUES = [400.5, 500, 1600.25], [[0.25, 0.125, 0.5], [0.5, 0.75, 0.01]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    path = tmp_path_factory.mktemp("files") / "table.csv"
    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " ; "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1600", "1.600"),
        CLEAN.replace("1600.25", '"1,600.25"'),
        CLEAN.replace(",", ";").replace(".", ",").replace("1600", "1\u00a0600"),
        CLEAN.replace("400.5", "\uff14\uff10\uff10\uff0e\uff15"),
        "".join(f",,{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("\n", "\r\n\r\n,,\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.upper(),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("C\n", "C,Notes\nnm,-,-,\n").replace("5\n", "5,fine\n").replace("-2\n", "-2,\n"),
        "Flake 3, second run\n2027\n\n" + CLEAN + "End of data\n",
        "# " + CLEAN,
        HEADER + "".join(reversed(ROWS)),
        "," + HEADER + "".join(f"{at},{row}" for at, row in enumerate(ROWS)),
        "Wavelength,20 C,-5.5 C\n(um),(%),(%)\n0.4005,25,50\n0.5,12.5,75\n1.60025,50,1\n",
        "20 C,-5.5 C,Wavelength (\u00c5)\n25%,50%,4005\n12.5%,75%,5000\n50%,1%,16002.5\n",
    ],
)
def test_a_table_as_people_save_it_reads_the_same(write, text):
    run = rr.read_spectra(write(text))
    assert run.wavelength == pytest.approx(AXIS)
    assert run.values == pytest.approx(np.array(VALUES))
    assert (list(run.stimulus), run.stimulus_unit) == ([20, -5.5], "C")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings(write, encoding):
    run = rr.read_spectra(write("Wavelength (\u00b5m),20 \u00b0C\n0.4,0.1\n0.5,0.2\n", encoding))
    assert (list(run.wavelength), run.stimulus_unit) == ([400, 500], "\u00b0C")


def test_keywords_settle_what_a_file_leaves_unsaid(write):
    run = rr.read_spectra(write("2.0 30\n2.5 40\n"), unit="eV", quantity="percent")
    assert run.wavelength == pytest.approx([495.937, 619.921])
    assert run.values == pytest.approx(np.array([[0.4, 0.3]]))
    assert run.stimulus is None


def test_blank_cells_are_bad_pixels(write):
    values = rr.read_spectra(write("nm,a,b\n400,,0.5\n500,0.1,#N/A\n600,NaN,0.2\n")).values
    assert np.isnan(values).tolist() == [[True, False, True], [False, True, False]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("PK\x03\x04\0\0", "not a text file"),
        ("1.6,0.1\n1.7,0.2\n", "unit"),
        ("Raman shift (cm-1),a\n400,1\n500,2\n", "must be a wavelength"),
        (CLEAN.replace("0.125", "O.125"), "line 3: 'O.125'"),
        (CLEAN.replace("0.25", "O.25"), "line 2: 'O.25'"),
        (CLEAN + "1700,0.", "line 5"),
        *((CLEAN.replace(at, x), "blanks") for at in ("400.5", "1600.25") for x in ("", "NaN", "#N/A")),
        (CLEAN.replace("400.5", "about 400.5"), "line 2"),
        (CLEAN.replace("1600.25", "1 600.25"), "line 4"),
        ("nm;counts\n950;7\n1.000;8\n", "decimals or thousands"),
        (CLEAN + "500,0.1,0.1\n", "more than one row for 500"),
        (CLEAN.replace(".", ","), "comma"),
        ("nm,R\n400,5,0,25\n500,5,0,75\n", "comma"),
    ],
)
def test_an_unclear_file_names_its_fault(write, text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.read_spectra(write(text))


@given(st.text('0123456789.,;\t \n\n"#e-nm%', max_size=80))
def test_any_text_gives_spectra_or_a_clear_error(write, text):
    try:
        run = rr.read_spectra(write("400,1\n" + text))
    except rr.InputError as error:
        assert "table.csv" in str(error)
    else:
        assert run.values.shape[1:] == run.wavelength.shape


@pytest.mark.parametrize(
    "text",
    ["nm,n,k\n400,2,1\n800,3,0\n", "K;Lambda [um];N\n1;0,4;2\n0;0,8;3\n", "nm eps1 eps2\n400 3 4\n800 9 0\n"],
)
def test_optical_constants_are_read_by_their_heads(write, text):
    assert rr.read_material(write(text)).nk([400, 800]) == pytest.approx([2 + 1j, 3])


@pytest.mark.parametrize(
    ("text", "cause"), [("400,2,1\n800,3,0\n", "which columns"), ("nm,n,k\n400,2,-1\n800,3,0\n", "n - ik")]
)
def test_unclear_optical_constants_are_refused(write, text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.read_material(write(text))
