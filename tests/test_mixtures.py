"""Mixtures as materials, and their shares in a fit. The truths are roots of the rules, through `tmm`."""

import pickle
from functools import cache

import numpy as np
import planted
import pytest
from typer.testing import CliRunner

import reflectornn as rr
from reflectornn.api.additions import Planned
from reflectornn.api.experiment import describe
from reflectornn.api.fingerprint import fingerprint, input_paths
from reflectornn.api.optics import sample_stack
from reflectornn.api.stack_text import parse_stack
from reflectornn.cli import app

W = planted.WAVELENGTH[::2]
FILM = planted.film(0, W)
KNOWN = {"baseline": rr.Material(W, FILM), "na": 0, "method": "physics"}
SHARE = "layer 2 share (air)"


def porous(host, share, wavelength=W):
    """Bruggeman's n + ik, for pores of air."""
    eps = rr.material(host).nk(wavelength) ** 2
    mean = (2 - 3 * share) * eps + 3 * share - 1
    return np.sqrt((mean + np.sqrt(mean**2 + 8 * eps)) / 4)


def with_gold(share):
    """Maxwell Garnett's n + ik, for gold in glass."""
    host, gold = (rr.material(x).nk(W) ** 2 for x in ("glass", "Au"))
    polarised = share * (gold - host) / (gold + 2 * host)
    return np.sqrt(host * (1 + 2 * polarised) / (1 - polarised))


def measured(under, film=(FILM, 25), substrate="Si"):
    """A spectrum and its bare one."""
    return planted.noisy([planted.by_tmm(W, [*top, *under], substrate) for top in ([film], [])])


@cache
def on_porous_silica(share):
    return measured([(porous("SiO2", share), 300)])


def assert_found(result, name, truth, widest):
    found = result.parameters[name]
    assert result.trusted.all(), result.reasons
    assert abs(found.value - truth) < 2.5 * found.std < 2.5 * widest


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("bruggeman(SiO2, air, 0.3)", ("SiO2", "air", 0.3)),
        ("Bruggeman (SiO2,air,30 %)", ("SiO2", "air", 0.3)),
        ("BRUGGEMAN(Si,SiO2,?)", ("Si", "SiO2", (0, 1))),
        ("bruggeman(1,46, air, =0,3)", ("1,46", "air", (0.3, 0.3))),
        ("bruggeman(SiO2,1.5,1e-2)", ("SiO2", "1.5", 0.01)),
        ("maxwell-garnett(glass, Au, 0.02-0.1)", ("glass", "Au", (0.02, 0.1), "maxwell-garnett")),
        (
            "Maxwell Garnett(fused silica; Au; 2 to 10%)",
            ("fused silica", "Au", (0.02, 0.1), "maxwell-garnett"),
        ),
        ("bruggeman(air; cauchy(1,5; 0,004); 0,3)", ("air", "cauchy(1,5; 0,004)", 0.3)),
        ("bruggeman(run 2/nk (1).csv; a, b.csv; 0.5)", ("run 2/nk (1).csv", "a, b.csv", 0.5)),
        ("bruggeman(bruggeman(Si, SiO2, 0.5), air, ?)", (rr.Mixture("Si", "SiO2", 0.5), "air", (0, 1))),
    ],
)
def test_a_mixture_is_read_in_any_place_of_a_stack(text, meant):
    mixture = rr.Mixture(*meant)
    assert parse_stack(
        f"immersion {text} / film 5/{text} 10-20 uniaxial {text} / {text}; backside 0"
    ) == rr.Stack([rr.Film(5), rr.Layer(mixture, (10, 20), mixture)], mixture, mixture, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bruggeman(SiO2, 0.3)", "a host, a guest and"),
        ("bruggeman(1,46, 0.3)", "a host, a guest and"),
        ("bruggeman(air,1,5,0,3)", "put semicolons"),
        ("bruggeman(SiO2, , 0.3)", "a host, a guest and"),
        ("bruggeman(SiO2, air, 0.3", "never closed"),
        ("bruggeman(SiO2, air, 30)", "from 0 to 1"),
        ("bruggeman(SiO2, air, 0.5-0.2)", "lower end"),
        ("bruggeman(SiO2, air, 10%-0.3)", "is not a share"),
        ("bruggeman(SiO2, 0.3, air)", "is not a share"),
        ("bruggeman(SiO3x, air, 0.3)", "no material or file named 'SiO3x'"),
        ("bruggeman(" * 50 + "Si" + ", air, 0.1)" * 50, "at most 6 materials"),
        ("bruggeman(SiO2, air, ?)", "one share for each mixture"),
        ("bruggeman(bruggeman(Si, SiO2, ?), air, 0.2)", "one share for each mixture"),
        ("2 5 uniaxial bruggeman(SiO2, air, ?) / 2", "along an axis"),
    ],
)
def test_a_bad_mixture_is_refused_with_its_cause(text, cause):
    with pytest.raises(rr.InputError, match=cause):
        rr.reflectance(W, f"SiO2 10 / {text}")


