"""Headless Chromium on local files, driven through its DevTools pipe: no port is opened and no request leaves it."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import select
import shutil
import signal
import tempfile
import time
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # Which root and containers cannot have. Only our own pages are opened.
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]
PATIENCE_SECONDS = 90


def find_chromium() -> str | None:
    return os.environ.get("ASSAY_CHROMIUM") or shutil.which("chromium")


class Browser:
    """One tab. `problems` lists the errors and the requests of the page that is open."""

    def __init__(self, program: str) -> None:
        self.problems: list[str] = []
        self.loads = 0
        self._profile = tempfile.mkdtemp()
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        its_input, self._commands = os.pipe()
        self._replies, its_output = os.pipe()
        streams: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        streams += [(os.POSIX_SPAWN_DUP2, its_input, 3), (os.POSIX_SPAWN_DUP2, its_output, 4)]
        arguments = [program, *FLAGS, f"--user-data-dir={self._profile}", "about:blank"]
        environment = {**os.environ, "HOME": self._profile}
        self._pid = os.posix_spawnp(program, arguments, environment, file_actions=streams, setsid=True)
        os.close(its_input)
        os.close(its_output)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        shutil.rmtree(self._profile, ignore_errors=True)

    def call(self, method: str, **parameters: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, page: Path, width: int = 1280) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.problems = []
        loads = self.loads
        self.call("Page.navigate", url=page.resolve().as_uri())
        self.wait_for_load(loads)

    def wait_for_load(self, loads_before: int) -> None:
        while self.loads == loads_before:
            self._receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(reply["result"].get("description", expression))
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """The text of each matching element, with its blanks made single spaces."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return [" ".join(text.split()) for text in self.evaluate(f"{elements}.map(e => e.innerText ?? e.textContent)")]

    def text(self, selector: str = "body") -> str:
        return " ".join(self.texts(selector))

    def screenshot(self, picture: Path, top: int = 0, most_height: int = 16000) -> None:
        width, height = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": top, "width": width, "height": min(most_height, height - top), "scale": 1}
        reply = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        picture.write_bytes(base64.b64decode(reply["data"]))

    def _receive(self) -> dict[str, Any]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while b"\0" not in self._unread:
            if not select.select([self._replies], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError("Chromium does not answer")
            if not (block := os.read(self._replies, 1 << 20)):
                raise RuntimeError("Chromium has ended")
            self._unread += block
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        self._note(message.get("method", ""), message.get("params", {}))
        return message

    def _note(self, event: str, details: dict[str, Any]) -> None:
        if event == "Page.loadEventFired":
            self.loads += 1
        elif event == "Runtime.exceptionThrown":
            self.problems.append(details["exceptionDetails"].get("exception", {}).get("description", "exception"))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"]["text"])
        elif event == "Network.requestWillBeSent" and details["type"] != "Document":
            url = details["request"]["url"]
            self.problems += [] if url.startswith("data:") else [f"request for {url}"]
