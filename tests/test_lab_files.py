"""Small files written for these tests, each with the traps of one maker's exports."""

import ctypes
import struct

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr

AXIS = np.arange(400.0, 800, 20)
R = 0.2 + 0.1 * np.sin(AXIS / 50).round(3)
DARK, LIGHT = 900 + AXIS / 100, 30000 - 20 * AXIS
SAMPLE = DARK + R * LIGHT


def rows(*columns, between="\t", end="\n", form=".10g"):
    return "".join(between.join(format(x, form) for x in row) + end for row in zip(*columns, strict=True))


def write(folder, text, name="spectrum.txt"):
    (path := folder / name).write_bytes(text.encode("cp1252"))
    return path


OCEAN = "Data from flake.txt Node\nIntegration Time (sec): 2.500000E-2\nNumber of Pixels in Spectrum: 2048\n"
EXPORTS = {
    "OceanView": (
        OCEAN + ">>>>>Begin Spectral Data<<<<<\n" + rows(AXIS, 100 * R, form=".6E"),
        "percent",
        0.025,
    ),
    "SpectraSuite": (
        "Integration Time (usec): 70000 (USB2+H1)\n>>>>>Begin Processed Spectral Data<<<<<\n"
        + rows(AXIS + 0.0, 100 * R, form=".2f").replace(".", ",")
        + ">>>>>End Processed Spectral Data<<<<<\n",
        "percent",
        0.07,
    ),
    "Jaz": ("W\tD\tR\tS\tP\n" + rows(AXIS, DARK, DARK + LIGHT, SAMPLE, 100 * R), None, None),
    "AvaSoft": (
        "Integration time [ms]:    6.00\nName: 12\0\0\0\nWave ;Sample ;Dark ;Reference;Reflectance\n"
        "[nm] ;[counts];[counts];[counts];[%]\n\n"
        + rows(AXIS, SAMPLE, DARK, DARK + LIGHT, 100 * R, between="; "),
        None,
        0.006,
    ),
    "AvaSoft, unprocessed": (
        "Wave;Dark;Ref;Sample\n" + rows(AXIS, DARK, DARK + LIGHT, SAMPLE, between=";"),
        None,
        None,
    ),
    "Andor": (
        rows(AXIS, R, between=",", end=",\n")
        + "\n\nExposure Time (secs): 0.1\nNumber of Accumulations: 5\n{l,r}: 1,20,7\n",
        None,
        0.5,
    ),
    "Horiba": (
        "#Acq. time (s)=\t2\n#Range (µm)=\t0.4...0.8\n#T (°C)=\t-75\n" + rows(AXIS / 1000, R),
        None,
        2,
    ),
    "Thorlabs": (
        "#Thorlabs FTS\n[SpectrumHeader]\n#XAxisUnit;nm_air\n#Gain;1\n[Data]\n"
        + rows(AXIS, R, between=";", form=".6e")
        + "[EndOfFile]\n",
        None,
        None,
    ),
    "Filmetrics": (
        '"Wavelength (nm)"; "Reflectance"\n' + rows(AXIS, R, between="; ").replace(".", ","),
        None,
        None,
    ),
    "PerkinElmer": (
        "PE UV  SUBTECH\n-1\n500.0\n1800.8 860.8\n0\n#GR\nnm\n%R\n1.0\n#DATA\n"
        + rows(AXIS[::-1], 100 * R[::-1], between=" "),
        None,
        None,
    ),
    "Cary": (
        "Baseline 100%T,,flake,,\nWavelength (nm),%R,Wavelength (nm),%R,\n"
        + rows(AXIS, 99 + 0 * R, AXIS, 100 * R, between=",", end=",\n")
        + "\nflake,\nX Mode   Nanometers\n<Current Wavelength> , 225.0\n",
        None,
        None,
    ),
    "percent twice": ("nm\tR (%)\n" + rows(AXIS, 100 * R, end="%\n"), None, None),
}


@pytest.mark.parametrize("maker", EXPORTS)
def test_each_makers_export_gives_the_spectrum(tmp_path, maker):
    text, quantity, exposure = EXPORTS[maker]
    run = rr.read_spectra(write(tmp_path, text.replace("\n", "\r\n")), quantity=quantity)
    assert run.wavelength == pytest.approx(AXIS)
    assert run.values == pytest.approx(R[None])
    assert run.exposure == pytest.approx(exposure and [exposure])


def test_counts_can_be_taken_from_a_file_that_has_them_all(tmp_path):
    run = rr.read_spectra(write(tmp_path, EXPORTS["AvaSoft"][0]), quantity="counts")
    assert run.values[0] == pytest.approx(R * LIGHT)


