"""The `animat` section of the settings. The brick and the wheels' ports are those of `bridge`."""

import msgspec
from msgspec import Meta
from typing_extensions import Annotated


class AnimatSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the crocodile is built."""

    sonar_port: Annotated[int, Meta(ge=1, le=4, description="The ultrasonic sensor's port.")] = 4
    touch_port: Annotated[
        int, Meta(ge=0, le=4, description="The port of the touch sensor on the snout; 0 for none.")
    ] = 1
    power: Annotated[int, Meta(ge=10, le=100, description="The wheels' greatest power, in percent.")] = 35
    jaws_deg: Annotated[
        int,
        Meta(ge=-120, le=120, description="The third motor's turn from shut jaws to open; 0 for no jaws."),
    ] = 45

    def __post_init__(self) -> None:
        if self.sonar_port == self.touch_port:
            raise ValueError(
                f"both sensors are on port {self.sonar_port}; give sonar_port and touch_port different ports"
            )
