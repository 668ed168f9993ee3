"""Writing files so that they are whole or absent, all new or all old, and the work of one run."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from reflectornn.errors import InputError

PATIENCE = 20.0  # seconds to wait for another run to finish saving


def check_new(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or ask to overwrite.")


def check_replaceable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, so a file cannot take its place. Move it, or write elsewhere.")
    with writing(path), suppress(FileNotFoundError):
        path.replace(path)  # changes nothing, but Windows refuses it while a program holds the file


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Turns a failure to write into an error that names `path`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) and path.is_file():
            advice = f"If it is open in another program, such as Excel, close it there. {advice}"
        raise InputError(f"{path} cannot be written: {error.strerror or error}. {advice}".strip()) from None


@contextmanager
def holding(path: Path, patience: float = 0.0) -> Iterator[None]:
    """Keeps other runs from writing `path`, or the set of files that it stands for. A thread may nest it.

    The system frees the lock of a killed run. Folders that were made for it go again if they stay empty.
    """
    from filelock import FileLock, Timeout

    made = list(takewhile(lambda folder: not folder.exists(), path.absolute().parents))
    marker = path.parent.resolve() / f".{path.name}.lock"
    lock = FileLock(marker, is_singleton=True)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(patience)
        except Timeout:
            raise InputError(
                f"Another run is writing {path}. Wait for it to end, or choose another folder."
            ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                marker.unlink()  # while it is held, so that a run that waits for it makes a new one
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


@contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """A place to write to, which becomes `path` once the block has ended well."""
    with holding(path, PATIENCE), _scratch(path) as partial, writing(path):
        check_new(path, overwrite)
        yield partial
        _flush(partial)
        partial.replace(path)


def write_together(
    folder: Path, writers: Mapping[str, Callable[[Path], object]], outdated: Iterable[str] = ()
) -> None:
    """Writes each file or folder and removes the `outdated` ones; or, if any of that fails, changes nothing.

    The last file stands for the set: it is the one to hold, and is there only while the set is whole.
    """
    *_, last = writers
    with holding(folder / last, PATIENCE), _scratch(folder / last) as scratch:
        new, old = scratch / "new", scratch / "old"
        for name, write in writers.items():
            with writing(folder / name):
                new.mkdir(parents=True, exist_ok=True)
                write(new / name)
                _flush(new / name)
        leaving = [name for name in (*reversed(list(writers)), *outdated) if os.path.lexists(folder / name)]
        for name in leaving:
            if not (new / name).is_dir():
                check_replaceable(folder / name)
        # All the old files leave before a new one comes, so that not even a kill can mix them.
        moves = [(name, folder, old) for name in leaving] + [(name, new, folder) for name in writers]
        with ExitStack() as undo:
            for name, source, target in moves:
                with writing(folder / name):
                    target.mkdir(exist_ok=True)
                    (source / name).replace(target / name)
                undo.callback(_put_back, target / name, source / name)
            undo.pop_all()


def _remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


class _Stranded(InputError):
    """A file could not be put back, so the place where it lies must stay."""


def _put_back(moved: Path, place: Path) -> None:
    try:
        moved.replace(place)
    except OSError as error:
        raise _Stranded(
            f"The save failed, and {moved} cannot be moved back to {place}: {error.strerror or error}. "
            "Move it by hand."
        ) from None


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """A free name beside a held `path`. Not tempfile's: on Windows, those pass on owner-only rights."""
    scratch, needed = path.with_name(f".partial-{path.name}"), False
    with writing(scratch):
        _remove(scratch)  # a killed run's
    try:
        yield scratch
    except _Stranded:
        needed = True
        raise
    finally:
        if not needed:
            with suppress(OSError):
                _remove(scratch)


def _flush(path: Path) -> None:
    """A network drive may say only now that it is full, and a power cut must not leave an empty file."""
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
