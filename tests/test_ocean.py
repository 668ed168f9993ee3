"""Ocean spectrometers: the seatease emulator, and seabreeze's own classes over made-up hardware."""

import itertools
import struct
import sys
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import planted
import pytest
import seabreeze.spectrometers
import seatease.spectrometers
import usb.core
from lab import SAMPLE
from planted import STACK, error
from seabreeze import pyseabreeze
from seabreeze.pyseabreeze.protocol import OBP2Protocol
from seabreeze.pyseabreeze.transport import IPv4Transport

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.live import processor
from reflectornn.measurement.bad_pixels import saturated

pytestmark = pytest.mark.usefixtures("unrendered")
AXIS = np.linspace(400, 800, 200)
RESPONSE = [0.97, -1.5e-6, -1e-12]


def quietly(source, output, **options):
    return rr.watch(source, output, page=False, report=False, tell=lambda _: None, **{**SAMPLE, **options})


@pytest.fixture
def spectrometer():
    with closing(seatease.spectrometers.Spectrometer.from_first_available()) as device:
        yield device


def test_the_frame_after_a_change_of_exposure_is_dropped(spectrometer, monkeypatch):
    expose, held = spectrometer.intensities, [spectrometer.intensities()]

    def running_freely():
        held.append(expose())
        return held.pop(0)

    monkeypatch.setattr(spectrometer, "intensities", running_freely)
    readings = iter(source := rr.Ocean(0.01, 4, spectrometer))
    short = next(readings)
    source.exposure = 0.03
    long = next(readings)
    # The emulator's peak gains 10,000 counts a second over 105, with noise of 2.9 in each frame.
    assert [x.values.max() - 105 for x in (short, long)] == pytest.approx([100, 300], abs=6)
    assert short.values[:1000].std() == pytest.approx(2.9 / 2, rel=0.1)
    assert (short.exposure, long.exposure, long.quantity) == (0.01, 0.03, "counts")
    with pytest.raises(rr.InputError, match="exposes for"):
        next(iter(rr.Ocean(99, 1, spectrometer)))


def test_capture_saves_counts_with_their_exposure(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "seabreeze.spectrometers", seatease.spectrometers)
    app(["capture", str(tmp_path / "mirror.txt"), "--exposure", "0.02"], standalone_mode=False)
    saved = rr.read_spectra(tmp_path / "mirror.txt")
    assert (saved.quantity, list(saved.exposure)) == ("counts", [0.02])
    assert saved.values.max() == pytest.approx(305, abs=5)
    assert not seatease.spectrometers.list_devices()[0].is_open


def test_raw_counts_from_a_spectrometer_are_followed_as_the_batch_reads_them(
    spectrometer, tmp_path, monkeypatch
):
    axis, frames, shown = spectrometer.wavelengths(), itertools.count(), []
    lamp, show = 2e5 * np.exp(-(((axis - 600) / 200) ** 2)), processor.Processor._show

    def counts(reflectance):
        return 100 + 0.01 * lamp * reflectance + np.random.default_rng(next(frames)).normal(0, 1, len(axis))

    for name, values in (("dark", counts(0)), ("mirror", counts(0.9))):
        np.savetxt(tmp_path / f"{name}.txt", np.c_[axis, values])
    lit = rr.reflectance(axis, STACK, planted.film(0, axis))
    monkeypatch.setattr(spectrometer, "intensities", lambda: counts(lit))
    monkeypatch.setattr(processor.Processor, "_show", lambda *x: (shown.append(x[2]), show(*x)))
    options = {"dark": tmp_path / "dark.txt", "mirror": tmp_path / "mirror.txt", "mirror_reflectance": 0.9}
    result = quietly(rr.Ocean(0.01, 2, spectrometer), tmp_path / "out", frames=2, range=(560, 700), **options)
    assert error(result, planted.film(0, result.wavelength)) < 0.003
    assert shown[0] == pytest.approx(result.spectra[0], nan_ok=True)


