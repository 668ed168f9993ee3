"""Caches what the last check read, so that typing does not read the files again."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError


class Memory:
    def __init__(self) -> None:
        self._before: dict[str, Any] = {}
        self._now: dict[str, Any] = {}

    def turn(self) -> None:
        """Forgets what has not been asked for since the last turn."""
        self._before, self._now = self._now, {}

    def of[Read](self, read: Callable[[], Read], options: object, sources: Iterable[object]) -> Read:
        """Return the cached value or error. `read` runs only if the options or a source file changed."""
        key = repr((options, [(str(x), _stamp(x)) for x in sources if isinstance(x, Path)]))
        if key not in self._now:
            try:
                self._now[key] = self._before[key] if key in self._before else read()
            except InputError as error:
                self._now[key] = error
        if isinstance(found := self._now[key], InputError):
            raise found.with_traceback(None)
        return found


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        return (about := path.stat()).st_size, about.st_mtime_ns
    except OSError:
        return None