@pytest.mark.parametrize(
    ("head", "quantity", "factor"),
    [
        ("Abs", "absorbance", 1),
        ("[% transmittance]", "transmittance", 0.01),
        ("Counts", "counts", 1),
        ("Reflectance contrast (%)", "contrast", 0.01),
        ("%R", "reflectance", 0.01),
    ],
)
def test_the_files_own_word_is_kept(tmp_path, head, quantity, factor):
    run = rr.read_spectra(write(tmp_path, f"nm;{head}\n" + rows(AXIS, R, between=";")))
    assert (run.quantity, run.values[0]) == (quantity, pytest.approx(factor * R))


def test_spectra_with_their_own_axes_are_brought_onto_the_first(tmp_path):
    text = "20C,,80C,,\nWavelength (nm),%R,Wavelength (nm),%R,\n" + rows(
        AXIS, AXIS / 10, AXIS + 5, (AXIS + 5) / 20, between=","
    )
    run = rr.read_spectra(write(tmp_path, text))
    assert run.values[:, 1:] == pytest.approx(np.array([AXIS / 1000, AXIS / 2000])[:, 1:])
    assert np.isnan(run.values[1, 0])
    assert (list(run.stimulus), run.stimulus_unit) == ([20, 80], "C")


@pytest.mark.parametrize(
    ("corner", "labels", "unit"),
    [
        ("", ("20", "80"), ""),
        ("T (K)", ("20", "80"), "K"),
        ("Wavelength (nm)", ("20 V", "80 V"), "V"),
        (None, None, ""),
    ],
)
@pytest.mark.parametrize("between", ["\t", ",", ";"])
def test_spectra_in_rows(tmp_path, corner, labels, unit, between):
    table = [[format(x, "g") for x in row] for row in (AXIS, R, R / 2)]
    if corner is not None:
        table = [[label, *row] for label, row in zip((corner, *labels), table, strict=True)]
    run = rr.read_spectra(write(tmp_path, "# title\n" + "".join(between.join(row) + "\n" for row in table)))
    assert (run.wavelength, run.values) == (pytest.approx(AXIS), pytest.approx(np.array([R, R / 2])))
    assert (run.stimulus_unit, None if run.stimulus is None else list(run.stimulus)) == (
        unit,
        labels and [20, 80],
    )


def test_a_table_that_reads_both_ways_asks(tmp_path):
    kelvin, values = np.arange(100.0, 400, 10), np.random.default_rng(0).random((len(AXIS), 30))
    path = write(tmp_path, "," + rows(*kelvin[:, None], between=",") + rows(AXIS, *values.T, between=","))
    with pytest.raises(rr.InputError, match="option layout"):
        rr.read_spectra(path)
    assert rr.read_spectra(path, layout="columns").values == pytest.approx(values.T)
    assert rr.read_spectra(path, layout="rows").values == pytest.approx(values)


def test_a_damaged_table_is_not_read_the_other_way(tmp_path):
    kelvin, axis = np.arange(100.0, 260, 10), np.r_[AXIS[:5], AXIS[4:]]
    text = "nm," + rows(*kelvin[:, None], between=",") + rows(axis, *np.ones((16, 21)), between=",")
    assert rr.read_spectra(write(tmp_path, text)).wavelength == pytest.approx(AXIS)
    with pytest.raises(rr.InputError, match="line 3: 2 values"):
        rr.read_spectra(
            write(tmp_path, "nm\t" + rows(*AXIS[:, None]) + "4K\t" + rows(*R[:, None]) + "9K\t0.2")
        )


