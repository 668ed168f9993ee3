"""Formats that are not plain tables of spectra, as small files written for these tests."""

import struct

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
from test_columns import AXIS, STATES, R, rows

import reflectornn as rr
from reflectornn.api.experiment import describe
from reflectornn.api.preparation import input_files, prepare
from reflectornn.cli import browse
from reflectornn.experiment_file import read_experiment
from reflectornn.maps.cube import open_cube
from reflectornn.measurement.recording import Reading, Recording


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def jcamp(data, form="XYDATA= (X++(Y..Y))", title="film"):
    header = "##JCAMP-DX=4.24\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##YFACTOR=0.01\n"
    return f"##TITLE={title}\n{header}##FIRSTX=400\n##LASTX=530\n##NPOINTS=14\n##{form}\n{data}\n##END=\n"


PACKED = [20] * 11 + [22, 24, 21]


@pytest.mark.parametrize(
    "text",
    [
        jcamp("400 " + "20 " * 7 + "$$ a remark\n470 20 20 20 20 22 24 21"),
        jcamp("400" + "+20" * 11 + "+22+24+21"),
        jcamp("400B0S1B2B4B1"),
        jcamp("400B0%S0K\n510B2Kl\n530B1"),
        jcamp("; ".join(f"{400 + 10 * at}, {x}" for at, x in enumerate(PACKED)), "XYPOINTS=(XY..XY)"),
    ],
)
def test_each_packing_of_jcamp_dx(tmp_path, capsys, text):
    run = rr.read_spectra(write(tmp_path / "a.txt", text))
    assert run.wavelength == pytest.approx(np.arange(400, 531, 10))
    assert (100 * run.values[0], run.quantity_known) == (pytest.approx(PACKED), True)
    assert not capsys.readouterr().out


def test_linked_jcamp_blocks_are_states(tmp_path):
    linked = "".join(jcamp("400B0S1B2B4B1", title=f"{x} K") for x in (4, 77))
    run = rr.read_spectra(write(tmp_path / "a.jdx", f"##TITLE=run\n##DATA TYPE=LINK\n{linked}##END=\n"))
    assert (list(run.stimulus), run.values.shape) == ([4, 77], (2, 14))


