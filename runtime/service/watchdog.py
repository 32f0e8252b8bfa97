"""Feeds systemd's watchdog from the frame loop, and reports the service's state as it starts and runs."""

import math
import signal
import sys
import time
from contextlib import ExitStack, suppress
from typing import Any, Callable, Iterable, Iterator, Optional

from msgspec.structs import replace
from numba.core import event as numba_event

from ..camera.frame import FrameEvent
from ..common.redaction import redact
from ..errors import InputError
from ..flight.interface import FlightInterface
from ..flight.mavlink.link import listen, listening
from ..flight.settings import FlightSettings
from ..settings import Settings
from .boot import missing_to_act, service_settings
from .status import NOT_READY, PERIOD_S, Notifier, Status, read_status, status_file, write_status

START_STEP_TIMEOUT_S = 600.0  # for one step, such as a kernel or a TensorRT engine on a Nano
_REPORT_TIMEOUT_S = 3.0  # how long a failed start looks for a ground station to tell


class _CompileListener(numba_event.Listener):
    def __init__(self, on_pass: Callable[[], None]) -> None:
        self._on_pass = on_pass

    def on_start(self, _: Any) -> None:
        self._on_pass()

    def on_end(self, _: Any) -> None:
        """Does nothing: the next pass extends the timeout again."""


class Service:
    """The boot service. Run the loop in its `with` block, on events from `waiting` and then `running`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._notifier, self._file = clock, Notifier(clock), status_file()
        earlier = read_status(self._file)  # of a run that died, perhaps in the air
        # Why the last start failed stands until this one gets further.
        text = earlier.text if earlier and earlier.text.startswith(NOT_READY) else "starting"
        self._status = Status(1, -math.inf, False, text, earlier.armed if earlier else None)
        self._flight = FlightSettings()
        self._warn_only_reason: Optional[str] = None  # why it does not act, though flight.act is true
        self._exits = ExitStack()

    def __enter__(self) -> "Service":
        self._exits.callback(self._notifier.close)
        self._exits.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, self._on_sigterm))
        # Not "numba:compile", which CUDA's kernels never raise.
        self._exits.enter_context(
            numba_event.install_listener("numba:run_pass", _CompileListener(self._on_compile))
        )
        self._report_starting(self._status.text)
        return self

    def __exit__(self, _: object, error: Optional[BaseException], __: object) -> None:
        with self._exits:
            if isinstance(error, (InputError, OSError)):
                self._report_starting(f"{NOT_READY}: {redact(str(error))}")
                self._tell_pilot(self._status.text)

    def report_to(self, flight: FlightSettings) -> None:
        """Names the link over which to tell the pilot, should the settings as a whole be refused."""
        self._flight = flight

    def adopt(self, settings: Settings) -> Settings:
        """Returns the settings to run with, and notes why they only warn, if they do."""
        self._flight = settings.flight
        if keys := missing_to_act(settings):
            self._warn_only_reason = f"only warning; set {' and '.join(keys)}"
        return service_settings(settings)

    def note_fallback(self, text: str) -> None:
        """Keeps what failed at the start in the status, for `jink doctor`."""
        self._status = replace(self._status, fallbacks=(*self._status.fallbacks, text))

    def waiting(self, events: Iterable[FrameEvent], interface: FlightInterface) -> Iterator[FrameEvent]:
        """Passes events on until the cameras are there, and extends systemd's start timeout meanwhile."""
        for event in events:
            if self._clock() >= self._status.monotonic_s + PERIOD_S:
                self._update_status(event, interface, 0)
                self._report_starting(f"{NOT_READY}: {event.inhibit_reason or 'waiting for the cameras'}")
            yield event
        self._report_starting("warming up")

    def running(self, events: Iterable[FrameEvent], interface: FlightInterface) -> Iterator[FrameEvent]:
        """Passes events on, and feeds the watchdog each time that the loop comes back for the next."""
        if self._warn_only_reason:
            interface.tell(self._warn_only_reason)
        frames = 0
        for event in events:
            yield event
            self._notifier.alive()
            frames += event.frame is not None
            was_ready = self._status.ready
            if not was_ready or self._clock() >= self._status.monotonic_s + PERIOD_S:
                self._update_status(event, interface, frames if was_ready else 0)
                self._publish(True, self._describe(event, interface))
                frames = 0
                if not was_ready:
                    self._notifier.ready(self._status.text)

    def _describe(self, event: FrameEvent, interface: FlightInterface) -> str:
        reason = event.inhibit_reason or interface.supervisor.reaction.standing_down
        if self._flight.act and not self._warn_only_reason:
            return f"not acting: {reason}" if reason else "ready to act"
        mode = self._warn_only_reason or "only warning, as flight.act is false"
        missing = event.inhibit_reason or ("no autopilot heard" if self._status.link_trouble else None)
        return f"{missing}; {mode}" if missing else mode

    def _update_status(self, event: FrameEvent, interface: FlightInterface, frames: int) -> None:
        now_s, link = self._clock(), interface.link
        rate_hz = round(frames / (now_s - self._status.monotonic_s), 1) if frames else 0.0
        self._status = replace(self._status, rate_hz=rate_hz, camera_inhibit_reason=event.inhibit_reason)
        if link:
            vehicle = link.vehicle(now_s)
            self._status = replace(
                self._status,
                armed=vehicle.armed if vehicle.heard else self._status.armed,
                autopilot=vehicle.firmware.name if vehicle.heard else None,
                link_trouble=None if vehicle.heard else link.trouble(),
                objection=vehicle.objection,
            )

    def _publish(self, ready: bool, text: str) -> None:
        self._status = replace(self._status, monotonic_s=self._clock(), ready=ready, text=text)
        write_status(self._file, self._status)
        self._notifier.status(text)

    def _report_starting(self, text: str) -> None:
        self._publish(False, text)
        self._notifier.extend(START_STEP_TIMEOUT_S)

    def _on_compile(self) -> None:
        if not self._status.ready and self._clock() >= self._status.monotonic_s + PERIOD_S:
            self._report_starting("compiling kernels that the cache lacks")

    def _on_sigterm(self, *_: object) -> None:
        """Unwinds the loop, which hands the aircraft back and closes the cameras and the recording."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self._notifier.stopping()
        sys.exit(0)

    def _tell_pilot(self, text: str) -> None:
        """Sends the cause of a failed start to the ground station, the only screen in the field."""
        with suppress(InputError), listening(replace(self._flight, act=False)) as link:
            link.tell(text.partition("; ")[0])
            if listen(link, lambda: not link.untold, _REPORT_TIMEOUT_S) and link.telemetry:
                write_status(self._file, replace(self._status, armed=link.telemetry.armed.value))
