"""The `[flight]` section of the settings."""

from typing import TYPE_CHECKING, Literal, Optional, Tuple

import msgspec
from msgspec import Meta
from typing_extensions import Annotated

from ..camera.settings import PATH
from ..errors import InputError
from .firmware import FIRMWARES


def allowed_modes(with_guided: bool) -> Tuple[str, ...]:
    """Take-off, landing, return and the manual modes cannot be put on the allow-list."""
    names = []
    for info in (firmware.info for firmware in FIRMWARES.values()):
        # A guided mode that needs a stream is some other program's, for as long as it lasts.
        guided = (info.guided,) if with_guided and not info.needs_stream else ()
        names += [info.modes[mode] for mode in (*info.stick_modes, info.park, info.mission, *guided)]
    return tuple(dict.fromkeys(names))


if TYPE_CHECKING:
    Mode = str
else:
    Mode = Literal[allowed_modes(with_guided=True)]
Channel = Annotated[int, Meta(ge=5, le=18)]
MIN_PLAN_MPS, MAX_PLAN_MPS = 0.3, 5.0


class FlightSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    autopilot: Annotated[
        Optional[str], Meta(description="The autopilot's address, in pymavlink's spelling")
    ] = None
    act: Annotated[bool, Meta(description="Move the aircraft; without it jink only warns")] = False
    clear_m: Annotated[
        Optional[Annotated[float, Meta(ge=0.5, le=1000)]],
        Meta(description="The room that the pilot vouches for, in every direction"),
    ] = None
    min_height_m: Annotated[float, Meta(ge=0.5, le=500, description="No dodge from or to below this")] = 1.5
    modes: Annotated[Tuple[Mode, ...], Meta(min_length=1, description="The modes to dodge in")] = (
        allowed_modes(with_guided=False)
    )
    switch_channel: Annotated[
        Optional[Channel], Meta(description="The transmitter channel that selects off, warn or act")
    ] = None
    mark_channel: Annotated[
        Optional[Channel], Meta(description="The transmitter channel that marks the recording")
    ] = None
    plan: Annotated[
        Optional[str],
        Meta(description="A .plan or .waypoints file, to be flown when that is ordered", extra=PATH),
    ] = None
    plan_speed_mps: Annotated[
        float,
        Meta(ge=MIN_PLAN_MPS, le=MAX_PLAN_MPS, description="The plan's speed, until an item changes it"),
    ] = 2.0
    plan_channel: Annotated[
        Optional[Channel], Meta(description="The transmitter channel that stops, pauses and runs the plan")
    ] = None
    send_obstacles: Annotated[
        bool, Meta(description="Report fixed obstacles to the autopilot's own avoidance")
    ] = False
    system_id: Annotated[
        Optional[Annotated[int, Meta(ge=1, le=254)]],
        Meta(description="The aircraft's MAVLink id, needed where the link carries several"),
    ] = None
    component_id: Annotated[
        int,
        Meta(ge=2, le=254, description="jink's own MAVLink component id, which no other program may share"),
    ] = 191
    signing_key_file: Annotated[
        Optional[str],
        Meta(description="A file with the MAVLink signing passphrase, or key in hexadecimal", extra=PATH),
    ] = None
    state_folder: Annotated[
        str, Meta(min_length=1, description="Where a dodge in progress is noted, in case of a crash")
    ] = "~/.local/state/jink"


def check_flight(settings: FlightSettings) -> None:
    """What one key needs of another."""
    if settings.plan is not None and not settings.act:
        raise InputError("--plan flies the aircraft; add --act and --clear METRES")
    if settings.plan_channel and settings.plan_channel in (settings.switch_channel, settings.mark_channel):
        raise InputError("flight.plan_channel is also another of jink's switches; give it its own channel")
    if settings.act and settings.autopilot is None:
        raise InputError("--act needs an autopilot to act through; add --autopilot URL")
    if settings.act and settings.clear_m is None:
        raise InputError("--act needs the room that is free all round the aircraft; add --clear METRES")
