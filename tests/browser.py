"""Just enough of Chromium's DevTools protocol, over a pipe, to open a page, use it and look at it."""

import base64
import json
import os
import select
import subprocess
import time

import cv2
import numpy as np

TIMEOUT_S = 90
_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # root cannot have the sandbox
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self, program, profile):
        on_3_and_4 = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        command = ["sh", "-c", on_3_and_4, "sh", program, *_FLAGS, f"--user-data-dir={profile}"]
        self._process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._session, self.errors = b"", {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Log", "Runtime"):
            self._call(f"{domain}.enable")

    def close(self):
        with self._process:  # it ends when its pipe closes
            pass

    def open(self, address, width=1240):
        self._call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self._call("Page.navigate", url=address)
        self.errors.clear()
        self.until(f"location.href == {json.dumps(address)} && document.readyState == 'complete'")

    def value(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        return answer["result"].get("value")

    def text(self, selector="body"):
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def until(self, script, doing=lambda: None):
        deadline_s = time.monotonic() + TIMEOUT_S
        while not self.value(script):
            assert time.monotonic() < deadline_s, self.text()
            doing()
            time.sleep(0.03)

    def look(self, selector):
        """An element as it is drawn, in BGR."""
        box = self.value(
            f"(e => (e.scrollIntoView(), e.getBoundingClientRect().toJSON()))"
            f"(document.querySelector({json.dumps(selector)}))"
        )
        data = base64.b64decode(self._call("Page.captureScreenshot")["data"])
        shot = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        return shot[max(int(box["top"]), 0) : int(box["bottom"]), int(box["left"]) : int(box["right"])]

    def screen(self, width, height):
        """The whole window at that size, in BGR."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        data = base64.b64decode(self._call("Page.captureScreenshot", optimizeForSpeed=True)["data"])
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)

    def _call(self, method, **params):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        while "id" not in (message := self._receive()):
            if message["method"] in ("Log.entryAdded", "Runtime.exceptionThrown"):
                self.errors.append(message["params"])
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], TIMEOUT_S)[0], "Chromium does not answer"
            data = os.read(self._process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
