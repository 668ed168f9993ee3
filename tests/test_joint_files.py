"""From a lab's files to a joint result, and from that to a baseline. The spectra come from `tmm`."""

from functools import cache

import numpy as np
import pytest
import tmm

import reflectornn as rr
from reflectornn.api.fingerprint import fingerprint, input_paths
from reflectornn.cli import app
from reflectornn.experiment_file import read_experiment
from reflectornn.from_files import open_experiment
from reflectornn.live.history import Board
from reflectornn.live.plots import Plots

NM = np.linspace(450, 780, 56)
N = 1.6 + 0.02 / (NM / 1000) ** 2  # near 1.95 it would cancel the reflection of silicon, which leaves n open
RNG = np.random.default_rng(5)


@cache
def seen(what, nm, substrate="Si", degrees=0, polarisation="s", index=0.0):
    """`index` is added to the film's."""
    media = zip(N + index, rr.material(substrate).nk(NM), NM, strict=True)
    each = [([1, n, below], [np.inf, nm, np.inf], np.radians(degrees), w) for n, below, w in media]
    if what in "RT":
        return np.array([tmm.coh_tmm(polarisation, *x)[what] for x in each])
    angles = np.degrees([tmm.ellips(*x)["psi" if what == "psi" else "Delta"] for x in each])
    return angles if what == "psi" else (180 - angles) % 360  # from tmm's convention to Woollam's


def write(path, heads, *columns, noise=5e-4):
    values = np.array(columns) + RNG.normal(0, noise, np.shape(columns))
    np.savetxt(path, np.c_[NM, values.T], "%.6f", ",", header=f"nm,{heads}", comments="", encoding="utf-8")


def run(*words):
    app([*map(str, words), *["--no-report"] * (words[0] == "retrieve")], standalone_mode=False)


def assert_found(result, within=0.02):
    assert result.trusted.all(), result.reasons
    assert result.n[0] == pytest.approx(np.interp(result.wavelength, NM, N), abs=within)


@pytest.fixture(scope="module")
def flakes(tmp_path_factory):
    """The folder of a joint result of three flakes."""
    folder = tmp_path_factory.mktemp("flakes")
    write(folder / "flakes.csv", "A,B,C", *(seen("R", nm) for nm in (40, 150, 95)))
    (folder / "afm.csv").write_text("flake,height (um)\nc,0.098\na,0.039\nb,0.120-0.180\n")
    stated = ["--stack", "film ? / Si", "--na", 0, "--dispersion", "clear"]
    run(
        "retrieve",
        folder / "flakes.csv",
        "--thicknesses",
        folder / "afm.csv",
        *stated,
        "-o",
        folder / "joint",
    )
    return folder / "joint"


def test_flakes_and_a_table_of_thicknesses(flakes):
    assert_found(result := rr.load(flakes))
    assert {x.sample: x.thickness for x in result.channels} == pytest.approx(
        {"a": 40, "b": 150, "c": 95}, abs=2
    )


def test_an_ellipsometers_first_time(tmp_path, capsys):
    rows = [
        f"{w:.3f}\t70\t{psi:.4f}\t{delta:.4f}\t0.02\t0.02\t\t{minutes}\n"
        for minutes, nm in ((0.5, 60), (1.5, 90))
        for w, psi, delta in zip(
            NM,
            *(seen(x, nm, degrees=70) + RNG.normal(0, 0.02, len(NM)) for x in ("psi", "delta")),
            strict=True,
        )
    ]
    (path := tmp_path / "run.dat").write_text("\nVASEmethod[]\nDynamic\nnm\n" + "".join(rows))
    run("inspect", path, "-o", tmp_path / "seen.png")
    assert capsys.readouterr().out.count("Angle: 70 degrees") == 2
    assert_found(result := rr.retrieve_files(path, stack="film 55 / Si", states=0, dispersion="clear"))
    assert (list(result.stimulus), result.stimulus_unit) == ([0.5], "min")
    assert result.thickness == pytest.approx(60, abs=0.5)
    assert Board.of(result, "").scene.quantity == "psi"
    with pytest.raises(rr.InputError, match="with a stack"):
        rr.retrieve_files(path, baseline="SiO2", bare=path)


EXPERIMENT = """
stack = 'film 100 / 1.5; backside 0'
na = 0
dispersion = 'clear'
angle = 45

[[Channel]]
Series = 'data\\\\R.csv'
sample = 'slide'
polarisation = 'S'

[[channel]]
series = 'data/wafer.csv'
stack = 'film 60 / Si'
angle = false
range = [500, 700]
"""


