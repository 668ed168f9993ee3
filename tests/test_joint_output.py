"""What becomes of a joint result, or of one in other light: its files, pictures, words and analyses."""

import csv
import re
from dataclasses import fields, replace
from functools import cache
from html import unescape
from xml.etree import ElementTree

import numpy as np
import planted
import pytest
import tmm
import xarray

import reflectornn as rr
from reflectornn.analysis.excitons import absorption_of
from reflectornn.api.replay import channels_of
from reflectornn.cli.publish import plot
from reflectornn.cli.retrieve import print_summary
from reflectornn.output.channel_figure import shown_channels
from reflectornn.output.folder import reserving, result_files
from reflectornn.output.netcdf import write_netcdf
from reflectornn.output.pictures import draw
from reflectornn.retrieval.result import Parameter
from reflectornn.retrieval.summary import parameter_lines

W = planted.WAVELENGTH
TEXT = "=<script>a/b $^$ 雲母"
ODD = "It wants a larger n than the others."


@cache
def plain():
    run = planted.run()
    return rr.retrieve(W, run.spectra, stimulus=[20, 50, 80, 110, 140], stimulus_unit="C", **run.stated)


def channel(name, wavelength, clean, nm=25, noise_level=0.001, **fields):
    """As if it had been fitted exactly."""
    clean = np.atleast_2d(clean)
    stack = rr.Stack([rr.Film(nm), rr.Layer("SiO2", (287, 287))], "Si").with_materials(
        lambda x: rr.Material(wavelength, rr.material(x).nk(wavelength), str(x))
    )
    usual = {
        **dict.fromkeys(("sample", "instrument", "na", "polarisation", "bare", "noise")),
        "quantity": "reflectance",
        "angle": 0.0,
        "spectra": clean + np.random.default_rng(1).normal(0, noise_level, clean.shape),
        "thicknesses": np.full(len(clean), np.mean(nm) + 0.5),
        "thicknesses_std": np.full(len(clean), 0.25),
        "disagreement": "",
        "left_out": np.zeros(clean.shape, bool),
    }
    return rr.ChannelResult(name=name, wavelength=wavelength, fit=clean, stack=stack, **usual | fields)


@cache
def ellipsometer():
    """Its delta goes round the end of its branch, and so do some of its points before their fit does."""
    axis = np.linspace(400, 800, 150)
    indices = np.transpose(
        [1 + 0 * axis, planted.film(0, axis), *(rr.material(x).nk(axis) for x in ("SiO2", "Si"))]
    )
    found = [
        tmm.ellips(n, [np.inf, 3, 287, np.inf], np.radians(70), w) for n, w in zip(indices, axis, strict=True)
    ]
    psi, delta = (np.degrees([x[name] for x in found]) for name in ("psi", "Delta"))
    delta = (delta - delta[75] + 0.01) % 360
    about = {"nm": 3, "noise_level": 0.1, "sample": "thin", "instrument": TEXT, "angle": 70.0}
    wrapped = channel("4 (thin, delta)", axis, delta, quantity="delta", **about)
    wrapped.spectra[0, 75] = 359.9
    return channel("3 (thin, psi)", axis, psi, quantity="psi", noise=np.full((1, 150), 0.1), **about), wrapped


@cache
def joint():
    axis, result = np.linspace(450, 700, 90), plain()
    slanted = planted.by_tmm(axis, [(planted.film(0, axis), 40), ("SiO2", 287)], "Si", "p", 45)
    channels = [
        channel("1", W, result.fit, spectra=result.spectra, bare=result.bare, na=0.0, sample=""),
        channel(
            f"2 ({TEXT})",
            axis,
            slanted,
            (10, 60),
            sample=TEXT,
            angle=45.0,
            polarisation="p",
            disagreement=ODD,
        ),
        *ellipsometer(),
    ]
    channels[1].spectra[0, [7, 50]] = np.nan, 0.9  # a gap and a spike
    channels[1].left_out[0, [7, 50]] = True
    return replace(result, channels=channels)


