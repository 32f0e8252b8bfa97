"""The `uav` section of the settings."""

from typing import Optional

from msgspec import Meta, Struct
from typing_extensions import Annotated

from ...camera.settings import PATH

METHODS = ("jink", "paper")
MIN_SCORE = 0.45


class UavSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: Annotated[bool, Meta(description="Spot other drones too, beside the detector")] = False
    model: Annotated[
        Optional[str],
        Meta(description="A model from `jink uav train`, in place of the general one", extra=PATH),
    ] = None
    min_score: Annotated[float, Meta(ge=0.1, le=1, description="The least score of a drone")] = MIN_SCORE
