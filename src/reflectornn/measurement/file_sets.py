"""Finds the files that a path, a folder or a pattern stands for."""

import glob
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from reflectornn.errors import InputError
from reflectornn.measurement.stimulus import natural_order
from reflectornn.tables.lines import check_size

RECORDING_SUFFIX = ".sqlite"
MOST_FILES, MOST_BYTES = 20_000, 1_000_000_000
NOT_DATA = re.compile(
    r"(~|\.(?!\d)).*|(notes?|readme|log)\b.*|(nk|states|phases)\.csv|thumbs\.db|.*\.(png|jpe?g|tiff?|bmp|svg|pdf|html?|docx?|pptx?|md|toml|ini|json|py|ipynb|nc|sqlite(-wal)?|tmp|part|crdownload|zip|log|lnk)",
    re.IGNORECASE,
)
OTHER_ROLE = re.compile(
    r"(?<![a-z])(dark|mirror|bare|ref|reference|background|bg|baseline|substrate|open[ _-]?beam)(?![a-z])",
    re.IGNORECASE,
)

Source = str | Path | Sequence[str | Path]


def find_files(source: Source, leave_out: Iterable[Path] = ()) -> list[Path]:
    """Return the files in natural order. `leave_out` holds files that have another role in the run."""
    sources, files = check_limits(source)
    if len(files) == 1 and files[0] == Path(sources[0]):
        return files
    named = ", ".join(map(str, sources[:3]))
    taken = {path.resolve() for path in leave_out}
    names = {path.name for path in taken}
    files = [file for file in files if file.name not in names or file.resolve() not in taken]
    if not files:
        raise InputError(f"There are no files of spectra at {named}.")
    _check_alike(named, files)
    many_folders = len({file.parent for file in files}) > 1
    return [
        files[at] for at in natural_order([str(x.with_suffix("")) if many_folders else x.stem for x in files])
    ]


def check_limits(source: Source) -> tuple[Sequence[str | Path], list[Path]]:
    """Return the sources and their files. Refuse them if they are too many or too large."""
    sources = [source] if isinstance(source, str | Path) else source
    if (
        not isinstance(sources, Sequence)
        or not sources
        or not all(isinstance(x, str | Path) for x in sources)
    ):
        raise InputError(
            f"Spectra are read from a file, a folder, a pattern or a list of files, not {source!r}."
        )
    files = list(islice((file for one in sources for file in _expand(Path(one))), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise InputError(f"{sources[0]} holds over the limit of {MOST_FILES:,} files. Split the run.")
    if sum(check_size(x) for x in files if x.suffix != RECORDING_SUFFIX) > MOST_BYTES:
        raise InputError(f"{sources[0]} holds over the limit of {MOST_BYTES // 10**9} GB. Split the run.")
    return sources, files


def _expand(path: Path) -> Iterable[Path]:
    if path.is_dir():
        found: Iterable[Path] = path.iterdir()
    elif not path.exists() and re.search(r"[*?\[]", str(path)):
        base = next(
            (folder for folder in path.parents if folder.is_dir()), Path()
        )  # its name may hold brackets
        pattern = str(path.relative_to(base))
        found = (base / name for name in glob.iglob(pattern, root_dir=base, include_hidden=True))  # noqa: PTH207
    else:
        return [path]
    return (file for file in found if not NOT_DATA.fullmatch(file.name) and file.is_file())


def _check_alike(named: str, files: list[Path]) -> None:
    """Refuse a dark frame or another kind of export among the spectra, since it would be read as a state."""
    roles = [frozenset(word.lower() for word in OTHER_ROLE.findall(file.stem)) for file in files]
    common = frozenset.intersection(*roles)
    if odd := [file.name for file, words in zip(files, roles, strict=True) if words != common]:
        raise InputError(
            f"{named} holds {', '.join(sorted(odd)[:3])}, which may not belong to the series. Give each its "
            "own option (dark, mirror, bare or baseline), or choose the series by a pattern such as "
            "flake*.txt."
        )
    if len(suffixes := sorted({file.suffix.lower() for file in files if not file.suffix[1:].isdigit()})) > 1:
        raise InputError(
            f"{named} holds files of several kinds ({', '.join(suffixes)}). Choose one by a pattern such as "
            f"*{suffixes[0]}."
        )
