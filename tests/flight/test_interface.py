"""The flight interface as a process has it: with its thread, the real clock and signals."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from flight.process import Jink
from flying import Flight, aircraft, throw
from jink.runtime.errors import InputError
from jink.runtime.flight.crash_note import CrashNote
from jink.runtime.flight.interface import CLOSING_S, FlightInterface
from jink.runtime.flight.log_queue import LogQueue
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.supervisor import State
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port


@pytest.mark.parametrize(
    ("settings", "fix"),
    [({"clear_m": 3}, "--autopilot URL"), ({"autopilot": "udpin:127.0.0.1:14550"}, "--clear METRES")],
)
def test_act_needs_an_autopilot_and_room(settings, fix):
    with pytest.raises(InputError, match=fix):
        FlightInterface(FlightSettings(act=True, **settings))


def test_without_an_autopilot_it_only_warns():
    with FlightInterface(FlightSettings()) as interface:
        assert interface.attitude(time.monotonic()) is None
        reaction = interface.react(time.monotonic(), throw(), UNSEEN)
    assert (reaction.action, reaction.acted) == ("dodge", False)


def test_without_an_autopilot_pymavlink_is_not_imported():
    script = (
        "import sys; from jink.runtime.flight.interface import FlightInterface, FlightSettings;"
        "FlightInterface(FlightSettings()); sys.exit('pymavlink' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_is_written_before_react_returns(hover):
    hover.interface.react(hover.time_s, throw(), UNSEEN)
    hover.port.advance(hover.time_s)
    assert {sent.get_type() for sent in hover.moves()} == {"COMMAND_LONG", "SET_POSITION_TARGET_LOCAL_NED"}


@pytest.mark.parametrize("after_s", [0.0, 0.04, 0.6])
def test_an_exception_brakes_and_hands_back(airframe, after_s):
    with pytest.raises(ZeroDivisionError), Flight(aircraft(airframe)) as flight:
        flight.coast(1)
        flight.interface.react(flight.time_s, throw(), UNSEEN)
        flight.coast(after_s)
        raise ZeroDivisionError
    assert flight.autopilot.mode_name == flight.loiter
    assert not flight.autopilot.in_failsafe
    assert flight.speed_mps < 0.4


def test_leaving_is_bounded_when_the_autopilot_has_gone(hover):
    hover.fly(0.5, throw())
    hover.port.connected = False
    left_s = hover.time_s
    hover.stop_jink()
    assert hover.time_s - left_s <= CLOSING_S + 0.02


def test_an_unwritable_state_folder_does_not_stop_a_dodge(hover, monkeypatch, caplog):
    def refuse(*_, **__):
        raise PermissionError("read-only")

    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    hover.see(throw())
    hover.coast(4)
    assert hover.modes == [hover.guided, hover.loiter]
    assert "flight.state_folder" in caplog.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_brakes_and_hands_back(tmp_path, number):
    autopilot, where = aircraft("copter-tuned"), f"127.0.0.1:{free_port()}"
    port, jink = AutopilotPort(autopilot, f"udpout:{where}"), Jink(f"udpin:{where}", tmp_path)
    start_s = time.monotonic()

    def until(condition, doing=None):
        while not condition():
            assert time.monotonic() < start_s + 120, jink.said()
            port.advance(time.monotonic() - start_s)
            if doing:
                doing()
            time.sleep(0.02)

    try:
        until(lambda: autopilot.mode_name == "GUIDED", jink.alarm)
        jink.process.send_signal(number)
        until(
            lambda: any(
                sent.get_type().startswith("SET_POS") and sent.type_mask == 1479 for _, sent in port.received
            )
        )
        jink.process.send_signal(number)  # an impatient second one, while it brakes
        until(lambda: jink.process.poll() is not None)
    finally:
        jink.kill()
        port.close()
    assert [name for _, name in autopilot.modes] == ["GUIDED", "LOITER"]
    assert not list(tmp_path.glob("dodge-*"))


def test_a_stored_note_still_releases_its_dodge(take_off):
    flight = take_off(aircraft("copter-stock"))
    path = flight.interface._note.path
    flight.kill_jink()
    flight.pilot_selects("GUIDED")
    shutil.copy(Path(__file__).parents[1] / "stored" / "dodge-note-1.json", path)
    flight.start_jink()
    flight.fly(2)
    assert flight.modes == ["GUIDED", "LOITER"]
    flight.stop_jink()
    assert b'"in_control":false' in path.read_bytes()  # so that the next start only warns too


@pytest.mark.parametrize("phase", [State.DODGE, State.BRAKE, State.RELEASE])
def test_a_backlog_of_heartbeats_does_not_undo_the_pilots_mode(hover, phase):
    hover.see(throw())
    while hover.interface.supervisor.state is not phase or not hover.modes:
        hover.advance(hover.time_s + 0.01)
    hover.autopilot.refused_modes = [hover.loiter]  # a request that is on its way is not the point
    for tick in range(800):  # jink is suspended, for longer than its socket can hold
        if tick == 700:
            hover.autopilot.refused_modes = []
            hover.pilot_selects("LAND")
        hover._tick()
    resumed_s = hover.time_s
    hover.fly(3)
    assert hover.autopilot.mode_name == "LAND" and not hover.moves(resumed_s)


def test_the_note_of_a_jink_that_is_alive_is_not_taken_for_a_crash(tmp_path):
    url = f"udpout:127.0.0.1:{free_port()}"
    first, note = Jink(url, tmp_path), CrashNote(str(tmp_path / "elsewhere"), url, LogQueue())
    try:
        deadline_s = time.monotonic() + 120
        while not first.said():
            assert time.monotonic() < deadline_s
            time.sleep(0.02)
        shutil.copy(Path(__file__).parents[1] / "stored" / "dodge-note-1.json", tmp_path / note.path.name)
        assert CrashNote(str(tmp_path), url, LogQueue()).found is None
    finally:
        first.kill()
    assert CrashNote(str(tmp_path), url, LogQueue()).found.in_control
