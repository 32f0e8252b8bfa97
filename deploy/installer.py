"""Install or upgrade, roll back, uninstall. The one step that changes what runs is the move of a link."""

import shutil
from pathlib import Path
from typing import List, Optional

from . import system
from .arming import refuse_if_armed
from .bindings import Bindings
from .boards import JetPack
from .machine import Failure, Machine, Refusal
from .packages import install_packages
from .places import UNIT, USER, Places, release_at
from .release import Release
from .source import Source

_RESTART_S = 300
_ROOM_MB = 1500  # a release, and the wheels and builds on the way to it


def install(machine: Machine, source: Source, jetpack: JetPack) -> List[str]:
    """Returns a warning for each failure of the GPU or the network, neither of which the reflex needs."""
    places, downloads = Places(machine.root), source.downloads(jetpack)
    release = Release(machine, source.release_name(jetpack), downloads)
    refuse_if_armed(machine, places)
    if not release.whole:
        _make_room(machine, places, release.folder)
    install_packages(machine, jetpack.packages, downloads / "debs" if downloads else None)
    system.add_user(machine, places)
    if not places.settings.exists():
        machine.write(places.settings, (source.folder / "deploy/example.toml").read_bytes())

    if not release.whole:
        release.build(source, jetpack)
    missing = Bindings(machine, jetpack, release, downloads).provide()
    fallbacks = release.warm()  # which also shows that the new release runs, and reads the settings
    if not (missing or fallbacks):
        try:
            release.jink("net", "build")
        except Failure as error:
            missing.append(f"the TensorRT engine was not built: {error}")
    machine.run("sync", "--file-system", places.cache)

    refuse_if_armed(machine, places)  # all that may have taken half an hour
    old = release_at(places.current)
    system.free_serial_port(machine, places)
    # A dry run has built no release, and the source has the same units.
    system.replace_files(machine, places, old, source.folder if machine.dry_run else release.folder)
    if system.command_is_ours(places) or not places.command.exists():
        machine.link(places.command, places.current / "bin/jink")
    else:
        print(f"{places.command} is another jink, and stays; the service's is {places.current}/bin/jink")
    if old is None:
        machine.administer("systemctl", "enable", UNIT)
    if old != release.folder:
        _switch(machine, places, old, release.folder)
    _prune(machine, places, release.folder)
    return [*(f"{line}, so the network cannot use the GPU" for line in missing), *fallbacks]


def roll_back(machine: Machine) -> None:
    """A second rollback undoes the first."""
    places = Places(machine.root)
    old, new = release_at(places.current), release_at(places.previous)
    if new is None or new == old:
        raise Refusal("there is no earlier release to go back to; install the version that you want")
    refuse_if_armed(machine, places)
    system.replace_files(machine, places, old, new)
    _switch(machine, places, old, new)


def uninstall(machine: Machine, purge: bool) -> None:
    places = Places(machine.root)
    refuse_if_armed(machine, places)
    for release in sorted(places.releases.glob("*")):
        system.replace_files(machine, places, release, None)
    system.restore_serial_port(machine, places)
    if system.command_is_ours(places):
        machine.remove(places.command)
    own = [places.settings.parent, places.state, *sorted(places.units.glob(f"{UNIT}.d"))]
    for folder in (places.home, places.cache, *(own if purge else ())):
        machine.remove(folder)
    if purge and machine.ask_system("getent", "passwd", USER):
        machine.administer("userdel", USER)


def _make_room(machine: Machine, places: Places, newest: Path) -> None:
    """A full disk would stop the recordings, and on a Jetson the desktop's login too."""
    _prune(machine, places, newest)  # what installs that failed have left
    machine.remove(newest)
    nearest = next(folder for folder in newest.parents if folder.is_dir())
    free_mb = shutil.disk_usage(str(nearest)).free // 10**6
    if free_mb < _ROOM_MB:
        raise Refusal(f"{nearest} has {free_mb} MB free, and an install needs {_ROOM_MB}; delete something")


def _switch(machine: Machine, places: Places, old: Optional[Path], new: Path) -> None:
    """A service that was ready is ready again afterwards, on the old release if need be."""
    was_ready, before_that = system.is_ready(machine), release_at(places.previous)
    if old is None:
        machine.link(places.current, new)
        return
    # In the order that still has a link to the older release if the power is cut between the two.
    links = [(places.previous, old), (places.current, new)]
    for link, release in reversed(links) if new == before_that else links:
        machine.link(link, release)
    units = [path.name for path in system.files_of(new, places) if path.suffix == ".service"]
    others = [unit for unit in units if unit != UNIT or not was_ready]
    if others:
        machine.administer("systemctl", "try-restart", "--no-block", *others)
    try:
        if was_ready:
            machine.administer("timeout", _RESTART_S, "systemctl", "restart", UNIT)
    except Failure:
        machine.link(places.current, old)
        machine.link(places.previous, before_that) if before_that else machine.remove(places.previous)
        system.replace_files(machine, places, new, old)
        machine.administer("systemctl", "restart", "--no-block", UNIT)
        raise Failure(f"{new.name} did not start, so {old.name} is back; see `journalctl -u jink`") from None


def _prune(machine: Machine, places: Places, newest: Path) -> None:
    kept = (newest, release_at(places.current), release_at(places.previous))
    for release in sorted(places.releases.glob("*")):
        if release not in kept:
            machine.remove(release / "environment")  # so that half a release cannot pass for a whole one
            machine.remove(places.cache / release.name)
            machine.remove(release)
