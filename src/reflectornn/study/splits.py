"""The test suites have two splits of seeds and measured tables: one for tuning, and one for reporting.

No prior, threshold or factor may be chosen by looking at REPORTING.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Series = tuple[str, tuple[object, ...]]  # a pattern of pages, and what fills it in each state


@dataclass(frozen=True)
class Split:
    seed: int
    films: tuple[tuple[str, str], ...]  # each film, and another laboratory's table of it
    flakes: tuple[str, ...]  # absorbing films, to be found with no baseline
    coatings: tuple[tuple[str, float, float], ...]  # with the thinnest and thickest, in nm
    monolayers: tuple[str, ...]
    clear_films: tuple[str, ...]
    tables: tuple[Series, ...]
    leaps: tuple[Series, ...]  # steps of about 20%, which need not obey Kramers-Kronig
    deposits: tuple[str, ...]
    gels: tuple[tuple[str, str], ...]  # a polymer and its solvent
    phases: tuple[tuple[str, str], ...]  # before a transition and after it

    def rng(self, number: int, suite: str = "") -> np.random.Generator:
        return np.random.default_rng([self.seed, number, *suite.encode()])


def pick[Item](items: Sequence[Item], number: int) -> Item:
    """Choose an item by the run's number, cycling through all of them."""
    return items[number % len(items)]


TUNING = Split(
    seed=2027,
    films=(
        ("MoS2:Ermolaev-o", "MoS2:Zotev-o"),
        ("WS2:Munkhbat-o", "WS2:Vyshnevyy-o"),
        ("WSe2:Munkhbat-o", "WSe2:Ushkov-o"),
        ("MoSe2:Munkhbat-o", "MoSe2:Zotev-o"),
        ("MoS2:Munkhbat-o", "MoS2:Ermolaev-o"),
    ),
    flakes=(
        "MoS2:Munkhbat-o",
        "WSe2:Munkhbat-o",
        "PdSe2:Ermolaev",
        "SnSe2:Ermolaev",
        "HfSe2:Zotev-o",
        "2D_HOIP:Song-DJ2",
        "Ge:Nunley",
        "TaS2:Munkhbat-o",
        "CdS:Treharne",
    ),
    coatings=(
        ("Si:Pierce", 20, 120),
        ("In2O3-SnO2:Konig", 80, 300),
        ("Fe2O3:Querry-o", 30, 150),
        ("P3HT-PC61BM:Stelling", 60, 200),
        ("Ti:Johnson", 10, 35),
        ("Nb2O5:Lemarchand", 80, 400),
        ("CsPbBr3:Brennan", 60, 300),
        ("As2S3:Synowicki", 80, 400),
    ),
    monolayers=("MoS2:Ermolaev-1L", "WSe2:Gu-1L", "MoS2:Song-1L", "WS2:Jung"),
    clear_films=(
        "HfO2:Franta",
        "PMMA",
        "Nb2O5:Lemarchand",
        "MgF2:Franta",
        "Al2O3:Zhukovsky",
        "ZnS:Amotchkina",
        "Y2O3",
    ),
    tables=(
        ("Si:Karaman-{}C", (20, 70, 120, 170, 220)),
        ("Si:Franta-{}K", (100, 200, 300, 400, 500)),
        ("Ag:Ferrera-{}K", (298, 404, 501, 600)),
        ("Au:Magnozzi-{}C", (25, 225, 350)),
        ("MoS2:Song-{}L", (13, 10, 8, 6)),
        ("MoS2:Song-{}L", (6, 4, 3)),
        ("Bi2Se3:Fang-{}L", (10, 8, 6)),
        ("AlAs-GaAs:Aspnes-{}", (0, 9.9, 19.8, 31.5)),
        ("AlAs-GaAs:Papatryfonos-{}", (45.2, 41.1, 34.2, 21.9)),
        ("Si-Ge:Jellison-{}", (11, 20, 28)),
        ("ZnO-CdO:Aguilar-{}", (40, 50, 63, 75)),
        ("HAC:Smith-Ta{}C", (450, 550, 650, 750)),
        ("Cu-Zn:Querry-Cu{}", ("90Zn10", "85Zn15")),
    ),
    leaps=tuple((name + ":Hsu-{}L", (3, 2, 1)) for name in ("MoS2", "WS2", "MoSe2")),
    deposits=(
        *("HfO2:Franta", "Si:Pierce", "In2O3-SnO2:Konig", "Fe2O3:Querry-o", "P3HT-PC61BM:Stelling"),
        *(
            "Ti:Johnson",
            "Nb2O5:Lemarchand",
            "CsPbBr3:Brennan",
            "Au:Johnson",
            "Al2O3:Zhukovsky",
            "MoS2:Munkhbat-o",
        ),
    ),
    gels=(
        ("polyvinylpyrrolidone:Konig", "water"),
        ("polystyrene:Zhang", "toluene:Chang"),
        ("PMMA", "ethanol:Sani"),
        ("polyvinyl_alcohol:Schnepf", "water"),
        ("PMMA", "toluene:Chang"),
    ),
    phases=(
        ("Si:Pierce", "Si:Aspnes"),
        ("MoS2:Munkhbat-o", "TaS2:Munkhbat-o"),
        ("CsPbBr3:Brennan", "CH3NH3PbI3:Ball"),
        ("Ti:Johnson", "TiO2:Siefke"),
        ("HAC:Smith-Ta450C", "HAC:Smith-Ta750C"),
        ("WSe2:Munkhbat-o", "MoSe2:Munkhbat-o"),
        ("2D_HOIP:Song-DJ1", "2D_HOIP:Song-DJ3"),
    ),
)

