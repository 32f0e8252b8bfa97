"""The state machine that decides what the aircraft is told: plain data in, commands out.

`TRANSITIONS`, at the end, has every transition (docs/maintainer/supervisor.md). A step takes that table's
stages in order of priority, and in each the first row whose guard holds. Guards change nothing.
"""

import math
from enum import Enum
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import msgspec

from ..perception.threat import Threat
from . import geometry as g
from .dodge import HOVER_MPS, MAX_PUSH_S, MIN_PUSH_S, Brake, DisplacementBudget, Dodge, passed_s
from .permission import NO_FRESH_FRAMES, Latches, fault, refusal, silenced
from .plan.handler import PlanHandler, Progress
from .plan.route import Route
from .session import Session
from .settings import FlightSettings
from .status_text import StatusTexts
from .vehicle import (
    Action,
    Answer,
    Command,
    Inputs,
    Order,
    Perception,
    Reaction,
    RestoreMission,
    Say,
    SetMode,
    SetSpeed,
    Stop,
    Vehicle,
)

STALE_THREAT_S = 0.5
ENTER_S = 1.3  # how long the guided mode is asked for; one that needs a stream may want a second of it
FAILSAFE_S = 1.0  # left to the autopilot to act in, since a mode change would suspend its failsafe
RELEASE_S = 1.0  # how long each mode of a hand-back is asked for
LONG_SILENCE_S = 10.0  # after which a mission is not resumed
LATE_ENTRY_S, LATE_RELEASE_S = 1.5, 0.5  # how long a request that may still be on its way is watched for
SETPOINT_PERIOD_S = 0.05
ASK_PERIOD_S = 0.2
STREAM_ASK_PERIOD_S = 0.03  # PX4 refuses until it has counted a setpoint, so it is asked again soon
FLOWN_OFF_MPS = 1.0  # in a hold, this shows that somebody else is guiding the aircraft
SHUTTING_DOWN = "shutting down"


class State(str, Enum):
    """What the supervisor is doing with the aircraft. Recordings hold the values."""

    IDLE = "IDLE"  # the pilot or the autopilot flies
    PLAN = "PLAN"  # flying a leg of a plan
    DODGE = "DODGE"  # pushing along the escape
    BRAKE = "BRAKE"  # coming to rest
    RELEASE = "RELEASE"  # asking for the mode that ends our control
    PARKED = "PARKED"  # the autopilot holds for us, until the pilot moves a stick or the mode switch
    HOVER = "HOVER"  # likewise, but it has no mode to hold in, so we go on sending it stops
    WATCH = "WATCH"  # we have let go, but a request of ours may still arrive and must then be undone
    LOST = "LOST"  # the link went silent while we had the aircraft


IDLE, PLAN, DODGE, BRAKE, RELEASE, PARKED, HOVER, WATCH, LOST = State
MOVING = (PLAN, DODGE, BRAKE)
FLYING = (*MOVING, HOVER)  # in which setpoints are sent
_ACTIONS: Dict[State, Action] = {
    PLAN: "plan",
    DODGE: "dodge",
    BRAKE: "brake",
    RELEASE: "hand back",
    PARKED: "hold",
    HOVER: "hold",
}


class Memory(msgspec.Struct):
    """All that one step leaves for the next. Recordings hold it: see `record/flight/checkpoint.py`."""

    state: State = IDLE
    entered_s: float = 0.0
    deadline_s: float = math.inf
    session: Session = msgspec.field(default_factory=Session)
    latches: Latches = msgspec.field(default_factory=Latches)
    budget: DisplacementBudget = msgspec.field(default_factory=DisplacementBudget)
    brake: Brake = msgspec.field(default_factory=Brake)
    plan: Progress = msgspec.field(default_factory=Progress)
    status: StatusTexts = msgspec.field(default_factory=StatusTexts)
    passed_s: float = 0.0  # when the object that is being dodged will have gone by
    alarm_ended: bool = False  # since the dodge began, so that a new alarm is another object's
    untroubled_s: float = -math.inf  # when we last flew without a failsafe or a fence breach
    wanted_mode: int = 0  # of a hand-back
    own_modes: Tuple[int, ...] = ()  # those that are our doing, and to be left for the wanted one
    refused: bool = False  # the wanted mode takes the place of one that was refused
    stop_down_m: Optional[float] = None  # the height to stop at
    setpoint_sent_s: float = -math.inf
    mode_asked_s: float = -math.inf


