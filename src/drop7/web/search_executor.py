"""Runs searches on a thread pool, and cancels each one when its client disconnects."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException, Request
from fastapi.responses import Response, StreamingResponse
from pydantic_core import to_json

from drop7.errors import Drop7Error
from drop7.runtime.cancellation import CancelFlag
from drop7.web.limits import MAX_PENDING_SEARCHES, MAX_RUNNING_SEARCHES
from drop7.web.schemas import Json

type ProgressCallback = Callable[[Json], object]


def make_json_response(content: Json) -> Response:
    """Return `content` as a response, without FastAPI's slower validation and encoding."""
    return Response(to_json(content), media_type="application/json")


class SearchExecutor:
    """The server's thread pool. Its methods raise HTTPException(503) when `MAX_PENDING_SEARCHES` are pending."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_RUNNING_SEARCHES, "search")
        self._pending_flags: set[CancelFlag] = set()

    @property
    def pending_count(self) -> int:
        """The number of running or queued searches. A cancelled one counts until its thread is free."""
        return len(self._pending_flags)

    async def run_search(self, request: Request, search: Callable[[CancelFlag], Json]) -> Response:
        """Return the result of `search(cancel)` as the response to `request`."""
        self._check_capacity()
        return make_json_response(await self._submit(request, search))

    def stream_search(
        self, request: Request, search: Callable[[CancelFlag, ProgressCallback], Json]
    ) -> Response:
        """Return JSON Lines: `progress` for each call of the callback by `search`, and then `result` or `error`."""
        self._check_capacity()
        return StreamingResponse(self._generate_lines(request, search), media_type="application/x-ndjson")

    async def _generate_lines(
        self, request: Request, search: Callable[[CancelFlag, ProgressCallback], Json]
    ) -> AsyncIterator[bytes]:
        loop, messages = asyncio.get_running_loop(), asyncio.Queue[Json | None]()

        def report_progress(progress: Json) -> None:
            loop.call_soon_threadsafe(messages.put_nowait, {"progress": progress})

        task = asyncio.create_task(self._submit(request, lambda cancel: search(cancel, report_progress)))
        task.add_done_callback(lambda _: messages.put_nowait(None))
        try:
            while message := await messages.get():
                yield to_json(message) + b"\n"
            yield to_json({"result": task.result()}) + b"\n"
        except Drop7Error as error:
            yield to_json({"error": str(error)}) + b"\n"
        finally:
            task.cancel()

    async def _submit(self, request: Request, search: Callable[[CancelFlag], Json]) -> Json:
        cancel = CancelFlag()
        self._pending_flags.add(cancel)
        future = self._pool.submit(search, cancel)
        future.add_done_callback(lambda _: self._pending_flags.discard(cancel))
        # The body has been read, so the only ASGI message left is "http.disconnect".
        disconnect, result = asyncio.ensure_future(request.receive()), asyncio.wrap_future(future)
        try:
            futures: list[asyncio.Future[Any]] = [disconnect, result]
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            return result.result() if result.done() else {}
        finally:
            cancel.set()
            disconnect.cancel()
            result.cancel()

    def _check_capacity(self) -> None:
        if self.pending_count >= MAX_PENDING_SEARCHES:
            raise HTTPException(503, f"{MAX_PENDING_SEARCHES} searches are already pending; try again later")
