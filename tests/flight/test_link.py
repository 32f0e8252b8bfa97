import math
import random

import numpy as np
import pytest
from flight.cable import Cable
from flying import Flight, aircraft, throw
from jink.runtime.errors import InputError
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.mavlink.protocol import Protocol, mav, read_key
from jink.runtime.flight.mavlink.time_sync import TimeSync
from jink.runtime.flight.mavlink.transport import LinkAddress, Transport, parse_address
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.vehicle import GoTo, Stop
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("udpin:0.0.0.0:14550", ("udpin", "0.0.0.0", 14550)),
        ("udp:localhost:14550", ("udpin", "localhost", 14550)),
        ("127.0.0.1:14550", ("udpin", "127.0.0.1", 14550)),
        ("udpout:127.0.0.1:1", ("udpout", "127.0.0.1", 1)),
        ("tcp:127.0.0.1:5760", ("tcp", "127.0.0.1", 5760)),
        ("tcpin:127.0.0.1:5760", ("tcpin", "127.0.0.1", 5760)),
        ("/dev/ttyTHS1,921600", ("serial", "/dev/ttyTHS1", 921600)),
        ("/dev/serial/by-path/usb-0:1:1.0", ("serial", "/dev/serial/by-path/usb-0:1:1.0", 115200)),
    ],
)
def test_addresses_are_spelt_as_in_pymavlink(url, address):
    assert parse_address(url) == LinkAddress(*address)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "14550",
        "udpin:14550",
        "udp://127.0.0.1:14550",
        "udpin:a..b:1",
        "tcp:localhost:70000",
        "tcp:localhost:0",
        "ftp:localhost:21",
        "/dev/ttyUSB0,fast",
        "/dev/ttyUSB0:57600",
        __file__,
    ],
)
def test_a_malformed_address_is_refused(url):
    with pytest.raises(InputError, match="udpin:HOST:PORT"):
        parse_address(url)


def test_a_port_in_use_is_refused():
    settings = FlightSettings(autopilot=f"udpin:127.0.0.1:{free_port()}")
    with FlightInterface(settings), pytest.raises(InputError, match="in use"), FlightInterface(settings):
        pass


def test_it_introduces_itself_as_the_aircrafts_computer(hover):
    heartbeat = hover.received("HEARTBEAT")[-1]
    assert (heartbeat.get_srcSystem(), heartbeat.get_srcComponent(), heartbeat.type, heartbeat.autopilot) == (
        1,
        191,
        18,
        8,
    )
    assert heartbeat.get_msgbuf()[0] == mav.PROTOCOL_MARKER_V2


def test_it_is_ready_a_moment_after_the_first_heartbeat(airframe):
    with Flight(aircraft(airframe)) as flight:
        flight.interface.await_autopilot()
        assert flight.time_s < 0.1
        assert flight.see(throw()).acted


@pytest.mark.parametrize(
    "silent",
    [
        {"ATTITUDE_QUATERNION"},
        {"ATTITUDE"},
        {"GLOBAL_POSITION_INT", "HOME_POSITION"},
        {"CURRENT_MODE"},
        {"COMMAND_ACK"},
        {
            "TIMESYNC",
            "EXTENDED_SYS_STATE",
            "EKF_STATUS_REPORT",
            "ESTIMATOR_STATUS",
            "SYS_STATUS",
            "MISSION_COUNT",
        },
    ],
    ids=lambda names: "+".join(sorted(names)),
)
def test_it_manages_with_the_usual_alternatives(airframe, silent):
    with Flight(aircraft(airframe)) as flight:
        flight.port.silent = silent
        flight.coast(1.2)
        assert flight.see(throw()).acted
        flight.coast(4)
        assert flight.modes == [flight.guided, flight.loiter]
        assert 1.5 < flight.farthest_m < 3