@pytest.mark.parametrize(
    ("data", "cause"),
    [("400B0S1", "11 values"), ("400B0%S0K\n510B3Kl", "damaged"), ("400B0S99999999999", "limit")],
)
def test_damaged_jcamp_is_refused(tmp_path, data, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.read_spectra(write(tmp_path / "a.jdx", jcamp(data)))


def save_as_matlab_73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            file[name] = np.atleast_2d(values).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


SAVERS = {
    "a.npz": lambda path, variables: np.savez(path, **variables, about=np.array({"a": 1})),
    "5.mat": scipy.io.savemat,
    "4.mat": lambda path, variables: scipy.io.savemat(path, variables, format="4"),
    "struct.mat": lambda path, variables: scipy.io.savemat(path, {"run": {**variables, "who": "me"}}),
    "73.mat": save_as_matlab_73,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("values", [STATES, STATES.T])
def test_spectra_from_arrays(tmp_path, name, values):
    variables = {"gate_V": [-1.0, 0, 2], "R": values, "R_err": values / 100, "wl": AXIS, "dark": 0 * R}
    SAVERS[name](tmp_path / name, variables)
    run = rr.read_spectra(tmp_path / name)
    assert (run.wavelength, run.values) == (pytest.approx(AXIS), pytest.approx(STATES))
    assert (list(run.stimulus), run.stimulus_unit) == ([-1, 0, 2], "V")


def test_arrays_that_could_lie_either_way_ask(tmp_path):
    square = np.random.default_rng(0).random((20, 20))
    np.savez(path := tmp_path / "a.npz", wavelength=AXIS, R=square)
    with pytest.raises(rr.InputError, match="option layout"):
        rr.read_spectra(path)
    assert rr.read_spectra(path, layout="rows").values == pytest.approx(square)
    np.save(path := tmp_path / "a.npy", np.c_[AXIS, STATES.T])
    assert rr.read_spectra(path).values == pytest.approx(STATES)


def test_python_objects_are_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("it was unpickled",)

    np.savez(path := tmp_path / "a.npz", wavelength=AXIS, R=np.array([Trap()] * 20))
    with pytest.raises(rr.InputError, match="no spectra"):
        rr.read_spectra(path)


UNIAXIAL = "400,2,1,1.5,0\n800,3,0,1.6,0\n"
MATERIALS = {
    "stars.MAT": "VERSION*1*\nPOINTS*2*\nDATA1*1*4e2*2*1*\nDATA1*2*800*3*0*\nEOF*\n",
    "span.nk": "2 0.4 0.8 1\n2 1\n3 0\n",
    "ruled.nk": "; A film\n;\n;  Lambda (A)  n  k\n;-------\n 4000 2 1\n 8000 3 0\n",
    "units.mat": "Name=a\nUnits=nm,E1E2\nBegin of array\n400 3 4\n800 9 0\nEnd of array\n",
    "short.csv": "nm,no,ko,ne,ke\n" + UNIAXIAL,
    "axes.csv": "nm,n_z,k_z,n_x,k_x,n_y,k_y\n400,1.5,0,2,1,2,1\n800,1.6,0,3,0,3,0\n",
    "plane.csv": "nm,n (in-plane),k (in-plane),n (out-of-plane),k (out-of-plane)\n" + UNIAXIAL,
    "ease.txt": "nm\tn, Ex-Ord\tk, Ex-Ord\tn, Ordinary\tk, Ordinary\n400\t1.5\t0\t2\t1\n800\t1.6\t0\t3\t0\n",
    "words.csv": "nm,Ordinary e1,Ordinary e2,Extraordinary e1,Extraordinary e2\n400,3,4,2,0\n800,9,0,2,0\n",
    "blocks.csv": "Extraordinary\nnm,n,k\n400,1.5,0\n800,1.6,0\nOrdinary\nnm,n,k\n400,2,1\n800,3,0\n",
    "errors.csv": "No.,nm,n,n err,k,k_std\n1,400,2,0.1,1,0.1\n2,800,3,0.1,0,0.1\n",
    "grouped.csv": "Axis,Values,\nnm,n,k\n400,2,1\n800,3,0\n",
    "chinese.csv": "波长(nm),折射率,消光系数\n400,2,1\n800,3,0\n",
}


@pytest.mark.parametrize("name", MATERIALS)
def test_tables_of_constants_give_the_pair_in_the_plane(tmp_path, name):
    assert rr.read_material(write(tmp_path / name, MATERIALS[name])).nk([400, 800]) == pytest.approx(
        [2 + 1j, 3]
    )


def test_constants_from_arrays(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"lambda": [400, 800], "eps": [3 + 4j, 9]})
    assert rr.read_material(path).nk([400, 800]) == pytest.approx([2 + 1j, 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nGENOSC\n1\t1.2\t1\n'Lorentz'\t3\t0.4\n", "export the layer's optical constants as a table"),
        ("nm,nx,kx,ny,ky\n" + UNIAXIAL, "several sets"),
        (MATERIALS["stars.MAT"].replace("POINTS*2", "POINTS*3"), "cut short"),
    ],
)
def test_constants_that_are_no_single_table_are_refused(tmp_path, text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.read_material(write(tmp_path / "a.mat", text))


CUBE = (R + np.arange(6).reshape(2, 3, 1) / 100).round(4)
PLACES = [(x, y) for x in range(3) for y in range(2)]


def tabs(*cells):
    return "\t".join(map(str, cells)) + "\n"


LABSPEC = tabs("", "", *AXIS) + "".join(tabs(x, y, *CUBE[y, x]) for x, y in PLACES)
WIRE = "".join(tabs(x, y, AXIS[at], CUBE[y, x, at]) for x, y in PLACES for at in range(19, -1, -1))
MAPS = {
    "LabSpec": "#Acq. time (s)=\t1\n#AxisUnit[1]=nm\n" + LABSPEC,
    "LabSpec, with commas": LABSPEC.replace("\t", ";").replace(".", ","),
    "WiRE": "#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + WIRE,
    "WiRE, with no header": WIRE,
    "with errors": tabs("x", "y", "nm", "R", "error") + WIRE.replace("\n", "\t0.001\n"),
    "WITec": "[Header]\nScanWidth = 3\nScanHeight = 2\nScanUnit = µm\nXAxisUnit = nm\n[Data]\n"
    + tabs("X-Axis", *(f"Scan 1({x}/{y})" for x, y in PLACES))
    + tabs("nm", *["a.u."] * 6)
    + rows(AXIS, *(CUBE[y, x] for x, y in PLACES), between="\t"),
}


def cube_in(path):
    cube = open_cube(path, None, None, None)
    assert cube.wavelength == pytest.approx(AXIS)
    return cube.read(slice(None))[:, :, 0]


@pytest.mark.parametrize("maker", MAPS)
def test_each_makers_map(tmp_path, maker):
    assert cube_in(write(tmp_path / "map.txt", MAPS[maker])) == pytest.approx(CUBE)


def test_a_map_of_raman_shifts_is_refused(tmp_path):
    with pytest.raises(rr.InputError, match="Raman shift"):
        cube_in(write(tmp_path / "map.txt", "#AxisUnit[1]=1/cm\n" + LABSPEC))


@pytest.mark.parametrize(
    ("interleave", "order"), [("bsq", (2, 0, 1)), ("bil", (0, 2, 1)), ("bip", (0, 1, 2))]
)
def test_an_envi_cube(tmp_path, interleave, order):
    stored, expected = np.round(CUBE * 1e4), CUBE.copy()
    stored[0, 1, 5], expected[0, 1, 5], expected[..., 0] = -9, np.nan, np.nan
    data = write(tmp_path / "scan.raw", b"skip" + stored.transpose(order).astype(">i2").tobytes())
    text = (
        "\ufeffENVI\nSamples = 3\nlines = 2\nbands = 20\nheader offset = 4\ndata type = 2\nbyte order = 1\n"
        f"interleave = {interleave}\nreflectance scale factor = 10000\ndata ignore value = -9\n"
        f"bbl = {{0{', 1' * 19}}}\nwavelength units = µm\n"
        f"wavelength = {{{', '.join(map(str, AXIS / 1e3))}}}\n"
    )
    for path in (write(tmp_path / "scan.hdr", text), data):
        assert cube_in(path) == pytest.approx(expected, nan_ok=True)
    with pytest.raises(rr.InputError, match="has 244 bytes, where the header needs 364"):
        cube_in(write(tmp_path / "scan.hdr", text.replace("lines = 2", "lines = 3")))


def test_a_cube_from_arrays(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"wl": AXIS, "x": [0, 1, 2], "y": [0, 1], "R": CUBE.T})
    assert cube_in(path) == pytest.approx(CUBE)


def sif(path, counts, kind="Counts", exposure=0.5, left=1, binned=1, centre=600):
    """Of a sensor of 40 pixels, from 405 to 795 nm."""
    settings = f"65567 0 0 1 0 -50 {'. ' * 5}0 {exposure} 1 1 1 . 1 1e-6 0 1 0 0 0 0 {'0 ' * 16}0 0\n"
    seven = "0 0\n" * 7
    header = (
        f"Andor Technology Multi-Channel File\n65538 1\n{settings}DU\n 40 8 1\na \n65538 1\n.\n"
        f"65538 . . . . 0 0\n65540 1 1 {centre} 1\n{seven}0 999\n\n{'0 ' * 8}0\n{seven}"
        f"65540 0\n395 10 0 0\n0 1 0 0\n0 1 0 0\n422\n13\n13\n1\n10\nWavelength{len(kind)}\n{kind}"
        f"1\nP65541 1 8 40 1 1 1 20 20\n65538 {left} 8 {left + 20 * binned - 1} 1 8 {binned} 0\n 0\n0\n"
    )
    return write(path, header.encode() + np.asarray(counts, "<f4").tobytes())


@pytest.mark.parametrize(("left", "binned", "first", "step"), [(11, 1, 505, 10), (1, 2, 410, 20)])
def test_a_cropped_or_binned_sif_keeps_the_sensors_wavelengths(tmp_path, left, binned, first, step):
    run = rr.read_spectra(sif(tmp_path / "a.sif", R, left=left, binned=binned))
    assert run.wavelength == pytest.approx(first + step * np.arange(20))
    with pytest.raises(rr.InputError, match="misses the grating's centre"):
        rr.read_spectra(sif(tmp_path / "a.sif", R, left=left, binned=binned, centre=500))


@pytest.mark.parametrize(
    ("kind", "dark", "seconds"),
    [
        ("Counts", 300, 1),
        ("Counts (Bg Corrected)", 0, 1),
        ("Counts per second", 300, 0.5),
        ("Counts (Bg Corrected) per second", 0, 0.5),
    ],
)
def test_a_sif_is_corrected_once(tmp_path, kind, dark, seconds):
    light = 9000 + AXIS
    experiment = describe(
        {
            "series": sif(tmp_path / "a.sif", (0.5 * R * light + dark) / seconds, kind),
            "mirror": sif(tmp_path / "m.sif", 0.1 * light + 300, exposure=0.1),
            "dark": sif(tmp_path / "d.sif", 300 + 0 * R),
            "dark_scaling": "constant",
            "mirror_reflectance": 1,
        }
    )
    assert prepare(experiment, input_files(experiment)).spectra[0] == pytest.approx(R, rel=1e-5)


def test_a_series_is_corrected_all_in_one_way(tmp_path):
    sif(tmp_path / "1.sif", R), sif(tmp_path / "2.sif", R, "Counts (Bg Corrected)")
    with pytest.raises(rr.InputError, match=r"raw counts, but .*2\.sif holds dark-corrected"):
        rr.read_spectra(tmp_path)


@pytest.mark.filterwarnings("ignore:String shape expressions")
def test_a_lightfield_file_gives_its_exposure_and_its_correction(tmp_path):
    from spexread.structdef import SPEInfoHeader

    header = SPEInfoHeader(xdim=20, ydim=1, NumFrames=1, file_header_ver=3, XMLOffset=4180)
    footer = f"""<SpeFormat version="3.0" xmlns="http://www.princetoninstruments.com/spe/2009">
    <DataFormat><DataBlock type="Frame" count="1" pixelFormat="MonochromeFloating32" size="80" stride="80"
    calibrations="1"><DataBlock type="Region" count="1" width="20" height="1" size="80" stride="80"
    calibrations="2,3"/></DataBlock></DataFormat><Calibrations><WavelengthMapping id="1"
    orientation="Normal" date="2020-01-02T12:00:00"><Wavelength>{",".join(map(str, AXIS))}</Wavelength>
    </WavelengthMapping><SensorInformation id="2" orientation="Normal" height="1" width="20"/>
    <SensorMapping id="3" x="0" y="0" height="1" width="20" xBinning="1" yBinning="1"/></Calibrations>
    <DataHistories><ShutterTiming><ExposureTime>250</ExposureTime></ShutterTiming>
    <FrameCombination><FramesCombined>3</FramesCombined><Method>Sum</Method></FrameCombination>
    <BackgroundCorrection><Enabled>True</Enabled></BackgroundCorrection></DataHistories>
    <GeneralInformation><FileInformation creator="me" created="2020-01-02T12:00:00"
    lastModified="2020-01-02T12:00:00"/></GeneralInformation></SpeFormat>"""
    path = write(tmp_path / "a.spe", bytes(header) + struct.pack("<20f", *R) + footer.encode())
    run = rr.read_spectra(path)
    assert (run.wavelength, list(run.exposure), run.dark_subtracted) == (pytest.approx(AXIS), [0.75], True)


@pytest.mark.parametrize("cell", ["XFD1048576", "A900000", "XFD20"])
def test_a_far_cell_is_named(tmp_path, cell):
    book = openpyxl.Workbook()
    for row in zip(AXIS, R, strict=True):
        book.active.append(row)
    book.active[cell] = 1
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(rr.InputError, match=f"{cell} lies far"):
        rr.read_spectra(path)


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(rr.InputError, match="line longer than the limit"):
        rr.read_spectra(write(tmp_path / "a.csv", "0.1," * 1_300_000))


def test_an_experiment_file_chooses_the_columns(tmp_path):
    table = "nm,Rs,Rp\n" + rows(AXIS, R, rr.reflectance(AXIS, "SiO2 300 / Si"))
    write(tmp_path / "a.csv", table)
    text = "series =\u00a0'a.csv'\rcolumns = ['Rp']\rstack = 'film 300 / Si'\rdispersion = 'clear'\rna = 0"
    options = read_experiment(write(tmp_path / "a.toml", text))
    del options["output"]
    result = rr.retrieve_files(method="physics", **options)
    assert result.settings["state_names"] == ["Rp"]
    assert result.n[0] == pytest.approx(rr.material("SiO2").nk(AXIS).real, abs=0.02)


def test_inspect_knows_each_kind_of_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(browse, "write_figure", lambda *args, **options: None)
    recording = Recording(tmp_path / "recording.sqlite")
    recording.add(Reading(AXIS, R))
    recording.close()
    SAVERS["5.mat"](tmp_path / "a.mat", {"wl": AXIS, "R": STATES, "fit": STATES})
    for path, words in {
        tmp_path / "recording.sqlite": "Spectra: 1, of 20 pixels",
        tmp_path / "a.mat": "Not states: fit",
        write(tmp_path / "b.txt", MAPS["WITec"]): "Map: 3 x 2 places",
        write(tmp_path / "c.txt", LABSPEC): "Map: 3 x 2 places",
        write(tmp_path / "d.csv", MATERIALS["short.csv"]): "At 400 nm: n = 2, k = 1",
    }.items():
        browse.inspect([path])
        assert words in capsys.readouterr().out
