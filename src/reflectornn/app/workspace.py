"""The workspace is the folder in which the app was started. It checks every path that the page names."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import file_digest
from itertools import count
from pathlib import Path
from stat import S_ISREG
from typing import Any

from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.measurement.file_sets import MOST_BYTES, MOST_FILES
from reflectornn.measurement.stimulus import natural_order
from reflectornn.tables import lines

DROPPED = "dropped"


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root, self._real = root.absolute(), root.resolve()

    def holds(self, path: Path) -> bool:
        """Whether a path is inside. Its text is checked first, as resolving may call a network drive."""
        try:
            spelt = Path(os.path.abspath(self.root / path))  # noqa: PTH100
            is_near = spelt.is_relative_to(self.root) or spelt.is_relative_to(self._real)
            return is_near and (self.root / path).resolve().is_relative_to(self._real)
        except OSError, ValueError, RuntimeError:  # such as a loop of links
            return False

    def inside(self, path: str | Path) -> Path:
        if not self.holds(place := self._place(path)):
            raise InputError(
                f"{place} leads out of the folder in which the app was started. Copy it there, or start the "
                "app in a folder that holds it."
            )
        return place

    def all_inside(self, paths: Iterable[str | Path]) -> list[Path]:
        """Check many paths quickly. A file that is not a link is inside if its folder is."""
        holds, places = cache(self.holds), [self._place(x) for x in paths]
        return [x if holds(x.parent) and _is_plain_file(x) else self.inside(x) for x in places]

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def shortened(self, message: object) -> str:
        """Return the message with its paths relative to the workspace, as the page names them."""
        return str(message).replace(f"{self.root}{os.sep}", "")

    def fresh(self, name: str | Path, suffix: str = "") -> Path:
        """Return the first of name, name-2, name-3 and so on that is not taken."""
        first = Path(os.path.abspath(self.inside(name)))  # noqa: PTH100
        first = first / "results" if first.resolve() == self._real else first
        numbered = (first.with_name(first.name + f"-{at}" * (at > 1) + suffix) for at in count(1))
        return self.inside(next(path for path in numbered if not os.path.lexists(path)))

    def listing(self, folder: str) -> dict[str, list[str]]:
        """List the folders and files in natural order, without those that are hidden or lead outside."""
        entries = list(self._entries(self.inside(folder)))
        if len(entries) > MOST_FILES:
            raise InputError(f"{folder} holds over the limit of {MOST_FILES:,} files. Split the run.")
        entries = [entries[at] for at in natural_order([Path(x.name).stem for x in entries])]
        return {
            "folders": [x.name for x in entries if x.is_dir()],
            "files": [x.name for x in entries if x.is_file()],
        }

    def files_nearby(self) -> Iterator[Path]:
        """Yield the files at the top of the workspace, and one folder down."""
        for folder in self._folders_nearby():
            yield from (Path(x) for x in self._entries(folder, quietly=True) if x.is_file())

    def place_for(self, dropped: list[dict[str, Any]]) -> tuple[Path, bool]:
        """Choose a folder for dropped files, and say whether they are all there already.

        Each file has a name, a size and a sha256. They stay together under their own names, since those give
        their order and their stimulus.
        """
        names, sizes = [x["name"] for x in dropped], [x["size"] for x in dropped]
        if not 0 < len(names) <= MOST_FILES or sum(sizes) > MOST_BYTES:
            raise InputError(f"Drop 1 to {MOST_FILES:,} files, of at most {MOST_BYTES // 10**9} GB in all.")
        if max(sizes) > lines.MOST_BYTES:
            raise InputError(f"A file is larger than the limit of {lines.MOST_BYTES // 10**6} MB.")
        if len(set(map(str.casefold, names))) < len(names):
            raise InputError("Two of these files have the same name. Drop one folder at a time.")
        for folder in self._folders_nearby():
            if all(self._is_same(folder / x["name"], x["size"], x.get("sha256")) for x in dropped):
                return folder, True
        return self.fresh(DROPPED), False

    def write_new(self, name: str, contents: bytes, overwrite: bool = False) -> None:
        with replacing(self.inside(name), overwrite) as partial:
            partial.write_bytes(contents)

    def _place(self, path: str | Path) -> Path:
        return self.root / (path.replace("\\", "/") if isinstance(path, str) else path)

    def _is_same(self, path: Path, size: int, sha256: str | None) -> bool:
        try:
            if not (self.holds(path) and path.is_file() and path.stat().st_size == size):
                return False
            with path.open("rb") as file:
                return file_digest(file, "sha256").hexdigest() == sha256
        except OSError:
            return False

    def _folders_nearby(self) -> list[Path]:
        return [self.root, *sorted(Path(x) for x in self._entries(self.root) if x.is_dir())]

    def _entries(self, folder: Path, quietly: bool = False) -> Iterable[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as found:
                shown = [x for x in found if not x.name.startswith(".")]
        except OSError as error:
            if quietly:
                return []
            raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
        # On Windows, a folder can be a junction without being a link.
        return [x for x in shown if not (x.is_symlink() or x.is_dir()) or self.holds(Path(x))]


def _is_plain_file(path: Path) -> bool:
    try:
        return S_ISREG(path.lstat().st_mode)
    except OSError, ValueError:
        return False