def test_it_manages_with_a_global_position_alone():
    with Flight(aircraft("copter-stock")) as flight:
        flight.port.silent = {"LOCAL_POSITION_NED"}
        flight.coast(1.2)
        flight.see(throw())
        flight.coast(4)
        assert flight.track[-1] == pytest.approx((0, 2.1, 0), abs=0.3)


def test_a_px4_without_the_mode_stream_is_polled_for_a_takeover(take_off):
    flight = take_off(aircraft("px4"))
    flight.port.silent = {"CURRENT_MODE"}
    flight.coast(2.1)
    flight.fly(0.3, throw())
    flight.pilot_selects("LAND")
    taken_s = flight.time_s
    flight.fly(3, throw())
    assert not flight.moves(taken_s + 0.15)


@pytest.mark.parametrize("phase_s", [0, 0.3, 0.6])
def test_an_accepted_mode_is_not_asked_for_again_while_its_report_is_awaited(take_off, phase_s):
    flight = take_off(aircraft("px4"))
    flight.port.silent = {"CURRENT_MODE"}
    report, flight.port.wire.codec.heartbeat_send = flight.port.wire.codec.heartbeat_send, lambda *_: None
    for frame in range(300):  # one heartbeat a second, whatever is asked
        if frame % 50 == 0:
            report(2, 12, 129, flight.autopilot.mode, 4)
        flight.see(throw() if frame == round(phase_s * 50) else None)
    assert flight.modes == ["OFFBOARD", "POSCTL"]
    assert sum(command.command == 176 for command in flight.received("COMMAND_LONG")) == 2


def test_parameters_that_cannot_be_read_are_assumed_aloud(take_off, caplog):
    autopilot = aircraft("copter-stock")
    autopilot.parameters = {"GUID_TIMEOUT": 3.0}
    flight = take_off(autopilot)
    assert flight.see(throw()).acted
    flight.coast(4)
    assert "RCMAP_THROTTLE" in caplog.text and "assuming stock values" in caplog.text


@pytest.mark.parametrize(
    ("system", "component", "kind", "autopilot"),
    [(255, 190, 6, 8), (1, 154, 26, 8), (1, 154, 26, 3), (1, 100, 30, 0), (2, 1, 5, 3), (2, 1, 10, 3)],
    ids=["station", "gimbal", "gimbal-as-ardupilot", "camera", "tracker", "rover"],
)
def test_other_voices_on_the_link_are_ignored(airframe, system, component, kind, autopilot):
    with Flight(aircraft(airframe)) as flight:
        other = flight.speak_as(system, component)
        for frame in range(250):
            other.heartbeat_send(kind, autopilot, 0, 9, mav.MAV_STATE_CRITICAL)
            other.local_position_ned_send(5, 500, 0, 0, 0, 0, 0)
            other.attitude_send(5, 0, 0, 3, 0, 0, 0)
            flight.see(throw() if frame == 50 else None)
        assert flight.modes == [flight.guided, flight.loiter]
        assert flight.track[-1] == pytest.approx((0, 2.1, 0), abs=0.4)


def test_garbage_loses_no_message():
    rng = random.Random(3)
    sender = mav.MAVLink(None, 1, 1)
    for _ in range(200):
        wire = Protocol(
            Transport(LinkAddress("udpin", "127.0.0.1", 1)), 1, 191, {mav.MAVLINK_MSG_ID_HEARTBEAT}
        )
        stream = b""
        for number in range(20):
            heartbeat = sender.heartbeat_encode(2, 3, 0, number, 4).pack(
                sender, force_mavlink1=number % 3 == 0
            )
            unwanted = sender.statustext_encode(0, b"\xfd\xfe" * 9).pack(sender)
            noise = bytes(rng.choice((0xFD, 0xFE, 0, rng.randrange(256))) for _ in range(rng.randrange(30)))
            stream += rng.choice((noise, unwanted, unwanted[:15], heartbeat[:-3])) + heartbeat
        stream += bytes(300)
        cuts = [0, *sorted(rng.sample(range(len(stream)), 40)), len(stream)]
        heard = [message.custom_mode for a, b in zip(cuts, cuts[1:]) for message in wire.parse(stream[a:b])]
        assert heard == list(range(20))