def flakes(count, pixels=30):
    axis = np.linspace(440, 760, pixels)
    first = channel("1", axis, 0.3 + 0.1 * np.sin(axis / 40))
    noise = np.random.default_rng(2).normal(0, 0.001, (count, 1, pixels))
    channels = [
        replace(
            first,
            name=f"{at + 1} (f{at})",
            sample=f"f{at}",
            spectra=first.fit * at / 50 + x,
            fit=first.fit * at / 50,
        )
        for at, x in enumerate(noise)
    ]
    return replace(plain(), channels=channels)


def as_delta(shift):
    """The plain series as a delta that is `shift` degrees along its circle."""
    spectra, fit = ((100 * x + shift) % 360 for x in (plain().spectra, plain().fit))
    settings = plain().settings | {"quantity": "delta", "angle": 70.0}
    return replace(plain(), spectra=spectra, fit=fit, bare=None, settings=settings)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return rr.save(joint(), tmp_path_factory.mktemp("joint"), report=True)


def assert_same(ours, theirs, names):
    for one, other in zip(ours, theirs, strict=True):
        for name in (x.name for x in fields(names)):
            np.testing.assert_equal(getattr(one, name), getattr(other, name), name)
            assert np.shape(getattr(one, name)) == np.shape(getattr(other, name)), name


def test_every_field_of_every_channel_reopens(saved):
    assert_same(rr.load(saved).channels, joint().channels, rr.ChannelResult)


def test_plain_xarray_finds_each_channel(saved):
    data = xarray.load_dataset(saved / "result.nc")
    spectra = np.split(data["channel_spectra"].values, data["channel_spectra_count"].values.cumsum())
    assert data["channel_name"].values[1] == f"2 ({TEXT})"
    np.testing.assert_equal(spectra[1], joint().channels[1].spectra[0])


def test_many_channels_take_little_more_room_than_their_spectra_and_fits(tmp_path):
    write_netcdf(result := flakes(48, 1489), tmp_path / "result.nc")
    assert (tmp_path / "result.nc").stat().st_size < 1.2 * 48 * 1489 * 2 * 8
    assert_same(rr.load(tmp_path).channels, result.channels, rr.ChannelResult)


def test_a_result_gives_back_its_channels():
    assert_same(channels_of(joint()), joint().channels, rr.Channel)
    (only,) = channels_of(replace(plain(), settings=plain().settings | {"angle": 30.0, "polarisation": "s"}))
    assert (only.angle, only.polarisation, only.na, only.stack) == (30, "s", 0, plain().stack)
    assert np.array_equal([*only.spectra, *only.bare], [*planted.run().spectra, planted.run().bare])
    with pytest.raises(rr.InputError, match="stack was stated"):
        channels_of(replace(plain(), stack=None, settings=plain().settings | {"stack": None}))


def test_the_table_of_channels(saved):
    with (saved / "channels.csv").open(encoding="utf-8", newline="") as file:
        _, slanted, psi, delta = csv.DictReader(file)
    assert (slanted["sample"], psi["instrument"], slanted["disagreement"]) == (f"'{TEXT}", f"'{TEXT}", ODD)
    assert [slanted[x] for x in ("stated_low_nm", "stated_high_nm", "thickness_nm")] == ["10", "60", "35.5"]
    assert (slanted["stack"], slanted["angle_deg"], slanted["na"]) == (
        "film 10-60 / SiO2 =287 / Si",
        "45",
        "",
    )
    assert [float(x["residual_rms"]) for x in (slanted, delta)] == pytest.approx([0.001, 0.1], rel=0.2)