class AlarmResponse(NamedTuple):
    """What an alarm calls for, and why that may not be done."""

    dodge: Optional[Dodge]
    brake: bool
    refusal: Optional[str]


class StepContext(NamedTuple):
    """What guards and actions are given: the inputs, and what follows from them."""

    now_s: float
    vehicle: Vehicle
    perception: Optional[Perception]
    closing: bool
    inherited: Optional[bool]
    alarm: Optional[Threat]
    response: Optional[AlarmResponse] = None  # where the alarm calls for a new manoeuvre


Texts = Optional[Sequence[Command]]


class Supervisor:
    """Call `step` for each frame, mode report, order and tick. It reads no clock and does no I/O."""

    def __init__(
        self, settings: FlightSettings, route: Optional[Route] = None, memory: Optional[Memory] = None
    ) -> None:
        self._settings, self.memory = settings, memory or Memory()
        self.plan = PlanHandler(route, self.memory.plan)
        self.reaction = Reaction()  # to the last frame

    @property
    def state(self) -> State:
        return self.memory.state

    @property
    def in_control(self) -> bool:
        """Whether it has more to do before the aircraft may be left."""
        return self.memory.state not in (IDLE, PARKED)

    def step(self, inputs: Inputs) -> List[Command]:
        """Takes the transitions that the inputs call for, and returns the commands for the gate to check."""
        now_s, vehicle, perception, order, closing, inherited = inputs
        step = StepContext(now_s, vehicle, perception, closing, inherited, perception and perception.alarm)
        memory = self.memory
        out = self._advance("restart", step)
        self._note_vehicle(step)
        out += self._advance("pilot", step)
        if perception and step.alarm:
            self._note_alarm(perception, step.alarm)
            step = step._replace(response=self._response(step, perception, step.alarm))
            out += self._advance("threat", step)
        if self.plan.progress.state != "stopped" or order:
            out += self._check_plan(step)
            out += self._obey(step, order) if order else ()
            out += self._advance("order", step)
        if memory.state is PLAN:
            out += self._fly_plan(step)
            out += self._advance("plan", step)
        out += self._advance("manoeuvre", step)
        if memory.state is RELEASE:
            self._note_release(step)
            out += self._advance("hand-back", step)
        if memory.state in FLYING:
            out = [*self._steer(step), *out]  # texts wait behind the setpoint
        elif memory.state is RELEASE and vehicle.heard:
            out = [*self._ask_for_wanted_mode(step), *out]
        return out + self._report(step)

    def _advance(self, stage: str, step: StepContext) -> List[Command]:
        """Takes the stage's first transition that applies."""
        memory = self.memory
        for row in _ROWS[stage][memory.state]:
            if row.guard(self, step):
                texts = row.action(self, step) if row.action else None
                memory.state, memory.entered_s = row.target, step.now_s
                memory.deadline_s, memory.setpoint_sent_s = step.now_s + row.timeout_s, -math.inf
                if row.target in (IDLE, PARKED, HOVER, PLAN):
                    memory.budget.end(step.vehicle.position_m)
                return list(texts or ())
        return []

    # What is remembered of the inputs.

    def _note_vehicle(self, step: StepContext) -> None:
        memory, vehicle = self.memory, step.vehicle
        memory.alarm_ended |= step.perception is not None and step.alarm is None
        memory.latches.update(step.now_s, vehicle, step.perception, step.inherited is not None)
        if not self.in_control:
            memory.budget.follow(vehicle)
        if not vehicle.heard:
            return
        if memory.state is WATCH and vehicle.mode not in memory.own_modes:
            memory.wanted_mode = vehicle.mode
        if memory.state in (*FLYING, LOST):
            memory.session.note_mode(vehicle)
        if memory.state in (*FLYING, LOST, PARKED):
            memory.session.sticks = memory.session.sticks or vehicle.sticks

    def _note_alarm(self, perception: Perception, alarm: Threat) -> None:
        memory = self.memory
        if alarm.fixed:
            memory.session.obstacle_ahead |= self.in_control
        else:
            memory.passed_s = max(memory.passed_s, passed_s(perception.time_s, alarm))

    def _note_release(self, step: StepContext) -> None:
        if step.vehicle.heard:
            self.memory.session.note_mode(step.vehicle)
        else:
            self.memory.deadline_s = step.now_s + RELEASE_S

    # What follows from them. These change nothing.

    def _response(self, step: StepContext, perception: Perception, alarm: Threat) -> Optional[AlarmResponse]:
        """None where the manoeuvre under way already answers the alarm."""
        memory, vehicle, state = self.memory, step.vehicle, self.memory.state
        another = state is BRAKE and (memory.alarm_ended or not memory.budget.dodge)
        free = state in (PARKED, HOVER, PLAN) or (another and not memory.session.obstacle_ahead)
        if not (state is IDLE or (free and not alarm.fixed)):
            return None
        dodge, brake = None, alarm.fixed
        if not (alarm.fixed or perception.inhibit_reason):
            dodge = memory.budget.plan(self._settings, step.now_s, vehicle, perception, alarm)
            # With no way out, an aircraft under way can at least stop.
            brake = not dodge and state not in (BRAKE, HOVER) and g.length(vehicle.velocity_mps) > HOVER_MPS
        gone_by = step.now_s > passed_s(perception.time_s, alarm) and not alarm.fixed
        stale = gone_by or not abs(step.now_s - perception.time_s) <= STALE_THREAT_S
        why_not = (
            self._refusal(step, brake=brake, flying=state in MOVING)
            or (NO_FRESH_FRAMES if stale else None)
            or (SHUTTING_DOWN if step.closing else None)
            or (None if dodge or brake else "no room to dodge")
        )
        return AlarmResponse(dodge, brake, why_not)

    def _refusal(self, step: StepContext, *, brake: bool = False, flying: bool = False) -> Optional[str]:
        vehicle = step.vehicle
        # A hold in the guided mode counts as one in the holding mode.
        if self.memory.state in (PARKED, HOVER):
            vehicle = vehicle._replace(mode=vehicle.firmware.park)
        return refusal(self._settings, self.memory.latches, step.now_s, vehicle, brake, flying)

    def _plan_refusal(self, step: StepContext) -> Optional[str]:
        return SHUTTING_DOWN if step.closing else self._refusal(step, flying=self.in_control)

    def _mode_is_news(self, step: StepContext) -> bool:
        """Until the guided mode has been reported, a report of the mode that we found may be an old one."""
        session, vehicle = self.memory.session, step.vehicle
        return session.entered or vehicle.mode != session.found_mode or vehicle.mode_s > self.memory.entered_s

    def _report_awaited(self, step: StepContext) -> bool:
        return step.vehicle.accepted_s > self.memory.entered_s and not step.vehicle.reported_since_accepted

    def _fallback_mode(self, step: StepContext) -> Optional[int]:
        """What to ask for when the wanted mode is refused, so as not to stay in the guided one."""
        memory, vehicle, firmware = self.memory, step.vehicle, step.vehicle.firmware
        if vehicle.mode != firmware.guided or memory.refused:
            return None
        if memory.wanted_mode != firmware.park:
            return firmware.park
        # Without setpoints it would fall back on the sticks anyway, but in a failsafe.
        sticks_hold = vehicle.sticks is not None and not vehicle.sticks.sinking
        return firmware.stick_modes[0] if firmware.needs_stream and sticks_hold else None

    # Guards.

    def abandoned_dodge_found(self, step: StepContext) -> bool:
        return bool(step.inherited)

    def link_silent(self, step: StepContext) -> bool:
        return not step.vehicle.heard

    def link_back(self, step: StepContext) -> bool:
        return step.vehicle.heard

    def disarmed(self, step: StepContext) -> bool:
        return step.vehicle.heard and not step.vehicle.armed

    def own_request_arrived(self, step: StepContext) -> bool:
        return step.vehicle.heard and step.vehicle.mode in self.memory.own_modes

    def timed_out(self, step: StepContext) -> bool:
        return step.vehicle.heard and step.now_s > self.memory.deadline_s

    def hold_ended(self, step: StepContext) -> bool:
        vehicle = step.vehicle
        flown_off = vehicle.mode == vehicle.firmware.guided and g.length(vehicle.velocity_mps) > FLOWN_OFF_MPS
        return vehicle.heard and (vehicle.mode != self.memory.wanted_mode or flown_off)

    def hold_must_be_left(self, step: StepContext) -> bool:
        return step.vehicle.heard and self.must_end(step)

    def must_end(self, step: StepContext) -> bool:
        return step.closing or fault(self._settings, step.vehicle) is not None

    def stick_ends_hold(self, step: StepContext) -> bool:
        return (
            self.stick_moved(step) and self.memory.session.mode_for_pilot(step.vehicle) != step.vehicle.mode
        )

    def stick_moved(self, step: StepContext) -> bool:
        return step.vehicle.heard and self.memory.session.stick_moved(step.vehicle)

    def mode_changed(self, step: StepContext) -> bool:
        return step.vehicle.heard and self.memory.session.recalled(step.vehicle)

    def mode_changed_for_good(self, step: StepContext) -> bool:
        """No request of ours is on its way, and the autopilot will not re-enter the guided mode unasked."""
        settled = self.memory.session.entered and not step.vehicle.firmware.needs_stream
        return settled and self.mode_changed(step)

    def may_dodge(self, step: StepContext) -> bool:
        return bool(step.response and step.response.dodge and not step.response.refusal)

    def may_brake(self, step: StepContext) -> bool:
        return bool(step.response and step.response.brake and not step.response.refusal)

    def fixed_obstacle(self, step: StepContext) -> bool:
        return bool(step.alarm and step.alarm.fixed)

    def obstacle_before_mission(self, step: StepContext) -> bool:
        return self.memory.wanted_mode == step.vehicle.firmware.mission and self.fixed_obstacle(step)

    def plan_running(self, step: StepContext) -> bool:
        return self.plan.leg is not None

    def plan_ends_in_a_mode(self, step: StepContext) -> bool:
        return self.plan.progress.finished and self.plan.route.last_mode is not None

    def plan_halted(self, step: StepContext) -> bool:
        return self.plan.leg is None

    def guided_mode_refused(self, step: StepContext) -> bool:
        session = self.memory.session
        late = step.now_s > session.start_s + ENTER_S
        return not session.granted(step.vehicle) and (late or self.must_end(step))

    def push_over(self, step: StepContext) -> bool:
        memory, dodge = self.memory, self.memory.budget.dodge
        assert dodge
        until_s = min(max(memory.entered_s + MIN_PUSH_S, memory.passed_s), memory.entered_s + MAX_PUSH_S)
        if self.must_end(step) or memory.latches.inhibit_reason or step.now_s >= until_s:
            return True
        # The frame that it was planned from has been allowed for.
        return dodge.must_end(step.now_s, step.vehicle, None if self.may_dodge(step) else step.perception)

    def stopped(self, step: StepContext) -> bool:
        memory, vehicle = self.memory, step.vehicle
        if vehicle.troubled and step.now_s < memory.untroubled_s + FAILSAFE_S:
            return False
        braked_s = step.now_s - memory.entered_s
        return memory.session.granted(vehicle) and memory.brake.over(braked_s, vehicle, step.closing)

    def stopped_in_a_plan(self, step: StepContext) -> bool:
        return self.plan_running(step) and self.stopped(step)

    def handed_back(self, step: StepContext) -> bool:
        vehicle = step.vehicle
        return vehicle.heard and vehicle.mode == self.memory.wanted_mode and self._mode_is_news(step)

    def holding(self, step: StepContext) -> bool:
        session, vehicle = self.memory.session, step.vehicle
        for_us = session.obstacle_ahead or session.earlier_mode != vehicle.mode
        in_hold = vehicle.mode in (vehicle.firmware.park, session.hold_mode(vehicle))
        return self.handed_back(step) and in_hold and for_us

    def holding_by_setpoints(self, step: StepContext) -> bool:
        firmware = step.vehicle.firmware
        return firmware.needs_stream and step.vehicle.mode == firmware.guided and self.handed_back(step)

    def overruled(self, step: StepContext) -> bool:
        session, vehicle = self.memory.session, step.vehicle
        changed = session.entered or vehicle.mode != session.found_mode
        return vehicle.heard and changed and vehicle.mode not in self.memory.own_modes

    def mode_refused(self, step: StepContext) -> bool:
        return self.timed_out(step) and not self._report_awaited(step)

    def mode_refused_with_a_fallback(self, step: StepContext) -> bool:
        return self.mode_refused(step) and self._fallback_mode(step) is not None

    # Actions. Each runs before its row's state is entered, and returns any words for the pilot.

    def _open_session(self, step: StepContext, earlier_mode: Optional[int]) -> None:
        self.memory.session = Session.begin(step.now_s, step.vehicle, earlier_mode)
        self.memory.mode_asked_s = -math.inf

    def _take_control(self, step: StepContext) -> None:
        before = self.memory.session
        if self.memory.state is IDLE:
            self._open_session(step, step.vehicle.mode)
        elif self.memory.state in (PARKED, HOVER):
            self._open_session(step, before.earlier_mode)
            self.memory.session.obstacle_ahead = before.obstacle_ahead

    def _ask_for(self, mode: int, leaving: Tuple[int, ...], stop_down_m: Optional[float] = None) -> None:
        memory = self.memory
        memory.wanted_mode, memory.own_modes, memory.stop_down_m = mode, leaving, stop_down_m
        memory.mode_asked_s, memory.refused = -math.inf, False

    def _defer_to_pilot(self, step: StepContext) -> List[Command]:
        self.memory.latches.defer_to_pilot(step.now_s)
        return self.plan.stop("the pilot took over")

    def adopt(self, step: StepContext) -> Texts:
        self._open_session(step, None)
        return self.brake(step)

    def dodge(self, step: StepContext) -> Texts:
        assert step.response and step.response.dodge and step.perception and step.alarm
        self._take_control(step)
        memory = self.memory
        memory.latches.count_dodge(step.now_s)
        memory.budget.begin(step.response.dodge)
        memory.alarm_ended, memory.passed_s = False, passed_s(step.perception.time_s, step.alarm)
        return [Say("dodging")]

    def brake(self, step: StepContext) -> Texts:
        self.memory.brake = Brake.begin(step.vehicle)
        self.memory.stop_down_m = Brake.stop_down_m(step.vehicle)
        return None

    def brake_for_obstacle(self, step: StepContext) -> Texts:
        self._take_control(step)
        self.memory.session.obstacle_ahead = True
        self.brake(step)
        return [Say("braking")]

    def brake_after_silence(self, step: StepContext) -> Texts:
        if self.timed_out(step):
            self.memory.session.earlier_mode = None
        return self.brake(step)

    def end_push(self, step: StepContext) -> Texts:
        self.brake(step)
        why = fault(self._settings, step.vehicle) or (not step.closing and self.memory.latches.inhibit_reason)
        return [Say(f"dodge cut short: {why}")] if why else None

    def start_plan(self, step: StepContext) -> Texts:
        # A mission that the plan interrupts is not taken up again, from wherever the plan ends.
        vehicle = step.vehicle
        self._open_session(step, vehicle.mode if vehicle.mode in vehicle.firmware.stick_modes else None)
        return None

    def resume_plan(self, step: StepContext) -> Texts:
        self.plan.resume(step.now_s, step.vehicle)
        return None

    def ask_for_plans_last_mode(self, step: StepContext) -> Texts:
        firmware = step.vehicle.firmware
        assert self.plan.route.last_mode
        self._ask_for(firmware.mode_number(self.plan.route.last_mode), (firmware.guided,))
        return None

    def hand_back(self, step: StepContext) -> Texts:
        mode = self.memory.session.mode_after(step.vehicle)
        self._ask_for(mode, (step.vehicle.firmware.guided,), self.memory.stop_down_m)
        return None

    def hand_to_pilot(self, step: StepContext) -> Texts:
        vehicle = step.vehicle
        leaving = vehicle.mode if self.memory.state is PARKED else vehicle.firmware.guided
        self._ask_for(self.memory.session.mode_for_pilot(vehicle), (leaving,))
        return [Say("stick moved: handing back"), *self._defer_to_pilot(step)]

    def hold_instead_of_mission(self, step: StepContext) -> Texts:
        firmware = step.vehicle.firmware
        self._ask_for(firmware.park, (firmware.guided, firmware.mission), self.memory.stop_down_m)
        return None

    def fall_back(self, step: StepContext) -> Texts:
        texts, mode = self.tell_refusal(step), self._fallback_mode(step)
        assert mode is not None
        self._ask_for(mode, self.memory.own_modes, self.memory.stop_down_m)
        self.memory.refused = True
        return texts

    def end_hover(self, step: StepContext) -> Texts:
        firmware = step.vehicle.firmware
        self._ask_for(firmware.stick_modes[0], (firmware.guided,), self.memory.stop_down_m)
        return None

    def let_go(self, step: StepContext) -> Texts:
        vehicle, doing = step.vehicle, "plan" if self.memory.state is PLAN else "dodge"
        self._ask_for(vehicle.mode, (vehicle.firmware.guided,))
        ended = Say(f"{doing} ended by {vehicle.firmware.mode_name(vehicle.mode)}")
        return [ended, *self._defer_to_pilot(step)]

    def give_up_entering(self, step: StepContext) -> Texts:
        firmware = step.vehicle.firmware
        self._ask_for(step.vehicle.mode, (firmware.guided,))
        why = f"could not enter {firmware.mode_name(firmware.guided)}"
        return [Say(why), *self.plan.pause(why)]

    def give_up_handing_back(self, step: StepContext) -> Texts:
        self._ask_for(step.vehicle.mode, (self.memory.wanted_mode,))
        return self._defer_to_pilot(step)

    def tell_refusal(self, step: StepContext) -> Texts:
        return [Say(f"{step.vehicle.firmware.mode_name(self.memory.wanted_mode)} refused: change the mode")]

    def tell_hold(self, step: StepContext) -> Texts:
        vehicle = step.vehicle
        why = self.memory.session.hold_reason(vehicle)
        return [Say(f"holding in {vehicle.firmware.mode_name(vehicle.mode)}: {why}")]

    def tell_hold_left(self, step: StepContext) -> Texts:
        # The autopilot ignores the sticks in its hold, and from now on so do we.
        return [Say(f"still in {step.vehicle.firmware.mode_name(step.vehicle.mode)}: change the mode")]

    def finish(self, step: StepContext) -> Texts:
        session, vehicle = self.memory.session, step.vehicle
        name, speed_mps = vehicle.firmware.mode_name(vehicle.mode), session.mission_speed_mps
        if vehicle.mode != vehicle.firmware.mission:
            return [Say(f"{'back' if vehicle.mode == session.found_mode else 'now'} in {name}", urgent=False)]
        restore = [RestoreMission(vehicle.mission_item)] if vehicle.mission_item else []
        if speed_mps:
            return [
                SetSpeed(speed_mps),
                *restore,
                Say(f"back in {name} at {speed_mps:.1f} m/s", urgent=False),
            ]
        return [*restore, Say(f"back in {name}: check its speed")]

    # The plan.

    def _check_plan(self, step: StepContext) -> List[Command]:
        """Pauses the plan for whatever would forbid a dodge. Only an order continues it."""
        if self.disarmed(step):
            return self.plan.stop("disarmed")
        why = "obstacle ahead" if self.memory.session.obstacle_ahead else self._plan_refusal(step)
        return self.plan.pause(why) if why else []

    def _obey(self, step: StepContext, order: Order) -> List[Command]:
        hindrance = "busy with a dodge or a brake" if self.in_control else self._plan_refusal(step)
        hindrance = hindrance or ("there is an alarm" if self.memory.latches.alarm else None)
        why_not = self.plan.refusal(step.vehicle, order, hindrance)
        out: List[Command] = [Answer(order.asker, why_not is None)] if order.asker else []
        if why_not is None:
            out += self.plan.obey(step.now_s, step.vehicle, order)
        elif order.asker or order.verb == "run":
            out.append(Say(f"cannot {order.verb} the plan: {why_not}"))
        return out

    def _fly_plan(self, step: StepContext) -> List[Command]:
        entered = self.memory.session.entered
        texts = self.plan.fly(step.now_s, step.vehicle, step.perception) if entered else []
        if self.plan.leg:
            self.memory.budget.keep_to_leg(self.plan.leg.aside_m(step.vehicle), step.vehicle.position_m)
        return texts

    # Outputs.

    def _steer(self, step: StepContext) -> Sequence[Command]:
        """The setpoint, when it is due, with the request for the guided mode until that is granted."""
        memory, now_s, vehicle, firmware = self.memory, step.now_s, step.vehicle, step.vehicle.firmware
        if not vehicle.troubled:
            memory.untroubled_s = now_s
        setpoint = self._setpoint(step)
        ask_period_s = STREAM_ASK_PERIOD_S if firmware.needs_stream else ASK_PERIOD_S
        if not memory.session.granted(vehicle) and now_s >= memory.mode_asked_s + ask_period_s:
            memory.mode_asked_s = memory.setpoint_sent_s = now_s
            # ArduCopter drops a setpoint that comes before the mode; PX4 refuses a mode that does.
            request = SetMode(firmware.guided)
            return (setpoint, request) if firmware.needs_stream else (request, setpoint)
        # PX4 dropped every setpoint that came before it accepted the mode.
        if now_s >= memory.setpoint_sent_s + SETPOINT_PERIOD_S or memory.setpoint_sent_s < vehicle.accepted_s:
            memory.setpoint_sent_s = now_s
            return (setpoint,)
        return ()

    def _setpoint(self, step: StepContext) -> Command:
        memory, vehicle, dodge = self.memory, step.vehicle, self.memory.budget.dodge
        if dodge and self.memory.state is DODGE:
            return dodge.push(step.now_s, vehicle)
        if self.plan.leg and self.memory.state is PLAN:
            return self.plan.leg.target
        if self.memory.state is HOVER:
            return Stop(memory.stop_down_m)
        slowing = memory.brake.setpoint(vehicle, dodge, memory.session.obstacle_ahead)
        if slowing and not memory.session.obstacle_ahead:  # along a track, which may climb
            memory.stop_down_m = vehicle.position_m[2]
        return slowing or Stop(memory.stop_down_m)

    def _ask_for_wanted_mode(self, step: StepContext) -> List[Command]:
        memory, now_s, firmware = self.memory, step.now_s, step.vehicle.firmware
        out: List[Command] = []
        if firmware.guided in memory.own_modes and now_s >= memory.setpoint_sent_s + SETPOINT_PERIOD_S:
            memory.setpoint_sent_s = now_s
            out.append(Stop(memory.stop_down_m))
        if now_s >= memory.mode_asked_s + ASK_PERIOD_S and not self._report_awaited(step):
            memory.mode_asked_s = now_s
            resuming = memory.wanted_mode == firmware.mission
            out.append(SetMode(memory.wanted_mode, memory.session.mission_speed_mps if resuming else None))
        return out

    def _report(self, step: StepContext) -> List[Command]:
        """Sets `reaction`, and tells the pilot what is not being done."""
        status, perception, response = self.memory.status, step.perception, step.response
        why_not, out = None, []
        if not self.in_control:
            why_not = self._refusal(step)
            out = status.standing(step.now_s, why_not, step.vehicle, self._settings.act)
        if not perception:
            return out
        action = _ACTIONS.get(self.memory.state, "none")
        dodge, acted = self.memory.budget.dodge if self.memory.state is DODGE else None, action != "none"
        if response and response.refusal:
            dodge, acted, why_not = response.dodge, False, response.refusal
            action = "dodge" if dodge else "brake" if response.brake else "none"
            assert step.alarm
            if not silenced(self._settings, step.vehicle):
                out += status.threat(step.now_s, step.alarm, action, response.refusal)
        direction = g.to_body(perception.rotation, dodge.direction) if dodge else None
        self.reaction = Reaction(action, acted, direction, why_not)
        return out


