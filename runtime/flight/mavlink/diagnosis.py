"""Diagnoses a silent autopilot from what did arrive. Each answer is the cause, a semicolon and the fix."""

import os
from pathlib import Path

from ....deploy.boards import l4t_release
from ..firmware import FIRMWARES
from .transport import LinkAddress

UART_DMA_FIX = "connect the autopilot by USB, or turn the UART's DMA off, as docs/pilot/install.md says"


class ReceiveStats:
    """What has come in since the autopilot last did."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.bytes = 0
        self.zeros = 0
        self.sound_bytes = 0  # in frames whose checksum holds
        self.refused = 0  # frames whose checksum holds, but not their signature
        self.echoes = 0  # our own heartbeats


def has_faulty_dma(device: str, root: Path = Path("/")) -> bool:
    """Whether this is an Orin's header UART with DMA on, under JetPack 6. In 6.2.2 that loses bytes."""
    release = l4t_release(root)
    uart = root / "sys/class/tty" / os.path.basename(os.path.realpath(device)) / "device"
    on_header = uart.resolve().name == "3100000.serial"
    return bool(release and release[0] == 36 and on_header and (uart / "of_node/dmas").exists())


def diagnosis(heard: ReceiveStats, address: LinkAddress, root: Path = Path("/")) -> str:
    serial = address.kind == "serial"
    if not heard.bytes:
        if serial:
            parameters = ", or ".join(firmware.port_parameter for firmware in FIRMWARES.values())
            return (
                "silence, not one byte; check that the autopilot is on, that TX and RX are crossed, that "
                f"ground is joined, and that its port speaks MAVLink ({parameters})"
            )
        return "silence, not one byte; check the address, and that the autopilot or its router sends to it"
    damaged = heard.bytes - heard.sound_bytes
    if serial and damaged > heard.bytes / 10 and heard.zeros > damaged / 2:
        if has_faulty_dma(address.place, root):
            return (
                f"zeros, as JetPack 6.2.2's UART DMA wipes the first 96 bytes of each burst; {UART_DMA_FIX}"
            )
        return (  # a far slower sender reads as zeros too
            f"garbage, {damaged} bytes that are mostly zeros; set its port to {address.number} baud, or "
            f"if this is the header's UART under JetPack 6.2.2, {UART_DMA_FIX}"
        )
    # Noise passes a 16-bit checksum now and then.
    if heard.sound_bytes < heard.bytes / 10:
        rate = f"set its port to {address.number} baud, or write its own rate after the device (DEVICE,BAUD)"
        fix = rate if serial else "check that the address is that of a MAVLink port"
        return f"garbage, {heard.bytes} bytes that are not MAVLink; {fix}"
    if heard.refused:
        return "its messages are unsigned, or signed with another key; correct flight.signing_key_file"
    if heard.echoes and serial:
        return "only jink's own messages come back; part TX from RX, and wire each to the autopilot"
    names = " or ".join(firmware.info.name for firmware in FIRMWARES.values())
    return f"MAVLink, but no heartbeat of {names}; check the firmware, and flight.system_id"
