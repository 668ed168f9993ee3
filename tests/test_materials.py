import re

import numpy as np
import pytest

import reflectornn as rr
from reflectornn.optics.library import DEFAULTS, SEQUELS, SYNONYMS, axial_partner


@pytest.mark.parametrize("name", [*DEFAULTS, *SYNONYMS])
def test_every_common_name_covers_the_visible(name):
    index = rr.material(name).nk(np.arange(400, 801))
    assert (index.real > 0).all()
    assert (index.imag >= 0).all()


@pytest.mark.parametrize(
    ("name", "handbook", "tolerance"),
    [
        ("Si", 3.88 + 0.02j, 0.02),
        ("fused silica", 1.457, 0.001),
        ("sapphire", 1.766, 0.002),
        ("water", 1.332, 0.002),
        ("Au", 0.18 + 3.4j, 0.2),
        ("hBN", 2.12, 0.05),  # in the plane; across it, the index is near 1.6
        ("MoS2", 5.3 + 1.1j, 0.5),
        ("graphite", 2.7 + 1.4j, 0.3),
        ("mica", 1.594, 0.005),
        ("TiO2", 2.4, 0.1),  # dense films, as deposited by atomic layers or sputtering
        ("HfO2", 2.05, 0.1),
    ],
)
def test_defaults_agree_with_handbook_values_at_633_nm(name, handbook, tolerance):
    assert rr.material(name).nk(633) == pytest.approx(handbook, abs=tolerance)


@pytest.mark.parametrize(
    ("name", "clear_from"),
    [("MoS2", 800), ("WS2", 720), ("WSe2", 900), ("MoSe2", 950), ("MoTe2", 1450), ("GaAs", 900), ("Si", 1150)]
    + [(name, 420) for name in ("hBN", "TiO2", "HfO2", "Si3N4", "Al2O3", "sapphire", "diamond", "PDMS")],
)
def test_no_default_absorbs_below_its_first_strong_edge(name, clear_from):
    assert rr.material(name).nk(np.arange(clear_from, 1690)).imag.max() < 0.02


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_common_name_reaches_1700_nm_if_any_page_does(name):
    try:
        assert np.isfinite(rr.material(name).nk(np.arange(900, 1701))).all()
    except rr.InputError as error:
        assert name in ("mica", "ITO", "oil", "MoSe2", "MoTe2")
        assert re.search("No page of the library does|extrapolate", str(error))


@pytest.mark.parametrize("name", [name for name, page in DEFAULTS.items() if page in SEQUELS])
def test_a_second_page_carries_on_without_a_step_and_is_named(name):
    whole, page = rr.material(name), rr.material(DEFAULTS[name])
    visible, wide, joint = np.arange(400, 801), np.arange(400, 1701), page.range[1]
    assert np.array_equal(whole.nk(visible), page.nk(visible))
    assert whole.nk(joint + 0.01) == pytest.approx(page.nk(joint), abs=1e-4)
    assert whole.name_over(visible) == page.name != whole.name_over(wide)
    assert np.array_equal(rr.material(whole.name_over(wide)).nk(wide), whole.nk(wide))


def test_graphene_and_hbn_are_right_in_the_infrared():
    wavelength = np.arange(1000, 1701)
    absorbed = 2 * np.pi * 0.335 / wavelength * (rr.material("graphene").nk(wavelength) ** 2).imag
    assert absorbed == pytest.approx(np.pi / 137.036, rel=0.1)
    assert rr.material("hBN").nk(1550) == pytest.approx(rr.material("BN:Rah-o").nk(1550), abs=0.03)
    assert axial_partner(rr.material("hBN")).nk(1550).real < 1.8


@pytest.mark.parametrize(
    ("name", "window"), [("C:Weber", [900, 1700]), ("hBN", [300, 900]), ("BN:Zotev-e", [900, 1500])]
)
def test_a_refusal_names_pages_of_the_same_material_that_would_do(name, window):
    with pytest.raises(rr.InputError, match="These pages do") as error:
        rr.material(name).nk(window)
    for page in str(error.value).split("do: ")[1].rstrip(".").split(", "):
        assert rr.material(page).nk(window)[0] == pytest.approx(rr.material(name).nk(500), rel=0.35)
        assert page.endswith("-e") == name.endswith("-e")


def test_any_page_of_the_library_can_be_named():
    assert rr.material("si:aspnes").name == "Si:Aspnes"
    assert rr.material("BP:Wettling").nk(500).real > 3
    assert all(rr.material(entry.name).range[0] == entry.range[0] for entry in rr.materials())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("MoS3", "Did you mean.*MoS2"),
        ("saphire", "sapphire"),
        ("ZnO", "Choose from ZnO:"),
        ("BP", "black phosphorus.*BP:Wettling"),
        ("bp", "black phosphorus"),
        ("CO", "cobalt"),
        ("HF", "Hafnium"),
        ("BN:Grudinin-o+Lee", "does not go on"),
        ("no.csv", "cannot be read"),
    ],
)
def test_an_unknown_material_gets_a_lead(name, message):
    with pytest.raises(rr.InputError, match=message):
        rr.material(name)


@pytest.mark.parametrize("material", ["Si:Aspnes", "hBN", rr.Material([400, 700], [2, 2])])
def test_nothing_is_extrapolated(material):
    with pytest.raises(rr.InputError, match="covers"):
        rr.material(material).nk([500, 2000])


def test_a_table_may_descend_and_have_gaps_and_rounding():
    table = rr.Material([800, 700, 600, 400], [1 - 0.001j, np.nan, 2 + 1j, 4 + 3j])
    assert table.nk([500, 700, 800]) == pytest.approx([3 + 2j, 1.5 + 0.5j, 1])


@pytest.mark.parametrize("nk", [[3 - 1j, 3 - 0.5j], [1.5 - 0.01j, 1.5 - 0.005j]])
def test_the_other_sign_convention_is_refused(nk):
    with pytest.raises(rr.InputError, match="n - ik"):
        rr.Material([400, 800], nk)
