"""Serves the app beside the page of `view`, behind the same guard and always with a secret."""

import asyncio
import json
import threading
import traceback
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tornado.web import HTTPError, RequestHandler, StaticFileHandler

from reflectornn.app.actions import ACTIONS, Actions
from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.live.history import Board
from reflectornn.live.server import PageServer

STATIC = Path(__file__).with_name("static")
TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


class App:
    """The app's page is served at `address` until the app is closed."""

    def __init__(self, folder: Path, port: int = 0, browser: bool = True) -> None:
        self._actions = Actions(Workspace(folder), lambda board: setattr(self._server, "board", board))
        routes = [
            (r"/app/do/(\w+)", _Action, {"actions": self._actions}),
            (r"/app/upload", _Upload, {"actions": self._actions}),
            (r"/app/runs/(.+)", _RunFile, {"path": folder, "actions": self._actions}),
            (r"/app/(.*)", _Static, {"path": STATIC, "default_filename": "index.html"}),
        ]
        try:
            board = Board("No result yet", is_live=False)
            self._server = PageServer(board, port=port, browser=False, secret=True, routes=routes)
        except BaseException:
            self._actions.close(print)
            raise
        self.address = f"{self._server.address}app/"
        if browser:
            threading.Thread(target=webbrowser.open, args=[self.address], daemon=True).start()

    def close(self) -> None:
        self._actions.close(print)
        self._server.close()


class _Answering(RequestHandler):
    def initialize(self, actions: Actions) -> None:
        self._actions = actions

    async def answer(self, work: Callable[[], Any]) -> None:
        """The work is done in a thread, so that a slow file holds up nothing else."""
        try:
            found = await asyncio.to_thread(work)
        except InputError as error:
            found = {"error": self._actions.workspace.shortened(error)}
        except Exception as error:
            traceback.print_exc()
            found = {"error": f"This is a fault of reflectornn: {error!r}. The terminal has more."}
        self.write(found or {})


class _Action(_Answering):
    async def post(self, name: str) -> None:
        if name not in ACTIONS:
            raise HTTPError(404)
        await self.answer(lambda: ACTIONS[name](self._actions, **json.loads(self.request.body)))


class _Upload(_Answering):
    async def put(self) -> None:
        name = self.get_query_argument("name", strip=False)
        await self.answer(partial(self._actions.workspace.write_new, name, self.request.body))


class _Static(StaticFileHandler):
    def get_content_type(self) -> str:
        """Windows may list a script as plain text, which a browser refuses to run."""
        return TYPES.get(Path(self.absolute_path or "").suffix) or super().get_content_type()

    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")


class _RunFile(_Static):
    def initialize(self, path: str, actions: Actions) -> None:  # type: ignore[override]
        super().initialize(str(path))
        self._actions = actions

    def compute_etag(self) -> None:
        """Send no ETag. Tornado would cache its own forever, though the file may be replaced."""

    async def get(self, path: str, include_body: bool = True) -> None:
        try:
            self._actions.file_of_a_run(path)
        except InputError:
            raise HTTPError(404) from None
        self.set_header("Content-Security-Policy", "sandbox allow-downloads")
        await super().get(path, include_body)
