"""Serves the page and its downloads from a thread of its own. Nothing in it can touch the run."""

import asyncio
import logging
import re
import socket
import threading
import webbrowser
from concurrent.futures import Future
from functools import partial
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.iostream import StreamClosedError
from tornado.netutil import bind_sockets
from tornado.web import HTTPError, RequestHandler

from reflectornn.errors import InputError
from reflectornn.live.downloads import DOWNLOADS
from reflectornn.live.history import Board
from reflectornn.live.page import Page
from reflectornn.measurement.recording import Recording

LOOPBACK = ("127.0.0.1", "localhost")
USUAL_PORT = 5077  # tried first, so that a tab left open finds a resumed run


class PageServer:
    def __init__(
        self, board: Board, host: str = LOOPBACK[0], port: int | None = None, browser: bool = True
    ) -> None:
        self.board, self.is_private = board, host in LOOPBACK
        self.recording: Recording | None = None
        ready: Future[int] = Future()
        ports = [USUAL_PORT, 0] if port is None else [port]
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(host, ports, ready)), daemon=True
        )
        self._thread.start()
        self.address = f"http://{LOOPBACK[0] if host == '0.0.0.0' else host}:{ready.result()}/"
        if browser:
            threading.Thread(target=webbrowser.open, args=[self.address], daemon=True).start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(5)

    async def _serve(self, host: str, ports: list[int], ready: "Future[int]") -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        for name in ("bokeh", "tornado"):
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            sockets = _bound(host, ports)
            port = sockets[0].getsockname()[1]
            application = BokehTornado(
                Application(FunctionHandler(partial(Page, self.board))),
                extra_websocket_origins=[f"{name}:{port}" for name in LOOPBACK] if self.is_private else ["*"],
                extra_patterns=[(r"/(nk|trends|spectra)\.csv", _Download, {"owner": self})],
                unused_session_lifetime_milliseconds=10_000,
            )
            (http := HTTPServer(application)).add_sockets(sockets)
            (server := BaseServer(IOLoop.current(), application, http)).start()
        except Exception as error:
            ready.set_exception(error)
            return
        ready.set_result(port)
        await self._closing.wait()
        for session in server.get_sessions():
            for callback in session.document.session_callbacks:
                session.document.callbacks.remove_session_callback(callback)
        server.stop()
        await http.close_all_connections()


def _bound(host: str, ports: list[int]) -> list[socket.socket]:
    try:
        return bind_sockets(ports[0], host)
    except (OSError, OverflowError) as error:
        if ports[1:]:
            return _bound(host, ports[1:])
        raise InputError(f"The page cannot be served at {host}, port {ports[0]}: {error}.") from None


class _Download(RequestHandler):
    def initialize(self, owner: PageServer) -> None:
        self._owner = owner

    async def get(self, name: str) -> None:
        scene, recording = self._owner.board.scene, self._owner.recording
        # A web site could point a name of its own at this computer, and read the data under that.
        if self._owner.is_private and re.sub(r":\d+$", "", self.request.host) not in LOOPBACK:
            raise HTTPError(403)
        subject: Any = recording if name == "spectra" else scene
        if subject is None:
            raise HTTPError(404)
        self.set_header("Content-Type", "text/csv")
        self.set_header("Content-Disposition", f'attachment; filename="{name}.csv"')
        try:
            for piece in DOWNLOADS[name](subject):
                self.write(piece)
                await self.flush()
                await asyncio.sleep(0)  # the page goes on meanwhile
        except StreamClosedError:
            return
