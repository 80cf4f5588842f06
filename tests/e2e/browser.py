"""One page in real Chromium, driven over the DevTools protocol."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

from harness import World
from harness.process import TIMEOUT
from harness.world import as_user


class Page:
    def __init__(self, world: World, file: Path) -> None:
        ours, theirs = socket.socketpair()
        ours.settimeout(TIMEOUT)
        # Chromium reads the protocol on descriptor 3 and writes it on 4.
        command = as_user("sh", "-c", 'exec chromium "$@" 3<&0 4>&0 </dev/null', "-", "--headless",
                          "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe")
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), env=world.env,
                                             cwd=world.home, stderr=subprocess.DEVNULL)
        self._socket, self._unread, self._last_id = ours, b"", 0
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Log", "Network", "Page", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        loader = self.call("Page.navigate", url=f"file://{os.fspath(file)}")["loaderId"]
        # A script that meets the change of documents fails, so none may ask whether it is over.
        loaded = {"name": "load", "loaderId": loader}.items()
        while not any(loaded <= event.get("params", {}).items() for event in self.events):
            self.events.append(self._receive())

    def call(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._socket.sendall(json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            self.events.append(reply)
        return reply["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            more = self._socket.recv(1 << 20)
            assert more, "Chromium ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        return json.loads(text)

    def evaluate(self, script: str) -> Any:
        return self.call("Runtime.evaluate", expression=script)["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({selector!r}).innerText"))

    def click(self, selector: str) -> None:
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def press(self, key: str, shift: bool = False) -> None:
        code = {"Tab": 9, "Enter": 13, "ArrowRight": 39}[key]
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code,
                      modifiers=8 if shift else 0, text="\r" if key == "Enter" else "")

    def tab_to(self, selector: str) -> None:
        for _ in range(200):
            self.press("Tab")
            if self.evaluate(f"document.activeElement.matches({selector!r})"):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    def drag(self, selector: str, start: float, end: float) -> None:
        """From and to those fractions of the element's width."""
        x, y, width, height = json.loads(self.evaluate(f"""{{
            const element = document.querySelector({selector!r});
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            JSON.stringify([box.x, box.y, box.width, box.height]) }}"""))
        for kind, at in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, x=x + width * at, y=y + height / 2,
                      button="left", buttons=int(kind != "mouseReleased"), clickCount=1)

    def clipboard(self) -> str:
        self.call("Browser.grantPermissions", permissions=["clipboardReadWrite"])
        return str(self.call("Runtime.evaluate", expression="navigator.clipboard.readText()",
                             awaitPromise=True)["result"]["value"])

    def type(self, selector: str, text: str) -> None:
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        self.call("Input.insertText", text=text)
