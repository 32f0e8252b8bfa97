"""Where released firmware, and what people run beside it, differ from the plain case."""

import pytest
from flight.cable import Cable
from flying import WALL, Flight, aircraft, throw
from jink.runtime.flight.firmware.arducopter import ArduCopter
from jink.runtime.flight.firmware.px4 import Px4
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.mavlink.protocol import mav, read_key
from jink.runtime.flight.mavlink.streams import rates_hz
from jink.runtime.flight.mavlink.telemetry import MOTION_STALE_S
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.vehicle import Sticks
from jink.runtime.sim.aircraft.autopilot_port import HOME_ALTITUDE_M, AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port


def of_version(airframe, version, **more):
    autopilot = aircraft(airframe, **more)
    autopilot.version = version
    return autopilot


@pytest.mark.parametrize(
    ("airframe", "version", "reason"),
    [
        ("copter-stock", (4, 2), "ArduCopter 4.2 is not supported; use 4.3 to 4.7"),
        ("copter-stock", (5, 0), "ArduCopter 5.0 is not supported; use 4.3 to 4.7"),
        ("px4", (1, 13), "PX4 1.13 is not supported; use 1.14 to 1.18"),
        *(("copter-stock", (4, minor), None) for minor in range(3, 8)),
        *(("px4", (1, minor), None) for minor in range(14, 19)),
    ],
)
def test_it_acts_only_on_the_listed_versions(take_off, airframe, version, reason):
    flight = take_off(of_version(airframe, version))
    assert flight.fly(0.1, throw()).standing_down == reason
    assert bool(flight.moves()) == (reason is None)


def test_a_later_or_unknown_version_is_named(take_off):
    assert "PX4 1.19 is newer than jink knows" in take_off(of_version("px4", (1, 19))).said
    with Flight(aircraft("px4")) as flight:
        flight.port.silent = {"AUTOPILOT_VERSION"}
        flight.coast(4)
        assert "cannot read PX4's version" in flight.said and flight.see(throw()).acted


@pytest.mark.parametrize(
    ("airframe", "version"), [("px4", (1, 14)), ("px4", (1, 15)), ("px4", (1, 16)), ("copter-stock", (4, 6))]
)
def test_a_joystick_is_read_and_takes_over(take_off, airframe, version):
    autopilot = of_version(airframe, version)
    autopilot.joystick = True
    flight = take_off(autopilot)
    assert flight.fly(0.3, throw()).acted
    autopilot.sticks = Sticks(0.5, 0, 0.1, 0)
    flight.coast(0.2)
    assert flight.interface.link.vehicle(flight.time_s).sticks == pytest.approx(autopilot.sticks)
    assert flight.modes == [flight.guided, flight.loiter]


@pytest.mark.parametrize(("options", "good"), [(16, 0), (32, 0), (64, 0), (117, 5), (141, None)])
def test_guided_options_that_spoil_a_dodge_or_its_brake_are_refused(take_off, options, good):
    autopilot = aircraft("copter-stock")
    autopilot.parameters["GUID_OPTIONS"] = options
    reason = take_off(autopilot).see(throw()).standing_down
    assert reason == (None if good is None else f"GUID_OPTIONS is {options}; set it to {good}")


def test_a_parameter_whose_answer_was_lost_is_soon_asked_for_again():
    autopilot = aircraft("copter-stock")
    del autopilot.parameters["GUID_OPTIONS"]
    with Flight(autopilot) as flight:
        flight.coast(4)
        autopilot.parameters["GUID_OPTIONS"] = 32
        flight.coast(1.1)
        assert "GUID_OPTIONS" in flight.see(throw()).standing_down


@pytest.mark.parametrize(
    ("lost", "name"), [("radio_lost", "COM_RCL_EXCEPT"), ("station_lost", "COM_DLL_EXCEPT")]
)
@pytest.mark.parametrize("exceptions", [1, 5])
def test_a_dodge_out_of_range_sets_off_no_return(take_off, lost, name, exceptions):
    autopilot = aircraft("px4", cruise_mps=3)
    autopilot.parameters.update({name: exceptions, "NAV_DLL_ACT": 2, "COM_OBL_RC_ACT": 5})
    flight = take_off(autopilot)
    assert (f"{name} is 1; set it to 5" in flight.said) == (exceptions == 1)  # while still in range
    setattr(autopilot, lost, True)
    autopilot.sticks = None if lost == "radio_lost" else autopilot.sticks
    flight.coast(2)
    reaction = flight.see(throw())
    flight.coast(10)
    assert flight.modes == (["OFFBOARD", "MISSION"] if exceptions == 5 else [])
    assert reaction.standing_down == (None if exceptions == 5 else f"{name} is 1; set it to 5")


