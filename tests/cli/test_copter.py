import signal
import subprocess
import sys
import time

from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.perception.threat import UNSEEN, Threat
from jink.runtime.sim.aircraft.lockstep import free_port


def test_it_shows_a_dodge_and_ends_on_ctrl_c(tmp_path):
    port, threat = free_port(), Threat(True, None, 5.0, 1.0, (0.0, 1.0, 0.0))
    command = [sys.executable, "-m", "jink.runtime.cli", "copter", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as copter:
        try:
            url = copter.stdout.readline().split()[-1]
            with FlightInterface(
                FlightSettings(url, act=True, clear_m=3, state_folder=str(tmp_path))
            ) as interface:
                interface.await_autopilot(20)
                for _ in range(1000):
                    if interface.react(time.monotonic(), threat, UNSEEN).acted:
                        break
                    time.sleep(0.02)
                time.sleep(0.3)
        finally:
            copter.send_signal(signal.SIGINT)
        shown = copter.stdout.read()
    assert copter.returncode == 0 and "jink: " in shown
    assert shown.index("GUIDED at") < shown.index("LOITER at")
