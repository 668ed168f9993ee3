"""Ellipsometers' exports, files of R and T, and tables of thicknesses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflectornn as rr

NM = np.linspace(400, 780, 20)
STACK = "film ? / Si"


def psi(angle, state=0):
    return angle / 2 + NM / 100 + state


def delta(angle, state=0):
    return 2 * angle + NM / 10 - state


R, T = NM / 4000, 1 - NM / 2000


def rows(*columns, mark="\t", tag=""):
    table = np.transpose(np.broadcast_arrays(*columns))
    return "".join(tag + mark.join(f"{x:.6f}" for x in row) + "\n" for row in table)


def wide(heads, *columns):
    return f"{heads}\n" + rows(NM, *columns, mark=",")


def each_angle(make):
    return "".join(map(make, (65, 70)))


METHOD = "a film, 3 layers\nVASEmethod[EllipsometerType=4, CompleteEASE=5.2]\n"
IN_PAIRS, IN_HALVES = [psi(65), delta(65), psi(70), delta(70)], [psi(65), psi(70), delta(65), delta(70)]
WITH_ERRORS = {
    "WVASE": f"{METHOD}Original[C:\\a.dat]\nnm\n"
    + each_angle(lambda a: rows(NM, a, psi(a), delta(a), 0.02, 0.1)),
    "WVASE in eV": f"{METHOD}eV\n"
    + each_angle(lambda a: rows(1239.841984 / NM, a, psi(a), delta(a), 0.02, 0.1)),
    "CompleteEASE": f"{METHOD}Angstroms\n"
    + each_angle(
        lambda a: (
            rows(10 * NM, a, psi(a), delta(a), 0.02, 0.1, tag="E\t")
            + rows(10 * NM, a, 0.3, 0.1, tag="dPolE\t")
            + rows(10 * NM, a, R if a == 65 else np.inf, 1, tag="uR\t")
        )
    ),
    "long": "#Lambda AOI Delta Psi Delta_sigma Psi_sigma\n#nm deg deg deg deg deg\n"
    + each_angle(lambda a: rows(NM, a, delta(a), psi(a), 0.1, 0.02, mark=" ")),
    "errors beside": wide(
        "nm,Psi 65°,err,Delta 65°,err,Psi 70°,err,Delta 70°,err",
        *(x for pair in zip(IN_PAIRS, [0.02, 0.1] * 2, strict=True) for x in pair),
    ),
}
WITHOUT_ERRORS = {
    "unsigned": "film\nnm\n" + each_angle(lambda a: rows(NM, a, psi(a), delta(a), 0, 0, mark=" ")),
    "Sentech": "; WAVELENGTH 65.00000 65.00000 70.00000 70.00000\n" + rows(NM, *IN_PAIRS, mark=" "),
    "Sentech with commas": ("; WAVELENGTH 65.0 65.0 70.0 70.0\n" + rows(NM, *IN_PAIRS, mark=" ")).replace(
        ".", ","
    ),
    "a graph": "Spectroscopic Data\nWavelength (nm)\tPsi (65.00, 70.00°)\t\tDelta (65.00, 70.00°)\n"
    + rows(NM, *IN_HALVES),
    "Greek": wide("λ (nm),Ψ (65°),Ψ (70°),Δ (65°),Δ (70°),Model Ψ (65°)", *IN_HALVES, psi(60)),
    "bare numbers": wide("wavelength,psi_65,delta_65,psi_70,delta_70", *IN_PAIRS),
    "radians": wide(
        "nm,Psi 65 deg (rad),Delta 65 deg (rad),Psi 70 deg (rad),Delta 70 deg (rad)", *np.radians(IN_PAIRS)
    ),
    "blocks": each_angle(lambda a: f"AOI = {a}\n" + wide("nm,Psi,Delta", psi(a), delta(a))),
    "interleaved": "angle,nm,psi,delta\n"
    + rows(
        np.tile([65, 70], 20), NM.repeat(2), *(np.c_[f(65), f(70)].ravel() for f in (psi, delta)), mark=","
    ),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, **options):
        path.write_text(text, "utf-8")
        return rr.read_channels(path, **options)

    path = tmp_path_factory.mktemp("channels") / "film.dat"
    return read


def looks(channels):
    return [(x.quantity, x.angle, x.polarisation) for x in channels]


@pytest.mark.parametrize("form", [*WITH_ERRORS, *WITHOUT_ERRORS])
def test_psi_and_delta_at_two_angles(read, form):
    channels = read((WITH_ERRORS | WITHOUT_ERRORS)[form], stack=STACK, na=0.3)
    assert sorted(looks(channels)) == [(name, angle, None) for name in ("delta", "psi") for angle in (65, 70)]
    assert len({x.sample for x in channels}) == 1 and channels[0].sample
    for x in channels:
        truth, error = (psi, 0.02) if x.quantity == "psi" else (delta, 0.1)
        assert x.wavelength == pytest.approx(NM, abs=1e-3)
        assert x.spectra == pytest.approx(truth(x.angle)[None], abs=1e-4)
        assert x.noise == (pytest.approx(np.full((1, 20), error)) if form in WITH_ERRORS else None)
        assert (x.stack.substrate, x.na) == ("Si", None)


def dynamic(angles):
    return f"\n{METHOD}Dynamic\nnm\n" + "".join(
        rows(NM, a, psi(a, at), delta(a, at), 0.01 * (at + 1), 0.1).replace(
            "\n", f"\t\t{at / 2 + a / 1000}\n"
        )
        for at in range(4)
        for a in angles
    )


@pytest.mark.parametrize("angles", [(70,), (65, 70)])
def test_the_times_of_a_dynamic_run_are_states(read, angles):
    channels = read(dynamic(angles), states="3, 0-1", range=(450, 900))
    assert looks(channels) == [(name, a, None) for a in angles for name in ("psi", "delta")]
    assert channels[-1].spectra == pytest.approx(np.array([delta(70, at)[3:] for at in (0, 1, 3)]))
    assert channels[0].noise == pytest.approx(np.outer([0.01, 0.02, 0.04], np.ones(17)))


def test_woollams_intensities_keep_their_own_wavelengths(read):
    text = (
        WITH_ERRORS["WVASE"] + rows(NM + 100, 0, T, 0.001, tag="pT\t") + rows(NM, 45, R, 0.002, tag="sRb\t")
    )
    *_, through, back = read(text + rows(NM, 45, R / 2, 0.002, tag="sRr\t"))
    assert looks([through, back]) == [("transmittance", 0, "p"), ("reflectance", 45, "s")]
    assert (through.wavelength, through.spectra[0]) == (pytest.approx(NM + 100), pytest.approx(T))
    assert back.spectra[0] == pytest.approx(R)


CARY = "Baseline 100%T,,film R,,film T,,\n" + "Wavelength (nm),%T,Wavelength (nm),%R,Wavelength (nm),%T,\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (wide("Wavelength (nm),%R,%T,Abs", 100 * R, 100 * T, 0.1), {}),
        (wide("nm,T,R", T, R), {}),
        (wide("nm,R,T", 100 * R, 100 * T), {"quantity": "percent"}),
        (wide("nm,Reflectance,fit,Transmission (%),T (K)", R, R / 2, 100 * T, 295), {}),
        (wide("nm,R1,R2,T1,T2", R / 2, R, T / 2, T), {"columns": "R2,T2"}),
        (CARY + rows(*(x[::-1] for x in (NM, 99 + R, NM, 100 * R, NM, 100 * T)), mark=","), {}),
        ("kind,nm,value\n" + rows(NM, R, mark=",", tag="R,") + rows(NM, T, mark=",", tag="T,"), {}),
    ],
)
def test_r_and_t_in_one_file(read, text, options):
    found = {x.quantity: x.spectra for x in read(text, **options)}
    assert found == {"reflectance": pytest.approx(R[None]), "transmittance": pytest.approx(T[None])}


def test_r_and_t_in_a_file_each(tmp_path):
    for name, values in (("R", R), ("T", T)):
        (tmp_path / f"{name}.asc").write_text(f"PE UV\nnm\n%{name}\n#DATA\n" + rows(NM, 100 * values))
    (tmp_path / "bare.csv").write_text(wide("nm,%T", 92 + R))
    back, through = rr.read_channels(tmp_path, bare=tmp_path / "bare.csv")
    assert (back.spectra[0], back.bare) == (pytest.approx(R), None)
    assert (through.spectra[0], through.bare[0]) == (pytest.approx(T), pytest.approx(0.92 + R / 100))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (wide("nm,R,T", R, T), {"quantity": "transmittance"}, [("transmittance", 0, None)]),
        (wide("nm,R,T", R, T), {"columns": 2, "angle": 8}, [("reflectance", 8, None)]),
        (wide("nm,Rs,Rp", R, T), {"angle": 60}, [("reflectance", 60, "s"), ("reflectance", 60, "p")]),
        (wide("nm,Rs,Rp", R, T), {"angle": 60, "polarisation": "P"}, [("reflectance", 60, "p")]),
        (wide("nm,Rs,Rp", R, T), {"columns": "Rs,Rp"}, [("reflectance", 0, None)]),
        (wide("nm,R AOI 30,R AOI 60", R, T), {}, [("reflectance", 30, None), ("reflectance", 60, None)]),
        (wide("nm,R 8°,T 0°", R, T), {}, [("reflectance", 8, None), ("transmittance", 0, None)]),
        (wide("nm,R 20°C,T 20°C", R, T), {}, [("reflectance", 0, None), ("transmittance", 0, None)]),
        ("nm,T,R\n" + rows(NM, 4, R, mark=",") + rows(NM, 77, T, mark=","), {}, [("reflectance", 0, None)]),
        (wide("nm,Psi,Delta", *IN_PAIRS[:2]), {"angle": 65}, [("psi", 65, None), ("delta", 65, None)]),
        ("Angle of incidence: 65\n" + wide("nm,Psi", psi(65)), {}, [("psi", 65, None)]),
        (rows(NM, *IN_PAIRS[:2]), {"quantity": "delta", "columns": 3, "angle": 65}, [("delta", 65, None)]),
        (WITH_ERRORS["WVASE"], {"angle": 70, "quantity": "psi"}, [("psi", 70, None)]),
        (WITH_ERRORS["CompleteEASE"], {"quantity": "reflectance"}, [("reflectance", 65, None)]),
    ],
)
def test_heads_and_options_settle_the_channels(read, text, options, expected):
    assert looks(read(text, **options)) == expected


def test_a_bare_delta_is_not_averaged_across_its_turn(read, tmp_path):
    (tmp_path / "bare.csv").write_text("nm,Delta\n" + rows(NM - 10, (NM - 610) / 10 % 360, mark=","))
    (channel,) = read(wide("nm,Delta", delta(70)), angle=70, bare=tmp_path / "bare.csv")
    assert (channel.bare[0] + 180) % 360 - 180 == pytest.approx((channel.wavelength - 600) / 10, abs=1.01)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (wide("nm,Psi,Delta", *IN_PAIRS[:2]), {}, "needs its angle"),
        (wide("nm,Rs,Ts", R, T), {}, "needs its angle"),
        (wide("nm,tan(Psi),cos(Delta)", R, T), {"angle": 70}, "sign of delta"),
        ("nm  TRIG\n" + rows(NM, 70, R, T), {}, "sign of delta"),
        ("; WAVELENGTH 70.0 70.0\n" + rows(NM, R, T, mark=" "), {}, "too small for degrees"),
        (WITH_ERRORS["WVASE"], {"angle": 60}, "psi at 65 deg.*none is at"),
        (WITH_ERRORS["WVASE"].replace("=4", "=4, TransmissionMeas=1"), {}, "no reflected psi"),
        (WITH_ERRORS["WVASE"].replace("36.500000", "3G.500000"), {}, "line 5: '3G.5"),
        (f"{METHOD}nm\n" + rows(NM, 70, psi(70), delta(70), 1), {}, "have 5 numbers"),
        (wide("nm,glass %T,film %T,film %R", T, T, R), {}, "do not pair up"),
        (wide("nm,T", 100 * T), {}, "percent-transmittance"),
        (dynamic([70]), {"states": 4}, "from 0 to 3"),
        (dynamic([70]), {"baseline": "MoS2"}, "retrieve_joint"),
    ],
)
def test_an_unclear_file_names_its_fault(read, text, options, cause):
    with pytest.raises(rr.InputError, match=cause):
        read(text, **options)


def test_counts_against_the_open_beam_are_a_transmittance(read, tmp_path):
    lamp, options = 20_000 + 10 * NM, {}
    for name, counts in (("dark", 900 + 0 * NM), ("open_beam", 900 + lamp), ("bare", 900 + 0.92 * lamp)):
        options[name] = tmp_path / f"{name}.csv"
        options[name].write_text(wide("nm,counts", counts))
    (channel,) = read(wide("nm,counts", 900 + T * lamp), **options)
    assert (channel.quantity, channel.spectra[0]) == ("transmittance", pytest.approx(T))
    assert channel.bare == pytest.approx(0.92)
    with pytest.raises(rr.InputError, match="as open_beam"):
        read(wide("nm,counts", T * lamp), mirror=options["open_beam"], quantity="transmittance")
    assert read(rows(NM, 100 * T), quantity="percent-transmittance")[0].spectra[0] == pytest.approx(T)


FLAKES = wide("nm,Flake 1,Flake 2,Flake 10", R, 2 * R, 3 * R)


@pytest.fixture(scope="module")
def flakes(read, tmp_path_factory):
    def flakes(table, spectra=FLAKES, **options):
        path.write_text(table, "utf-8")
        return read(spectra, thicknesses=path, stack="hBN 5 / film ? / Si", **options)

    path = tmp_path_factory.mktemp("flakes") / "afm.csv"
    return flakes


@pytest.mark.parametrize(
    "table",
    [
        "flake,thickness_nm\nflake_10,120\nFLAKE-01,2.5\nflake2,30\n",
        "AFM, 3 May\n\nSample;Height (µm);Error (µm);Notes\nflake 2;0,03;0,001;torn\nflake 1;0,0025;0,001\n"
        "flake 10;0,12;0,002;\nMeasured by Ana\n",
        "d (Å)\tname\n25\tflake_1.txt\n300\tflake_2.txt\n1200\tflake_10.txt\n",
        ",flake,oxide_nm,afm_nm\n0,10,285,120\n1,1,285,2.5\n2,2,285,30\n",
        "flake,thickness\n,(um)\nflake 1,0.0025\nflake 2,30 nm\nflake 10,0.12 ± 0.01\n",
        "flake 1  2.5 nm\nflake 2  30 nm\nflake 10  120 nm\n",
        "Thickness (nm)\n2,5\n30\n120\n",
        "2.5\n30\n120\n",
    ],
)
def test_each_spectrum_gets_its_thickness(flakes, table):
    channels = flakes(table)
    assert [[layer.nm for layer in x.stack.layers] for x in channels] == [[5, 2.5], [5, 30], [5, 120]]
    assert np.array([x.spectra for x in channels]) == pytest.approx(np.outer([1, 2, 3], R)[:, None])
    assert len({x.sample for x in channels}) == 3


def test_ranges_of_thickness(flakes):
    found = [x.stack.layers[1].nm for x in flakes("name,nm\nflake 1,10-60\nflake 2,=30\nflake 10,?\n")]
    assert found == [(10, 60), (30, 30), (0, 10_000)]
    (only,) = flakes("flake,min (um),max (um)\nflake 1,0.01,0.06\nflake 2,0.02,0.03\n", columns="Flake 2")
    assert only.stack.layers[1].nm == (20, 30)


def test_r_and_t_of_one_flake_are_one_sample(flakes):
    channels = flakes("a,10\nb,20\n", wide("nm,a %R,b %R,b %T,a %T", R, R, T, T))
    assert [(x.sample, x.stack.layers[1].nm) for x in channels] == [
        ("a", 10),
        ("b", 20),
        ("b", 20),
        ("a", 10),
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("flake 1,5\nflake 2,6\nflake 11,7\n", "no row for 'Flake 10'. No spectrum is named 'flake 11'"),
        ("flake 1,5\nflake 2,6\nflake 10,7\nflake 3,8\n", "a row for 'flake 3', but"),
        ("flake 1,5\nflake 2,6\nflake 10,7\nflake 02,8\n", "exactly one row.*'Flake 2'"),
        ("5\n6\n", "2 thicknesses, but there are 3"),
        ("flake 1,5\nflake 2,thin\nflake 10,7\n", "line 2: 'thin'"),
        ("flake 1;5\nflake 2;1,200\nflake 10;7\n", "decimals or thousands"),
        ("flake,thickness\nflake 1,5,5\nflake 2,6,1\nflake 10,7,2\n", "semicolons"),
        ("flake 1,5,1\nflake 2,6,1\nflake 10,7,1\n", "which column"),
        ("flake 1,5\nflake 2,60-10\nflake 10,7\n", "line 2.*lower end"),
        ("5e-9\n6e-9\n7e-9\n", "too small for nm"),
        ("flake,thickness\n", "holds no thicknesses"),
    ],
)
def test_a_fault_in_the_thicknesses_is_named(flakes, table, cause):
    with pytest.raises(rr.InputError, match=cause):
        flakes(table)


@given(st.lists(st.sampled_from([*'125.,;\t \n\n"#-?=', "flake ", "nm", "min", "thickness"]), max_size=30))
def test_any_text_gives_thicknesses_or_a_clear_error(flakes, words):
    try:
        assert len(flakes("".join(words))) == 3
    except rr.InputError as error:
        assert "afm.csv" in str(error)


def test_a_file_headed_r_beside_one_headed_t_is_a_reflectance(tmp_path):
    for name, values in (("R", R), ("T", T)):
        (tmp_path / f"{name}.csv").write_text(f"nm,{name}\n" + rows(NM, values, mark=","))
    r, t = rr.read_channels([tmp_path / "R.csv", tmp_path / "T.csv"], stack="film 80 / glass")
    assert (r.quantity, t.quantity) == ("reflectance", "transmittance")
    assert np.ravel([r.spectra, t.spectra]) == pytest.approx(np.ravel([R, T]), abs=1e-6)
