"""`reflectornn app`: a page in which to set up a fit."""

import signal
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from reflectornn.errors import needing


def app(
    port: Annotated[
        int,
        Option(min=0, max=65535, help="The page's port. By default, any that is free.", show_default=False),
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
) -> None:
    """Set up a fit in a page, run it and read its result. It uses only the files under this folder."""
    with needing("live", "The app"):
        from reflectornn.app.server import App

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C, so that a live run is saved
    with closing(App(Path.cwd(), port, browser)) as served, suppress(KeyboardInterrupt):
        print(f"The app is at {served.address}", "Press Ctrl-C to close it.", sep="\n", flush=True)
        while True:
            time.sleep(3600)