REPORTING = Split(
    seed=4099,
    films=(
        ("MoTe2:Munkhbat-o", "MoTe2:Beal"),
        ("CdTe:Treharne", "CdTe:Adachi"),
        ("MoSe2:Pruszynska-Karbownik-o", "MoSe2:Beal"),
        ("GaSb:Ferrini", "GaSb:Aspnes"),
        ("MoS2:Song-bulk", "MoS2:Beal"),
    ),
    flakes=(
        "MoTe2:Munkhbat-o",
        "CdTe:Treharne",
        "NiPS3:Zotev",
        "ZrSe2:Zotev-o",
        "NbSe2:Munkhbat-o",
        "2D_HOIP:Song-RP2",
        "As2Se3:Joseph-400nm",
        "EuS:Meretska",
        "Bi2Se3:Ermolaev",
    ),
    coatings=(
        ("CdTe:Treharne", 40, 200),
        ("Al-ZnO:Treharne", 80, 300),
        ("Ge2Sb2Te5:Frantz-amorphous", 15, 50),
        ("MoO3:Vos", 40, 200),
        ("Ni:Johnson", 10, 35),
        ("SrTiO3:Wohlecke-a", 80, 400),
        ("ZnTe:Sato", 60, 300),
        ("As2Se3:Joseph-400nm", 80, 400),
    ),
    monolayers=("MoS2:Islam-1L", "WSe2:Ermolaev", "MoS2:Ullberg", "WS2:Ermolaev"),
    clear_films=(
        "Si3N4:Philipp",
        "CaF2:Malitson",
        "Lu2O3:Yao",
        "LaF3:Rodriguez-de_Marcos",
        "AlN:Pastrnak-o",
        "polycarbonate:Zhang",
        "SrTiO3:Wohlecke-a",
    ),
    tables=(
        ("Si:Wang-{}C", (25, 35, 45, 55, 65)),
        ("AlSb-GaSb:Ferrini-{}", (0, 10, 30)),
        ("Au-Ag:Rioux-Au{}", ("100Ag0", "90Ag10", "80Ag20", "70Ag30")),
        ("Au:Yakubovsky-{}nm", (117, 53, 25)),
        ("Au:Rosenblatt-{}nm", (44, 21, 11)),
        ("TiN:Shkondin-{}", (700, 800, 900)),
        ("Nb:Golovashkin-{}K", (293, 78, 4.2)),
        ("As2Se3:Joseph-{}nm", (400, 700)),
        ("Si-Ge:Jellison-{}", (98, 85, 65)),
        ("AlAs-GaAs:Aspnes-{}", (41.9, 49.1, "59.0", "70.0")),
        ("Ni-Fe:Tikuisis_{}nm", ("gold150", "bare150")),
    ),
    leaps=(
        ("WSe2:Hsu-{}L", (3, 2, 1)),
        ("2D_HOIP:Song-RP{}", (5, 4, 3)),
        ("Ge2Sb2Te5:Frantz-{}", ("amorphous", "crystal")),
    ),
    deposits=(
        *("Si3N4:Philipp", "CdTe:Treharne", "Al-ZnO:Treharne", "Ge2Sb2Te5:Frantz-amorphous", "MoO3:Vos"),
        *(
            "Ni:Johnson",
            "SrTiO3:Wohlecke-a",
            "ZnTe:Sato",
            "Cu:Johnson",
            "LaF3:Rodriguez-de_Marcos",
            "As2Se3:Joseph-400nm",
        ),
    ),
    gels=(
        ("polycarbonate:Zhang", "acetone:Chang"),
        ("PDMS", "toluene:Chang"),
        ("polycarbonate:Zhang", "methanol:Chang"),
    ),
    phases=(
        ("Ge2Sb2Te5:Frantz-amorphous", "Ge2Sb2Te5:Frantz-crystal"),
        ("MoTe2:Munkhbat-o", "NbSe2:Munkhbat-o"),
        ("ZnTe:Sato", "CdTe:Treharne"),
        ("MoO3:Vos", "MoS2:Song-bulk"),
        ("Ge2Sb2Te5:Frantz-crystal", "Ge2Sb2Te5:Frantz-amorphous"),
        ("As2Se3:Joseph-400nm", "Bi2Se3:Ermolaev"),
        ("GaSb:Ferrini", "InSb:Aspnes"),
    ),
)