def test_bad_arguments_are_refused():
    for share in ("0.3", np.nan, -0.1, (0.1, 0.2, 0.3), None):
        with pytest.raises(rr.InputError, match="share must be"):
            rr.Mixture("SiO2", "air", share)
    with pytest.raises(rr.InputError, match="rule is 'bruggeman' or"):
        rr.Mixture("SiO2", "air", 0.3, "looyenga")
    with pytest.raises(rr.InputError, match="one share for each mixture"):
        rr.reflectance(W, "film 10 / Si", rr.Mixture("SiO2", "air", (0.1, 0.2)))
    with pytest.raises(rr.InputError, match="mica:muscovite covers 380-1000"):
        rr.material("bruggeman(mica, air, 0.1)").nk(300)


def test_mixtures_reflect_as_tmm_says():
    gold = rr.Mixture("glass", "Au", (0.05, 0.05), "maxwell-garnett")
    stack = rr.Stack([rr.Film(40), rr.Layer("bruggeman(TiO2, air, 30%)", 200)], rr.Mixture("Si", 1, 0.6))
    layers = [(with_gold(0.05), 40), (porous("TiO2", 0.3), 200)]
    assert rr.reflectance(W, stack, gold, angle=50, polarisation="p") == pytest.approx(
        planted.by_tmm(W, layers, porous("Si", 0.6), "p", 50)
    )
    assert rr.material("bruggeman(Si, air, 0.2-0.6)").nk(W) == pytest.approx(porous("Si", 0.4))


@pytest.mark.parametrize(("nm", "has_bare"), [("500-4000", True), ("2700", False), ("=2600", False)])
def test_a_thick_porous_layer_keeps_its_fringe(nm, has_bare):
    spectrum, bare = measured([(porous("TiO2", 0.72), 2600)])
    stack = f"film 25 / bruggeman(TiO2, air, ?) {nm} / Si"
    result = rr.retrieve(W, spectrum, stack=stack, bare=bare if has_bare else None, **KNOWN)
    assert_found(result, SHARE, 0.72, 0.01)


def test_a_share_is_found_under_an_unknown_clear_film():
    spectrum, _ = measured([(porous("Si", 0.75), 1500)], (1.8 + 0 * FILM, 150))
    stack = "film 150 / bruggeman(Si, air, ?) 1550 / Si"
    result = rr.retrieve(W, spectrum, stack=stack, na=0, dispersion="clear")
    assert_found(result, SHARE, 0.75, 0.01)
    assert planted.error(result, 1.8) < 0.01


def test_nominal_shares_of_gold_and_of_the_substrate_are_refined():
    spectrum, bare = measured([(with_gold(0.06), 80)], substrate=porous("Si", 0.45))
    stack = "film 25 / maxwell-garnett(glass, Au, 5%) 80 / bruggeman(Si, air, 0.4)"
    result = rr.retrieve(W, spectrum, stack=stack, bare=bare, **KNOWN)
    assert_found(result, "layer 2 share (Au:Olmon-ev)", 0.06, 0.003)
    assert_found(result, "substrate share (air)", 0.45, 0.03)


def test_a_tracker_follows_a_film_on_a_mixture():
    first, bare = on_porous_silica(0.3)
    tracker = rr.Tracker(W, first, stack="film 25 / bruggeman(SiO2, air, ?) 300 / Si", bare=bare, **KNOWN)
    later = planted.film(0.3, W)
    state = tracker.update(measured([(porous("SiO2", 0.3), 300)], (later, 25))[0])
    assert state.trusted
    assert planted.error(state, later) < planted.error(state, FILM) / 2


@pytest.mark.parametrize(
    ("stated", "doubt"),
    [
        ("0.1-0.27", "beyond the range 0.1-0.27 (layer 2 share of air)"),
        ("0.33-1", "beyond the range 0.33-1"),
        ("0.6", "a share of 0.3 where the stack states 0.6"),
        ("0.2-0.31", ""),
        ("=0.3", ""),
    ],
)
def test_a_share_that_is_not_as_stated_is_doubted(stated, doubt):
    spectrum, bare = on_porous_silica(0.3)
    stack = f"film 25 / bruggeman(SiO2, air, {stated}) 300 / Si"
    result = rr.retrieve(W, spectrum, stack=stack, bare=bare, **KNOWN)
    assert doubt in result.reasons[0] and result.trusted[0] == (not doubt)
    assert (SHARE in result.parameters) == (stated != "=0.3")