def made_up(counts, full_scale=65535.0, response=RESPONSE, masked=(0, 1, 2), model="FLAMES", buffer=None):
    """seabreeze's own `Spectrometer`, on a device whose raw frames come from `counts`."""
    device = MagicMock(pyseabreeze.SeaBreezeDevice, model=model)
    device.f = SimpleNamespace(
        spectrometer=SimpleNamespace(
            get_intensities=lambda: np.array(counts(), float),
            get_wavelengths=lambda: AXIS,
            get_electric_dark_pixel_indices=lambda: list(masked),
            get_maximum_intensity=lambda: full_scale,
            get_integration_time_micros_limits=lambda: (1000, 10**7),
            set_integration_time_micros=lambda micros: None,
        ),
        nonlinearity_coefficients=response
        and SimpleNamespace(get_nonlinearity_coefficients=lambda: response),
        data_buffer=buffer,
    )
    return type("MadeUp", (seabreeze.spectrometers.Spectrometer,), {"_backend": pyseabreeze})(device)


def ramp():
    return np.r_[[1500] * 3, np.linspace(2000, 60_000, 197)]


def reference(path, *header, counts=None):
    columns = np.c_[AXIS, ramp() if counts is None else counts]
    np.savetxt(path, columns, delimiter="\t", header="\n".join(header), comments="")
    return path


def ocean_view(dark, linear):
    return (
        "Integration Time (sec): 1.000000E-2",
        f"Electric dark correction enabled: {str(dark).lower()}",
        f"Nonlinearity correction enabled: {str(linear).lower()}",
        ">>>>>Begin Spectral Data<<<<<",
    )


@pytest.mark.parametrize(
    ("header", "linearise", "expected"),
    [
        *((ocean_view(*both), None, both) for both in itertools.product((False, True), repeat=2)),
        (
            [
                "Correct for Electrical Dark: Yes (USB4F01)",
                "Correct for Detector Non-linearity: No (USB4F01)",
            ],
            None,
            (True, False),
        ),
        (["Integration Time (sec): 0.01", "wavelength_nm\tcounts"], None, (False, False)),
        ([], True, (False, True)),
        ([], False, (False, False)),
    ],
)
def test_frames_are_corrected_as_the_references_were(tmp_path, header, linearise, expected):
    source = rr.Ocean(0.01, 2, device := made_up(ramp), linearise)
    source.match([reference(tmp_path / name, *header) for name in ("dark.txt", "mirror.txt")])
    assert next(iter(source)).values == pytest.approx(device.intensities(*expected))


@pytest.mark.parametrize(
    ("headers", "linearise", "response", "words"),
    [
        ([(), ()], None, RESPONSE, "does not say whether"),
        ([ocean_view(True, True), ()], None, RESPONSE, "does not say that it is too"),
        ([ocean_view(True, True), ocean_view(True, False)], None, RESPONSE, "in one way"),
        ([ocean_view(False, False)], True, RESPONSE, "Leave out linearise"),
        ([ocean_view(False, True)], None, None, "cannot do that"),
    ],
)
def test_references_that_frames_might_not_match_are_refused(tmp_path, headers, linearise, response, words):
    source = rr.Ocean(0.01, 1, made_up(ramp, response=response), linearise)
    with pytest.raises(rr.InputError, match=words):
        source.match([reference(tmp_path / f"{at}.txt", *header) for at, header in enumerate(headers)])
        next(iter(source))


@pytest.mark.parametrize("response", [None, [0.0, 0.0], [1.0, np.nan], [0.0, 1.0]])
def test_coefficients_that_were_never_programmed_are_not_used(response):
    assert list(next(iter(rr.Ocean(0.01, 1, made_up(ramp, response=response)))).values) == list(ramp())


