"""Whether jink starts at boot, and what it is doing now."""

from typing import Iterator

from ...status import NOT_READY
from ..access import closed_to_service
from ..board import Board
from ..finding import Finding, fail, ok, refused, skip, warn


def check(board: Board) -> Iterator[Finding]:
    units = board.root / "etc/systemd/system"
    installed = (units / "jink.service").exists()
    if not installed:
        yield warn("not installed", "run `make install`") if board.is_jetson else skip("not installed")
    elif not (units / "multi-user.target.wants/jink.service").is_symlink():
        yield fail("it does not start at boot", "run `sudo systemctl enable jink`")
    elif not board.status:
        fix = "run `sudo systemctl start --no-block jink`, then `systemctl status jink`"
        yield warn("it starts at boot, but is stopped or still starting", fix)
    if board.status and board.status.text.startswith(NOT_READY):
        yield refused(board.status.text)
    elif board.status and not board.status.ready:
        yield warn(f"{NOT_READY} yet: {board.status.text}", "wait, and run this again")
    elif board.status:
        yield ok(board.status.text)
    for fallback in board.status.fallbacks if board.status else ():
        yield warn(fallback, "mend that, or run `make install`; then restart the service")
    if installed:
        yield from closed_to_service(board.settings)
