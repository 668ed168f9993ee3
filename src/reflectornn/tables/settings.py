"""Reads a TOML file of settings, allowing for the ways in which people type it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError
from reflectornn.tables.lines import check_size, read_text

MOST_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """Keys may be in any letter case, and have dashes for underscores, as the command's options do."""
    if check_size(path) > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit for settings, {MOST_BYTES // 10**6} MB.")
    # Text pasted from a page or a letter may have other spaces and line ends than TOML allows.
    text = re.sub(
        r"(?m)^[^\S\n]*([\w-]+)[^\S\n]*=[^\S\n]*", r"\1 = ", "\n".join(read_text(path).splitlines())
    )
    text = re.sub(r"(?m)^[^\S\n]*\[\[[^\S\n]*(\w+)[^\S\n]*\]\]", lambda x: f"[[{x[1].lower()}]]", text)
    try:
        return _plain(path, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "Text needs quotes (single ones around a Windows path), and a number needs a decimal point."
        raise InputError(f"{path} is not a TOML file: {error}. {hint}") from None


def _plain(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.lower().replace("-", "_")) in plain:
            raise InputError(f"In {path}, {name} is given twice.")
        if any(
            isinstance(x, str) and not x.isprintable()
            for x in (value if isinstance(value, list) else [value])
        ):
            raise InputError(
                f"In {path}, {key} holds a control character. Put a Windows path in single quotes."
            )
        if isinstance(value, list):
            value = [_plain(path, x) if isinstance(x, dict) else x for x in value]
        plain[name] = _plain(path, value) if isinstance(value, dict) else value
    return plain
