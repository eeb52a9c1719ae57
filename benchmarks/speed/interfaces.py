"""The interfaces under test. They run in this process where possible, which excludes start-up time."""

import http.client
import io
import json
import os
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import typer
from distributed import Client

from drop7.cli.main import build_app
from drop7.d7p import Server
from drop7.web.library import GameLibrary
from drop7.web.server import Playground

DROP7 = [sys.executable, "-m", "drop7"]


def get_server_cpu_seconds():
    """Return this process's CPU time without the calling thread's, which is the client of an in-process server."""
    return time.process_time() - time.thread_time()


def run_command(*arguments):
    """Run `drop7` with `arguments` in this process, assert success, and return its standard output."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        status = _get_click_command().main(list(map(str, arguments)), standalone_mode=False)
    assert not status, errors.getvalue()
    return output.getvalue()


@cache
def _get_click_command():
    return typer.main.get_command(build_app())


@contextmanager
def serve_d7p(policy):
    """Start a D7P server on a thread, and yield a function that requests a move over pipes."""
    (commands, requests), (responses, replies) = pipes = [_open_pipe(), _open_pipe()]
    server = threading.Thread(target=Server(policy).serve, args=(commands, replies))
    server.start()

    def request(position):
        requests.write(
            f"position board {position.board} next {position.next} rise {position.rise}\ngo\n".encode()
        )
        requests.flush()
        assert responses.readline().split()[1].isdigit()

    try:
        yield request
    finally:
        requests.close()
        server.join()
        for pipe in pipes:
            for end in pipe:
                end.close()


def _open_pipe():
    read_descriptor, write_descriptor = os.pipe()
    return os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb")


class PlaygroundClient:
    """Sends the HTTP requests that the playground's page sends."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def request(self, path, body=None):
        method = "PUT" if path.startswith("library/games/") else "POST"
        method, content = ("GET", None) if body is None else (method, json.dumps(body).encode())
        self._connection.request(method, f"/api/{path}", content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        content_bytes = response.read()
        assert response.status == 200 and b'{"error":' not in content_bytes, content_bytes[-300:]

    def wait_for_warm_up(self):
        """Block until the server's kernels are loaded."""
        self.request("review", {"seed": 0, "columns": [3]})

    def close(self):
        self._connection.close()


@contextmanager
def serve_playground(runs=None):
    """Start a playground on a thread, and yield a client."""
    library_directory = TemporaryDirectory()
    playground = Playground(GameLibrary(Path(library_directory.name)).initialize(), runs_directory=runs)
    playground.server.config.timeout_keep_alive = 3600
    thread = threading.Thread(target=playground.run)
    thread.start()
    try:
        with closing(PlaygroundClient(playground.links[0])) as client:
            client.wait_for_warm_up()
            yield client
    finally:
        playground.server.should_exit = True
        thread.join()
        library_directory.cleanup()


@contextmanager
def start_cluster():
    """Start a scheduler and a single-threaded worker as processes on loopback, and yield a client."""
    with TemporaryDirectory() as directory, ExitStack() as stack:
        file = f"{directory}/scheduler.json"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        for role in ["scheduler", "--port", "0"], ["worker", "--nthreads", "1", "--no-nanny"]:
            command_line = [sys.executable, "-m", "dask", *role, "--scheduler-file", file, *local]
            stack.callback(stack.enter_context(Popen(command_line, cwd=directory, stderr=DEVNULL)).kill)
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(1)
            yield client
