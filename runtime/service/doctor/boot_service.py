"""Checks of the boot service: its settings, its systemd unit and its user's permissions."""

import os
import pwd
import shlex
from operator import attrgetter
from pathlib import Path
from typing import Iterator, Optional

from ....deploy.boards import USER
from ...settings import Settings, check_flyable, declarations
from ..boot import missing_to_act, service_settings
from ..status import NOT_READY
from .checks import Board, Finding, fail, ok, refused, skip, warn

_WRITTEN_PATHS = ("record.folder", "network.cache")
_OTHER_READ_PATHS = ("flight.plan", "flight.signing_key_file")
_READ_ONLY = ("/etc", "/usr", "/boot")  # by the unit's ProtectSystem


def check_settings(board: Board) -> Iterator[Finding]:
    """Checks that the settings can fly, and says what they let the service do."""
    from ...flight.interface import FlightInterface

    settings = service_settings(board.settings)
    flight = settings.flight
    check_flyable(settings)
    FlightInterface(flight)  # it refuses what a run would, and opens nothing
    if keys := missing_to_act(board.settings):
        yield warn("flight.act is true, but the service only warns", f"set {' and '.join(keys)}")
    elif flight.act:
        yield ok(f"jink acts, within {flight.clear_m:g} m, while channel {flight.switch_channel} is high")
    else:
        yield ok("jink only warns; to let it act, set flight.act, flight.clear_m and flight.switch_channel")


def check_service(board: Board) -> Iterator[Finding]:
    """Checks that jink starts at boot, and says what it is doing now."""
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
        yield warn(fallback, "fix that, or run `make install`; then restart the service")
    if installed:
        yield from _check_permissions(board.settings)


def _check_permissions(settings: Settings) -> Iterator[Finding]:
    """Finds configured paths that the service's user cannot open, even if whoever runs the doctor can."""
    try:
        user = pwd.getpwnam(USER)
    except KeyError:
        yield fail(f"there is no user {USER}", "run `make install`")
        return
    for key in (key for key, each in declarations().items() if each.is_path or key in _OTHER_READ_PATHS):
        value = attrgetter(key)(settings) or ()
        for name in [value] if isinstance(value, str) else value:
            if key in _WRITTEN_PATHS:
                yield from _unwritable(user, key, Path(name).resolve())
            elif os.path.exists(name) and (denied := _first_denied(user, Path(name).resolve(), os.R_OK)):
                fix = f"keep it in /etc/jink, readable by the group {USER}"
                yield fail(f"{key}: {denied} is closed to the service's user", fix)


def _unwritable(user: pwd.struct_passwd, key: str, folder: Path) -> Iterator[Finding]:
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    text = f"{key}: the service may not write in {folder}"
    if any(Path(top) in (folder, *folder.parents) for top in _READ_ONLY):
        yield fail(text, "give a whole path on a data disk, or leave the setting out")
    elif denied := _first_denied(user, folder.parent if nearest == folder else nearest, os.X_OK):
        yield fail(text, f"choose a place outside {denied}")
    elif _first_denied(user, nearest, os.W_OK | os.X_OK):
        yield fail(text, f"run `sudo install -d -o {USER} -g {USER} {shlex.quote(str(folder))}`")


def _first_denied(user: pwd.struct_passwd, path: Path, access: int) -> Optional[Path]:
    """Returns the first folder on the way, or the path itself, whose mode keeps that user out."""
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    for place, needed in (*((folder, os.X_OK) for folder in reversed(path.parents)), (path, access)):
        found = place.stat()
        shift = 6 if found.st_uid == user.pw_uid else 3 if found.st_gid in groups else 0
        if (found.st_mode >> shift) & needed != needed:
            return place
    return None
