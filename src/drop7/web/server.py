"""The playground on a socket, and the links that lead to it."""

import errno
import ipaddress
import os
import socket
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import psutil
import uvicorn

from drop7.errors import InputError, format_truncated
from drop7.web.app import create_app
from drop7.web.library import GameLibrary
from drop7.web.middleware import AccessTokens

_LOOPBACK_ADDRESS = "127.0.0.1"


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        """Skip the graceful shutdown: every save is a transaction, so stopping at any moment is safe."""
        return nullcontext()


class Playground:
    """A server that listens from its construction, and handles requests during `run`.

    Args:
        library: Where games are stored.
        host: The address to listen on, behind tokens. By default, loopback without a token.
        port: The TCP port; 0 for any free one.
        runs_directory: The directory of saved runs to browse.

    Attributes:
        links: A URL for each address. With `host`, these are guest links.
        owner_links: The same URLs, with the token that opens the local user's library.

    Raises:
        InputError: The address cannot be bound.
    """

    def __init__(
        self, library: GameLibrary, host: str | None = None, port: int = 0, runs_directory: Path | None = None
    ) -> None:
        self.socket = _create_listener(host or _LOOPBACK_ADDRESS, port)
        address, port = self.socket.getsockname()[:2]
        tokens = None if host is None else AccessTokens()
        urls = [f"http://{name}:{port}/" for name in list_url_hosts(address)]
        self.links = [f"{url}?token={tokens.guest}" for url in urls] if tokens else urls
        self.owner_links = [f"{url}?token={tokens.owner}" for url in urls] if tokens else urls
        app = create_app(library, runs_directory, tokens, host)
        # Uvicorn prefers the faster httptools, but only h11 limits the size of an unauthenticated client's headers.
        parser: Any = "auto" if host is None else "h11"
        self.server = _Server(
            uvicorn.Config(app, http=parser, ws="none", log_level="error", proxy_headers=False)
        )

    def run(self) -> None:
        """Handle requests until `server.should_exit` is set."""
        self.server.run([self.socket])


def list_url_hosts(address: str) -> list[str]:
    """Return the URL host for a bound `address`. A wildcard gives every interface's address, loopback last."""
    bound_address = ipaddress.ip_address(address)
    addresses = [bound_address]
    if bound_address.is_unspecified:
        family = socket.AF_INET if bound_address.version == 4 else socket.AF_INET6
        entries = [entry for interface in psutil.net_if_addrs().values() for entry in interface]
        addresses = [ipaddress.ip_address(entry.address) for entry in entries if entry.family == family]
        addresses = sorted((ip for ip in addresses if not ip.is_link_local), key=lambda ip: ip.is_loopback)
    return [str(ip) if ip.version == 4 else f"[{ip}]" for ip in addresses]


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code).lower() if code > 0 else "no such address"
        hint = "; choose another with --port" if code == errno.EADDRINUSE else ""
        raise InputError(f"cannot listen on {format_truncated(host)}, port {port}: {cause}{hint}") from None
    # Connections inherit this. With Nagle's algorithm, each keep-alive response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