def test_in_radio_range_a_missions_exception_does_not_forbid_a_dodge(take_off):
    autopilot = aircraft("px4", cruise_mps=3)
    autopilot.parameters["COM_RCL_EXCEPT"] = 1
    assert take_off(autopilot).see(throw()).acted


@pytest.fixture
def indoors(take_off):
    autopilot = aircraft("px4")
    autopilot.global_position = False
    return take_off(autopilot)


@pytest.mark.parametrize("threat", [throw(), WALL], ids=["throw", "wall"])
def test_without_a_global_position_px4_is_handed_back_to_the_sticks(indoors, threat):
    indoors.see(threat)
    indoors.coast(8)
    assert indoors.modes == ["OFFBOARD", "POSCTL"] and not indoors.autopilot.in_failsafe


@pytest.mark.parametrize("ending", ["stick", "mode", "exit"])
def test_without_a_global_position_jink_itself_holds_before_a_wall(indoors, ending):
    indoors.autopilot.sticks = Sticks(0, 0.5, 0, 0)
    indoors.fly(3)
    indoors.see(WALL)
    indoors.fly(15)
    assert indoors.modes == ["OFFBOARD"] and indoors.speed_mps < 0.02 and indoors.see(None).action == "hold"
    assert indoors.said.count("holding in OFFBOARD: obstacle ahead") == 1
    assert indoors.see(throw()).action == "dodge"
    indoors.fly(6)
    if ending == "stick":
        indoors.autopilot.sticks = Sticks(0, 0, 0, 0)
    elif ending == "mode":
        indoors.pilot_selects("POSCTL")
    else:
        indoors.stop_jink()
    indoors.coast(3)
    assert indoors.modes == ["OFFBOARD", "POSCTL"] and not indoors.autopilot.in_failsafe


def test_without_a_global_position_hold_is_no_safe_loss_action(indoors):
    indoors.autopilot.parameters["COM_OBL_RC_ACT"] = 5
    indoors.coast(3)
    assert "COM_OBL_RC_ACT to 0" in indoors.see(throw()).standing_down


def test_a_refused_hold_falls_back_on_the_sticks(take_off):
    flight = take_off(aircraft("px4"))
    flight.autopilot.refused_modes = ["HOLD"]
    flight.see(WALL)
    flight.coast(6)
    assert flight.modes == ["OFFBOARD", "POSCTL"] and not flight.autopilot.in_failsafe


@pytest.mark.parametrize("after_s", [-0.3, 0.1, 0.5])
@pytest.mark.parametrize("rate_hz", [1, 2])
def test_streams_that_a_ground_station_resets_are_back_before_a_dodge_is_cut_short(
    take_off, after_s, rate_hz
):
    flight = take_off(aircraft("copter-stock"))
    flight.coast(4)
    for step in range(-15, 150):
        if step == round(after_s / 0.02):
            flight.interface.link.wire.codec.request_data_stream_send(1, 1, 0, rate_hz, 1)
        flight.see(throw() if step == 0 else None)
    assert "cut short" not in flight.said and flight.farthest_m > 1.8
    assert flight.port._periods_s["RC_CHANNELS"] == 0.1


@pytest.mark.parametrize(
    ("frame", "ceiling"),
    [(0, HOME_ALTITUDE_M + 3), (1, 3), (2, 3), (3, 2)],
    ids=["sea", "home", "origin", "terrain"],
)
def test_a_ceiling_is_read_in_its_own_frame(frame, ceiling):
    autopilot = of_version("copter-stock", (4, 7))
    autopilot.parameters.update(FENCE_ENABLE=1, FENCE_TYPE=9, FENCE_ALT_MAX=float(ceiling))
    autopilot.parameters.update(FENCE_ALT_MAX_TP=frame, FENCE_ALT_MIN_TP=0, FENCE_ALT_MIN=HOME_ALTITUDE_M + 1)
    with Flight(autopilot) as flight:
        flight.port.terrain_m = 1.0
        flight.coast(3)
        assert flight.interface.link.vehicle(flight.time_s).fence[2:] == pytest.approx((-3, -1), abs=0.01)
        assert flight.see(throw((0, 0, -1))).acted
        flight.coast(4)
        assert min(down_m for _, _, down_m in flight.track) > -0.6


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("airframe", "share"), [("copter-stock", 0.8), ("px4", 0.5)])
def test_the_streams_fit_57600_baud(tmp_path, airframe, share, signed):
    """PX4 sends at most half of what the line carries."""
    (tmp_path / "key").write_text("open sesame")
    key_file, autopilot, sent = str(tmp_path / "key") if signed else None, aircraft(airframe), []
    autopilot.rangefinder = True
    port = AutopilotPort(autopilot, f"udpin:127.0.0.1:{free_port()}", key=key_file and read_key(key_file))
    port.close()
    port.silent = {"ATTITUDE"}  # PX4's own stream, which jink does not ask for
    port.transport = port.wire.transport = port.wire.codec.file = Cable(tmp_path / "tty")
    # As long as they would be with no zeros to cut off their ends.
    port.wire.codec.set_send_callback(lambda message: sent.append(message.unpacker.size + 12 + 13 * signed))
    settings = FlightSettings(f"{tmp_path / 'tty'},57600", signing_key_file=key_file)
    with FlightInterface(settings, lambda: autopilot.time_s, autopilot.step) as interface:
        for tick in range(1500):
            port.advance(autopilot.time_s + 0.01)
            interface.pump()
            if tick == 499:
                sent.clear()
        assert interface.link.vehicle(autopilot.time_s).fresh
    port.close()
    assert sum(sent) / 10 < share * 5760


