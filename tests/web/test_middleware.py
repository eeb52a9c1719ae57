import asyncio
import json
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from support.command_line import run_failing_command
from support.live_playground import httpx, start_playground


def test_server_binds_to_loopback_and_sets_a_content_security_policy(client):
    assert client.link.startswith("http://127.0.0.1:")
    page = client.get("/")
    assert "Drop7 lab" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example:7777"}, 403),
        ({"Host": "localhost:80@elsewhere.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_host_or_origin_is_rejected(client, headers, status_code):
    assert client.get("/api/library", headers=headers).status_code == status_code
    assert client.post("/api/download", json={}, headers=headers).status_code == status_code


def test_body_size_is_limited(client):
    response = client.post("/api/library/import", content=b" " * (4 * 2**20 + 1))
    assert (response.status_code, "4 MiB" in response.text) == (413, True)
    assert client.post("/api/library/import", content=iter([b"{}"])).status_code == 411


def test_host_option_requires_a_token_and_explains_that_on_a_page(tmp_path):
    with start_playground(tmp_path, host="127.0.0.1") as client:
        for path in ("/", "/js/main.js", "/api/library", "/?token=guess", "/?token=é"):
            assert client.get(path).status_code == 403
        page = client.get("/", headers={"Accept": "text/html"})
        assert page.headers["content-type"].startswith("text/html")
        assert "including its token" in page.text
        redirect = client.get(client.link)
        assert (redirect.status_code, redirect.headers["location"]) == (303, "/")
        assert "HttpOnly" in redirect.headers["set-cookie"]
        assert client.get("/api/setup").json()["is_guest"]
        assert client.get(client.link, headers={"Host": "elsewhere.example"}).status_code == 403


def test_wildcard_address_accepts_only_the_host_that_was_reached(client):
    from drop7.web.app import create_app
    from drop7.web.middleware import AccessTokens

    async def request_status_codes():
        in_process = httpx.ASGITransport(
            create_app(client.library, tokens=AccessTokens(guest="secret"), host="0.0.0.0")
        )
        async with httpx.AsyncClient(
            transport=in_process, trust_env=False, base_url="http://192.0.2.7:7777"
        ) as phone:
            responses = [await phone.get(path) for path in ("/api/setup", "/?token=secret", "/api/setup")]
            responses.append(await phone.get("/api/setup", headers={"Host": "192.0.2.8:7777"}))
        return [response.status_code for response in responses]

    assert asyncio.run(request_status_codes()) == [403, 303, 200, 403]


def test_wildcard_address_lists_network_interfaces_first(monkeypatch):
    from drop7.web import server

    addresses = ["127.0.0.1", "169.254.3.4", "192.0.2.7"]
    interfaces = {address: [SimpleNamespace(family=socket.AF_INET, address=address)] for address in addresses}
    monkeypatch.setattr(server.psutil, "net_if_addrs", lambda: interfaces)
    assert server.list_url_hosts("0.0.0.0") == ["192.0.2.7", "127.0.0.1"]
    assert server.list_url_hosts("::1") == ["[::1]"]


def test_command_rejects_a_port_in_use_and_a_missing_directory(client, tmp_path):
    assert "--port" in run_failing_command("serve", "--port", client.base_url.port, "--library", tmp_path)
    assert "--runs must be a directory" in run_failing_command("serve", "--runs", tmp_path / "missing")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_command_prints_its_url_and_stops_without_a_traceback_on_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "drop7", "serve", "--port", "0", "--library", tmp_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert "--runs" in httpx.get(f"{url}api/runs", timeout=120, trust_env=False).json()["error"]
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=60)[1]
            assert server.returncode == -signal.SIGINT
        finally:
            server.kill()


@pytest.mark.parametrize("path", ["/api/decide", "/api/board", "/api/library/import", "/api/script"])
def test_disconnect_during_the_request_body_raises_nothing(client, path):
    from drop7.web.app import create_app

    messages = [{"type": "http.request", "body": b"{", "more_body": True}, {"type": "http.disconnect"}]
    headers = [(b"host", b"localhost"), (b"content-type", b"application/json"), (b"content-length", b"99")]
    scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}
    send = AsyncMock()
    app = create_app(client.library)
    asyncio.run(app(scope | {"server": ("127.0.0.1", 80)}, AsyncMock(side_effect=messages), send))
    assert send.call_args_list[0].args[0]["status"] == 400