@given(
    st.integers(16, 40),
    st.integers(1, 40),
    st.sampled_from("\t;"),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_any_series_reads_back_either_way(
    tmp_path_factory, pixels, states, between, in_rows, commas, descending
):
    axis, values = (
        np.linspace(410.5, 790, pixels),
        np.random.default_rng(states).random((states, pixels)).round(5),
    )
    table = np.array(
        [["nm", *(f"{at - 3} V" for at in range(states))], *np.c_[axis, values.T][:: -1 if descending else 1]]
    )
    text = "".join(between.join(row) + "\n" for row in (table.T if in_rows else table))
    run = rr.read_spectra(write(tmp_path_factory.getbasetemp(), text.replace(".", ",") if commas else text))
    assert (run.wavelength, run.values) == (pytest.approx(axis), pytest.approx(values))
    assert list(run.stimulus) == list(range(-3, states - 3))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this run"])
    sheet = book.create_sheet()
    for row in (
        ["Flake 3"],
        [],
        [None, "Wavelength (nm)", "20 C (%)"],
        *([None, x, y] for x, y in zip(AXIS, R, strict=True)),
    ):
        sheet.append(row)
    for cell in sheet["C"][3:]:
        cell.number_format = "0.0%"
    book.save(path := tmp_path / "run.xlsx")
    run = rr.read_spectra(path)
    assert (run.values[0], run.stimulus_unit) == (pytest.approx(R), "C")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(rr.InputError, match="several sheets"):
        rr.read_spectra(path)


@pytest.mark.filterwarnings("ignore:String shape expressions")
def test_a_winspec_file_counts_its_pixels_from_one(tmp_path):
    from spexread.structdef import SPEInfoHeader

    header = SPEInfoHeader(
        xdim=20, ydim=1, xDimDet=20, yDimDet=1, NumFrames=2, datatype=0, file_header_ver=2.5
    )
    header.xcalibration.calib_valid, header.xcalibration.polynom_coeff = 1, (ctypes.c_double * 6)(380, 20)
    header.NumROI, header.date, header.ExperimentTimeLocal, header.ExperimentTimeUTC = (
        1,
        b"02Jan2020",
        b"120000",
        b"120000",
    )
    header.exp_sec, header.lavgexp = 0.25, 2
    region = header.ROIinfblk[0]
    region.startx, region.endx, region.groupx, region.starty, region.endy, region.groupy = 1, 20, 1, 1, 1, 1
    (path := tmp_path / "run.SPE").write_bytes(bytes(header) + struct.pack("<40f", *SAMPLE, *DARK))
    run = rr.read_spectra(path)
    assert (run.wavelength, run.quantity) == (pytest.approx(AXIS), "counts")
    assert run.values == pytest.approx(np.array([SAMPLE, DARK]))
    assert (list(run.exposure), run.dark_subtracted) == ([0.5, 0.5], False)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.asc", rows(np.tile(np.arange(1, 21), 3), np.arange(60)), "no wavelength axis"),
        ("a.txt", "#Range (cm-1)=\t400...800\n" + rows(AXIS, R), "must be a wavelength"),
        ("a.txt", rows(10 * AXIS, R), "nm or angstrom.*option unit"),
        ("a.txt", "400\t987\n500\t12,345\n", "decimals or thousands"),
        ("a.ProcSpec", "PK\x03\x04", "In OceanView"),
        ("a.spc", "\0K\0\x01", "export it as CSV"),
        ("a.sif", "Andor Technology Multi-Channel File\n65538 1\n", "Andor .sif file"),
        ("a.spe", "not one", ".spe file"),
        ("a.xlsx", "not one", "workbook"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, name, text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.read_spectra(write(tmp_path, text, name))


@pytest.mark.parametrize(
    ("names", "stimulus", "unit"),
    [
        (["MoS2_20C", "MoS2_80C", "MoS2_110C"], [20, 80, 110], "C"),
        (
            ["flake -1 V", "flake -0.25 V", "flake -0.2 V", "flake 0 V", "flake 500 mV", "flake 1.5 V"],
            [-1, -0.25, -0.2, 0, 0.5, 1.5],
            "V",
        ),
        (["Vg-2V", "Vg-0p5V", "Vg1V"], [-2, -0.5, 1], "V"),
        (["WS2-4K-50ms", "WS2-77K-50ms", "WS2-300K-50ms"], [4, 77, 300], "K"),
        (["1_300K", "2_4K", "10_300K"], [300, 4, 300], "K"),
        (["run-9", "run-10", "run-100"], None, ""),
        (["5V_20C", "6V_30C"], None, ""),
    ],
)
def test_a_folder_is_read_in_natural_order_with_its_stimulus(tmp_path, names, stimulus, unit):
    (folder := tmp_path / "day [1]").mkdir()
    for at, name in enumerate(names):
        write(folder, rows(AXIS, R + at), f"{name}.txt")
    for other in ("flake.png", "notes.txt", ".DS_Store", "phases.csv"):
        write(folder, "no spectrum", other)
    for source in (folder, folder / "*.txt", sorted(folder.glob("*[0-9CVKs].txt"))):
        source = [x for x in source if x.stem in names] if isinstance(source, list) else source
        run = rr.read_spectra(source)
        assert run.values[:, 0] - R[0] == pytest.approx(range(len(names)))
        assert (None if run.stimulus is None else list(run.stimulus), run.stimulus_unit) == (stimulus, unit)


def test_files_on_different_grids_share_their_common_range(tmp_path):
    for name, axis in (("a1.txt", AXIS), ("a2.txt", np.arange(450.0, 900, 7))):
        write(tmp_path, rows(axis, axis / 1000), name)
    run = rr.read_spectra(tmp_path)
    assert (run.wavelength[0], run.values) == (460, pytest.approx(np.array([AXIS[3:], AXIS[3:]]) / 1000))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("dark.txt", rows(AXIS, R), "dark.txt, which may not belong"),
        ("a2.csv", rows(AXIS, R), "several kinds"),
        ("a2.txt", "", "a2.txt holds no table"),
        ("a2.txt", "nm\tcounts\n" + rows(AXIS, R), "says counts"),
        ("a2.txt", rows(AXIS + 1000, R), "a2.txt covers 1400"),
    ],
)
def test_a_stray_file_never_passes_for_a_state(tmp_path, name, text, cause):
    write(tmp_path, rows(AXIS, R), "a1.txt")
    write(tmp_path, text, name)
    with pytest.raises(rr.InputError, match=cause):
        rr.read_spectra(tmp_path)


