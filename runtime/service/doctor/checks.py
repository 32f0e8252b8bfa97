"""The table of checks, what they look at (`Board`), what they report (`Finding`), and their runner."""

import importlib
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Literal, NamedTuple, Optional, Sequence, Tuple

from ....deploy.boards import l4t_release
from ...errors import InputError
from ...settings import Settings
from ..status import Status

if TYPE_CHECKING:
    from ...flight.mavlink.link import Link

HEARTBEAT_TIMEOUT_S, ANSWER_TIMEOUT_S = 3.0, 3.0
# Each is imported only when it runs, takes a `Board` and yields findings.
CHECKS = {
    "python": ".computer:check_python",
    "cuda": ".computer:check_cuda",
    "tensorrt": ".computer:check_tensorrt",
    "network": ".computer:check_network",
    "power": ".computer:check_power",
    "heat": ".computer:check_heat",
    "disk": ".computer:check_disk",
    "settings": ".boot_service:check_settings",
    "calibration": ".cameras:check_calibration",
    "cameras": ".cameras:check_cameras",
    "ports": ".autopilot:check_ports",
    "link": ".autopilot:check_link",
    "parameters": ".autopilot:check_parameters",
    "service": ".boot_service:check_service",
    "bridge": "...apps.emg.doctor:check",
}


class Finding(NamedTuple):
    """One result of a check. A warning or a failure always has a fix."""

    level: Literal["ok", "skip", "warn", "fail"]
    text: str  # what was measured, or which input is missing
    fix: Optional[str] = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def skip(why: str) -> Finding:
    """Reports that the check does not apply here, or waits for another's fix."""
    return Finding("skip", why)


def warn(text: str, fix: str) -> Finding:
    """Reports that jink runs, but less well than it could."""
    return Finding("warn", text, fix)


def fail(text: str, fix: str) -> Finding:
    """Reports that jink will not do what the settings ask."""
    return Finding("fail", text, fix)


def refused(message: object) -> Finding:
    """Makes a failure from a message in `InputError`'s form: the cause, a semicolon and the fix."""
    cause, _, fix = str(message).partition("; ")
    return fail(cause, fix or "correct that, and run `jink doctor` again")


class Board(ExitStack):
    """The computer under test, as a context manager. `root` goes before /dev, /etc, /proc and /sys."""

    def __init__(self, settings: Settings, root: Path = Path("/"), status: Optional[Status] = None) -> None:
        super().__init__()
        self.settings, self.root = settings, root
        # A service that is running has the cameras and the link, so its status stands in for them.
        self.status = status if status and status.fresh else None
        self.link_error: Optional[InputError] = None

    @property
    def is_jetson(self) -> bool:
        return l4t_release(self.root) is not None

    @cached_property
    def link(self) -> Optional["Link"]:
        """Opens the link once, and waits for telemetry. None, with `link_error` set, if it cannot open."""
        from ...flight.mavlink.link import listen, listening

        try:
            link = self.enter_context(listening(self.settings.flight))
        except InputError as error:
            self.link_error = error
            return None
        if link.transport.selectable and listen(link, lambda: link.telemetry, HEARTBEAT_TIMEOUT_S):
            listen(link, lambda: self._has_reported_all(link), ANSWER_TIMEOUT_S)
        return link

    def _has_reported_all(self, link: "Link") -> bool:
        vehicle = link.vehicle(time.monotonic())
        switch = vehicle.switch or not self.settings.flight.switch_channel
        parameters = link.telemetry and link.telemetry.parameters
        if not (link.telemetry and parameters) or parameters.missing():
            return False
        return bool(link.telemetry.settled(time.monotonic()) and vehicle.fresh and switch)


def examine(board: Board, names: Sequence[str] = ()) -> Iterator[Tuple[str, Finding]]:
    """Runs the named checks, or all, and yields each finding with its check's name. None stops the rest."""
    for name in names or CHECKS:
        module, _, function = CHECKS[name].partition(":")
        try:
            for finding in getattr(importlib.import_module(module, __package__), function)(board):
                yield name, finding
        except InputError as error:
            yield name, refused(error)
        except Exception as error:  # a broken install is what the doctor is called for
            yield name, fail(f"could not be checked: {error!r}", "fix what fails above, or install again")
