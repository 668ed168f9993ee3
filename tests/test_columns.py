"""Which columns, rows and blocks of a table are states, and what their heads say."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr
from reflectornn.measurement.stimulus import from_names, natural_order

AXIS = np.arange(400.0, 800, 20)
R = 0.2 + 0.1 * np.sin(AXIS / 50).round(3)
STATES = np.array([R, R + 0.01, R + 0.02])


def rows(*columns, between=","):
    return "".join(between.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, name="table.csv", encoding="utf-8", **options):
        (path := folder / name).write_bytes(text.encode(encoding))
        return rr.read_spectra(path, **options)

    folder = tmp_path_factory.mktemp("columns")
    return read


def numbered(heads):
    """A table whose columns each add their own place to R."""
    places = range(heads.count(",") + 1)
    return f"nm,{heads}\n" + rows(AXIS, *(R + at for at in places))


def places(run):
    percent = np.ptp(run.values, axis=1) < np.ptp(R) / 2
    return list(np.round(run.values[:, 0] * np.where(percent, 100, 1) - R[0]).astype(int))


@pytest.mark.parametrize(
    ("heads", "states"),
    [
        ("R,R_err,Rfit,residual", [0]),
        ("Model,Measured,StdDev", [1]),
        ("raw,smoothed", [0]),
        ("y,dy", [0]),
        ("R,R0", [0]),
        ("R,R.1,R.2", [0, 1, 2]),
        ("upper flake,middle flake", [0, 1]),
        ("mean,std", [0]),
        ("R_mean,R_min,R_max", [0]),
        ("0 min,5 min", [0, 1]),
        ("20C,20C err,50C,50C err", [0, 2]),
        ("R 4K,T 4K,R 77K,T 77K", [0, 2]),
        ("T,R,A", [1]),
        ("%T,%R,Abs", [1]),
        ("Counts,Transmittance (%)", [1]),
        ("Signal (Ref.),Signal (Target),Reflect. %", [2]),
        ("Ref (%),Trans (%)", [0]),
        ("反射率,透過率", [0]),
        ("R,dR/R", [0]),
        ("0 V,1 V,dark,lamp", [0, 1]),
        ("pixel,Time (s),Reflectance", [2]),
        ("scan1,scan2,mean", [0, 1]),
        ("Frame 1,Frame 2", [0, 1]),
        ("dark_1,dark_2", [0, 1]),
        ("before,after", [0, 1]),
        ("T=4K,T=77K", [0, 1]),
        ("Sample A,Sample B", [0, 1]),
        ("flake on substrate,flake,fit", [0, 1]),
        ("20 %RH,40 %RH", [0, 1]),
    ],
)
def test_heads_decide_which_columns_are_states(read, heads, states):
    assert places(read(numbered(heads))) == states


@pytest.mark.parametrize(
    "heads",
    [
        "Reflectance,phase",
        "pristine,100C,200C",
        "dark,lit",
        "0 V (ref),1 V,2 V",
        "sample,reference",
        "counts,dark",
        "Rs,Rp",
        "R0,R1,error",
        "1 V,5 V max",
        "R,R_norm",
        "n,k",
        "eps1,eps2",
        "Psi,Delta",
        "R,",
        "отражение,пропускание",
    ],
)
def test_unclear_heads_ask_and_the_option_answers(read, heads):
    with pytest.raises(rr.InputError, match="option columns"):
        read(numbered(heads))
    assert places(read(numbered(heads), columns=3)) == [1]


@pytest.mark.parametrize(
    ("columns", "states"),
    [
        ("fit", [3]),
        ("R 2 [x], r 1 [X]", [1, 0]),
        ("R*", [0, 1]),
        ("2-3,5", [0, 1, 3]),
        ("3 5", [1, 3]),
        ("2", [2]),
        (2, [0]),
        (["fit", 2], [3, 0]),
        ("all", [0, 1, 2, 3]),
    ],
)
def test_columns_are_chosen_by_head_pattern_or_number(read, columns, states):
    run = read(numbered("R 1 [x],R 2 [x],2,fit"), columns=columns)
    assert places(run) == states


@pytest.mark.parametrize("columns", ["fitt", 1, "9", "", []])
def test_a_column_that_is_not_there_is_named(read, columns):
    with pytest.raises(rr.InputError, match=r"no column.*It has 2 'R', 3 'fit'"):
        read(numbered("R,fit"), columns=columns)


@pytest.mark.parametrize(
    ("head", "axis"),
    [
        ("Wavenumber", 1e7 / AXIS),
        ("cm\u207b\u00b9", 1e7 / AXIS),
        ("k [1/cm]", 1e7 / AXIS),
        ("波数 (cm^-1)", 1e7 / AXIS),
        ("Lambda (A)", 10 * AXIS),
        ("wavelength_A", 10 * AXIS),
        ("wavelength / m", AXIS / 1e9),
        ("wavelength", AXIS / 1e9),
        ("波長(μm)", AXIS / 1e3),
        ("波长(微米)", AXIS / 1e3),
        ("Energy (meV)", 1239841.984 / AXIS),
        ("Frequency (THz)", 299792.458 / AXIS),
    ],
)
def test_the_axis_may_be_in_any_unit_that_it_names(read, head, axis):
    run = read(f"{head},Reflect. %\n" + rows(axis, 100 * R))
    assert (run.wavelength, run.values[0]) == (pytest.approx(AXIS), pytest.approx(R))


@pytest.mark.parametrize(("name", "axis"), [("a.txt", 4 * AXIS), ("a.dpt", AXIS)])
def test_an_axis_that_may_be_wavenumbers_needs_its_unit(read, name, axis):
    with pytest.raises(rr.InputError, match=r"cm-1.*option unit"):
        read(rows(axis, R), name)
    assert read(rows(axis, R), name, unit="cm-1").wavelength == pytest.approx(1e7 / axis[::-1])
    assert read(rows(axis, R), name, unit="nm").wavelength == pytest.approx(axis)


@pytest.mark.parametrize("head", ["A", "Wavelength A", "Sample m"])
def test_a_letter_that_names_a_column_is_no_unit(read, head):
    assert read(f"{head},B\n" + rows(3 * AXIS, R)).wavelength == pytest.approx(3 * AXIS)


@pytest.mark.parametrize(
    "header",
    [
        "Wavelength nm   Reflectance %   Std Dev",
        "# Columns: wavelength, reflectance (%), error",
        "# wl,%R,err",
        "nm %R err\n# measured on the first of May",
    ],
)
def test_a_header_need_not_be_written_as_the_numbers_are(read, header):
    assert read(f"{header}\n" + rows(AXIS, 100 * R, R, between=" ")).values == pytest.approx(R[None])


def test_a_name_that_starts_with_a_decimal_point_is_not_a_hidden_file(tmp_path):
    for name in (".5V", "1V", "._1V"):
        (tmp_path / f"{name}.txt").write_text(rows(AXIS, R))
    for source in (tmp_path, tmp_path / "*.txt"):
        assert list(rr.read_spectra(source).stimulus) == [0.5, 1]


def test_counters_after_a_word_are_not_negative():
    assert natural_order(["neg_02", "neg_01"]) == natural_order(["m2_a", "m1_a"]) == [1, 0]


def test_utf8_is_not_taken_for_a_windows_encoding(read):
    assert list(read(numbered("\u22122V,\u22121V")).stimulus) == [-2, -1]
    assert read(numbered("20\u2103,80\u2103")).stimulus_unit == "\u00b0C"


@pytest.mark.parametrize(("comment", "encoding"), [("測定　メモ、表示", "shift_jis"), ("样品厖測", "gbk")])
def test_a_comment_in_any_encoding_is_passed_over(read, monkeypatch, comment, encoding):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda data: pytest.fail("an encoding was guessed"))
    run = read(f"{comment}\nnm,R\n{rows(AXIS, R)}{comment}\t{comment}\n", encoding=encoding)
    assert run.values == pytest.approx(R[None])


LONG = [
    (gate, nm, value)
    for gate, row in zip((-1, 0, 2), STATES, strict=True)
    for nm, value in zip(AXIS, row, strict=True)
]


def long(form, order=LONG):
    return "".join(form.format(gate=g, nm=nm, r=r, at=int(nm - 400) // 20) + "\n" for g, nm, r in order)


def blocks(title, between=","):
    return "".join(
        title.format(x) + rows(AXIS, row, between=between) for x, row in zip((-1, 0, 2), STATES, strict=True)
    )


@pytest.mark.parametrize(
    "text",
    [
        "gate_V,wavelength_nm,R\n" + long("{gate},{nm},{r}"),
        "nm,Vg (V),R,R_err\n" + long("{nm},{gate},{r},0.001", sorted(LONG, key=lambda row: row[1])),
        "ROI,Row,Column,Bias [V],Wavelength,Intensity\n" + long("1,0,{at},{gate},{nm},{r}"),
        "state\twavelength\treflectance\n" + long("flake {gate}V\t{nm}\t{r}"),
        "wavelength;reflectance;state\n" + long("{nm};{r};{gate}V").replace(".", ","),
        "date,gate (V),nm,R\n" + long("2027-01-02 10:00:{at:02},{gate},{nm},{r}"),
        "".join("gate_V,nm,R\n" + long("{gate},{nm},{r}", LONG[at : at + 20]) for at in (0, 20, 40)),
        "nm,-1 V,0 V,2 V\n-,V,V,V\n" + rows(AXIS, *STATES),
        blocks("# Vg = {} V\n", " "),
        "My run\n" + blocks("\n[Head]\nGate = {} V\nXKind = nm\n[Data]\n", "\t"),
        blocks("Gate,{} V\nnm,R\n"),
        "Peaks\nnm,R\n480,0.3\n620,0.2\n" + blocks("flake_{}V\nnm,R\n"),
    ],
)
def test_long_tables_and_blocks_give_a_state_each(read, text):
    run = read(text)
    assert (run.wavelength, run.values) == (pytest.approx(AXIS), pytest.approx(STATES))
    assert (list(run.stimulus), run.stimulus_unit) == ([-1, 0, 2], "V")


@given(st.permutations(LONG))
def test_a_long_table_may_be_in_any_order(read, order):
    run = read("gate_V,nm,R\n" + long("{gate},{nm},{r}", order))
    assert run.values[np.argsort(run.stimulus)] == pytest.approx(STATES)


def test_sweeps_need_no_header_and_the_last_may_be_cut_short(read):
    assert read(long("{nm} {r}")).values == pytest.approx(STATES)
    run = read(long("{gate} {nm} {r}", LONG[:-5]))
    assert list(run.stimulus) == [-1, 0, 2]
    assert run.values == pytest.approx(
        np.where(np.arange(60).reshape(3, 20) < 55, STATES, np.nan), nan_ok=True
    )


def test_each_state_keeps_its_own_exposure(read):
    assert read(blocks("Exposure time (ms): 1{}\n").replace("1-1", "5")).exposure == pytest.approx(
        [0.005, 0.01, 0.012]
    )
    text = "exposure_ms,nm,counts\n" + long("1{gate},{nm},{r}").replace("1-1", "5")
    assert read(text).exposure == pytest.approx([0.005, 0.01, 0.012])


def test_blocks_of_sample_dark_and_reference_give_one_spectrum(read):
    parts = {"Dark": 100 + 0 * R, "Reference": 1100 + 0 * R, "Sample": 100 + 1000 * R}
    run = read("".join(f"[{name}]\n" + rows(AXIS, counts) for name, counts in parts.items()))
    assert run.values == pytest.approx(R[None])


@pytest.mark.parametrize(
    "text",
    [
        "nm,R\n"
        + rows(AXIS[:8], R[:8] - (AXIS[:8] == 540) / 200)
        + rows(AXIS[7:], R[7:] + (AXIS[7:] == 540) / 200),
        "nm,R\n" + rows(AXIS[:12], R[:12]) + "# second grating\n" + rows(AXIS[9:], R[9:]),
        "nm,R\n" + rows(AXIS[:17], R[:17]) + "Page 2\nnm,R\n" + rows(AXIS[17:], R[17:]),
        rows(*(np.repeat(x, np.arange(20) % 3 + 1) for x in (AXIS, R))),
        "nm,R\n"
        + rows(AXIS[:4], R[:4], ["lamp on", "", "", ""])
        + "# steady\n"
        + rows(AXIS[4:], R[4:], [""] * 16),
        "nm,R\n" + rows(AXIS, R) + "Peaks\nNo.,nm,R\n1,480,0.3\n2,620,0.2\n",
    ],
)
def test_repeated_wavelengths_and_interruptions_leave_one_spectrum(read, text):
    run = read(text)
    assert (run.wavelength, run.values) == (pytest.approx(AXIS), pytest.approx(R[None]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nm,R\n" + long("{nm},{r}", sorted(LONG, key=lambda row: row[1])), "more than one row for 400"),
        ("Frame,Row,Wavelength,Intensity\n" + long("1,{gate},{nm},{r}"), "parts of the sensor"),
        (long("{nm} 70 {r} {r}1 {gate}"), "option columns"),
        (blocks("# {} V\n").replace("\n600.0", "\nabout 600.0", 1), "line 12"),
        (rows(AXIS, R, R / 100), "option columns"),
        ("gate_V,nm\n" + long("{gate},{nm}"), "no column of values"),
        ("Time (s),R\n" + rows(AXIS, R), "must be a wavelength"),
        ("nm,R\n" + rows(AXIS, R) + "nm,T\n" + rows(AXIS + 2000, R), "file of its own"),
    ],
)
def test_what_may_be_something_else_is_refused(read, text, cause):
    with pytest.raises(rr.InputError, match=cause):
        read(text)


NAMES = [
    ("m2V m0p5V 0V p0p5V 2V", [-2, -0.5, 0, 0.5, 2]),
    ("Vgm2V Vgm1V", [-2, -1]),
    ("a_neg2V a_neg1V a_pos1V", [-2, -1, 1]),
    ("a_minus_2V a_0V a_plus_1V", [-2, 0, 1]),
    ("\u20132V \u20141V \u22120.5V 1V", [-2, -1, -0.5, 1]),
    ("a_-.5V a_.25V a_.5V a_1V", [-0.5, 0.25, 0.5, 1]),
    ("Vg.5V Vg1V", [0.5, 1]),
    ("a_-1e-1V a_1e-3V a_20mV a_1E-1V a_1e+1V", [-0.1, 0.001, 0.02, 0.1, 10]),
    ("a-1e-3V a-2e-2V", [0.001, 0.02]),
    ("a_0V a_0_5V a_1V", [0, 0.5, 1]),
    ("n2V n1V 0V p1V", [-2, -1, 0, 1]),
    ("M2V M1V 1V", [-2, -1, 1]),
    ("0dot25V 0pt5V", [0.25, 0.5]),
    ("film1V film2V", [1, 2]),
    ("300nm1V 300nm2V", [1, 2]),
    ("a.1V a.2V a.10V", [1, 2, 10]),
    ("a_m20C a_5\u00b0C a_20\u2103", [-20, 5, 20]),
    ("m4K m77K", [4, 77]),
    ("0.2nA 0.5nA 1uA", [2e-10, 5e-10, 1e-6]),
]


@pytest.mark.parametrize(("names", "stimulus"), NAMES)
def test_each_spelling_of_a_stimulus_gives_its_value_and_its_order(read, names, stimulus):
    names = names.split()
    assert from_names(names)[0] == pytest.approx(stimulus, rel=1e-9, abs=0)
    assert natural_order(names[::-1]) == list(range(len(names)))[::-1]
    assert read(numbered(",".join(names))).stimulus == pytest.approx(stimulus, rel=1e-9, abs=0)


@given(
    st.lists(st.integers(-999, 999), min_size=2, max_size=8, unique=True),
    st.sampled_from(["-", "m", "neg", "minus", "\u2013", "\u2212"]),
    st.sampled_from(".p,"),
    st.sampled_from(["", "MoS2_", "run 3 "]),
)
def test_any_sweep_is_put_in_order(hundredths, minus, point, start):
    names = [start + f"{x / 100:g}V".replace("-", minus).replace(".", point) for x in hundredths]
    assert from_names(names)[0] == pytest.approx(np.array(hundredths) / 100)
    assert natural_order(names) == list(np.argsort(hundredths))


@pytest.mark.parametrize(
    ("head", "quantity"),
    [
        ("(R-R0)/R0", "contrast"),
        ("contrast (R0 - R) / R0", "(R0-R)/R0"),
        ("(R-R_0)/R", "(R-R0)/R"),
        ("(R - R0)/(R + R0)", "(R-R0)/(R+R0)"),
    ],
)
def test_a_head_that_spells_out_its_contrast(tmp_path, head, quantity):
    path = tmp_path / "contrast.csv"
    path.write_text(f"wavelength_nm,{head}\n500,0.1\n600,-0.2\n")
    spectra = rr.read_spectra(path)
    assert (spectra.quantity, spectra.values.tolist(), spectra.stimulus) == (quantity, [[0.1, -0.2]], None)
