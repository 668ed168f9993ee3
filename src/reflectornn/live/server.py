"""Serves the page and its downloads from a thread of its own. Nothing in it can touch the run."""

import asyncio
import logging
import socket
import threading
import weakref
import webbrowser
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.iostream import StreamClosedError
from tornado.netutil import bind_sockets
from tornado.web import HTTPError, RequestHandler
from tornado.websocket import WebSocketHandler

from reflectornn.errors import InputError
from reflectornn.live.access import Access
from reflectornn.live.downloads import DOWNLOADS
from reflectornn.live.history import Board
from reflectornn.live.page import Page
from reflectornn.measurement.recording import Recording

USUAL_PORT = 5077  # tried first, so that a tab left open finds a resumed run
PARTING = 3.0  # the most seconds for which open tabs are waited for, at the end


class PageServer:
    def __init__(
        self,
        board: Board,
        host: str = "127.0.0.1",
        port: int | None = None,
        browser: bool = True,
        secret: bool = False,
        routes: Sequence[tuple] = (),
    ) -> None:
        """With `secret`, even a loopback address has a secret. `routes` get the same access check."""
        self.board, self._secret, self._routes = board, secret, routes
        self.recording: Recording | None = None
        ready: Future[Access] = Future()
        ports = [USUAL_PORT, 0] if port is None else [port]
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(host, ports, ready)), daemon=True
        )
        self._thread.start()
        self._access = ready.result()
        self.address = self._access.address
        if browser:
            threading.Thread(target=webbrowser.open, args=[self._access.address], daemon=True).start()

    def directions(self) -> list[str]:
        """Return the lines that say where the page is. Each ends in an address, so it is easy to copy."""
        lines = [f"The page is at {self._access.address}"]
        if elsewhere := self._access.from_elsewhere:
            lines.append(f"From other computers, anyone who has this address can see it: {elsewhere}")
        return lines

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(5)

    async def _serve(self, host: str, ports: list[int], ready: Future[Access]) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        for name in ("bokeh", "tornado"):
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            sockets = _bound(host, ports)
            access = Access(
                host, [x.getsockname()[0] for x in sockets], sockets[0].getsockname()[1], self._secret
            )
            application = _Guarded(
                access,
                Application(FunctionHandler(lambda document: Page(self.board, document))),
                extra_patterns=[(r"/(nk|trends|spectra)\.csv", _Download, {"owner": self}), *self._routes],
                unused_session_lifetime_milliseconds=10_000,
            )
            (http := HTTPServer(application)).add_sockets(sockets)
            (server := BaseServer(IOLoop.current(), application, http)).start()
        except Exception as error:
            ready.set_exception(error)
            return
        ready.set_result(access)
        await self._closing.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(application.part_from_tabs(), PARTING)
        server.stop()
        await http.close_all_connections()


def _bound(host: str, ports: list[int]) -> list[socket.socket]:
    try:
        return bind_sockets(ports[0], host)
    except (OSError, OverflowError) as error:
        if ports[1:]:
            return _bound(host, ports[1:])
        raise InputError(f"The page cannot be served at {host}, port {ports[0]}: {error}.") from None


class _Guarded(BokehTornado):
    """All routes pass through here: Bokeh's own, its websocket and static files, and the downloads."""

    def __init__(self, access: Access, application: Application, **options: Any) -> None:
        # Bokeh's list of origins cannot say "the same as the host", which `access` requires.
        super().__init__(application, prefix=access.prefix, extra_websocket_origins=["*"], **options)
        self._access, self._sockets = access, weakref.WeakSet[WebSocketHandler]()

    def new_connection(self, protocol: Any, socket: WebSocketHandler, *others: Any) -> Any:
        self._sockets.add(socket)
        return super().new_connection(protocol, socket, *others)

    async def part_from_tabs(self) -> None:
        """Redraw each tab to show how the run ended, and close its socket, which Bokeh would leave open."""
        due = [(x, callback) for x in self.get_sessions("/") for callback in x.document.session_callbacks]
        for session, callback in due:
            session.document.callbacks.remove_session_callback(callback)
        for session, callback in due:
            await session.with_document_locked(callback.callback)
        streams = {x: x.ws_connection.stream for x in self._sockets if x.ws_connection}
        for each in streams:
            each.close()
        while any(x and not x.closed() for x in streams.values()):  # until they have read it all
            await asyncio.sleep(0.01)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        if reason := self._access.refusal(request.host, request.path, request.headers):
            return self.get_handler_delegate(request, _Refusal, {"reason": reason})
        return super().find_handler(request, **options)


class _Refusal(RequestHandler):
    def initialize(self, reason: str) -> None:
        self._reason = reason

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish(self._reason)


class _Download(RequestHandler):
    def initialize(self, owner: PageServer) -> None:
        self._owner = owner

    async def get(self, name: str) -> None:
        board = self._owner.board
        arguments: dict[str, list[Any]] = {
            "nk": [board.scene],
            "trends": [board.scene, self.get_argument("at", "")],
            "spectra": [self._owner.recording, board.clock],
        }
        if arguments[name][0] is None:
            raise HTTPError(404)
        self.set_header("Content-Type", "text/csv; charset=utf-8")
        self.set_header("Content-Disposition", f'attachment; filename="{name}.csv"')
        try:
            for piece in DOWNLOADS[name](*arguments[name]):
                self.write(piece)
                await self.flush()
                await asyncio.sleep(0)  # the page goes on meanwhile
        except StreamClosedError:
            return
