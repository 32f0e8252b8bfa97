"""The checks of the settings, the cameras and the autopilot."""

import os
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from flying import aircraft
from jetson import flash, header_uart, put
from jink.runtime.service.status import Status
from live_autopilot import live_autopilot

ACT = ("flight.act=true", "flight.clear_m=3")
CALIBRATION = f"camera.calibration={Path(__file__).parents[2] / 'stored/calibration-1.yaml'}"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a loaded machine."""
    monkeypatch.setattr("jink.runtime.service.doctor.checks.HEARTBEAT_TIMEOUT_S", 60)


@pytest.mark.parametrize(
    ("assignments", "said"),
    [
        ((), "ok: jink only warns"),
        (("flight.plan=absent.plan",), "ok: jink only warns"),
        (
            ("flight.act=true", "flight.switch_channel=7"),
            "warn: flight.act is true, but the service only warns -> set flight.autopilot and flight.clear_m",
        ),
        (
            (*ACT, "flight.autopilot=./tty", "flight.switch_channel=7", "detector.name=lgmd"),
            "fail: detector lgmd",
        ),
        ((*ACT, "flight.autopilot=./tty"), "warn: flight.act is true, but the service only warns"),
        ((*ACT, "flight.autopilot=./tty", "flight.switch_channel=7"), "ok: jink acts, within 3 m"),
    ],
)
def test_the_settings(doctor, assignments, said):
    assert doctor("settings", *assignments).startswith(said)


@pytest.mark.parametrize(
    ("assignments", "said"),
    [
        (("camera.side_by_side=true",), "fail: two cameras need a calibration"),
        (("camera.sources=clip.mp4",), "warn: none is named"),
        (("camera.calibration=absent.yaml",), "fail: absent.yaml: no such file -> calibrate this aircraft"),
        (("camera.side_by_side=true", CALIBRATION), "ok: focal length 259 px, baseline 0."),
    ],
)
def test_the_calibration(doctor, assignments, said):
    assert doctor("calibration", *assignments).startswith(said)


def test_the_cameras_are_run_or_the_service_is_asked(doctor, tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(12):
        picture = np.random.default_rng(number).integers(0, 256, (48, 64), np.uint8)
        cv2.imwrite(str(tmp_path / "frames" / f"{number}.png"), picture)
    assert "ok: 1 x 64x48 at" in doctor("cameras", f"camera.sources={tmp_path}/frames", "camera.fps=20")
    assert doctor("cameras", f"camera.sources={tmp_path}/absent").startswith("fail")
    status = Status(1, time.monotonic(), True, "", camera_inhibit_reason="left camera frozen")
    assert doctor("cameras", status=status).startswith("fail: left camera frozen")


@pytest.mark.parametrize("dma", [False, True])
def test_jetpack_6s_uart_dma_is_named_before_any_byte_is_lost(doctor, tmp_path, dma):
    flash(tmp_path, "6")
    header_uart(tmp_path, "ttyTHS1", dma)
    os.mkfifo(tmp_path / "ttyTHS1")
    (tmp_path / "jink-uart").symlink_to("ttyTHS1")
    said = doctor("ports", f"flight.autopilot={tmp_path}/jink-uart,921600")
    assert ("warn:" in said) == ("turn the UART's DMA off" in said) == dma


def test_the_serial_port(doctor, tmp_path, monkeypatch):
    device = tmp_path / "ttyTHS1"
    named = f"flight.autopilot={device},921600"
    assert "no such device" in doctor("ports", named)
    os.mkfifo(device)
    assert doctor("ports", named).startswith("ok")
    assert "warn: 57600 baud" in doctor("ports", f"flight.autopilot={device},57600")
    put(tmp_path / "proc/0/cmdline", "mavproxy.py\0")
    (tmp_path / "proc/0/fd").mkdir()
    (tmp_path / "proc/0/fd/3").symlink_to(device)
    assert "is open in mavproxy.py (0)" in doctor("ports", named)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)  # who cannot see the service's own
    assert "is open in" in doctor("ports", named, status=Status(1, time.monotonic(), True, ""))
    put(tmp_path / "proc/0/cmdline", "/sbin/getty\0-L\0ttyTHS1\0")
    assert doctor("ports", named).endswith(
        "(getty) is on ttyTHS1 -> run `sudo systemctl disable --now nvgetty`"
    )


def test_a_good_autopilot_passes_and_is_not_moved(doctor, monkeypatch):
    monkeypatch.setattr("jink.runtime.service.doctor.checks.ANSWER_TIMEOUT_S", 60)
    autopilot = aircraft("copter-stock")
    with live_autopilot(autopilot) as (url, port):
        said = doctor("link parameters", f"flight.autopilot={url}", *ACT)
    assert said.startswith("ok: ArduCopter, system 1, armed") and "ok: the aircraft would stop" in said
    assert "fail" not in said and not autopilot.modes
    assert not [sent for _, sent in port.received if "SET" in sent.get_type()]


def test_a_parameter_that_forbids_acting_is_named_with_its_value(doctor, monkeypatch):
    monkeypatch.setattr("jink.runtime.service.doctor.checks.ANSWER_TIMEOUT_S", 60)
    autopilot = aircraft("copter-stock")
    autopilot.parameters["GUID_TIMEOUT"] = 10.0
    with live_autopilot(autopilot) as (url, _):
        said = doctor("parameters", f"flight.autopilot={url}", *ACT)
    assert said.startswith("fail: GUID_TIMEOUT is 10 -> set it to 3 or less")


def test_an_autopilot_that_does_not_hear_us_is_told_from_a_silent_one(doctor, monkeypatch):
    monkeypatch.setattr("jink.runtime.service.doctor.checks.ANSWER_TIMEOUT_S", 0.2)
    with live_autopilot(aircraft("px4")) as (url, port):
        port._answer = lambda _: None
        said = doctor("link parameters", f"flight.autopilot={url}")
        assert "answers nothing -> check the wire from jink's TX" in said and "skip" in said
    monkeypatch.setattr("jink.runtime.service.doctor.checks.HEARTBEAT_TIMEOUT_S", 0.1)
    assert doctor("link", f"flight.autopilot={url}").startswith("fail: silence")


def test_the_running_service_is_asked_and_its_port_left_alone(doctor, tmp_path):
    named = f"flight.autopilot={tmp_path}/absent"
    status = Status(1, time.monotonic(), True, "", autopilot="PX4", objection="X is 1; set it to 5")
    assert doctor("link parameters", named, status=status).split("\n") == [
        "ok: the service hears PX4 -> None",
        "warn: X is 1 -> set it to 5",
    ]