@pytest.fixture
def experiment(tmp_path):
    (tmp_path / "data").mkdir()
    write(tmp_path / "data/R.csv", "20 C,80 C", *(seen("R", 105, "1.5", 45, index=x) for x in (0, 0.03)))
    write(tmp_path / "data/wafer.csv", "R", seen("R", 62))
    (path := tmp_path / "run.toml").write_text(EXPERIMENT.replace("\\\\", "\\"))
    return path


@pytest.mark.usefixtures("unrendered")
def test_channels_of_an_experiment_file(experiment):
    run("retrieve", experiment)
    assert_found(result := rr.load(experiment.parent / "results"), 0.04)
    slide, wafer = result.channels
    assert (slide.angle, slide.polarisation, wafer.angle, wafer.polarisation) == (45, "s", 0, None)
    assert (slide.thickness, wafer.thickness) == pytest.approx((105, 62), abs=3)
    assert 500 <= wafer.wavelength[0] < wafer.wavelength[-1] <= 700
    assert (list(result.stimulus), result.dn[1].mean()) == ([20, 80], pytest.approx(0.03, abs=0.01))


def test_every_channels_files_are_inputs(experiment):
    def opened():
        return open_experiment({key: x for key, x in read_experiment(experiment).items() if key != "output"})

    before = fingerprint(opened())
    assert [x.name for x in input_paths(opened())] == ["R.csv", "wafer.csv"]
    write(experiment.parent / "data/wafer.csv", "R", seen("R", 63))
    assert fingerprint(opened()) != before
    (experiment.parent / "data/wafer.csv").rename(experiment.parent / "data/nk.csv")
    experiment.write_text(experiment.read_text().replace("wafer.csv", "nk.csv"))
    with pytest.raises(rr.InputError, match="would replace the input"):
        run("retrieve", experiment, "-o", experiment.parent / "data", "--overwrite")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("range =", "rang =", "channel 2 of .*Did you mean range"),
        ("range = [500, 700]", "baseline = 'Si'", "baseline is for all channels"),
        ("range = [500, 700]", "output = 'here'", "output is for all channels"),
        ("range = [500, 700]", "columns = 'T'", "In channel 2: .*no column 'T'"),
        ("series = 'data/wafer.csv'", "", "channel 2 of .*series is needed"),
        ("na = 0", "series = 'data/R.csv'", "would not be used"),
        ("'S'", "'circular'", "polarisation cannot be"),
        ("wafer.csv", "cooling.csv", "cooling.csv .*in another order"),
    ],
)
def test_a_fault_in_a_channel_is_named(experiment, old, new, cause):
    write(experiment.parent / "data/cooling.csv", "80 C,20 C", *[seen("R", 62)] * 2)
    experiment.write_text(experiment.read_text().replace(old, new))
    with pytest.raises(rr.InputError, match=cause):
        run("retrieve", experiment)


@pytest.mark.usefixtures("unrendered")
def test_a_live_transmittance_starts_from_a_joint_result(flakes, tmp_path):
    through = [100 * seen("T", 105, "1.5", 30, "p", x) for x in (0, 0.02, 0.04)]
    write(path := tmp_path / "T.csv", "0 V %T,1 V %T,2 V %T", *through, noise=0.02)
    light = ["--angle", 30, "--polarisation", "p", "--stack", "film 100 / 1.5", "--baseline", flakes]
    run("live", path, "--replay", "--rate", 1000, "--no-page", *light, "-o", tmp_path / "live")
    result = rr.load(tmp_path / "live")
    assert [result.settings[x] for x in ("quantity", "angle", "polarisation")] == ["transmittance", 30, "p"]
    scene = Board.of(result, "").scene
    (plots := Plots()).show_state(scene, scene.snapshots[0], in_ev=False)
    assert plots.spectrum.title.text == "Transmittance"
    assert result.baseline.real == pytest.approx(rr.load(flakes).n[0])
    with pytest.raises(rr.InputError, match="would replace the input"):
        run("retrieve", path, *light, "-o", flakes, "--overwrite")


@pytest.mark.parametrize("command", ["live", "map"])
def test_live_runs_and_maps_ask_for_a_joint_result(command, experiment, tmp_path):
    for words in ([experiment], [tmp_path / "data", "--thicknesses", "afm.csv"]):
        with pytest.raises(rr.InputError, match="joint result as the baseline"):
            run(command, *words, "-o", tmp_path / "new")
    assert not (tmp_path / "new").exists()
