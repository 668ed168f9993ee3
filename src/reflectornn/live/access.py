"""Decides who may see the page. The server checks every request here, before it looks at the route."""

import secrets
import socket
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit


class Access:
    """`host` is the name that the user gave, and `bound` holds the addresses at which the server listens."""

    def __init__(self, host: str, bound: list[str], port: int, secret: bool = False) -> None:
        self._host, self._port = host.lower(), port
        self._is_private = all(ip_address(x).is_loopback for x in bound)
        # In the path, so that the page's own links carry it, and no cookie shows it to other ports.
        self.prefix = "" if self._is_private and not secret else f"/{secrets.token_hex(16)}"
        everywhere = [x for x in map(ip_address, bound) if x.is_unspecified]
        loopback = "127.0.0.1" if any(x.version == 4 for x in everywhere) else "::1"
        self.address = self._at(loopback if everywhere else host)
        self.from_elsewhere = self._at(socket.gethostname()) if everywhere else None

    def refusal(self, host: str, path: str, headers: Mapping[str, str]) -> str | None:
        """Return why a request is refused, or None if it is allowed."""
        # A web site can point a name of its own at this computer, and read the page under that.
        if not self._is_own(host):
            return "The page is not served under this name. Use the address that reflectornn printed."
        own = f"http://{host}".lower()
        is_embedded = (
            headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
            and headers.get("Sec-Fetch-Dest") != "document"
        )
        if headers.get("Origin", own).lower() != own or is_embedded:
            return "Other web sites may not use this page."
        wanted = f"{self.prefix}/".encode()
        if not secrets.compare_digest(path.encode()[: len(wanted)], wanted):
            return "Use the whole address that reflectornn printed, with its secret. Each run has a new one."
        return None

    def _is_own(self, host: str) -> bool:
        """Whether `host` names this server. Any port is accepted, since a tunnel may change it."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if "@" in host:
            return False
        if (number := _as_address(name)) is not None:
            return number.is_loopback or not self._is_private
        computer = socket.gethostname().lower()
        names = [computer, f"{computer}.local"] * (not self._is_private)
        return name in ("localhost", self._host, *names) and bool(name)

    def _at(self, name: str) -> str:
        return f"http://{f'[{name}]' if ':' in name else name}:{self._port}{self.prefix}/"


def _as_address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
