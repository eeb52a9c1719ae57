"""A minimal WebDriver BiDi client for a system Firefox, which Playwright cannot drive."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import pytest

connect = pytest.importorskip("websockets.sync.client").connect

TIMEOUT_SECONDS = 120


def wait_until(condition):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


class Firefox:
    """One tab. `errors` collects script errors and console errors."""

    def __init__(self, websocket):
        self.websocket, self.ids, self.errors = websocket, count(), []
        self.send_command("session.new", capabilities={})
        self.send_command("session.subscribe", events=["log.entryAdded"])
        self.context = self.send_command("browsingContext.getTree")["contexts"][0]["context"]

    def send_command(self, method, **params):
        command_id = next(self.ids)
        self.websocket.send(json.dumps({"id": command_id, "method": method, "params": params}))
        while (message := json.loads(self.websocket.recv(TIMEOUT_SECONDS))).get("id") != command_id:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open_url(self, url):
        self.send_command("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        """Return the value of `expression` as a BiDi RemoteValue."""
        target = {"context": self.context}
        return self.send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)[
            "result"
        ]

    def find_element(self, selector, text=""):
        """Wait for an element that matches `selector` and whose text or label contains `text`."""
        expression = f"""[...document.querySelectorAll({json.dumps(selector)})].find(
            (element) => `${{element.textContent}} ${{element.ariaLabel}}`.includes({json.dumps(text)}))"""
        return {
            "sharedId": wait_until(lambda: self.evaluate(f"window.lastFound = {expression}").get("sharedId"))
        }

    def click_element(self, selector, text=""):
        origin = {"type": "element", "element": self.find_element(selector, text)}
        self.evaluate("lastFound.scrollIntoView({block: 'center'})")
        actions = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        self._perform_actions(
            "pointer", actions + [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        )

    def press_keys(self, keys):
        self._perform_actions(
            "key", [{"type": name, "value": key} for key in keys for name in ("keyDown", "keyUp")]
        )

    def upload_file(self, path):
        element = self.find_element("input[type=file]")
        self.send_command("input.setFiles", context=self.context, element=element, files=[str(path)])

    def _perform_actions(self, source_type, actions):
        source = {"type": source_type, "id": source_type, "actions": actions}
        self.send_command("input.performActions", context=self.context, actions=[source])


@contextmanager
def start_firefox(executable, profile_directory, download_directory):
    """Yield a `Firefox` in a headless browser that saves downloads without asking."""
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(download_directory),
        "browser.download.alwaysOpenPanel": False,
        "dom.ipc.processPrelaunch.enabled": False,
        "fission.autostart": False,
        "ui.prefersReducedMotion": 1,
    }
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile_directory / "user.js").write_text("".join(lines))
    command = [
        executable,
        "--headless",
        "--no-remote",
        "--profile",
        profile_directory,
        "--remote-debugging-port=0",
        "about:blank",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            address_file = profile_directory / "WebDriverBiDiServer.json"
            address = json.loads(wait_until(lambda: address_file.exists() and address_file.read_text()))
            with connect(f"ws://127.0.0.1:{address['ws_port']}/session", proxy=None) as websocket:
                yield Firefox(websocket)
        finally:
            process.terminate()
