"""Finds which of a folder's files have changed, even if the system sends no notification."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from stat import S_ISDIR

from reflectornn.errors import InputError, needing
from reflectornn.measurement.file_sets import NOT_DATA, OTHER_ROLE

# In seconds. A network drive sends no notices, so each file is also looked at in its turn.
TICK, RESCAN, SWEEPING = 0.02, 1.0, 0.002  # the last is the time for that in each tick

Changes = dict[str, os.stat_result | None]  # by name; None for a file that has gone


class Watcher:
    """`place` is a folder, a pattern or one file."""

    def __init__(self, place: Path, leave_out: Collection[Path], tell: Callable[[str], None]) -> None:
        with needing("live", "Watching a folder"):
            from watchfiles import watch
        self._watch, self._tell = watch, tell
        self.folder, self._pattern = (place, "") if place.is_dir() else (place.parent, place.name)
        if not self.folder.is_dir() or not (place.exists() or place.suffix or "*" in place.name):
            raise InputError(
                f"There is no folder {self.folder if place.suffix else place} to watch. Make it first."
            )
        self._left_out = {x.name for x in leave_out if x.resolve().parent == self.folder.resolve()}
        self._unwanted: set[str] = set()
        self._seen: dict[str, tuple[int, int, int]] = {}

    def __iter__(self) -> Iterator[Changes]:
        """Yield the changes at each tick, or sooner if the system sends a notification."""
        listed, unswept = -RESCAN, list[str]()
        notices = self._watch(
            self.folder,
            watch_filter=None,
            recursive=False,
            debounce=int(1e3 * TICK),
            step=5,
            rust_timeout=int(1e3 * TICK),
            yield_on_timeout=True,
        )
        for noticed in notices:
            names = {Path(path).name for _, path in noticed}
            if time.monotonic() > listed + RESCAN:
                names |= self._listed() - self._seen.keys()
                listed, unswept = time.monotonic(), unswept or list(self._seen)
            changes, deadline = self.look_at(names), time.monotonic() + SWEEPING
            while unswept and time.monotonic() < deadline:
                changes |= self.look_at([unswept.pop()])
            yield changes

    def look_at_all(self) -> Changes:
        return self.look_at(self._listed())

    def look_at(self, names: Iterable[str]) -> Changes:
        """Return which of these files have changed since they were last checked."""
        changes: Changes = {}
        for name in filter(self._is_wanted, names):
            try:
                about = (self.folder / name).stat()
            except OSError:
                if self._seen.pop(name, None):
                    changes[name] = None
                continue
            signature = about.st_size, about.st_mtime_ns, about.st_ctime_ns
            if signature != self._seen.get(name) and not S_ISDIR(about.st_mode):
                self._seen[name], changes[name] = signature, about
        return changes

    def _listed(self) -> set[str]:
        try:
            return set(os.listdir(self.folder))  # noqa: PTH208
        except OSError:  # a network drive may come back
            return set()

    def _is_wanted(self, name: str) -> bool:
        if name in self._seen or name == self._pattern:
            return True
        if name in self._unwanted:
            return False
        if (
            name not in self._left_out
            and not NOT_DATA.fullmatch(name)
            and fnmatch(name, self._pattern or "*")
        ):
            roles = [x for x in OTHER_ROLE.findall(Path(name).stem) if x.lower() not in self._pattern.lower()]
            if not roles:
                return True
            if (self.folder / name).is_file():
                self._tell(
                    f"{name} is left out, for its name. If it is of the series, watch a pattern such as "
                    f"*{roles[0]}*."
                )
        self._unwanted.add(name)
        return False
