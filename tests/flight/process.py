"""A flight interface in a process of its own, for a test to alarm and to kill."""

import json
import subprocess
import sys
import time
from pathlib import Path

# The loop's part: a frame every 20 ms, with an alarm for each line on standard input.
JINK = """
import json, logging, select, sys, time
import msgspec
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.perception.threat import UNSEEN, Threat

logging.basicConfig(level=logging.INFO, format="%(message)s")
with FlightInterface(msgspec.json.decode(sys.argv[1], type=FlightSettings)) as interface:
    while True:
        threat = None
        if select.select([sys.stdin], [], [], 0.02)[0]:
            threat = Threat(True, None, 4.0, **json.loads(sys.stdin.readline()))
        interface.react(time.monotonic(), threat, UNSEEN)
"""


class Jink:
    def __init__(self, url, folder, **settings):
        self._log = Path(folder) / f"jink-{time.monotonic_ns()}.log"
        settings = {"autopilot": url, "act": True, "clear_m": 3, "state_folder": str(folder), **settings}
        with self._log.open("w") as log:
            command = [sys.executable, "-c", JINK, json.dumps(settings)]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, text=True)

    def said(self):
        return self._log.read_text()

    def alarm(self, escape=(0, 1, 0), ttc_s=1.0, fixed=False):
        print(
            json.dumps({"escape": escape, "ttc_s": ttc_s, "fixed": fixed}),
            file=self.process.stdin,
            flush=True,
        )

    def kill(self):
        self.process.kill()
        self.process.communicate()
