"""Device discovery: lists the bracelets and bricks in range, and makes one identify itself."""

import contextlib
from typing import List, NamedTuple, Optional, Tuple

from .myo import protocol
from .myo.dongle import Dongle
from .nxt import telegrams
from .nxt.bluetooth import paired_bricks
from .nxt.connection import NxtConnection
from .port import DeviceError
from .settings import BridgeSettings, NxtSettings, normalise_address

BLUETOOTH = "bluetooth"  # the port of a brick that is reached by its address


class FoundDevice(NamedTuple):
    kind: str  # myo or nxt, as in the settings
    address: str
    port: str
    detail: str


def find_devices(settings: BridgeSettings) -> Tuple[List[FoundDevice], List[DeviceError]]:
    """Returns the bracelets, nearest first, then the paired bricks; and the errors met on the way."""
    devices, problems = [], []
    try:
        with contextlib.closing(Dongle(settings.myo.port)) as dongle:
            for address, signal_dbm in dongle.scan().items():
                devices.append(FoundDevice("myo", address, dongle.port.name, f"signal {signal_dbm} dBm"))
        if not devices:
            raise DeviceError("absent", "no bracelet is in range; move yours to wake it, and charge it")
    except DeviceError as error:
        problems.append(error)
    for port, brick in _bricks_to_try(settings.nxt, problems):
        try:
            devices.append(describe_brick(port, brick)[0])
        except DeviceError as error:
            problems.append(error)
    return devices, problems


def _bricks_to_try(
    settings: NxtSettings, problems: List[DeviceError]
) -> List[Tuple[Optional[str], Optional[str]]]:
    """Lists ports and addresses: the port in the settings, or else their address and each paired brick's."""
    if settings.port:
        return [(settings.port, None)]
    addresses = [normalise_address(settings.address)] if settings.address else []
    try:
        addresses += [address for address in paired_bricks() if address not in addresses]
        if not addresses:
            raise DeviceError(
                "absent", "no brick is paired; switch yours on, and pair it with `bluetoothctl`"
            )
    except DeviceError as error:
        if not addresses:
            problems.append(error)
    return [(None, address) for address in addresses]


def describe_brick(port: Optional[str], address: Optional[str]) -> Tuple[FoundDevice, float]:
    """Connects to a brick, and returns it with its battery's volts. No motor is commanded."""
    connection = NxtConnection(port, address)
    with contextlib.closing(connection.port):
        _, (millivolts,) = connection.request(telegrams.BATTERY)
    volts = millivolts / 1000
    return FoundDevice(
        "nxt", connection.address, port or BLUETOOTH, f"{connection.name}, {volts:.1f} V"
    ), volts


def identify(device: FoundDevice) -> None:
    """Makes a bracelet buzz, or a brick beep."""
    if device.kind == "myo":
        with contextlib.closing(Dongle(device.port)) as dongle:
            dongle.connect(device.address)
            dongle.write(protocol.COMMAND, protocol.BUZZ)
    else:
        connection = NxtConnection(None if device.port == BLUETOOTH else device.port, device.address)
        with contextlib.closing(connection.port):
            connection.request(telegrams.PLAY_TONE, telegrams.BEEP)
