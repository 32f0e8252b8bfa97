"""What jink must know of an autopilot."""

from abc import ABC, abstractmethod
from typing import Dict, List, Literal, Mapping, NamedTuple, Optional, Sequence, Tuple

from ..agility import Agility

Values = Mapping[str, float]  # by name
Version = Tuple[int, int]  # major and minor
Reference = Literal["sea", "home", "origin", "terrain"]


class FirmwareInfo(NamedTuple):
    """The supervisor's part, which is plain data, since recordings hold it."""

    name: str
    autopilot: int  # MAV_AUTOPILOT
    modes: Dict[int, str]  # by HEARTBEAT.custom_mode; a plan may end in those named RTL and LAND
    guided: int  # obeys our setpoints
    park: int  # holds its place wherever the throttle stick is
    mission: int
    stick_modes: Tuple[int, ...]  # hold position and obey the sticks; the usual one first
    needs_stream: bool = False  # enters the guided mode only while setpoints arrive, and then even unasked
    winds_up: bool = False  # after a cruise its integrator goes on pushing against the drag
    stop_parameters: str = ""  # to raise, if it stops too gently without setpoints

    def mode_name(self, mode: int) -> str:
        return self.modes.get(mode) or f"mode {mode}"

    def mode_number(self, name: str) -> int:
        return next(number for number, known in self.modes.items() if known == name)


class ResponseParameter(NamedTuple):
    """One quantity, in metres, seconds and degrees, with each name that a release has given it."""

    stock: float
    names: Tuple[str, ...]
    first_unit: float = 1.0  # what 1 is worth under the first name


class Height(NamedTuple):
    metres: float
    above: Reference = "home"


class FenceLimits(NamedTuple):
    """None is no limit."""

    zones: bool = False  # the uploaded circles and polygons apply
    radius_m: Optional[float] = None  # round home
    ceiling: Optional[Height] = None
    floor: Optional[Height] = None


class Situation(NamedTuple):
    """What decides whether the autopilot's parameters are safe just now."""

    mode: int
    radio: bool  # a transmitter or a joystick is heard
    sticks_hold: bool  # a stick mode would keep its height
    global_position: bool


class Firmware(ABC):
    """The link's part: how to ask it, read it and command it."""

    info: FirmwareInfo
    oldest: Version  # that jink acts on
    newest: Version  # whose source jink was written from
    port_parameter: str  # makes a serial port speak MAVLink
    rates_hz: Values  # of the messages that it needs beyond the usual ones
    line_share = 0.8  # of a serial line, that its streams may take
    spare_streams: Tuple[int, ...] = ()  # the ids of those that it sends unasked, and that may be turned off
    slow_link_remedy = "raise the baud rate"

    loss_time: str  # the parameter with how long the last setpoint is obeyed
    vital: Tuple[str, ...] = ()  # other parameters without which jink does not act
    stick_maps: Tuple[str, str, str, str]  # the parameters with the roll, pitch, throttle and yaw channels
    reversed_suffix: str  # of RCn_..., with the value that means reversed
    reversed_value: int
    fence_stock: Values  # the fence's parameters
    safety_stock: Mapping[
        str, float
    ] = {}  # others that `objection`, `notices` and `park_keeps_failsafes` depend on
    introduced: Mapping[str, Version] = {}  # of those parameters, the ones that older releases lack
    mission_restart: Optional[str] = None  # the parameter that makes an interrupted mission start again
    figures: Tuple[ResponseParameter, ...]  # of its response

    drifts = False  # under a velocity of zero
    # Entering its mission's mode restarts a finished mission, clears a pause, and drops what items have set.
    forgets_mission = False
    park_needs_global_position = False
    slow_heartbeat = False  # so that its mode must be polled, where CURRENT_MODE does not come

    @abstractmethod
    def mode_fields(self, mode: int) -> Tuple[int, ...]:
        """MAV_CMD_DO_SET_MODE's parameters, from the second on."""

    @abstractmethod
    def agility(self, figures: Sequence[float], loss_s: float) -> Agility:
        """From the values of its `figures` and its `loss_time`."""

    @abstractmethod
    def fence(self, values: Values, switched_on: bool) -> FenceLimits:
        """`switched_on` is what SYS_STATUS says."""

    def objection(self, values: Values, situation: Situation) -> Optional[str]:
        """Why its parameters make a dodge unsafe now, and the remedy."""
        return None

    def notices(self, values: Values, version: Optional[Version]) -> List[str]:
        """What the pilot should know before taking off."""
        return []

    def park_keeps_failsafes(self, values: Values) -> bool:
        """False where the guided mode keeps a failsafe of the mission's that the holding mode would not."""
        return True

    def throttle(self, z: int, version: Optional[Version]) -> float:
        """MANUAL_CONTROL's throttle, from -1 to 1."""
        return z / 500 - 1
