"""The `bridge` section of the settings."""

import re
import unicodedata
from typing import Dict, Literal, Optional, get_args

import msgspec
from msgspec import Meta
from typing_extensions import Annotated

from ...camera.settings import PATH

MotorPort = Literal["A", "B", "C"]


def normalise_address(text: str) -> str:
    """Returns a Bluetooth address as 00:16:53:01:02:03, from any usual spelling."""
    digits = re.sub(r"[-:\s]", "", text).upper()
    if not re.fullmatch(r"[0-9A-F]{12}", digits):
        raise ValueError(f"address = {text!r} is not a Bluetooth address; write it as 00:16:53:01:02:03")
    return ":".join(re.findall("..", digits))


def tidy_name(text: str) -> str:
    """Normalises a gesture's name, so that a recording and the settings spell it alike."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


class MyoSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: Annotated[
        Optional[str], Meta(description="The Bluetooth address of your bracelet. No other is listened to.")
    ] = None
    port: Annotated[
        Optional[str], Meta(description="The dongle's serial port. Unset: found by its USB id.")
    ] = None

    def __post_init__(self) -> None:
        if self.address is not None:
            normalise_address(self.address)


class NxtSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: Annotated[
        Optional[str], Meta(description="The Bluetooth address of your brick. No other is commanded.")
    ] = None
    port: Annotated[
        Optional[str], Meta(description="A serial port to the brick. Unset: Bluetooth, by its address.")
    ] = None
    travel_deg: Annotated[
        int, Meta(ge=180, le=1440, description="How far a motor may turn on after the link has died.")
    ] = 360

    def __post_init__(self) -> None:
        if self.address is not None:
            normalise_address(self.address)


class CarSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    left: Annotated[MotorPort, Meta(description="The left wheel's motor.")] = "B"
    right: Annotated[MotorPort, Meta(description="The right wheel's motor.")] = "C"
    power: Annotated[int, Meta(ge=10, le=100, description="The wheels' power, in percent.")] = 50
    inner_share: Annotated[
        float, Meta(ge=-1, le=1, description="The inner wheel's share of that power in a turn.")
    ] = 0.3
    reversed: Annotated[bool, Meta(description="The wheels' motors are built in backwards.")] = False
    fire_power: Annotated[
        int, Meta(ge=-100, le=100, description="The third motor's power while `fire` is held; 0 for none.")
    ] = 75

    def __post_init__(self) -> None:
        if self.left == self.right:
            raise ValueError(f"both wheels are on port {self.left}; give left and right different ports")

    @property
    def third(self) -> str:
        """The motor that turns no wheel: the car's gun, or the crocodile's jaws."""
        return next(port for port in get_args(MotorPort) if port not in (self.left, self.right))


class CommandSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The gesture that gives each of the eight commands."""

    drive: Annotated[str, Meta(description="The gesture that drives ahead; empty for none.")] = "radial"
    reverse: Annotated[str, Meta(description="The gesture that reverses.")] = "ulnar"
    forward_left: Annotated[str, Meta(description="The gesture that drives ahead and left.")] = "flexion"
    forward_right: Annotated[str, Meta(description="The gesture that drives ahead and right.")] = "extension"
    reverse_left: Annotated[str, Meta(description="The gesture that reverses to the left.")] = "pronation"
    reverse_right: Annotated[str, Meta(description="The gesture that reverses to the right.")] = "supination"
    stop: Annotated[str, Meta(description="The gesture that stops until a second of rest.")] = "fist"
    fire: Annotated[str, Meta(description="The gesture that turns the third motor.")] = "palm"

    def __post_init__(self) -> None:
        names = [tidy_name(name).casefold() for name in msgspec.structs.astuple(self) if name.strip()]
        if "rest" in names:
            raise ValueError("rest always stops the car; give the command another gesture")
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} gives two commands; give one of them another gesture, or ''")

    def by_gesture(self) -> Dict[str, str]:
        """Each gesture's command, by the gesture's name in lower case."""
        pairs = msgspec.structs.asdict(self).items()
        return {tidy_name(name).casefold(): command for command, name in pairs if name.strip()}


class BridgeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The bracelet, the brick, and what joins them."""

    myo: MyoSettings = MyoSettings()
    nxt: NxtSettings = NxtSettings()
    car: CarSettings = CarSettings()
    commands: CommandSettings = CommandSettings()
    model: Annotated[Optional[str], Meta(description="A model from `jink emg train`.", extra=PATH)] = None
