"""Listens to the real autopilot, and times its link with TIMESYNC. Nothing here can command it."""

import statistics
import threading
import time
from typing import Dict, Iterator, Optional, Sequence

from ...flight.mavlink.link import Link
from ...flight.mavlink.protocol import mav
from ...sim.aircraft.airframes import AIRFRAMES, STOCK
from ..doctor.checks import Finding, fail, ok, refused, warn

TIMESYNC_PERIOD_S = 0.05
GOOD_TRIP_MS, MAX_TRIP_MS = 30, 100
MAX_LOST = 0.1
_IN_FLIGHT_S = 0.5  # a request younger than this is not yet lost


class LinkMonitor(threading.Thread):
    """A thread that runs through its `with` block, so that the link is timed while the board is loaded."""

    def __init__(self, link: Link) -> None:
        super().__init__(name="jink-link-monitor", daemon=True)
        self._link = link
        self._stopping = threading.Event()
        self.heard = threading.Event()
        self.was_armed = False
        self._trips_ms: Dict[int, Optional[float]] = {}  # by the request's stamp in nanoseconds

    def __enter__(self) -> "LinkMonitor":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        link, asked_s = self._link, 0.0
        while not self._stopping.is_set():
            for message, sender in link.receive(time.monotonic()):
                now_s = time.monotonic()
                link.take(message, sender, now_s)
                if message.get_msgId() == mav.MAVLINK_MSG_ID_TIMESYNC and message.tc1:
                    if self._trips_ms.get(message.ts1, 0) is None:
                        self._trips_ms[message.ts1] = 1000 * now_s - message.ts1 / 1e6
                elif link.telemetry:
                    self.was_armed |= link.telemetry.armed.value
                    self.heard.set()
            now_s = time.monotonic()
            link.send_due(now_s)
            if link.telemetry and now_s >= asked_s + TIMESYNC_PERIOD_S:
                asked_s, stamp_ns = now_s, time.monotonic_ns()
                self._trips_ms[stamp_ns] = None
                link.wire.codec.timesync_send(0, stamp_ns)
            link.transport.wait(TIMESYNC_PERIOD_S)

    @property
    def airframe(self) -> str:
        """The simulated airframe that has this autopilot's firmware."""
        info = self._link.vehicle(time.monotonic()).firmware
        return next((name for name, each in AIRFRAMES.items() if each.info is info), STOCK)

    def findings(self) -> Iterator[Finding]:
        """Judges the link. Call it after the `with` block."""
        link, now_s = self._link, time.monotonic()
        if not link.telemetry:
            yield refused(f"no autopilot heard: {link.trouble()}")
            return
        if self.was_armed:
            yield fail("the aircraft is armed", "disarm it, and take the propellers off")
            return
        if objection := link.telemetry.objection(now_s):
            yield fail(f"the autopilot's set-up forbids acting: {objection}", "see `jink doctor`")
        due_ns = (now_s - _IN_FLIGHT_S) * 1e9
        trips = [trip for stamp, trip in self._trips_ms.items() if trip is not None or stamp < due_ns]
        yield judge_round_trips(
            link.telemetry.firmware.info.name, [trip for trip in trips if trip is not None], len(trips)
        )


def judge_round_trips(name: str, trips_ms: Sequence[float], asked: int) -> Finding:
    """Judges the TIMESYNC round-trip times and losses."""
    if not trips_ms:
        return fail(
            f"{name} answers no TIMESYNC", "check the wire from this board's TX to the autopilot's RX"
        )
    median_ms, lost = statistics.median(trips_ms), asked - len(trips_ms)
    text = f"{name}: TIMESYNC round trip {median_ms:.1f} ms, worst {max(trips_ms):.1f} ms"
    text += f"; {lost} of {asked} lost"
    faster = "use a wired link at 921600 baud, with no radio or router in it"
    if lost > MAX_LOST * asked:
        return fail(text, "check the wires and their ground, or lower the baud rate")
    if median_ms > MAX_TRIP_MS:
        return fail(text, faster)
    return warn(text, faster) if median_ms > GOOD_TRIP_MS else ok(text)
