"""The `[flight]` section of the settings."""

from typing import Optional

import msgspec
from msgspec import Meta
from typing_extensions import Annotated


class FlightSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    autopilot: Annotated[
        Optional[str], Meta(description="The autopilot's address, in pymavlink's spelling")
    ] = None
    act: Annotated[bool, Meta(description="Move the aircraft; without it jink only warns")] = False
    clear_m: Optional[
        Annotated[float, Meta(ge=1, le=100, description="The room that the pilot vouches for, all round")]
    ] = None