@pytest.mark.parametrize("firmware", [ArduCopter(), Px4()], ids=["copter", "px4"])
@pytest.mark.parametrize("baud", [38400, 57600, 115200, None])
def test_a_rangefinder_stays_fresh_though_a_report_is_late_or_lost(firmware, baud):
    rate_hz = rates_hz(firmware, baud, signed=True)[mav.MAVLINK_MSG_ID_DISTANCE_SENSOR]
    assert 2 / rate_hz < MOTION_STALE_S


def test_on_a_slow_line_of_its_own_it_turns_off_the_streams_that_crowd_out_its_own(tmp_path):
    autopilot = aircraft("px4")
    port = AutopilotPort(autopilot, f"udpin:127.0.0.1:{free_port()}")
    port.close()
    port.transport = port.wire.transport = port.wire.codec.file = Cable(tmp_path / "tty")
    port.max_bytes_per_s = 2880
    port._periods_s.update(HIGHRES_IMU=1 / 150, ATTITUDE=1 / 100)  # as many bytes as a companion's port sends
    settings = FlightSettings(f"{tmp_path / 'tty'},57600")
    with FlightInterface(settings, lambda: autopilot.time_s, autopilot.step) as interface:
        vehicles = []
        for _ in range(1000):
            port.advance(autopilot.time_s + 0.01)
            interface.pump()
            vehicles.append(interface.link.vehicle(autopilot.time_s))
    port.close()
    assert all(vehicle.fresh and not vehicle.objection for vehicle in vehicles[500:])


@pytest.mark.parametrize("after_s", [0.6, 4], ids=["at once", "later"])
def test_a_hover_whose_velocity_is_misjudged_is_not_taken_for_a_cruise(after_s):
    with Flight(aircraft("px4")) as flight:
        flight.port.velocity_error_mps = (0, 0.7, 0)  # as in PX4 1.15's simulator
        flight.coast(after_s)
        assert flight.see(throw((0, 1, 0))).acted
        flight.coast(3)
        assert flight.track[-1][1] > 1.5 and flight.modes == ["OFFBOARD", "POSCTL"]


def test_a_link_that_px4_has_slowed_is_named_with_its_remedy(take_off):
    flight = take_off(aircraft("px4"))
    flight.coast(12)
    assert "too slow" not in flight.said
    flight.port.max_bytes_per_s = 600
    flight.coast(20)
    assert flight.said.count("the link is too slow") == 1 and "MAV_n_RATE" in flight.said
    asked = [sent for sent in flight.received("COMMAND_LONG", flight.time_s - 10) if sent.command == 511]
    assert len(asked) < 40  # asking must not make it worse
    assert flight.see(throw()).standing_down.startswith("the link is too slow")
    flight.port.max_bytes_per_s = None
    flight.coast(11)
    assert flight.see(throw()).acted


def test_a_clash_with_mavros_is_named_and_can_be_mended(take_off, airframe):
    for component_id in (191, 192):
        flight = take_off(aircraft(airframe), component_id=component_id)
        mavros = flight.speak_as(1, 191)
        for mavros.seq in (200, 210):
            mavros.heartbeat_send(mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID, 192, 0, 4)
            flight.coast(1)
        assert ("MAVROS" in flight.said and "flight.component_id" in flight.said) == (component_id == 191)
        assert {sent.get_srcComponent() for sent in flight.received("HEARTBEAT")} == {component_id}
        assert flight.see(throw()).acted


def test_a_clash_shows_in_the_answers_where_a_router_keeps_its_heartbeats_back(hover):
    hover.speak_as(1, 1).command_ack_send(mav.MAV_CMD_GET_HOME_POSITION, 0, 0, 0, 1, 191)
    hover.coast(1)
    assert "flight.component_id" in hover.said
