"""A model file is a zip of `about.json`, two ONNX graphs and any other weights. None of them holds code."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError

FORMAT_VERSION = 2
SHIPPED = Path(__file__).with_name("reflectornn.zip")
NAME, GRAPHS, OTHER_WEIGHTS = "model.zip", ("encoder.onnx", "step.onnx"), "other_weights.npz"
MOST_BYTES = 1_500_000_000
VERSION_1_DEFAULTS = {"encoder_outputs": ["context", "mirror", "root_nm"]}


@contextmanager
def open_model(path: Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Yield a model's description and its archive. `path` may be the folder that it was trained in."""
    try:
        with zipfile.ZipFile(path / NAME if path.is_dir() else path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES // 10**6} MB")
            about = json.loads(archive.read("about.json"))
            if about["format_version"] > FORMAT_VERSION:
                raise ValueError("it comes from a newer reflectornn; upgrade to use it")
            yield {**VERSION_1_DEFAULTS, **about}, archive
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(f"{path} is not a model that `reflectornn train` wrote: {error}.") from None
