import numpy as np
import pytest

import reflectornn as rr
from reflectornn.optics.library import DEFAULTS, SYNONYMS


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
    ],
)
def test_defaults_agree_with_handbook_values_at_633_nm(name, handbook, tolerance):
    assert rr.material(name).nk(633) == pytest.approx(handbook, abs=tolerance)


def test_any_page_of_the_library_can_be_named():
    assert rr.material("si:aspnes").name == "Si:Aspnes"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("MoS3", "Did you mean.*MoS2"),
        ("saphire", "sapphire"),
        ("ZnO", "Choose from ZnO:"),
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