def test_each_sample_of_a_joint_fit_has_one_share():
    stack = "film 25 / bruggeman(SiO2, air, ?) 300 / Si"
    oblique = planted.by_tmm(W, [(FILM, 25), (porous("SiO2", 0.3), 300)], "Si", "p", 50)
    channels = [
        rr.Channel(W, spectrum, bare=bare, stack=stack, sample=name, na=0)
        for name, (spectrum, bare) in (("a", on_porous_silica(0.3)), ("b", on_porous_silica(0.55)))
    ]
    channels.append(
        rr.Channel(W, planted.noisy([oblique]), stack=stack, sample="a", angle=50, polarisation="p")
    )
    result = rr.retrieve_joint(channels, baseline=KNOWN["baseline"])
    assert [name for name in result.parameters if name.endswith(SHARE)] == [SHARE, f"channel 2 {SHARE}"]
    assert_found(result, SHARE, 0.3, 0.02)
    assert_found(result, f"channel 2 {SHARE}", 0.55, 0.02)
    # At an even share these two have the same n and k, but their shares mean the opposite.
    swapped = rr.Channel(W, oblique, stack=stack.replace("SiO2, air", "air, SiO2"), sample="a")
    with pytest.raises(rr.InputError, match="their stacks differ"):
        rr.retrieve_joint([channels[0], swapped])


def test_a_joint_fit_with_no_bare_spectrum_keeps_the_fringe_of_a_porous_layer():
    layers, stack = [(FILM, 25), (porous("TiO2", 0.75), 2000)], "film 25 / bruggeman(TiO2, air, ?) 2000 / Si"
    spectra = planted.noisy([planted.by_tmm(W, layers, "Si", "s", angle) for angle in (30, 60)])
    channels = [
        rr.Channel(W, x, stack=stack, sample="a", angle=angle, polarisation="s")
        for x, angle in zip(spectra, (30, 60), strict=True)
    ]
    assert_found(rr.retrieve_joint(channels, baseline=KNOWN["baseline"]), SHARE, 0.75, 0.01)


@pytest.mark.usefixtures("unrendered")
def test_a_share_survives_binning_saving_and_pickling(tmp_path):
    axis, stack = np.linspace(420, 780, 2400), "film 25 / bruggeman(SiO2, air, 0.1-0.9) 300 / Si"
    film = planted.film(0, axis)
    clean = rr.reflectance(
        axis, rr.Stack([rr.Film(25), rr.Layer(rr.Material(axis, porous("SiO2", 0.3, axis)), 300)], "Si"), film
    )
    result = rr.retrieve(
        axis, planted.noisy([clean], 0.003), stack=stack, **KNOWN | {"baseline": rr.Material(axis, film)}
    )
    assert result.settings["pixels_a_bin"] > 1
    assert_found(result, SHARE, 0.3, 0.04)
    loaded = rr.load(rr.save(result, tmp_path / "saved"))
    assert loaded.stack == result.stack == pickle.loads(pickle.dumps(result.stack))
    assert "bruggeman(SiO2:Malitson, air, 0.1-0.9) 300" in sample_stack(loaded.stack, axis).description


def test_a_plan_takes_a_range_of_share_at_its_middle():
    stack = parse_stack("film 25 / bruggeman(SiO2, air, 0.2-0.6) 300 / Si")
    assert rr.reflectance(W, Planned((420, 780), stack, 25, "a", 0.002).real_stack) == pytest.approx(
        planted.by_tmm(W, [(porous("SiO2", 0.4), 300)])
    )


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "tables" / "nk.csv").parent.mkdir()
    path.write_text("nm,n,k\n400,1.46,0\n800,1.46,0\n")
    return path


@pytest.mark.parametrize(("key", "form"), [("stack", "film 5 / {} 10 / Si"), ("baseline", "{}")])
def test_a_fingerprint_sees_the_share_the_rule_and_the_files_within(table, key, form):
    def of(text):
        return describe({"series": "x.csv", key: form.format(text)})

    texts = [
        f"bruggeman({table}, air, 0.3)",
        f"bruggeman({table}, air, =0.3)",
        f"bruggeman(air, {table}, 0.3)",
    ]
    before = [fingerprint(of(x))[key] for x in (*texts, f"maxwell-garnett({table}, air, 0.3)")]
    assert len(set(before)) == 4
    assert fingerprint(of(f"Bruggeman({table};air;30%)"))[key] == before[0]
    assert input_paths(of(texts[0])) == [table]
    table.write_text("nm,n,k\n400,1.5,0\n800,1.5,0\n")
    assert fingerprint(of(texts[0]))[key] != before[0]


@pytest.mark.usefixtures("unrendered")
def test_an_experiment_file_finds_the_tables_of_a_mixture_beside_it(table):
    folder = table.parents[1]
    spectrum, _ = measured([(porous(1.46, 0.3), 300)], (porous("TiO2", 0.2), 90))
    np.savetxt(folder / "series.csv", np.c_[W, spectrum], delimiter=",", header="nm,R", comments="")
    (folder / "experiment.toml").write_text(
        'series = "series.csv"\nna = 0\nmethod = "physics"\noutput = "out"\nreport = false\n'
        'baseline = "bruggeman(TiO2, air, =0.2)"\n'
        'stack = "film 90 / bruggeman(tables/nk.csv, air, ?) 300 / Si"\n'
    )
    done = CliRunner().invoke(app, ["retrieve", str(folder / "experiment.toml")])
    assert done.exit_code == 0, done.output
    assert_found(rr.load(folder / "out"), SHARE, 0.3, 0.1)
