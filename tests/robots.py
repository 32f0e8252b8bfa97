"""A real `jink emg drive` or `jink animat`, in a process of its own, on emulators that a test can break."""

import json
import os
import signal
import time
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from bridging import arm
from jink.runtime.apps.emg.driving import DriveState
from jink.runtime.apps.emg.emulators.myo import EmulatedBracelet, MyoEmulator
from jink.runtime.apps.emg.emulators.nxt import NxtEmulator, NxtFirmware
from jink.runtime.record.reading import read_recording

GESTURES = {"resting": "rest", "driving": "radial", "firing": "palm"}
DISTANCES_M = {"resting": None, "driving": 0.6, "firing": 0.1}  # without a sonar the animat stands
MOTORS = {"resting": "", "driving": "BC", "firing": "A"}


def packets_of(gesture):
    return EmulatedBracelet(np.concatenate(arm(1)[gesture])).packets


class WatchedFirmware(NxtFirmware):
    """Notes each halt and each start, which polling could miss."""

    stood = moved = False

    def handle(self, telegram):
        reply = super().handle(telegram)
        self.advance(0)
        return reply

    def advance(self, elapsed_s):
        super().advance(elapsed_s)
        self.stood, self.moved = self.stood or not self.powers, self.moved or bool(self.powers)


class Robot(ExitStack):
    def __init__(self, program, stage, folder, model, launch):
        super().__init__()
        self.program, self.stage, self.folder, self.sound = program, stage, folder, True
        self.nxt = self.enter_context(NxtEmulator(WatchedFirmware(), reply_s=0))
        self.nxt.tick_s, devices = 0.05, {"nxt": self.nxt.settings}
        arguments = ["animat", "--naive", "--set", "animat.touch_port=0"]
        if program == "drive":
            self.band = EmulatedBracelet(arm(1)["rest"][0])
            self.myo = self.enter_context(MyoEmulator(self.band))
            self.myo.tick_s, devices["myo"] = 0.03, self.myo.settings
            arguments = ["emg", "drive", "--model", str(model)]
        for name, device in devices.items():
            arguments += [f"--set=bridge.{name}.{key}={getattr(device, key)}" for key in ("address", "port")]
        for name in ("out", "err", "status"):
            (folder / name).touch()
        self.pid = launch(str(folder), [*arguments, "--json", "--record", "run.mcap"])
        self.callback(self.kill)
        self.packets, self._told = {name: packets_of(name) for name in GESTURES.values()}, (0, 0)

    def kill(self):
        for pid in (self.pid, *self.children()) if self.runs() else ():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def runs(self):
        return Path(f"/proc/{self.pid}").exists()

    def children(self):
        """Its recorder."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.pid:
                    found.append(int(stat.parent.name))
        return found

    def text(self, name):
        return (self.folder / name).read_text()

    def lines(self):
        return [json.loads(line) for line in self.text("out").split("\n")[:-1]]

    def news(self):
        """What the user has been told since the fault."""
        return self.text("out")[self._told[0] :] + self.text("err")[self._told[1] :]

    def wait(self, what, condition, period_s=0.04):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s, f"{self.program}, {self.stage}: never {what}\n{self.news()}"
            time.sleep(period_s)

    def reach(self, stage, then=lambda: None):
        """Acts as a user would to get there, and calls `then` at that very moment."""

        def there():
            last = json.loads(["{}", *self.text("out").split("\n")][-2])
            if self.program == "drive":
                ready = last.get("unlocked")
                self.band.packets = self.packets[GESTURES[stage] if ready else "rest"]
            else:
                ready = last and ("no sonar" in last.get("doubt", "")) == (stage == "resting")
                self.nxt.firmware.distance_m = DISTANCES_M[stage]
            with self.nxt.lock:
                firmware = self.nxt.firmware
                turning = set(firmware.powers)
                if not (ready and (turning & set(MOTORS[stage]) if MOTORS[stage] else not turning)):
                    return False
                self._told = len(self.text("out")), len(self.text("err"))
                self.start_deg = {name: motor.position_deg for name, motor in firmware.motors.items()}
                firmware.stood = firmware.moved = False
                then()
                return True

        self.wait(stage, there)

    def travel_deg(self):
        """The furthest that a motor has turned since the fault."""
        motors = self.nxt.firmware.motors
        return max(abs(motors[name].position_deg - start) for name, start in self.start_deg.items())

    def wait_until_recorded(self, printed=None):
        """Everything that it has printed, by default so far."""
        printed = [line for line in printed or self.lines() if "t" in line]
        topic = "/emg/state" if self.program == "drive" else "/animat/tick"

        def recorded():
            messages = list(read_recording(self.folder / "run.mcap", [topic]))
            if self.program == "drive":
                states = [
                    state for state, _ in groupby(fields for *_, fields in messages)
                ]  # some are restated
                return states[: len(printed)] == [
                    {key: line[key] for key in DriveState._fields} for line in printed
                ]
            ticks = round(printed[-1]["t"] * 20)
            return [round(time_s * 20) for _, time_s, _ in messages][:ticks] == list(range(1, ticks + 1))

        self.wait("recorded it all", recorded, period_s=0.5)
