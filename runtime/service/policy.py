"""How the settings are read when nobody is at a keyboard."""

import os
from pathlib import Path
from typing import List

from msgspec.structs import replace

from ..settings import BRIDGE_SECTIONS, Settings

SETTINGS_FILE = Path("/etc/jink/jink.toml")
# A mistake in these must not leave the aircraft unguarded.
SPARE_SECTIONS = (*BRIDGE_SECTIONS, "record", "view")
# At boot nobody has typed `--act` for this flight, so the switch is how the pilot says so.
_TO_ACT = ("autopilot", "clear_m", "switch_channel")


def lacking(settings: Settings) -> List[str]:
    """The settings that `flight.act` needs beside it, and has not got."""
    flight = settings.flight
    return [f"flight.{key}" for key in _TO_ACT if flight.act and getattr(flight, key) is None]


def unattended(settings: Settings) -> Settings:
    """It records, and it only warns while acting lacks a setting."""
    if lacking(settings):
        settings = replace(settings, flight=replace(settings.flight, act=False))
    if not settings.flight.act:
        settings = replace(settings, flight=replace(settings.flight, plan=None))
    if settings.record.folder is None:
        folder = Path(os.environ.get("STATE_DIRECTORY", "/var/lib/jink"), "recordings")
        settings = replace(settings, record=replace(settings.record, folder=str(folder)))
    return settings