def test_sizes_past_the_limits_are_refused_unread(tmp_path):
    for number in range(11):
        with (tmp_path / f"{number}.txt").open("wb") as file:
            file.truncate(99_000_000 + 2_000_000 * (number == 10))
    with pytest.raises(rr.InputError, match="limit of 100 MB"):
        rr.read_spectra(tmp_path / "10.txt")
    with (tmp_path / "10.txt").open("wb") as file:
        file.truncate(99_000_000)
    with pytest.raises(rr.InputError, match="limit of 1 GB"):
        rr.read_spectra(tmp_path)


PAGE = "COMMENTS: made up\nDATA:\n  - type: "
MATERIALS = {
    "CompleteEASE.mat": "my film\neV\nE1E2\n3.09960496\t3\t4\n1.54980248\t9\t0\n",
    "WVASE.mat": "my film\nAngstroms\nNK\n4000 2 1\n8000 3 0\n",
    "CompleteEASE.txt": "Opt. Const. of Si vs. nm\nWavelength (nm)\tn, Si\tk, Si\n400\t2\t1\n800\t3\t0\n",
    "Gen-Osc.txt": "Opt. Const. of Gen-Osc vs. nm\nnm\te1 Gen-Osc\te2 Gen-Osc\n400\t3\t4\t\n800\t9\t0\t\n",
    "Filmetrics.txt": "Wavelength(nm)\tn\tk\n400\t2\t1\n800\t3\t0\n",
    "site.csv": '"Wavelength, µm",n,k\n0.4,2,1\n0.8,3,0\n',
    "site in two parts.csv": "wl,n\n0.4,2\n0.8,3\n0.9,3\n\nwl,k\n0.3,1.25\n0.8,0\n",
    "site.yml": PAGE + "tabulated nk\n    data: |\n      0.4 2 1\n      0.8 3 0\n",
    "site in two parts.yml": PAGE
    + "tabulated n\n    data: |\n      0.4 2\n      0.8 3\n"
    + "  - type: tabulated k\n    data: |\n      0.3 1.25\n      0.8 0\n",
}


@pytest.mark.parametrize("name", MATERIALS)
def test_each_makers_table_of_optical_constants(tmp_path, name):
    material = rr.read_material(write(tmp_path, MATERIALS[name], name))
    assert material.nk([400, 800]) == pytest.approx([2 + 1j, 3], abs=1e-6)
    with pytest.raises(rr.InputError, match="covers 400-800"):
        material.nk([850])


@pytest.mark.parametrize(("formula", "pole"), [(1, 0.1**2), (2, 0.1)])
def test_the_sites_formulas(tmp_path, formula, pole):
    text = f"{PAGE}formula {formula}\n    wavelength_range: 0.4 2\n    coefficients: 0 1.2 0.1\n"
    assert rr.read_material(write(tmp_path, text, "a.yml")).nk([1000]) == pytest.approx(
        np.sqrt(1 + 1.2 / (1 - pole))
    )


def test_a_silent_table_of_constants_is_never_guessed(tmp_path):
    path = write(tmp_path, "3.09960496\t3\t4\n1.54980248\t9\t0\n")
    with pytest.raises(rr.InputError, match=r"eV or um.*option unit.*n, k or eps1, eps2"):
        rr.read_material(path)
    with pytest.raises(rr.InputError, match="option quantity: nk or eps"):
        rr.read_material(path, unit="eV")
    assert rr.read_material(path, unit="eV", quantity="eps").nk([400]) == pytest.approx(2 + 1j)
    assert rr.read_material(path, unit="um", quantity="nk").nk([3099.60496]) == pytest.approx(3 + 4j)


@pytest.mark.parametrize(
    "text", ["", "DATA: 3", PAGE + "formula 99", "!!python/object/apply:os.getcwd []", "a: [b"]
)
def test_bad_yaml_is_named(tmp_path, text):
    with pytest.raises(rr.InputError, match=r"a\.yml"):
        rr.read_material(write(tmp_path, text, "a.yml"))