@pytest.mark.parametrize("wild", [math.nan, math.inf, 1e30])
def test_wild_numbers_go_neither_in_nor_out(hover, wild):
    hover.gate_refuses = True
    autopilot = hover.speak_as(1, 1)
    autopilot.local_position_ned_send(61000, wild, 0, 0, 0, wild, 0)
    autopilot.attitude_quaternion_send(61000, wild, 0, 0, 0, 0, 0, 0)
    autopilot.attitude_quaternion_send(61000, 1, 0, 0, 0, wild, 0, 0)
    hover.interface.pump()
    assert hover.see(throw()).direction == pytest.approx((0, 1, 0))
    hover.interface.supervisor.step = lambda _: [
        GoTo((wild, 0, 0)),
        GoTo((0, 0, 0), (0, wild, 0)),
        Stop(wild),
    ]
    hover.interface.react(hover.time_s, None, UNSEEN)
    del hover.interface.supervisor.step
    hover.port.advance(hover.time_s)
    stops = hover.received("SET_POSITION_TARGET_LOCAL_NED")[-3:]
    at_its_place = 1528 if hover.autopilot.info.needs_stream else 1479  # PX4 drifts under a velocity of zero
    assert [sent.type_mask for sent in stops] == [at_its_place, at_its_place, 1479]
    for sent in stops:
        place_m = (
            hover.interface.link.vehicle(hover.time_s).position_m if sent.type_mask == 1528 else (0, 0, 0)
        )
        assert (sent.x, sent.y, sent.z, sent.vx, sent.vy, sent.vz) == (*place_m, 0, 0, 0)


def test_the_attitude_is_that_of_the_frames_time(hover):
    hover.see(throw((0.6, 0.8, 0)))
    hover.coast(0.6)
    for ago_s in (0.3, 0.213, 0.05, 0.0):
        truth = hover.autopilot.copter.pose(hover.time_s - ago_s).rotation
        np.testing.assert_allclose(hover.interface.attitude(hover.time_s - ago_s), truth, atol=0.01)
    assert abs(truth[2, 1]) > 0.1
    assert hover.interface.attitude(hover.time_s + 1) is None
    assert hover.interface.attitude(-1) is None


def test_a_backlog_does_not_pass_for_fresh_data(hover):
    send, held = hover.port.transport.write, []
    hover.port.transport.write = lambda data: held.append((hover.time_s, data))
    for _ in range(750):
        while held and held[0][0] < hover.time_s - 1.5:
            send(held.pop(0)[1])
        hover.coast(0.02)
    assert hover.see(throw()).standing_down == "telemetry is stale"
    assert hover.interface.attitude(hover.time_s) is None
    del hover.port.transport.write
    hover.coast(0.1)
    assert hover.see(throw()).acted


@pytest.mark.parametrize("rate", [0.9999, 1.0001, 0.8])
def test_timesync_takes_out_the_latency_and_the_drift(rate):
    timebase, latency_s = TimeSync(), 0.01
    for tick in range(1, 2000):
        now_s = 500 + tick / 2
        boot_s = (now_s - latency_s - 490) * rate
        timebase.local_s(boot_s, now_s)
        timebase.synchronise(now_s - 2 * latency_s, boot_s, now_s)
    assert timebase.local_s(boot_s, now_s) == pytest.approx(
        now_s - latency_s, abs=0.006 if rate < 0.9 else 0.001
    )


@pytest.mark.parametrize("down_s", [0, 5])
def test_it_recovers_from_a_reboot(hover, down_s):
    hover.port.connected = False
    hover.coast(down_s)
    hover.port.connected = True
    hover.port.reboot()
    hover.coast(3)
    assert hover.see(throw()).acted


