"""Installs, upgrades, rolls back and uninstalls. Only the move of one symlink changes what runs."""

import json
import shutil
import time
from pathlib import Path
from typing import Any, Dict, List, Optional

from . import system
from .bindings import Bindings
from .boards import UNIT, USER, InstallPaths, JetPack, release_at
from .machine import CommandError, Machine, RefusedError
from .packages import install_packages
from .release import Release, SourceTree

_RESTART_TIMEOUT_S = 300
_MIN_FREE_MB = 1500  # a release, and the wheels and builds on the way to it
_MAX_STATUS_AGE_S = 5.0


def install(machine: Machine, source: SourceTree, jetpack: JetPack) -> List[str]:
    """Installs or upgrades. Returns warnings about the GPU or the network, which are optional."""
    paths, downloads = InstallPaths(machine.root), source.downloads(jetpack)
    release = Release(machine, source.release_name(jetpack), downloads)
    refuse_if_armed(machine, paths)
    if not release.is_complete:
        _free_space(machine, paths, release.folder)
    install_packages(machine, jetpack.packages, downloads / "debs" if downloads else None)
    system.add_user(machine, paths)
    if not paths.settings.exists():
        machine.write(paths.settings, (source.folder / "deploy/example.toml").read_bytes())

    if not release.is_complete:
        release.build(source, jetpack)
    missing = Bindings(machine, jetpack, release, downloads).provide()
    fallbacks = release.warm()  # which also shows that the new release runs, and reads the settings
    if not (missing or fallbacks):
        try:
            release.jink("net", "build")
        except CommandError as error:
            missing.append(f"the TensorRT engine was not built: {error}")
    machine.run("sync", "--file-system", paths.cache)

    refuse_if_armed(machine, paths)  # all that may have taken half an hour
    old = release_at(paths.current)
    system.free_serial_port(machine, paths)
    # A dry run has built no release, and the source has the same units.
    system.replace_files(machine, paths, old, source.folder if machine.dry_run else release.folder)
    if system.command_is_ours(paths) or not paths.command.exists():
        machine.link(paths.command, paths.current / "bin/jink")
    else:
        print(f"{paths.command} is another jink, and stays; the service's is {paths.current}/bin/jink")
    if old is None:
        machine.run_on_system("systemctl", "enable", UNIT)
    if old != release.folder:
        _switch(machine, paths, old, release.folder)
    _prune(machine, paths, release.folder)
    return [*(f"{line}, so the network cannot use the GPU" for line in missing), *fallbacks]


def roll_back(machine: Machine) -> None:
    """Switches to the previous release. A second rollback undoes the first."""
    paths = InstallPaths(machine.root)
    old, new = release_at(paths.current), release_at(paths.previous)
    if new is None or new == old:
        raise RefusedError("there is no earlier release to go back to; install the version that you want")
    refuse_if_armed(machine, paths)
    system.replace_files(machine, paths, old, new)
    _switch(machine, paths, old, new)


def uninstall(machine: Machine, purge: bool) -> None:
    paths = InstallPaths(machine.root)
    refuse_if_armed(machine, paths)
    for release in sorted(paths.releases.glob("*")):
        system.replace_files(machine, paths, release, None)
    system.restore_serial_port(machine, paths)
    if system.command_is_ours(paths):
        machine.remove(paths.command)
    own = [paths.settings.parent, paths.state, *sorted(paths.units.glob(f"{UNIT}.d"))]
    for folder in (paths.home, paths.cache, *(own if purge else ())):
        machine.remove(folder)
    if purge and machine.query_system("getent", "passwd", USER):
        machine.run_on_system("userdel", USER)


def _free_space(machine: Machine, paths: InstallPaths, newest: Path) -> None:
    """Prunes old releases, and refuses if space is short: a full disk stops recordings and the login."""
    _prune(machine, paths, newest)  # what installs that failed have left
    machine.remove(newest)
    nearest = next(folder for folder in newest.parents if folder.is_dir())
    free_mb = shutil.disk_usage(str(nearest)).free // 10**6
    if free_mb < _MIN_FREE_MB:
        raise RefusedError(
            f"{nearest} has {free_mb} MB free, and an install needs {_MIN_FREE_MB}; delete something"
        )


def _switch(machine: Machine, paths: InstallPaths, old: Optional[Path], new: Path) -> None:
    """Makes `new` current, and restarts the service. If it was ready and `new` fails, `old` is put back."""
    was_ready, before_that = system.is_ready(machine), release_at(paths.previous)
    if old is None:
        machine.link(paths.current, new)
        return
    # In the order that still has a link to the older release if the power is cut between the two.
    links = [(paths.previous, old), (paths.current, new)]
    for link, release in reversed(links) if new == before_that else links:
        machine.link(link, release)
    units = [path.name for path in system.files_of(new, paths) if path.suffix == ".service"]
    others = [unit for unit in units if unit != UNIT or not was_ready]
    if others:
        machine.run_on_system("systemctl", "try-restart", "--no-block", *others)
    try:
        if was_ready:
            machine.run_on_system("timeout", _RESTART_TIMEOUT_S, "systemctl", "restart", UNIT)
    except CommandError:
        machine.link(paths.current, old)
        machine.link(paths.previous, before_that) if before_that else machine.remove(paths.previous)
        system.replace_files(machine, paths, new, old)
        machine.run_on_system("systemctl", "restart", "--no-block", UNIT)
        raise CommandError(
            f"{new.name} did not start, so {old.name} is back; see `journalctl -u jink`"
        ) from None


def _prune(machine: Machine, paths: InstallPaths, newest: Path) -> None:
    kept = (newest, release_at(paths.current), release_at(paths.previous))
    for release in sorted(paths.releases.glob("*")):
        if release not in kept:
            machine.remove(release / "environment")  # so that half a release cannot pass for a whole one
            machine.remove(paths.cache / release.name)
            machine.remove(release)


def refuse_if_armed(machine: Machine, paths: InstallPaths) -> None:
    """Refuses to change anything under an armed aircraft.

    A running service has the link, so its status is used. Otherwise the autopilot itself is asked.
    """
    try:
        status = _json_fields(paths.status.read_bytes())
    except OSError:
        status = {}
    armed = status.get("armed")
    if armed is None or abs(time.monotonic() - status.get("monotonic_s", 0)) > _MAX_STATUS_AGE_S:
        answer = machine.query(paths.current / "bin/jink", "service", "armed", "--config", paths.settings)
        heard = _json_fields(answer or "").get("armed")
        armed = armed if heard is None else heard
    if armed:
        raise RefusedError(
            "the aircraft is armed, or was when last heard; land and disarm it, then run this again "
            "(if it is switched off, run `sudo systemctl stop jink` first)"
        )


def _json_fields(text: Any) -> Dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        return {}
