"""Finds the materials that match what is being typed."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.measurement.file_sets import NOT_DATA
from reflectornn.measurement.material_files import holds_a_material
from reflectornn.optics.common_names import SYNONYMS
from reflectornn.optics.library import Entry, materials

MOST_OFFERS, MOST_FILES_OPENED, SHORTEST_SEARCH = 40, 8, 2
OWN_WORDS = {"film": "The film under study", "roughness": "A rough interface"}


def offers(workspace: Workspace, words: str, is_layer: bool) -> list[dict[str, Any]]:
    """Return common names that start with the words, then the user's tables, then the library's pages."""
    typed = words.strip().lower()
    meant = {name for word, name in SYNONYMS.items() if word.lower().startswith(typed)}
    common = [x for x in _search("") if x.common_name.lower().startswith(typed) or x.common_name in meant]
    named = (x for x in workspace.files_nearby() if typed in workspace.name_of(x).lower())
    files = islice((x for x in named if not NOT_DATA.fullmatch(x.name)), MOST_FILES_OPENED * bool(typed))
    entries = [
        Entry(x, "", None, about) for x, about in OWN_WORDS.items() if is_layer and x.startswith(typed)
    ]
    entries += sorted(common, key=lambda x: x.common_name.lower() != typed)
    for path in files:
        with suppress(InputError):
            entries += [Entry(workspace.name_of(path), "", None, "Your table")] * holds_a_material(path)
    entries += [x for x in _search(words.strip()) if x.range] if len(typed) >= SHORTEST_SEARCH else []
    found: dict[str, dict[str, Any]] = {}
    for x in entries:
        found.setdefault(x.name, {"name": x.common_name or x.name, "range": x.range, "source": x.source})
    return list(found.values())[:MOST_OFFERS]


@lru_cache
def _search(words: str) -> list[Entry]:
    try:
        return materials(words)
    except InputError:  # nothing matches, or far too much
        return []
