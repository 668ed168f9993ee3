"""Who may see the page. Each request goes over loopback, to a server that the test has started."""

import re
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import planted
import pytest
from lab import spectrum
from planted import WAVELENGTH

import reflectornn as rr
from reflectornn.live.access import Access
from reflectornn.live.history import Board, Scene
from reflectornn.live.server import PageServer
from reflectornn.measurement.recording import Recording

ROUTES = [
    "",
    "ws",
    "autoload.js?bokeh-autoload-element=1",
    "metadata",
    "static/js/bokeh.min.js",
    "nk.csv",
    "trends.csv",
    "spectra.csv",
]
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@pytest.fixture(scope="module", params=["127.0.0.1", "0.0.0.0"])
def address(request, tmp_path_factory):
    board = Board("private", Scene(WAVELENGTH, planted.film(0), "reflectance", ""))
    with (
        closing(PageServer(board, request.param, 0, browser=False)) as server,
        closing(Recording(tmp_path_factory.mktemp("run") / "recording.sqlite")) as server.recording,
    ):
        server.recording.add(rr.Reading(WAVELENGTH, spectrum(0)))
        yield urlsplit(server.directions()[0].split()[-1])


def ask(address, path, headers=(), method="GET"):
    with closing(HTTPConnection("127.0.0.1", address.port, timeout=20)) as connection:
        connection.request(method, path, headers=dict(headers))
        with connection.getresponse() as response:
            return response.status, "" if response.status == 101 else response.read().decode()


@pytest.fixture(scope="module")
def statuses(address):
    """Of each route. The websocket is offered a valid token, so that only the guard can refuse it."""
    token = re.search(r'"token":\s*"([^"]+)"', ask(address, address.path)[1])[1]
    upgrade = {**HANDSHAKE, "Sec-WebSocket-Protocol": f"bokeh, {token}"}
    return lambda headers, folder=address.path: [
        ask(address, folder + route, (upgrade if route == "ws" else {}) | headers)[0] for route in ROUTES
    ]


def test_the_printed_address_opens_every_route(address, statuses):
    assert statuses({"Origin": f"http://{address.netloc}"}) == [200, 101, *[200] * 6]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test:PORT"},
        {"Host": "localhost.elsewhere.test:PORT"},
        {"Host": "elsewhere.test:PORT", "Origin": "http://elsewhere.test:PORT"},
        {"Host": "elsewhere.test:PORT", "Origin": "http://127.0.0.1:PORT"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_every_route_refuses_another_site(address, statuses, headers):
    headers = {name: x.replace("PORT", str(address.port)) for name, x in headers.items()}
    assert set(statuses(headers)) == {403}
    assert ask(address, address.path + ROUTES[2], headers, "OPTIONS")[0] == 403


@pytest.mark.parametrize("address", ["0.0.0.0"], indirect=True)
def test_beyond_loopback_every_route_needs_the_secret(address, statuses):
    assert re.fullmatch("/[0-9a-f]{32}/", address.path)
    for folder in ("/", f"/{'0' * 32}/", address.path[:-2] + "/"):
        assert set(statuses({}, folder)) == {403}
    assert address.path[1:-1] not in ask(address, "/")[1]
    for name in (socket.gethostname(), "192.0.2.7"):
        assert ask(address, address.path + "nk.csv", {"Host": f"{name}:{address.port}"})[0] == 200


@pytest.mark.parametrize(
    ("host", "bound", "start", "has_secret"),
    [
        ("localhost", ["127.0.0.1", "::1"], "http://localhost:80/", False),
        ("::1", ["::1"], "http://[::1]:80/", False),
        ("", ["0.0.0.0", "::"], "http://127.0.0.1:80/", True),
        ("::", ["::"], "http://[::1]:80/", True),
        ("lab.test", ["192.0.2.7"], "http://lab.test:80/", True),
    ],
)
def test_only_loopback_goes_without_a_secret(host, bound, start, has_secret):
    access, other = Access(host, bound, 80), Access(host, bound, 80)
    assert access.address.startswith(start)
    assert (access.address != other.address) == has_secret
    parts = urlsplit(access.address)
    assert access.refusal(parts.netloc, parts.path, {}) is None
    assert bool(access.refusal("192.0.2.8:80", parts.path, {})) != has_secret
