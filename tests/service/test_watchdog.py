import os
import signal
from itertools import combinations, count
from pathlib import Path

import pytest
from flying import Flight, aircraft, throw
from jink.runtime.camera.frame import FrameEvent
from jink.runtime.cli.main import main
from jink.runtime.errors import InputError
from jink.runtime.service.boot import service_settings
from jink.runtime.service.status import read_status, status_file
from jink.runtime.service.watchdog import Service
from jink.runtime.settings import load_settings
from live_autopilot import live_autopilot
from numba.core import event

ACT = ("flight.act=true", "flight.autopilot=./tty", "flight.clear_m=3")
NO_SWITCH = "only warning; set flight.switch_channel"
SWITCH = "flight.switch_channel=7"


def events(flight, how_many, inhibit_reason=None):
    for number in range(how_many):
        yield FrameEvent(number, flight.time_s, None if inhibit_reason else object(), inhibit_reason)


@pytest.mark.parametrize(
    ("assignments", "acts"),
    [((), False), *((some, False) for some in combinations((*ACT, SWITCH), 3)), ((*ACT, SWITCH), True)],
)
def test_it_acts_only_when_told_to_and_given_a_switch(assignments, acts):
    settings = service_settings(load_settings(None, [*assignments, "flight.plan=a.plan"])).flight
    assert (settings.plan is not None) == acts
    autopilot = aircraft("copter-stock")
    autopilot.switches_us[7] = 2000
    with Flight(autopilot, act=settings.act, switch_channel=settings.switch_channel) as flight:
        flight.coast(1)
        flight.fly(0.5, throw())
        assert bool(flight.moves()) == acts


def test_it_records_unless_told_where_else(systemd, tmp_path):
    assert service_settings(load_settings()).record.folder == str(tmp_path / "recordings")
    assert service_settings(load_settings(None, ["record.folder=/mnt/ssd"])).record.folder == "/mnt/ssd"


def test_it_is_ready_only_after_a_beat_and_only_the_loop_feeds_the_watchdog(systemd):
    with Flight(aircraft("px4"), act=False) as flight, Service(lambda: flight.time_s) as service:
        service.adopt(load_settings(None, ACT))
        for _ in service.waiting(events(flight, 30, "left camera unplugged"), flight.interface):
            flight.coast(0.02)
        loop = service.running(events(flight, 1000), flight.interface)
        next(loop)
        said = systemd.heard()
        assert "STATUS=not ready: left camera unplugged" in said and said[-1].startswith("EXTEND_TIMEOUT")
        assert "READY=1" not in said and not read_status(status_file()).ready
        next(loop)
        assert systemd.heard()[-1] == "READY=1"
        flight.coast(2)  # the link goes on, and the loop does not
        assert not systemd.heard()
        for _ in range(100):
            flight.see(None)
            next(loop)
        assert 3 <= systemd.heard().count("WATCHDOG=1") <= 5
        status = read_status(status_file())
        assert (status.text, status.armed, status.autopilot) == (NO_SWITCH, True, "PX4")
        assert status.rate_hz == pytest.approx(50, abs=1) and flight.said.count(NO_SWITCH) == 1


def test_armed_is_remembered_through_silence_and_a_restart(systemd):
    status_file().write_bytes((Path(__file__).parents[1] / "stored/service-status-1.json").read_bytes())
    with Flight(aircraft("px4")) as flight, Service(lambda: flight.time_s) as service:
        flight.port.connected = False
        for _ in service.running(events(flight, 2), flight.interface):
            flight.coast(0.6)
        status = read_status(status_file())
        assert status.armed and status.link_trouble.startswith("silence") and "no autopilot" in status.text
        flight.port.connected, flight.autopilot.armed = True, False
        for _ in service.running(events(flight, 3), flight.interface):
            flight.coast(0.6)
        assert read_status(status_file()).armed is False


def test_any_of_numbas_compilers_puts_off_the_start_timeout(systemd):
    times_s = count()
    with Service(lambda: next(times_s)):
        systemd.heard()
        with event.trigger_event("numba:run_pass"):
            assert systemd.heard()[-1].startswith("EXTEND_TIMEOUT")
        assert "compiling" in read_status(status_file()).text


def test_a_stop_unwinds_the_loop_and_is_a_success(systemd):
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stop, Service():
        os.kill(os.getpid(), signal.SIGTERM)
    assert stop.value.code == 0 and systemd.heard()[-1] == "STOPPING=1"
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_start_that_fails_names_what_is_missing_to_systemd_and_the_pilot(systemd, tmp_path, monkeypatch):
    monkeypatch.setattr("jink.runtime.service.watchdog._REPORT_TIMEOUT_S", 60)
    with live_autopilot(aircraft("copter-stock")) as (url, port):
        (tmp_path / "jink.toml").write_text(f'[flight]\nautopilot = "{url}"\n')
        with pytest.raises(SystemExit) as stop:
            main(["service", "run", "--config", str(tmp_path / "jink.toml")])
    assert stop.value.code == 2
    assert any(line.startswith("STATUS=not ready: no source; ") for line in systemd.heard())
    texts = [sent.text for _, sent in port.received if sent.get_type() == "STATUSTEXT"]
    assert texts == ["jink: not ready: no source"] and read_status(status_file()).armed


@pytest.mark.parametrize("mistake", ["akt = true", "clear_m = 3 m", "[camera\nfps = 60", "# 20\xb0"])
def test_with_bad_settings_the_pilot_is_told_and_nothing_is_commanded(
    systemd, tmp_path, monkeypatch, mistake
):
    monkeypatch.setattr("jink.runtime.service.watchdog._REPORT_TIMEOUT_S", 60)
    monkeypatch.chdir(tmp_path)
    with live_autopilot(aircraft("copter-stock")) as (url, port), pytest.raises(SystemExit, match="2"):
        Path("jink.toml").write_text(f'[flight]\nact = true\nautopilot = "{url}"\n{mistake}', "latin-1")
        main(["service", "run", "--config", "jink.toml"])
    sent = [message for _, message in port.received]
    assert any(getattr(each, "text", "").startswith("jink: not ready: jink.toml:") for each in sent)
    assert not any(
        each.get_type().startswith("SET_") or getattr(each, "command", 511) not in (511, 512) for each in sent
    )


def test_settings_that_cannot_be_read_are_named_too(systemd):
    with pytest.raises(InputError), Service():
        load_settings(None, ["flight.akt=true"])
    assert "did you mean flight.act" in read_status(status_file()).text
    with Service():  # and while it tries again
        assert "did you mean flight.act" in read_status(status_file()).text


@pytest.mark.parametrize("armed", [True, False])
def test_the_installer_can_ask_the_autopilot(capsys, monkeypatch, armed):
    monkeypatch.setattr("jink.runtime.cli.service._HEARTBEATS_S", 60)
    autopilot = aircraft("px4")
    autopilot.armed = armed
    with live_autopilot(autopilot) as (url, _), pytest.raises(SystemExit):
        main(["service", "armed", "--set", f"flight.autopilot={url}"])
    assert capsys.readouterr().out == f'{{"armed": {str(armed).lower()}}}\n'
