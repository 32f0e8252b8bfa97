"""What jink needs of the system around it: a user, the serial port, its units and its udev rules."""

import os
from pathlib import Path
from typing import Dict, Optional

from .boards import UNIT, USER, InstallPaths
from .machine import Machine

# Serial ports; cameras and the GPU; an Orin's GPU; USB; BlueZ's list of paired devices.
_GROUPS = ("dialout", "video", "render", "plugdev", "bluetooth")
_GETTY_NOTE = "nvgetty-was-enabled"


def add_user(machine: Machine, paths: InstallPaths) -> None:
    """Adds the service's user. Whoever installs joins its groups, for `jink calib make` and `jink doctor`."""
    if machine.query_system("getent", "passwd", USER) is None:
        options = ("--system", "--user-group", "--no-create-home", "--shell=/usr/sbin/nologin")
        machine.run_on_system("useradd", *options, "--home-dir=/var/lib/jink", USER)
    groups = [group for group in _GROUPS if machine.query_system("getent", "group", group)]
    for user in sorted({USER, os.environ.get("SUDO_USER", USER)} - {"root"}):
        missing = [
            each for each in groups if each not in (machine.query_system("id", "-nG", user) or "").split()
        ]
        if missing:
            machine.run_on_system("usermod", "--append", "--groups", ",".join(missing), user)
    for folder in (paths.state, paths.cache):
        machine.make_folder(folder)
    machine.run_on_system("chown", f"{USER}:", paths.state, paths.cache)


def free_serial_port(machine: Machine, paths: InstallPaths) -> None:
    """Stops JetPack's login prompt on the header's UART, which would take the autopilot's bytes."""
    if machine.query_system("systemctl", "is-enabled", "nvgetty") == "enabled":
        machine.write(paths.home / _GETTY_NOTE, b"")
        machine.run_on_system("systemctl", "disable", "--now", "nvgetty")


def restore_serial_port(machine: Machine, paths: InstallPaths) -> None:
    if (paths.home / _GETTY_NOTE).exists():
        machine.run_on_system("systemctl", "enable", "nvgetty")


def files_of(release: Optional[Path], paths: InstallPaths) -> Dict[Path, Path]:
    """Maps where each unit and udev rule of a release is installed to its original."""
    folders = {".service": paths.units, ".rules": paths.rules}
    files = sorted(release.glob("systemd/*")) if release else []
    return {folders[file.suffix] / file.name: file for file in files if file.suffix in folders}


def replace_files(machine: Machine, paths: InstallPaths, old: Optional[Path], new: Optional[Path]) -> None:
    """Puts one release's units and rules in place of another's."""
    wanted = files_of(new, paths)
    for path in sorted(set(files_of(old, paths)) - set(wanted)):
        if path.suffix == ".service" and path.exists():
            machine.run_on_system("systemctl", "disable", "--now", path.name)
        machine.remove(path)
    for path, original in wanted.items():
        machine.write(path, original.read_bytes())
    machine.run_on_system("systemctl", "daemon-reload")
    machine.run_on_system("udevadm", "control", "--reload")
    machine.run_on_system("udevadm", "trigger", "--subsystem-match=tty", "--subsystem-match=video4linux")


def command_is_ours(paths: InstallPaths) -> bool:
    """Whether /usr/local/bin/jink is the installer's link, and not somebody's other jink."""
    target = os.readlink(str(paths.command)) if paths.command.is_symlink() else ""
    return os.path.normpath(str(paths.command.parent / target)) == str(paths.current / "bin/jink")


def is_ready(machine: Machine) -> bool:
    return machine.query_system("systemctl", "is-active", UNIT) == "active"
