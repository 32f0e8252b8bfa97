"""Requests parameters, streams, the fence and the mission, and retries until they are answered."""

import math
from collections import deque
from typing import Callable, Deque, Dict, NamedTuple, Optional, Set, Tuple

from .mission import REGIONS, setting_of
from .protocol import Message, Protocol, mav
from .streams import Streams
from .telemetry import Telemetry

_UNUSED = (0.0,) * 7
_EAGER_S = 3.0  # for this long after first hearing it, what is missing is asked for more often
_PERIOD_S = 0.05
_TRIES, _RETRY_S = 5, 0.3


class _Setting(NamedTuple):
    """A command that gives a resumed mission back what it had."""

    name: str
    command: int
    values: Tuple[float, ...]
    frame: Optional[int] = None  # of a place, which needs COMMAND_INT for its precision
    later: bool = False  # it waits a while after the one before


def _speed(speed_mps: float) -> _Setting:
    return _Setting("speed", mav.MAV_CMD_DO_CHANGE_SPEED, (1, speed_mps, -1))


def _repeat(item: Message) -> _Setting:
    """The command that does what the item did."""
    # ArduCopter 4.4 leaves the mount's mode out of the item, and that mode 0 retracts it.
    last = mav.MAV_MOUNT_MODE_MAVLINK_TARGETING if item.command == mav.MAV_CMD_DO_MOUNT_CONTROL else item.z
    values = (item.param1, item.param2, item.param3, item.param4, item.x, item.y, last)
    return _Setting(
        setting_of(item) or "", item.command, values, item.frame if item.command in REGIONS else None
    )


