"""What jink needs of the system around it: a user, the serial port, its units and its udev rules."""

import os
from pathlib import Path
from typing import Dict, Optional

from .machine import Machine
from .places import UNIT, USER, Places

# Serial ports; cameras and the GPU; an Orin's GPU; USB; BlueZ's list of paired devices.
_GROUPS = ("dialout", "video", "render", "plugdev", "bluetooth")
_GETTY_NOTE = "nvgetty-was-enabled"


def add_user(machine: Machine, places: Places) -> None:
    """Whoever installs gets the same devices, for `jink calib make` and `jink doctor`."""
    if machine.ask_system("getent", "passwd", USER) is None:
        options = ("--system", "--user-group", "--no-create-home", "--shell=/usr/sbin/nologin")
        machine.administer("useradd", *options, "--home-dir=/var/lib/jink", USER)
    groups = [group for group in _GROUPS if machine.ask_system("getent", "group", group)]
    for user in sorted({USER, os.environ.get("SUDO_USER", USER)} - {"root"}):
        lacking = [
            each for each in groups if each not in (machine.ask_system("id", "-nG", user) or "").split()
        ]
        if lacking:
            machine.administer("usermod", "--append", "--groups", ",".join(lacking), user)
    for folder in (places.state, places.cache):
        machine.make_folder(folder)
    machine.administer("chown", f"{USER}:", places.state, places.cache)


def free_serial_port(machine: Machine, places: Places) -> None:
    """JetPack puts a login prompt on the header's UART, which would take the autopilot's bytes."""
    if machine.ask_system("systemctl", "is-enabled", "nvgetty") == "enabled":
        machine.write(places.home / _GETTY_NOTE, b"")
        machine.administer("systemctl", "disable", "--now", "nvgetty")


def restore_serial_port(machine: Machine, places: Places) -> None:
    if (places.home / _GETTY_NOTE).exists():
        machine.administer("systemctl", "enable", "nvgetty")


def files_of(release: Optional[Path], places: Places) -> Dict[Path, Path]:
    """Where each unit and rule of a release is installed, and the original."""
    folders = {".service": places.units, ".rules": places.rules}
    files = sorted(release.glob("systemd/*")) if release else []
    return {folders[file.suffix] / file.name: file for file in files if file.suffix in folders}


def replace_files(machine: Machine, places: Places, old: Optional[Path], new: Optional[Path]) -> None:
    """Puts one release's units and rules in place of another's."""
    wanted = files_of(new, places)
    for path in sorted(set(files_of(old, places)) - set(wanted)):
        if path.suffix == ".service" and path.exists():
            machine.administer("systemctl", "disable", "--now", path.name)
        machine.remove(path)
    for path, original in wanted.items():
        machine.write(path, original.read_bytes())
    machine.administer("systemctl", "daemon-reload")
    machine.administer("udevadm", "control", "--reload")
    machine.administer("udevadm", "trigger", "--subsystem-match=tty", "--subsystem-match=video4linux")


def command_is_ours(places: Places) -> bool:
    """Somebody may have put another jink there, or a link to one."""
    target = os.readlink(str(places.command)) if places.command.is_symlink() else ""
    return os.path.normpath(str(places.command.parent / target)) == str(places.current / "bin/jink")


def is_ready(machine: Machine) -> bool:
    return machine.ask_system("systemctl", "is-active", UNIT) == "active"
