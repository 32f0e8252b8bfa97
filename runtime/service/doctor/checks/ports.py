"""Whether the autopilot's serial port is there, open to this user, and jink's alone."""

import os
from pathlib import Path
from typing import Iterator

from ....flight.port_users import console_on, holders_of
from ....flight.transport import parse_address, require_device
from ....flight.trouble import UART_DMA_FIX, has_faulty_dma
from ..board import Board
from ..finding import Finding, fail, ok, refused, skip, warn

MIN_BAUD = 115200  # below it the reports fill most of the line, and a setpoint takes over 10 ms


def check(board: Board) -> Iterator[Finding]:
    url = board.settings.flight.autopilot
    if url is None or parse_address(url).kind != "serial":
        yield skip("the autopilot is not on a serial port")
        return
    require_device(url)
    _, device, baud = parse_address(url)
    proc = board.root / "proc"
    others = [f"{name} ({pid})" for pid, name in holders_of(device, proc)]
    seen_service = bool(board.status) and os.geteuid() == 0  # only root sees another user's files
    if console := console_on(device, proc):
        yield refused(console)
    elif not os.access(device, os.R_OK | os.W_OK):
        fix = f"run `sudo usermod -aG {Path(device).group()} $USER`, and log in again"
        yield fail(f"this user may not open {device}", fix)
    elif len(others) > seen_service:
        fix = "stop the other program, or let it route MAVLink to jink over UDP"
        yield fail(f"{device} is open in {', '.join(others)}", fix)
    else:
        yield ok(f"{device} at {baud} baud")
    if has_faulty_dma(device, board.root):
        yield warn(f"{device} receives by DMA, which on JetPack 6.2.2 turns bytes into zeros", UART_DMA_FIX)
    if baud < MIN_BAUD and "ttyACM" not in os.path.realpath(device):  # USB ignores the rate
        yield warn(f"{baud} baud delays each command", "set 921600 here and on the autopilot's port")