class Requests:
    def __init__(
        self,
        wire: Protocol,
        target: Tuple[int, int],
        telemetry: Telemetry,
        streams: Streams,
        tell: Callable[[str], None],
        now_s: float,
    ) -> None:
        self._wire, self._codec, self._target, self._tell = wire, wire.codec, target, tell
        self._telemetry, self.streams = telemetry, streams
        self._start_s, self.due_s = now_s, -math.inf
        self.commands_sent: Set[int] = set()
        self._done_s: Dict[str, float] = {}
        self._next_parameter = 0
        self._downloading = False
        self._settings: Deque[_Setting] = deque()  # the first is being sent
        self._tries = 0

    def command(self, command: int, *values: float) -> None:
        self.commands_sent.add(command)
        self._codec.command_long_send(*self._target, command, 0, *(values + _UNUSED)[:7])

    def set_speed(self, speed_mps: float, now_s: float) -> None:
        self._settings = deque([_speed(speed_mps)])
        # PX4 is about to repeat its own speed item, which is exact, and wrong only if it was overridden.
        if self._telemetry.mission.slowed and not self._telemetry.firmware.forgets_mission:
            self._settings.append(_speed(speed_mps)._replace(later=True))
        self._tries = 0
        self._send_setting(now_s)

    def restore_mission(self, item: int) -> None:
        """Queues, behind any speed, what else the autopilot dropped when it resumed at that item."""
        mission = self._telemetry.mission
        if not self._telemetry.firmware.forgets_mission:
            return
        lost, speed_mps = mission.lost_settings(), mission.speed_mps
        vertical = [each for each in lost if each.command == mav.MAV_CMD_DO_CHANGE_SPEED]
        # Naming the item again plans the leg anew. Should the speed have come a cycle after the mode, the
        # old S-curve is committed to twice that speed. It also frees a heading that a gimbal command fixed.
        anew = [_Setting("speed", mav.MAV_CMD_DO_SET_MISSION_CURRENT, (mission.start_of_leg(item),))]
        # But it drops the vertical speeds, which must follow. So such a leg is planned slow at first.
        anew += map(_repeat, vertical)
        if vertical and speed_mps:
            anew = [_speed(min(speed_mps, *(each.param2 for each in vertical))), *anew, _speed(speed_mps)]
        if lost or speed_mps:
            self._settings += [*(_repeat(each) for each in lost if each not in vertical), *anew]

    def heard(self, kind: int, message: Message, now_s: float) -> None:
        self.streams.heard(kind, now_s)
        if kind in (mav.MAVLINK_MSG_ID_MISSION_COUNT, mav.MAVLINK_MSG_ID_MISSION_ITEM_INT):
            if message.mission_type == mav.MAV_MISSION_TYPE_FENCE:
                self._downloading, self.due_s = True, -math.inf
                self._done_s.pop("fence item", None)
        elif kind == mav.MAVLINK_MSG_ID_COMMAND_ACK and self._settings and self._tries:
            accepted = message.result == mav.MAV_RESULT_ACCEPTED
            if accepted and message.command == self._settings[0].command:
                self._next_setting()

    def send(self, now_s: float, act: bool) -> None:
        """Call it from `due_s` on."""
        telemetry, codec, self.due_s = self._telemetry, self._codec, now_s + _PERIOD_S
        firmware, armed, eager = telemetry.firmware, telemetry.armed.value, now_s < self._start_s + _EAGER_S

        def due(task: str, period_s: float) -> bool:
            if now_s < self._done_s.get(task, -math.inf) + period_s:
                return False
            self._done_s[task] = now_s
            return True

        if item := telemetry.mission.take_step_back():
            self._tell(f"{firmware.info.name} goes back to item {item}, to fly that line again")
        if self._settings and (not (self._tries or self._settings[0].later) or due("setting", _RETRY_S)):
            self._keep_restoring(now_s)
        # On the ground the mission protocol is left to the ground station, which is likely to be using it.
        fence_period_s = 1.0 if eager and telemetry.fence_download.items is None else 10.0
        if armed and not self._downloading and due("fence", fence_period_s):
            codec.mission_request_list_send(*self._target, mav.MAV_MISSION_TYPE_FENCE)
        if telemetry.parameters.version is None and due("version", 0.25 if eager else 2.0):
            self.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
        slow = []
        if due("rates", 1.0 if eager else 5.0):
            slow = self.streams.slow(now_s)
            for kind in self.streams.to_turn_off():
                self.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, kind, -1)
        for kind, rate_hz in dict(slow + self.streams.overdue(now_s)).items():
            self.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, kind, 1e6 / rate_hz)
        if due("parameters", 0.25 if eager else 1.0):
            self._ask_parameters(eager)
            telemetry.place_fence()
        if telemetry.fence_download.follows_terrain and due("terrain", 0.5):
            self.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_TERRAIN_REPORT)
        if self._downloading and due("fence item", 0.5):
            self._ask_fence_item(now_s)
        if armed and firmware.forgets_mission:
            self._ask_mission(due)
        polled = firmware.slow_heartbeat and now_s > telemetry.mode_stream.until_s
        if armed and act and polled and due("mode", 0.09):
            self.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT)

    def _keep_restoring(self, now_s: float) -> None:
        if not self._telemetry.mission.flying:  # the mode was refused, or the pilot has taken over
            self._settings.clear()
        elif self._tries < _TRIES:
            self._send_setting(now_s)
        else:
            self._tell(f"could not restore the mission's {self._settings[0].name}")
            self._next_setting()

    def _send_setting(self, now_s: float) -> None:
        _, command, values, frame, _ = self._settings[0]
        self._tries, self._done_s["setting"] = self._tries + 1, now_s
        if frame is None:
            self.command(command, *values)
        else:
            self.commands_sent.add(command)
            self._codec.command_int_send(*self._target, frame, command, 0, 0, *values)

    def _next_setting(self) -> None:
        self._settings.popleft()
        self._tries, self.due_s = 0, -math.inf

    def _ask_parameters(self, eager: bool) -> None:
        """What is missing, in batches that fit ArduCopter's queue; and later all in turn, for changes."""
        parameters, turn = self._telemetry.parameters, self._next_parameter
        missing, wanted = parameters.missing(), parameters.wanted()
        batch = 14 if eager else 2
        pools = (missing,) if eager else (missing, wanted)
        names = [pool[(turn + n) % len(pool)] for pool in pools for n in range(min(batch, len(pool)))]
        self._next_parameter += batch
        vital = [name for name in parameters.vital if not eager or name in missing]
        for name in dict.fromkeys([*vital, *names]):
            self._codec.param_request_read_send(*self._target, name.encode(), -1)

    def _ask_mission(self, due: Callable[[str, float], bool]) -> None:
        """ArduCopter serves any item at any time, with no transfer to keep track of."""
        mission = self._telemetry.mission
        if mission.flying and due("mission count", 1.0 if mission.count is None else 5.0):
            self._codec.mission_request_list_send(*self._target, mav.MAV_MISSION_TYPE_MISSION)
        if mission.flying and due("mission item", 0.1):
            item = mission.unread_item() or (due("reread", 1.0) and mission.item_to_reread())
            if item:
                self._codec.mission_request_int_send(*self._target, item)

    def _ask_fence_item(self, now_s: float) -> None:
        item = self._telemetry.fence_download.next_item
        if item is None:
            self._codec.mission_ack_send(*self._target, mav.MAV_MISSION_ACCEPTED, mav.MAV_MISSION_TYPE_FENCE)
        else:
            self._codec.mission_request_int_send(*self._target, item, mav.MAV_MISSION_TYPE_FENCE)
        self._downloading = item is not None and now_s < self._done_s.get("fence", now_s) + 9.0
