"""The ASGI application: the API under /api, the static pages, and the security middleware around both."""

import mimetypes
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from numba.core import event
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from drop7.errors import Drop7Error
from drop7.web.library import ConflictError, GameLibrary, UnknownGameError
from drop7.web.middleware import AccessTokens, SecurityMiddleware, make_error_response
from drop7.web.routes import games, library, runs, searches, setup
from drop7.web.schemas import format_validation_error
from drop7.web.search_executor import SearchExecutor
from drop7.web.warm_up import CompilationListener, load_kernels

_STATUS_CODES: dict[type, int] = {UnknownGameError: 404, ConflictError: 409}


def create_app(
    game_library: GameLibrary,
    runs_directory: Path | None = None,
    tokens: AccessTokens | None = None,
    host: str | None = None,
) -> FastAPI:
    """Return the application. See `SecurityMiddleware` for `tokens` and `host`."""
    compilation_listener = CompilationListener()

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        with event.install_listener("numba:compile", compilation_listener):
            threading.Thread(target=load_kernels, daemon=True).start()
            yield

    app = FastAPI(openapi_url=None, lifespan=manage_lifespan)
    app.state.library, app.state.runs_directory = game_library, runs_directory
    app.state.executor, app.state.compilation_listener = SearchExecutor(), compilation_listener
    for module in (searches, setup, games, library, runs):
        app.include_router(module.router, prefix="/api")
    # The Windows registry may say text/plain, which breaks ES modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for error_type in (
        Drop7Error,
        OSError,
        RequestValidationError,
        ValidationError,
        HTTPException,
        ClientDisconnect,
    ):
        app.add_exception_handler(error_type, _handle_error)
    app.add_middleware(SecurityMiddleware, tokens=tokens, host=host)
    return app


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return make_error_response(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError | ValidationError):
        return make_error_response(request, 400, format_validation_error(error.errors()))
    status_code = _STATUS_CODES.get(type(error), 400)
    return make_error_response(request, status_code, str(error), getattr(error, "cells", ()))
