"""Access control: the Host and Origin headers, the tokens of `--host`, and the size of a request."""

import hashlib
import html
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drop7.web.library import LOCAL_USER
from drop7.web.limits import MAX_BODY_BYTES

_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "[::1]"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_GUEST_COOKIE = "drop7-guest"  # cookies ignore the port, so a guest's library survives a change of port
_COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers allow
_ERROR_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="dark">
<title>Drop7 lab</title>
<main><h1>Drop7 lab</h1><p>{message}.</p></main>
</html>
"""


@dataclass(frozen=True)
class AccessTokens:
    """The secrets in the printed links. `owner` opens the local user's library; `guest` gives each browser its own."""

    owner: str = field(default_factory=partial(secrets.token_urlsafe, 12))
    guest: str = field(default_factory=partial(secrets.token_urlsafe, 12))


def make_error_response(
    request: Request, status_code: int, message: str, cells: Sequence[int] = ()
) -> Response:
    """Return `message` as a page if a browser navigated to `request`, and otherwise as JSON with invalid `cells`."""
    if "text/html" in request.headers.get("accept", ""):
        sentence = html.escape(message[:1].upper() + message[1:])
        return HTMLResponse(_ERROR_PAGE.format(message=sentence), status_code)
    return JSONResponse({"error": message, "cells": list(cells)}, status_code)


class SecurityMiddleware:
    """Rejects foreign and oversized requests, and sets `request.state.user`, the key of the client's library.

    Without `tokens`, every client is the local user. `host` is the name that the server listens on, if one was given.
    """

    def __init__(self, app: ASGIApp, tokens: AccessTokens | None, host: str | None) -> None:
        self.app, self.tokens = app, tokens
        self.host_names = _LOOPBACK_NAMES | ({host.lower()} if host else set())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        response = None
        if scope["type"] == "http":
            request = Request(scope)
            response = self._check_origin(request) or self._authenticate(request) or _check_size(request)
        await (response or self.app)(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> Response | None:
        """Reject DNS rebinding (a foreign Host) and cross-site requests (a foreign Origin)."""
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        name = name if port.isdecimal() else host
        local_address = request.scope["server"][0]
        if name not in self.host_names and not (
            self.tokens and name in (local_address, f"[{local_address}]")
        ):
            message = "the Host header does not name this server; use a link that drop7 serve printed"
            return make_error_response(request, 403, message)
        if request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return make_error_response(request, 403, "requests from another Origin are not allowed")
        return None

    def _authenticate(self, request: Request) -> Response | None:
        """Identify the user. A link's token is moved into a cookie by a redirect, which takes it out of the URL."""
        if self.tokens is None:
            request.state.user = LOCAL_USER
            return None
        token_cookie, link_token = f"drop7-{request.scope['server'][1]}", request.query_params.get("token")
        token = link_token or request.cookies.get(token_cookie, "")
        is_owner = secrets.compare_digest(token.encode(), self.tokens.owner.encode())
        if not (is_owner or secrets.compare_digest(token.encode(), self.tokens.guest.encode())):
            message = (
                "this playground needs the complete link that drop7 serve printed, including its token. The token"
                " changes each time the server starts, so copy the link from its terminal again"
            )
            return make_error_response(request, 403, message)
        guest_id = request.cookies.get(_GUEST_COOKIE) or secrets.token_urlsafe(16)
        request.state.user = LOCAL_USER if is_owner else hashlib.sha256(guest_id.encode()).hexdigest()
        if request.scope["path"] == "/" and (link_token or _GUEST_COOKIE not in request.cookies):
            redirect = RedirectResponse("/", 303)
            for name, value in (token_cookie, token), (_GUEST_COOKIE, guest_id):
                redirect.set_cookie(name, value, max_age=_COOKIE_SECONDS, httponly=True)
            return redirect
        return None


def _check_size(request: Request) -> Response | None:
    """Check Content-Length alone, since the HTTP server enforces it."""
    if "transfer-encoding" in request.headers:
        return make_error_response(request, 411, "a request must have a Content-Length header")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        message = f"the request is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB"
        return make_error_response(request, 413, message)
    return None
