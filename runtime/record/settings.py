"""The `record` and `view` sections of the settings."""

from typing import Literal, Optional

from msgspec import Meta, Struct
from typing_extensions import Annotated

from ..camera.settings import PATH

MAX_QUOTA_MB = 10_000_000


class RecordSettings(Struct, frozen=True, forbid_unknown_fields=True):
    folder: Annotated[
        Optional[str], Meta(description="Where every live run is recorded, within the quota", extra=PATH)
    ] = None
    quota_mb: Annotated[
        int, Meta(ge=10, le=MAX_QUOTA_MB, description="The most that the folder's recordings may take")
    ] = 4000
    lossless: Annotated[
        Literal["alarms", "always", "never"],
        Meta(description="When every frame is kept without loss; alarms includes marks"),
    ] = "alarms"
    before_s: Annotated[
        float, Meta(ge=0, le=30, description="Lossless frames begin this long before an alarm or mark")
    ] = 1.0
    after_s: Annotated[float, Meta(ge=0, le=30, description="And end this long after it")] = 0.5
    preview_hz: Annotated[
        float, Meta(ge=0, le=60, description="JPEG pictures of the left eye a second, at all times")
    ] = 4.0
    memory_mb: Annotated[int, Meta(ge=1, le=16_000, description="For frames that wait to be compressed")] = (
        256
    )


class ViewSettings(Struct, frozen=True, forbid_unknown_fields=True):
    on: Annotated[bool, Meta(description="Serve the live view during a live run")] = False
    host: Annotated[
        str, Meta(min_length=1, description="The address to serve it on; 0.0.0.0 opens it to the network")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="Its port; 0 takes any free one")] = 8470