def test_a_plain_result_removes_the_table_of_a_joint_one_but_not_a_users_own(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("reflectornn.output.pictures.write_picture", lambda _, path, **__: path.touch())
    table = tmp_path / "channels.csv"
    assert {x.name for x in rr.save(joint(), tmp_path).iterdir()} == set(result_files(joint=True))
    rr.save(plain(), tmp_path, overwrite=True)
    assert not table.exists()
    table.write_text("channel,sample,thickness\n1,thin,3\n")
    rr.save(plain(), tmp_path, overwrite=True)
    with (
        pytest.raises(rr.InputError, match="replace the input"),
        reserving(tmp_path, result_files(joint=True), True, [table]),
    ):
        pass
    with pytest.raises(rr.InputError, match="replace the input"):
        rr.save(
            replace(joint(), settings=joint().settings | {"files": {"nm": table.name}}),
            tmp_path,
            overwrite=True,
        )
    assert table.read_text().endswith("thin,3\n")


def test_the_report_names_the_channel_that_disagrees(saved):
    page = (saved / "report.html").read_text("utf-8")
    assert "<script" not in page
    marked = "".join(re.findall('<tr class="marked">(.*)</tr>', page))
    cells = [unescape(x) for x in re.findall("<td.*?>(.*?)</td>", marked)]
    assert cells[::2] == [
        f"2 ({TEXT})",
        "reflectance, at 45°, p-polarised",
        "35.50\xa0±\xa00.25",
        f"Disagrees. {ODD}",
    ]
    assert 'alt="Each channel against its fit"' in page
    assert "isotropic film" in page


def test_each_channel_is_drawn_in_its_own_units_and_delta_without_jumps():
    axes = draw(joint(), "channels", "eV").axes
    assert [x.get_ylabel() for x in axes[::2]] == ["Reflectance", "Reflectance", "Ψ (°)", "Δ (°)"]
    assert ["disagrees" in x.get_title() for x in axes[::2]] == [False, True, False, False]
    assert axes[2].lines[0].get_xdata() == pytest.approx(1239.841984 / joint().channels[1].wavelength)
    assert np.nanmax(abs(np.diff(ellipsometer()[1].fit))) > 300
    assert np.nanmax(abs(np.diff(axes[6].lines[1].get_ydata()))) < 180
    assert abs(axes[7].lines[0].get_ydata()).max() < 0.5


def test_of_very_many_channels_the_worst_are_shown():
    channels = flakes(200).channels
    channels[150] = replace(channels[150], disagreement=ODD)
    channels[199] = replace(channels[199], fit=channels[199].fit + 0.05)
    channels[:100] = [replace(x, fit=x.spectra) for x in channels[:100]]
    shown = [int(x.sample[1:]) for x in shown_channels(replace(plain(), channels=channels))]
    assert (len(shown), shown[0] >= 100, 150 in shown, shown[-1]) == (48, True, True, 199)


def test_the_command_draws_the_channels_with_names_as_text(saved, tmp_path):
    plot(saved, tmp_path / "a.svg", "channels")
    assert f"2 ({TEXT}) disagrees" in set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    with pytest.raises(rr.InputError, match="Only a joint result"):
        draw(plain(), "channels")


def test_the_summary_gives_each_sample_and_who_disagrees(capsys):
    print_summary(replace(joint(), settings=joint().settings | {"preparation": []}))
    for words in (capsys.readouterr().out, unescape(re.sub("</th><td.*?>", ": ", joint()._repr_html_()))):
        assert "Channels: 4, on 3 samples (reflectance, psi, delta)" in words
        assert f"{TEXT}: 35.50 +- 0.25 nm; thin: 3.50 +- 0.25 nm" in words
        assert f"Channel 2 ({TEXT}) disagrees: {ODD}" in words
    assert "<script" not in joint()._repr_html_()


def test_hundreds_of_parameters_take_a_few_lines():
    many = {
        f"channel {at} {name}": Parameter.of(np.full(5, at / 100), np.full(5, 0.01), unit, 0)
        for at in range(2, 201)
        for name, unit in (("gain", ""), ("film thickness", "nm"))
    }
    result = replace(joint(), parameters=plain().parameters | many)
    lines = parameter_lines(result)
    assert lines[1:] == [
        *parameter_lines(plain()),
        "  gain, in 199 more: 0.02 to 2",
        "  film thickness, in 199 more: 0.02 to 2 nm",
    ]
    assert len(flakes(200)._repr_html_()) < 2 * len(plain()._repr_html_())


def test_a_joint_retrieval_is_drawn_as_measured_and_can_be_run_again_from_its_file(tmp_path):
    axis, run = np.linspace(450, 750, 50), planted.run()
    other = planted.noisy([planted.by_tmm(axis, [(planted.film(0, axis), 12), ("SiO2", 287)], "Si", "s", 40)])
    channels = [
        rr.Channel(axis, other, stack="film 12 / SiO2 287 / Si", angle=40, polarisation="s"),
        rr.Channel(W[::2], run.spectra[:2, ::2], stack=planted.STACK, na=0),
    ]
    write_netcdf(
        result := rr.retrieve_joint(channels, baseline=run.hidden["baseline"]), tmp_path / "result.nc"
    )
    assert_same((reopened := rr.load(tmp_path)).channels, result.channels, rr.ChannelResult)
    assert rr.retrieve_joint(channels_of(reopened), baseline=run.hidden["baseline"]).n == pytest.approx(
        result.n
    )
    spectra = draw(reopened, "fit").axes[0]
    assert spectra.get_title().endswith("Channel 2 (R)")
    assert np.array_equal(spectra.lines[2].get_xydata(), np.c_[W, run.spectra[1]][::2])


@pytest.mark.parametrize("quantity", ["reflectance", "transmittance"])
def test_the_sensitivity_map_keeps_the_light_of_its_result(quantity):
    axis = W[::6]
    spectra = planted.noisy(
        [
            [
                tmm.coh_tmm("p", [1, planted.film(step, w), 1.5], [np.inf, 25, np.inf], np.radians(50), w)[
                    quantity[0].upper()
                ]
                for w in axis
            ]
            for step in (0, 0.3)
        ]
    )
    light = {"quantity": quantity, "angle": 50, "polarisation": "p", "stack": "film 25 / 1.5; backside 0"}
    found = rr.sensitivity(rr.retrieve(axis, spectra, baseline=planted.film(0, axis), **light))
    assert found.n == pytest.approx(planted.film(0.3, axis).real, rel=0.01)
    assert quantity.capitalize() in [x.get_ylabel() for x in draw(found).axes]


def test_the_analyses_do_not_depend_on_where_delta_wraps():
    smooth, wrapped = as_delta(100), as_delta(-100 * np.median(plain().fit))
    assert abs(wrapped.spectra - wrapped.fit).max() > 300
    assert rr.correlation(wrapped).matrix == pytest.approx(rr.correlation(plain()).matrix)
    assert absorption_of(wrapped, 2).noise == pytest.approx(absorption_of(smooth, 2).noise)
    assert np.diff(absorption_of(wrapped, 2).spectrum) == pytest.approx(
        np.diff(absorption_of(smooth, 2).spectrum)
    )
    spectra, residual = draw(wrapped, "fit").axes[:2]
    assert spectra.get_ylabel() == "Δ (°), at 70°"
    assert max(np.nanmax(abs(np.diff(x.get_ydata()))) for x in spectra.lines[1::2]) < 180
    assert max(abs(x.get_ydata()).max() for x in residual.lines) < 1


def test_analyses_refuse_what_they_would_get_wrong():
    with pytest.raises(rr.InputError, match="joint result"):
        rr.sensitivity(joint())
    with pytest.raises(rr.InputError, match="reflectance; reflectance, at 30°"):
        rr.correlation([plain(), replace(plain(), settings=plain().settings | {"angle": 30.0})])


def test_an_export_says_what_was_measured(tmp_path):
    about = rr.export(joint(), tmp_path / "a.yml", 0).read_text("utf-8")
    assert "from reflectance and ellipsometric spectra" in about
    assert "isotropic values" in about
    assert "in-plane values" in rr.export(plain(), tmp_path / "b.yml", 0).read_text("utf-8")
