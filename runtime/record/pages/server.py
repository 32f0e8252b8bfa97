"""The live view's HTTP server. It answers GET with a fixed few things, and changes nothing."""

import ipaddress
import logging
import socket
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Tuple
from urllib.parse import urlsplit

from ...errors import InputError
from ..settings import ViewSettings
from . import LEGEND

_FILES = {
    "/": ("view.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/view.js": ("view.js", "text/javascript"),
}
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"

log = logging.getLogger(__name__)


def listen(settings: ViewSettings) -> Tuple[socket.socket, str]:
    """Returns a listening socket, and the page's address."""
    ipv6 = ":" in settings.host
    try:
        listener = socket.create_server(
            (settings.host, settings.port), family=socket.AF_INET6 if ipv6 else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        why = (getattr(error, "strerror", None) or str(error)).partition(" (")[0].lower()
        raise InputError(
            f"live view on {settings.host} port {settings.port}: {why}; change view.port or view.host"
        ) from None
    host, port = listener.getsockname()[:2]
    host = (
        socket.gethostname() if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ipv6 else host
    )
    return listener, f"http://{host}:{port}/"


class ViewServer(ThreadingHTTPServer):
    """Serves the page, and `state()` as /state.json, from a thread of its own."""

    _error_logged = False

    def __init__(self, listener: int, state: Callable[[], bytes]) -> None:
        super().__init__(("", 0), _ViewHandler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.state = socket.socket(fileno=listener), state
        self.local = ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        threading.Thread(target=self.serve_forever, args=(0.1,), name="view", daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        error = sys.exc_info()[1]
        if not (isinstance(error, OSError) or self._error_logged):  # a browser that has gone away is no news
            self._error_logged = True
            log.warning("the live view failed to answer: %r", error)


class PageHandler(BaseHTTPRequestHandler):
    """Answers a page at once, over a connection that stays open, and logs nothing."""

    policy = _POLICY
    timeout = 5
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        """Logs nothing."""

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", self.policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)


class _ViewHandler(PageHandler):
    server: ViewServer

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if self.server.local and not _is_local(self.headers.get("Host", "")):
            # Or any web page could read the cameras, by pointing its own name at this computer.
            self.send_error(HTTPStatus.FORBIDDEN, "Open it as localhost, or set view.host")
        elif path == "/state.json":
            self._send(self.server.state(), "application/json")
        elif path in _FILES:
            name, kind = _FILES[path]
            text = Path(__file__).with_name(name).read_text("utf-8").replace("<!-- key -->", LEGEND)
            self._send(text.encode(), f"{kind}; charset=utf-8")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
