"""The `reflectornn` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from reflectornn import __version__
from reflectornn.cli import analyses
from reflectornn.cli.app import app as page
from reflectornn.cli.browse import inspect, materials
from reflectornn.cli.demo import demo
from reflectornn.cli.evaluate import evaluate
from reflectornn.cli.init import init
from reflectornn.cli.live import capture, live, view
from reflectornn.cli.maps import map
from reflectornn.cli.plan import plan
from reflectornn.cli.publish import export, plot
from reflectornn.cli.reproduce import reproduce
from reflectornn.cli.retrieve import retrieve
from reflectornn.cli.train import train
from reflectornn.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Retrieve n and k": (page, retrieve, demo, live, map),
    "Prepare": (plan, init, inspect, materials, capture),
    "Use a saved result": (view, plot, export, *analyses.COMMANDS),
    "The method": (evaluate, train, reproduce),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A film's optical constants n and k, with error bands, from reflectance spectra."""


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a Windows pipe is not UTF-8
    atexit.register(gc.freeze)  # or Python takes 0.3 s at exit to free what the system frees anyway
    try:
        app(windows_expand_args=False)  # or a pattern after --bare would spill into the series
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
