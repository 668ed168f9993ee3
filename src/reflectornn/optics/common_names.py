"""These tables map the common names of materials to pages of the refractiveindex.info database."""

# The database has no mica. This is the law that surface-force interferometry uses in the visible, as the
# public programs that analyse its fringes give it.
MICA = "mica:muscovite"
MICA_CAUCHY, MICA_RANGE = (1.5820, 0.00476), (380.0, 1000.0)
MICA_SOURCE = "The Cauchy law of surface-force interferometry: in-plane n, 0.38-1.0 um"

# Room temperature, a wide range, dense films, and the in-plane (ordinary) index of bulk layered crystals.
DEFAULTS = {
    "Si": "Si:Franta-20C",
    "SiO2": "SiO2:Malitson",
    "Si3N4": "Si3N4:Luke",
    "Al2O3": "Al2O3:Boidin",
    "sapphire": "Al2O3:Malitson-o",
    "quartz": "SiO2:Ghosh-o",
    "TiO2": "TiO2:Siefke",
    "HfO2": "HfO2:Franta",
    "glass": "soda-lime:Rubin-clear",
    "BK7": "SCHOTT-optical:N-BK7",
    "mica": MICA,
    "ITO": "In2O3-SnO2:Minenkov-glass",
    "hBN": "BN:Zotev-o",
    "graphite": "C:Djurisic-o",
    "graphene": "C:Weber",
    "diamond": "C:Phillip",
    "PDMS": "polydimethylsiloxane:Gupta",
    "PMMA": "poly_methyl_methacrylate:Zhang-Tomson",
    "water": "H2O:Hale",
    "oil": "Cargille:BK7_matching_liquid",
    "Au": "Au:Olmon-ev",
    "Ag": "Ag:Yang",
    "Al": "Al:Rakic",
    "Cu": "Cu:Johnson",
    "Cr": "Cr:Johnson",
    "Ti": "Ti:Johnson",
    "Pt": "Pt:Tselin",
    "Ge": "Ge:Nunley",
    "GaAs": "GaAs:Papatryfonos",
    "MoS2": "MoS2:Munkhbat-o",
    "WS2": "WS2:Munkhbat-o",
    "WSe2": "WSe2:Munkhbat-o",
    "MoSe2": "MoSe2:Munkhbat-o",
    "MoTe2": "MoTe2:Munkhbat-o",
}
SYNONYMS = {
    "silicon": "Si",
    "fused silica": "SiO2",
    "silica": "SiO2",
    "fused quartz": "SiO2",
    "alumina": "Al2O3",
    "crystal quartz": "quartz",
    "muscovite": "mica",
    "BN": "hBN",
    "H2O": "water",
    "gold": "Au",
    "silver": "Ag",
    "aluminium": "Al",
    "aluminum": "Al",
    "copper": "Cu",
}
# Past the red end of a default page, another of the same material carries it on.
SEQUELS = {
    "BN:Zotev-o": "BN:Grudinin-o",
    "C:Weber": "C:Tikuisis",
    "MoS2:Munkhbat-o": "MoS2:Ermolaev-o",
    "WS2:Munkhbat-o": "WS2:Vyshnevyy-o",
    "WSe2:Munkhbat-o": "WSe2:Ushkov-o",
    "polydimethylsiloxane:Gupta": "polydimethylsiloxane:Zhang-10-1",
}
AXIAL = {"C:Djurisic-o": "C:Song-cHOPG-e"}  # its own partner ends at 590 nm
# Books whose names usually mean something else in a laboratory
AMBIGUOUS = {
    "BP": "black phosphorus, which the library lacks, so give your own table for it",
    "CO": "cobalt, which is Co",
    "PBS": "lead sulfide, which is PbS",
}
