"""Shows the user's own words in a figure as plain text, in an installed font that has their letters."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

BOX = "\N{WHITE SQUARE}"


def set_fonts(figure: Figure, keep_letters: bool = False) -> None:
    """Choose a font for each text. A letter that no font has becomes a box, unless `keep_letters`.

    Letters are kept for a viewer that has fonts of its own.
    """
    usual = FT2Font(font_manager.findfont(FontProperties()))
    for text in _texts(figure):
        if not (words := text.get_text()).isascii():
            lacking = {x for x in words if x != "\n" and not usual.get_char_index(ord(x))}
            families = {x: _family_with(x) for x in sorted(lacking)}
            if found := list(dict.fromkeys(filter(None, families.values()))):
                text.set_fontfamily([*text.get_fontfamily(), *found])
                text.set_fontweight("normal")  # it may have no bold, of which Matplotlib would complain
            if not keep_letters:
                text.set_text(words.translate({ord(x): BOX for x, family in families.items() if not family}))
        if "$" in words:
            text.set_parse_math(False)


def _texts(artist: Artist) -> list[Text]:
    """Return all texts except tick labels, which hold none of the user's words and are slow to make."""
    if isinstance(artist, Axis):
        return [artist.label]
    return (
        [artist]
        if isinstance(artist, Text)
        else [x for child in artist.get_children() for x in _texts(child)]
    )


@cache
def _family_with(letter: str) -> str | None:
    return next((entry.name for entry, font in _installed() if font.get_char_index(ord(letter))), None)


@cache
def _installed() -> list[tuple[FontEntry, FT2Font]]:
    """Return the upright, regular fonts. Those with most letters are first, so one serves a whole word."""
    listed, fonts = {x.fname for x in fontManager.ttflist}, []
    for path in set(font_manager.findSystemFonts()) - listed:  # Matplotlib lists them only when first used
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    for entry in fontManager.ttflist:
        # "Last Resort" has a box for every letter.
        if (entry.style, entry.weight) == ("normal", 400) and "lastresort" not in entry.name.lower().replace(
            " ", ""
        ):
            with suppress(OSError, RuntimeError):
                fonts.append((entry, FT2Font(entry.fname)))
    return sorted(fonts, key=lambda x: ("Serif" in x[0].name, -x[1].num_glyphs, x[0].name))
