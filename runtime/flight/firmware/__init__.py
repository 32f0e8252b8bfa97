"""All that differs between autopilots. To add one, write a `Firmware` in a file here, and list it below."""

from .arducopter import ArduCopter
from .base import Firmware, FirmwareInfo
from .px4 import Px4

FIRMWARES = {firmware.info.autopilot: firmware for firmware in (ArduCopter(), Px4())}
ASSUMED = next(iter(FIRMWARES.values()))  # until an autopilot is heard

__all__ = ["ASSUMED", "FIRMWARES", "Firmware", "FirmwareInfo"]
