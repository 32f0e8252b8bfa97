"""What goes into the supervisor and what comes out. World vectors are north, east, down."""

from typing import Literal, NamedTuple, Optional, Tuple, Union

from ..perception.threat import FreeSpace, Threat, Vector
from .agility import Agility
from .fence import Datum, Fence
from .firmware import ASSUMED, FirmwareInfo
from .geometry import LEVEL, ZERO, Rotation, to_body

Switch = Literal["off", "warn", "act"]
MissionState = Literal["running", "paused", "finished", "unknown"]
Action = Literal["none", "dodge", "brake", "hand back", "hold", "plan"]

_STOCK = ASSUMED.agility([figure.stock for figure in ASSUMED.figures], 1.0)


class Sticks(NamedTuple):
    """Each from -1 to 1."""

    roll: float
    pitch: float
    throttle: float
    yaw: float

    @property
    def sinking(self) -> bool:
        """The throttle is below the band in which a stick mode holds its height."""
        return self.throttle < -0.2


class Vehicle(NamedTuple):
    """The aircraft as the autopilot reports it. The defaults are what is known before it is heard."""

    firmware: FirmwareInfo = ASSUMED.info
    heard: bool = False  # the mode and the armed state are current
    mode: int = 0
    mode_s: float = -1e9  # when the mode was last reported
    accepted_s: float = -1e9  # when a change of mode was last acknowledged
    armed: bool = False
    airborne: bool = False  # and neither taking off nor landing
    returning: bool = False  # on a mission's return item
    failsafe: bool = False
    fence_breached: bool = False
    fresh: bool = False  # position, velocity and attitude are current
    position_valid: bool = False
    position_m: Vector = ZERO
    velocity_mps: Vector = ZERO
    rotation: Rotation = LEVEL
    height_m: float = 0.0  # above the ground with a rangefinder, else above home
    rangefinder: bool = False
    sticks: Optional[Sticks] = None
    switch: Optional[Switch] = None  # None without a signal
    fence: Fence = Fence()
    mission_speed_mps: Optional[float] = None
    mission_resumes: bool = True  # where it was left, rather than starting again or ending a pause
    objection: Optional[str] = None  # what in the autopilot's set-up forbids acting
    datum: Optional[Datum] = None
    agility: Agility = _STOCK
    mission_state: MissionState = "running"
    mission_item: Optional[int] = None  # at which it would resume
    can_park: bool = True  # its holding mode is available
    park_keeps_failsafes: bool = True  # all that guard its mission

    @property
    def troubled(self) -> bool:
        return self.failsafe or self.fence_breached

    @property
    def reported_since_accepted(self) -> bool:
        """Whether the mode's report is newer than the last acknowledgement of a mode request."""
        # With an allowance, since a mode may be acknowledged before it is reported.
        return self.mode_s > self.accepted_s + 0.2


UNHEARD = Vehicle()


class Perception(NamedTuple):
    """What one frame showed."""

    time_s: float
    threat: Optional[Threat]
    free_space: FreeSpace
    rotation: Rotation  # the attitude when the frame was captured
    inhibit_reason: Optional[str] = None  # why its directions cannot be trusted

    @property
    def alarm(self) -> Optional[Threat]:
        return self.threat if self.threat and self.threat.alarm else None

    def free_m(self, direction: Vector) -> float:
        """The free distance along a unit vector in world axes."""
        return self.free_space.distance_m(to_body(self.rotation, direction))


Asker = Tuple[int, int, int]  # a MAVLink command, and the system and component that sent it


class Order(NamedTuple):
    """For the plan. "run" continues a paused one, and otherwise starts it."""

    verb: Literal["start", "run", "continue", "pause", "stop"]
    first_item: int = 0
    asker: Optional[Asker] = None  # None for the transmitter


class Inputs(NamedTuple):
    """All that one step of the supervisor and the gate depends on."""

    now_s: float
    vehicle: Vehicle
    perception: Optional[Perception] = None  # None between frames
    order: Optional[Order] = None
    closing: bool = False  # jink is ending, so only brake and hand back
    # Set once if jink has died in a dodge on this flight: True if it left the aircraft in that dodge.
    inherited: Optional[bool] = None


class SetMode(NamedTuple):
    mode: int
    speed_mps: Optional[float] = None  # for a mission to set off at


class GoTo(NamedTuple):
    """Fly to a point, which may itself be moving."""

    position_m: Vector
    velocity_mps: Vector = ZERO
    yaw_rad: Optional[float] = None  # None keeps the heading


class Stop(NamedTuple):
    """Come to rest, at this height if it is known."""

    down_m: Optional[float]


class SetSpeed(NamedTuple):
    speed_mps: float


class RestoreMission(NamedTuple):
    """Give the mission, which has just resumed at this item, what its earlier items had set."""

    item: int


class Say(NamedTuple):
    """For the log and the ground station."""

    text: str
    urgent: bool = True


class Answer(NamedTuple):
    asker: Asker
    accepted: bool


Command = Union[Answer, SetMode, GoTo, Stop, SetSpeed, RestoreMission, Say]


class Reaction(NamedTuple):
    """What was done about a frame or, where `acted` is false, what would have been."""

    action: Action = "none"
    acted: bool = False
    direction: Optional[Vector] = None  # of the dodge, in the body frame
    standing_down: Optional[str] = None  # why jink would not move the aircraft now
    marked: bool = False  # the mark switch was thrown since the last frame