class Transition(NamedTuple):
    sources: Tuple[State, ...]
    guard: Callable[[Supervisor, StepContext], bool]
    target: State
    action: Optional[Callable[[Supervisor, StepContext], Texts]] = None
    timeout_s: float = math.inf  # in the target state


S = Supervisor
TRANSITIONS: Dict[str, Tuple[Transition, ...]] = {
    "restart": (Transition((IDLE,), S.abandoned_dodge_found, BRAKE, S.adopt),),
    # What the pilot and the autopilot have done outranks any threat.
    "pilot": (
        Transition(FLYING, S.link_silent, LOST, timeout_s=LONG_SILENCE_S),
        Transition((*FLYING, RELEASE, PARKED, WATCH, LOST), S.disarmed, IDLE),
        Transition((*FLYING, LOST), S.mode_changed_for_good, IDLE, S.let_go),
        Transition((*FLYING, LOST), S.mode_changed, WATCH, S.let_go, LATE_ENTRY_S),
        Transition((*MOVING, LOST), S.stick_moved, RELEASE, S.hand_to_pilot, RELEASE_S),
        Transition((LOST,), S.link_back, BRAKE, S.brake_after_silence),
        Transition((WATCH,), S.own_request_arrived, RELEASE, timeout_s=RELEASE_S),
        Transition((WATCH,), S.timed_out, IDLE),
        Transition((PARKED,), S.hold_ended, IDLE),
        Transition((PARKED,), S.hold_must_be_left, IDLE, S.tell_hold_left),
        Transition((PARKED, HOVER), S.stick_ends_hold, RELEASE, S.hand_to_pilot, RELEASE_S),
        Transition((HOVER,), S.must_end, RELEASE, S.end_hover, RELEASE_S),
    ),
    "threat": (
        Transition((IDLE, PARKED, HOVER, PLAN, BRAKE), S.may_dodge, DODGE, S.dodge),
        Transition((IDLE, PARKED, PLAN), S.may_brake, BRAKE, S.brake_for_obstacle),
        Transition((DODGE,), S.fixed_obstacle, BRAKE, S.brake),
        Transition((RELEASE,), S.obstacle_before_mission, RELEASE, S.hold_instead_of_mission, RELEASE_S),
    ),
    "order": (Transition((IDLE, PARKED), S.plan_running, PLAN, S.start_plan),),
    "plan": (
        Transition((PLAN,), S.plan_ends_in_a_mode, RELEASE, S.ask_for_plans_last_mode, RELEASE_S),
        Transition((PLAN,), S.plan_halted, BRAKE, S.brake),
    ),
    "manoeuvre": (
        Transition(MOVING, S.guided_mode_refused, WATCH, S.give_up_entering, LATE_ENTRY_S),
        Transition((DODGE,), S.push_over, BRAKE, S.end_push),
        Transition((BRAKE,), S.stopped_in_a_plan, PLAN, S.resume_plan),
        Transition((BRAKE,), S.stopped, RELEASE, S.hand_back, RELEASE_S),
    ),
    "hand-back": (
        Transition((RELEASE,), S.holding_by_setpoints, HOVER, S.tell_hold),
        Transition((RELEASE,), S.holding, PARKED, S.tell_hold),
        Transition((RELEASE,), S.handed_back, IDLE, S.finish),
        Transition((RELEASE,), S.overruled, WATCH, S.give_up_handing_back, LATE_RELEASE_S),
        Transition((RELEASE,), S.mode_refused_with_a_fallback, RELEASE, S.fall_back, RELEASE_S),
        Transition((RELEASE,), S.mode_refused, IDLE, S.tell_refusal),
    ),
}
_ROWS = {
    stage: {state: [row for row in rows if state in row.sources] for state in State}
    for stage, rows in TRANSITIONS.items()
}