def test_a_non_linear_detector_gives_the_true_reflectance(tmp_path, monkeypatch):
    scene, rng = {}, np.random.default_rng(0)

    def counts():
        light = linear = np.r_[[0] * 3, np.linspace(3e4, 6e4, 197)] * scene["reflectance"]
        for _ in range(20):
            light = linear * np.polyval(RESPONSE[::-1], light)
        return 1500 + light + rng.normal(0, 3, 200)

    monkeypatch.setattr(seabreeze.spectrometers.Spectrometer, "from_serial_number", lambda _: made_up(counts))
    files = {name: tmp_path / f"{name}.txt" for name in ("dark", "mirror")}
    for scene["reflectance"], file in zip((0, 0.9), files.values(), strict=True):
        app(["capture", str(file), "--exposure", "0.01"], standalone_mode=False)
    scene["reflectance"] = rr.reflectance(AXIS, STACK, planted.film(0, AXIS))
    options = {**files, "mirror_reflectance": 0.9, "range": (420, 780), "frames": 1}
    result = quietly(rr.Ocean(0.01, 4), tmp_path / "out", **options)
    assert result.spectra[0] == pytest.approx(
        np.interp(result.wavelength, AXIS, scene["reflectance"]), abs=3e-4
    )

    for file in files.values():
        app(
            ["capture", str(file), "--exposure", "0.01", "--no-linearise", "--overwrite"],
            standalone_mode=False,
        )
    with pytest.raises(rr.InputError, match="corrected for non-linearity, but the references are not"):
        quietly(rr.Ocean(0.01, 4), tmp_path / "out", overwrite=True, **options)


@pytest.mark.parametrize("linearise", [False, True])
@pytest.mark.parametrize("full_scale", [64_000.0, 200_000.0, 62_500.0])
def test_one_pixel_that_saturates_in_one_frame_is_known(full_scale, linearise):
    frames = np.tile(ramp(), (3, 1))
    frames[2, 50] = full_scale
    source = rr.Ocean(0.01, 2, made_up(iter(frames).__next__, full_scale, [0.9, -1e-7]), linearise)
    assert np.flatnonzero(saturated(next(iter(source)).values[None], None)).tolist() == [50]


@pytest.mark.parametrize("full_scale", [64_000, 200_000])
def test_files_at_the_full_scale_of_a_maya_or_a_qe_pro(full_scale):
    assert np.flatnonzero(saturated(np.r_[ramp(), full_scale][None], None)).tolist() == [200]


def test_a_qe_pro_gives_the_present_and_not_its_buffer():
    held, now = [np.full(200, 1.0)] * 50, {"counts": 2.0}

    def counts():
        return held.pop(0) if held else np.full(200, now["counts"])

    readings = iter(rr.Ocean(0.01, 2, made_up(counts, response=None, model="QE-PRO", buffer=held)))
    assert set(next(readings).values) == {2}
    held += [np.full(200, 2.0)] * 50
    now["counts"] = 3.0
    assert set(next(readings).values) == {3}
    with pytest.raises(rr.InputError, match="buffer cannot be cleared"):
        next(iter(rr.Ocean(0.01, 1, made_up(counts, model="QEPRO"))))


@pytest.fixture
def two_sts(monkeypatch):
    """Models that only pyseabreeze knows. Its own code runs, down to the messages."""
    counts = np.r_[np.linspace(1000, 15_000, 1503), [500] * 13].astype("<u2")
    ports = [
        MagicMock(idVendor=0x0999, idProduct=0x1000, bus=1, address=at, default_timeout=100) for at in (1, 2)
    ]

    def query(protocol, message, **_):
        return {
            0x100: f"ST0000{protocol.transport._device.identity[3]}".encode(),
            0x1100: struct.pack("<3f", 1, 350, 0.3),
            0x1200: struct.pack("<4f", 2, *RESPONSE),
            0x1C00: bytes(32) + counts.tobytes(),
        }[message]

    monkeypatch.setattr(seabreeze.spectrometers, "list_devices", list)
    monkeypatch.setattr(usb.core, "find", lambda custom_match, **_: filter(custom_match, ports))
    monkeypatch.setattr(OBP2Protocol, "query", query)
    monkeypatch.setattr(OBP2Protocol, "send", lambda *_, **__: None)
    monkeypatch.setattr(IPv4Transport, "list_devices", lambda **_: pytest.fail("It asked the network."))
    return counts


def test_a_model_that_only_pyseabreeze_knows(two_sts):
    for serial in (None, "ST00002"):
        with closing(iter(rr.Ocean(0.01, 1, serial))) as readings:
            reading = next(readings)
        light = two_sts - 500.0
        assert reading.values == pytest.approx(500 + light / np.polyval(RESPONSE[::-1], light))
        assert reading.wavelength[[0, -1]] == pytest.approx([350, 804.5])
    with pytest.raises(rr.InputError, match="none has the serial number ST00003"):
        next(iter(rr.Ocean(0.01, 1, "ST00003")))
