"""What the service's user may not open, though whoever runs the doctor may."""

import os
import pwd
import shlex
from operator import attrgetter
from pathlib import Path
from typing import Iterator, Optional

from ....deploy.places import USER
from ...settings import Settings, declarations
from .finding import Finding, fail

_WRITTEN = ("record.folder", "network.cache")
_ALSO_READ = ("flight.plan", "flight.signing_key_file")
_READ_ONLY = ("/etc", "/usr", "/boot")  # by the unit's ProtectSystem


def closed_to_service(settings: Settings) -> Iterator[Finding]:
    try:
        user = pwd.getpwnam(USER)
    except KeyError:
        yield fail(f"there is no user {USER}", "run `make install`")
        return
    for key in (key for key, each in declarations().items() if each.is_path or key in _ALSO_READ):
        value = attrgetter(key)(settings) or ()
        for name in [value] if isinstance(value, str) else value:
            if key in _WRITTEN:
                yield from _unwritable(user, key, Path(name).resolve())
            elif os.path.exists(name) and (bar := _bar(user, Path(name).resolve(), os.R_OK)):
                fix = f"keep it in /etc/jink, readable by the group {USER}"
                yield fail(f"{key}: {bar} is closed to the service's user", fix)


def _unwritable(user: pwd.struct_passwd, key: str, folder: Path) -> Iterator[Finding]:
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    text = f"{key}: the service may not write in {folder}"
    if any(Path(top) in (folder, *folder.parents) for top in _READ_ONLY):
        yield fail(text, "give a whole path on a data disk, or leave the setting out")
    elif bar := _bar(user, folder.parent if nearest == folder else nearest, os.X_OK):
        yield fail(text, f"choose a place outside {bar}")
    elif _bar(user, nearest, os.W_OK | os.X_OK):
        yield fail(text, f"run `sudo install -d -o {USER} -g {USER} {shlex.quote(str(folder))}`")


def _bar(user: pwd.struct_passwd, path: Path, access: int) -> Optional[Path]:
    """The first folder on the way, or the path itself, whose mode keeps that user out."""
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    for place, needed in (*((folder, os.X_OK) for folder in reversed(path.parents)), (path, access)):
        found = place.stat()
        shift = 6 if found.st_uid == user.pw_uid else 3 if found.st_gid in groups else 0
        if (found.st_mode >> shift) & needed != needed:
            return place
    return None
