"""Serves the screen stimulus's web page on loopback, tells it what to draw, and hears when it has."""

import logging
import math
import threading
import time
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Optional, Sequence, Tuple

import msgspec

from ...errors import InputError
from ...record.pages.server import PageHandler
from ..doctor.checks import Finding

log = logging.getLogger(__name__)

_MAX_REPORT_BYTES = 1 << 16
_RESULT_TIMEOUT_S = 3.0
_POLL_S = 0.05


class LoomingDisc(msgspec.Struct):
    """A disc that comes at a steady speed, and would fill the view after `flight_s`."""

    flight_s: float
    first_radius: float  # as a share of the screen's shorter side
    aside_radii: float  # how far right of the middle its centre stays


class Cue(msgspec.Struct):
    """All that the page is to show. It replaces the cue before at once."""

    text: str = ""
    progress: float = 0.0  # from 0 to 1
    disc: Optional[LoomingDisc] = None
    flips_s: Sequence[float] = ()  # when to dim and to brighten in turn, from the cue's start
    findings: Optional[Sequence[Tuple[str, Finding]]] = None  # the result, which ends the test


class DrawReport(msgspec.Struct):
    """What the page has drawn. Its times are on this board's monotonic clock."""

    page: str  # tells one click of Start from another
    cue: int = -1
    drawn_s: float = 0.0  # when that cue was first drawn
    flipped_s: Sequence[float] = ()
    refresh_s: float = 0.0  # the screen's period
    round_trip_s: float = 0.0  # the times may be out by half of it


class _Current(NamedTuple):
    number: int
    cue: Cue


class StimulusPage:
    """The server's side of the page, which polls for its cue with a report each time. Close it after use."""

    def __init__(self, port: int) -> None:
        self.heard_s = -math.inf
        self._current = _Current(0, Cue())
        self._report: Optional[DrawReport] = None
        try:
            self._server = _Server(port, self)
        except OSError as error:
            raise InputError(f"--port {port}: {error.strerror}; choose another") from None
        threading.Thread(
            target=self._server.serve_forever, args=(_POLL_S,), name="jink-page", daemon=True
        ).start()
        self.address = f"http://127.0.0.1:{self._server.server_port}/"

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def now_s(self) -> float:
        """The clock that the page's reports are set to."""
        return time.monotonic()

    @property
    def started(self) -> bool:
        return self._report is not None

    @property
    def report(self) -> Optional[DrawReport]:
        """What the page has drawn, or None until it has drawn the latest cue."""
        report = self._report
        return report if report and report.cue == self._current.number else None

    def show(self, cue: Cue) -> None:
        self._current = _Current(self._current.number + 1, cue)

    def conclude(self, findings: Sequence[Tuple[str, Finding]]) -> None:
        """Shows the result, and gives a page that is still open the time to fetch it."""
        self.show(Cue(findings=findings))
        deadline_s = self.now_s() + _RESULT_TIMEOUT_S
        while self.started and not self.report and self.now_s() < deadline_s:
            time.sleep(_POLL_S)

    def answer(self, report: DrawReport) -> Optional[bytes]:
        """Returns the cue as JSON, or None to any page but the first to start, as screens differ."""
        if self._report and report.page != self._report.page:
            return None
        self._report, self.heard_s = report, self.now_s()
        return msgspec.json.encode({**self._current._asdict(), "now_s": self.heard_s})


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int, page: StimulusPage) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.page = page

    def handle_error(self, *_: Any) -> None:
        log.debug("the page's request failed", exc_info=True)  # as when it is closed


class _Handler(PageHandler):
    server: _Server
    policy = "default-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

    def do_GET(self) -> None:
        self._send(Path(__file__).with_suffix(".html").read_bytes(), "text/html; charset=utf-8")

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            # Another site's page cannot send this type.
            if self.headers.get_content_type() != "application/json" or not 0 < length <= _MAX_REPORT_BYTES:
                raise ValueError("not a report")
            answer = self.server.page.answer(msgspec.json.decode(self.rfile.read(length), type=DrawReport))
        except (ValueError, msgspec.DecodeError):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        if answer:
            self._send(answer, "application/json")
        else:
            self.send_error(HTTPStatus.CONFLICT)
