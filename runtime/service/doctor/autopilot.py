"""Checks of the autopilot: its serial port, the MAVLink connection and its parameters."""

import os
import time
from pathlib import Path
from typing import Iterator, Optional

from ...flight.agility import MAX_REACH_M
from ...flight.mavlink.diagnosis import UART_DMA_FIX, has_faulty_dma
from ...flight.mavlink.transport import console_on, holders_of, parse_address, require_device
from .checks import Board, Finding, fail, ok, refused, skip, warn

MIN_BAUD = 115200  # below it the reports fill most of the line, and a setpoint takes over 10 ms


def check_ports(board: Board) -> Iterator[Finding]:
    """Checks that the serial port exists, that this user may open it, and that no other program has."""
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


def check_link(board: Board) -> Iterator[Finding]:
    """Checks that the autopilot is heard, and answers."""
    status = board.status
    if board.settings.flight.autopilot is None:
        fix = "set flight.autopilot, such as to /dev/jink-uart,921600"
        yield warn("no autopilot is named, so jink can neither warn the pilot nor act", fix)
    elif status and (status.autopilot or status.link_trouble):
        yield (
            refused(status.link_trouble)
            if status.link_trouble
            else ok(f"the service hears {status.autopilot}")
        )
    elif board.link is None:
        yield skip("the service is starting, and has it") if status else refused(board.link_error)
    elif board.link.telemetry is None:
        yield refused(board.link.trouble())
    else:
        telemetry, vehicle = board.link.telemetry, board.link.vehicle(time.monotonic())
        name = f"{telemetry.firmware.info.name}, system {board.link.autopilot[0]}"
        if telemetry.parameters.unanswered:
            fix = "check the wire from jink's TX to its RX, any signing key, and its port's flow control"
            yield fail(f"{name}, is heard but answers nothing", fix)
            return
        yield ok(f"{name}, {'armed' if vehicle.armed else 'disarmed'}")
        if not (vehicle.fresh and vehicle.position_valid):
            yield warn(
                "it reports no valid position", "jink acts only with one; wait for GPS, or optical flow"
            )
        if (channel := board.settings.flight.switch_channel) and vehicle.switch is None:
            yield warn(f"no signal on channel {channel}", "turn the transmitter on, and put a switch on it")


def check_parameters(board: Board) -> Iterator[Finding]:
    """Reads and checks the autopilot's parameters that a dodge depends on."""
    status = board.status
    if status and status.autopilot:
        yield _judge_setup(board, status.objection)
        return
    link = None if status and status.link_trouble else board.link
    if not (link and link.telemetry) or link.telemetry.parameters.unanswered:
        yield skip("no autopilot answers")
        return
    parameters = link.telemetry.parameters
    yield _judge_setup(board, link.vehicle(time.monotonic()).objection)
    if assumed := parameters.assumed():
        fix = "check the link for lost bytes, or update the firmware"
        yield warn(f"cannot read {', '.join(assumed)}, so stock values are assumed", fix)
    for notice in link.notices():
        problem, _, fix = notice.partition("; ")
        yield warn(problem, fix)
    if parameters.agility.reach_m < MAX_REACH_M:
        fix = f"raise {parameters.firmware.loss_time} to 3, or load a quick-* file (docs/pilot/escape.md)"
        yield warn(f"dodges reach only {parameters.agility.reach_m:.1f} m of {MAX_REACH_M:g}", fix)


def _judge_setup(board: Board, objection: Optional[str]) -> Finding:
    if objection is None:
        return ok("the aircraft would stop by itself if jink died in a dodge")
    return refused(objection)._replace(level="fail" if board.settings.flight.act else "warn")