@pytest.mark.parametrize("cut_s", [0.7, 1.3, 5, 20])
def test_a_link_cut_in_a_dodge_ends_in_a_hover(hover, cut_s):
    hover.fly(0.5, throw())
    hover.port.connected = False
    hover.coast(cut_s)
    hover.port.connected = True
    hover.coast(6)
    assert hover.autopilot.mode_name == hover.loiter
    assert hover.farthest_m < 3
    assert not hover.moves(hover.time_s - 1)


def test_a_takeover_during_a_link_cut_stands(hover):
    hover.fly(0.5, throw())
    hover.port.connected = False
    hover.pilot_selects("RTL")
    hover.coast(4)
    hover.port.connected = True
    hover.fly(4, throw())
    assert hover.modes == [hover.guided, "RTL"]


def test_silence_is_reported_and_outlasted(caplog):
    with Flight(aircraft("copter-stock")) as flight:
        flight.port.connected = False
        flight.interface.await_autopilot()
        assert flight.time_s == pytest.approx(3, abs=0.02)
        reaction = flight.see(throw())
        assert (reaction.action, reaction.acted, reaction.standing_down) == (
            "dodge",
            False,
            "no autopilot heard",
        )
        assert "no autopilot heard at udpin" in caplog.text
        flight.port.connected = True
        flight.coast(1.2)
        assert flight.see(throw()).acted


def test_signing_shuts_out_whatever_is_unsigned(take_off, tmp_path):
    (tmp_path / "key").write_text("\ufeffopen sesame\r\n")
    flight = take_off(aircraft("px4"), signing_key_file=str(tmp_path / "key"))
    flight.speak_as(1, 1).heartbeat_send(2, 12, 0, 0, 3)
    flight.interface.pump()
    assert flight.see(throw()).acted
    assert all(message.get_signed() for _, message in flight.port.received)


def test_a_key_file_holds_a_passphrase_or_the_key(tmp_path):
    path = tmp_path / "key"
    path.write_text("abc\n")
    key = read_key(str(path))
    assert key.hex().startswith("ba7816bf")
    path.write_text(key.hex().upper())
    assert read_key(str(path)) == key
    for content in (b"", b"\xff\xfe\x00", b"my key\nabc\n", "a\xa0b".encode(), "e\u0301".encode()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="signing_key_file"):
            read_key(str(path))
    with pytest.raises(InputError, match="no such file"):
        read_key(str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("tcp", "tcpin"), ("tcpin", "tcp"), ("udpout", "udpin"), ("udpin", "udpout"), ("serial", "udpin")],
)
@pytest.mark.parametrize("goodbye", [True, False], ids=["closed", "silent"])
def test_every_transport_comes_back_by_itself(tmp_path, ours, theirs, goodbye):
    autopilot, where, device = aircraft("copter-stock"), f"127.0.0.1:{free_port()}", tmp_path / "tty"
    url = f"{device},57600" if ours == "serial" else f"{ours}:{where}"
    settings = FlightSettings(autopilot=url, act=True, clear_m=3, state_folder=str(tmp_path))

    def plug():
        port = AutopilotPort(autopilot, f"{theirs}:{where}")
        if ours == "serial":
            port.close()
            port.transport = port.wire.transport = port.wire.codec.file = Cable(device)
        return port

    def tick(port):
        if port:
            port.advance(autopilot.time_s + 0.01)
        else:
            autopilot.step()
        interface.pump()
        return interface.react(autopilot.time_s, None, UNSEEN).standing_down

    def until(port, reason):
        assert any(tick(port) == reason for _ in range(20_000))

    with FlightInterface(settings, lambda: autopilot.time_s, autopilot.step) as interface:
        port = plug()
        until(port, None)
        if goodbye:
            port.close()
        until(None, "no autopilot heard")
        if goodbye:
            port = plug()
        else:  # the old connection stays open and dead, until jink gives it up
            for _ in range(1000):
                tick(None)
        until(port, None)
        port.close()
